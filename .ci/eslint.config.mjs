import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    files: ["driver/driver.js"],
    languageOptions: { sourceType: "commonjs" },
    // `node -` runs it as a script, which cannot import.
    rules: { "@typescript-eslint/no-require-imports": "off" },
  },
  // In code mode the last expression is the result.
  { files: ["refund.js"], rules: { "@typescript-eslint/no-unused-expressions": "off" } },
];
