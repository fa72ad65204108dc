// The JavaScript interpreter of code mode: runs the supervisor's snippets in one lasting global scope.
// It starts as `node -`. Descriptor 3 carries JSON lines; 1 and 2 are the current snippet's logs.
"use strict";

// Snippets share this script's global scope. The block hides our names, and the copies outlast theirs.
{
  const { Array, Buffer, Error, JSON, Map, Number, Object, Promise, Set, String } = globalThis;
  const { console, process, setImmediate } = globalThis;
  const [fs, Module, path, vm] = [require("fs"), require("module"), require("path"), require("vm")];
  const { inspect, types } = require("util");

  const MAX_LINE_BYTES = 4 << 20;
  const MAX_DEPTH = 50;
  const MAX_CALLS = 8;
  const MAX_ERROR_CHARACTERS = 32_000;
  const PACKAGES = path.join(require("os").homedir(), ".paddock/node");
  const TOO_LARGE = "the value is too large to send (over 4 MiB of JSON); send a part, or write it to a file";

  /** @typedef {{ line: string, resolve(value: unknown): void, reject(error: string): void }} Call */
  /** @typedef {{ calls: Map<number, Call>, npm?: { kill(): void }, onIdle?(value?: unknown): void,
   *   isAbandoned?: boolean }} Run */

  const channel = new (require("net").Socket)({ fd: 3 });
  const localRequire = Module.createRequire(path.join(process.cwd(), "snippet"));
  const exit = process.exit.bind(process);
  /** The latest requirement of each package. @type {Map<string, string>} */
  const installed = new Map();
  const cleanExits = new WeakSet();
  /** What rewritten snippets reach as `$paddock`. @type {Record<string, any>} */
  const hooks = { import: importModule, hold };
  /** The snippet from which the code at work descends. @type {import("async_hooks").AsyncLocalStorage<Run>} */
  const origin = new (require("async_hooks").AsyncLocalStorage)();
  const starter = new vm.Script("$paddock.start()", { filename: "paddock:start" });
  let /** @type {string[] | undefined} */ allowedImports;
  let /** @type {Run | undefined} */ current;
  let /** @type {import("inspector").Session} */ session;
  let [snippetCount, callCount] = [0, 0];

  /** One line of strict JSON, whatever the message holds. @param {object} message */
  function encode(message) {
    const parents = new Set();
    let room = MAX_LINE_BYTES;

    /** @param {any} value @returns {any} */
    function plain(value) {
      // Counting on the way stops a small value with many shared parts from filling the memory.
      room -= 1 + (typeof value === "string" ? value.length : 0);
      if (room < 0) throw new RangeError(TOO_LARGE);
      if (value === undefined || value === null || typeof value === "boolean") return value ?? null;
      if (typeof value === "string") return value.replace(/\p{Surrogate}/gu, "\ufffd");
      if (typeof value === "number" || typeof value === "bigint")
        return value >= -(2 ** 53) && value <= 2 ** 53 ? Number(value) : String(value);
      if (types.isUint8Array(value) || types.isAnyArrayBuffer(value)) {
        const bytes = Buffer.from(/** @type {Uint8Array} */ (value));
        const text = bytes.toString();
        return plain(bytes.equals(Buffer.from(text)) ? text : `base64:${bytes.toString("base64")}`);
      }
      if (value instanceof Error) return plain(describe(value));
      if (parents.has(value)) return "[Circular]";
      if (parents.size === MAX_DEPTH)
        throw new RangeError(`the value is nested too deeply to send (over ${MAX_DEPTH} levels)`);
      parents.add(value);
      const converted = nested(value);
      parents.delete(value);
      return converted;
    }

    /** @param {any} value */
    function nested(value) {
      if (typeof value.toJSON === "function") return plain(value.toJSON());
      if (Array.isArray(value) || types.isSet(value) || types.isTypedArray(value))
        return Array.from(/** @type {Iterable<unknown>} */ (value), plain);
      if (!types.isMap(value) && Object.prototype.toString.call(value) !== "[object Object]")
        return plain(inspect(value));
      const entries = types.isMap(value) ? [...value] : Object.entries(value);
      return Object.fromEntries(entries.filter(([, part]) => part !== undefined).map(([key, part]) => [
        plain(typeof key === "string" ? key : inspect(key)), plain(part),
      ]));
    }

    const line = JSON.stringify(plain(message)) + "\n";
    if (Buffer.byteLength(line) > MAX_LINE_BYTES) throw new RangeError(TOO_LARGE);
    return line;
  }

  /** The stack, less the frames of the driver and of Node. @param {unknown} error */
  function describe(error) {
    const text = `${error instanceof Error ? "" : "Uncaught "}${inspect(error, { customInspect: false })}`
      .replace(/\n +at (?:.*[ (])?(?:\[stdin\]|node:|paddock:|<anonymous>\)).*?( \{)?$/gm, "$1");
    const half = MAX_ERROR_CHARACTERS / 2;
    return text.length <= 2 * half ? text : `${text.slice(0, half)}\n[...]\n${text.slice(-half)}`;
  }

  // Node has no public parser. To learn what a word in a snippet is, we ask V8 whether a variant compiles.

  /** @param {string} code */
  function syntaxError(code) {
    try {
      new vm.Script(`(async () => { $snippet: {${code}\n}})`, { filename: "line" });
    } catch (error) {
      return /** @type {Error} */ (error);
    }
  }

  const compiles = (/** @type {string} */ code) => !syntaxError(code);

  /** An escape is legal in a string, comment or property name, and not in a keyword.
   * @param {string} code @param {number} at */
  const isKeyword = (code, at) =>
    !compiles(`${code.slice(0, at)}\\u00${code.charCodeAt(at).toString(16)}${code.slice(at + 1)}`);

  /** @param {string} clause @param {string} specifier @param {string} attributes */
  function importAsDeclaration(clause = "", specifier, attributes = "{}") {
    const [, named = ""] = /\{([^]*)\}/.exec(clause) ?? [];
    const [, whole = "{}"] = /\*\s*as\s+(\S+)/.exec(clause) ?? [];
    const fallback = clause.replace(/[{*][^]*|,/g, "").trim();
    const parts = `${fallback && `default: ${fallback}, `}${named.replace(/\s+as\s+/g, ": ")}`;
    const loading = `await $paddock.import(${specifier}, { with: ${attributes} })`;
    return `var ${whole} = $paddock.module = ${loading}, {${parts}} = $paddock.module;`.replace(/\n/g, " ");
  }

  const DECLARATION = new RegExp(String.raw`(?<![\w$.])(?:` + [
    String.raw`import\s*(?:([\w$\s,*{}]+?)\s*from\s*)?("[^"\n]*"|'[^'\n]*')(?:\s*with\s*(\{[^}]*\}))?`,
    String.raw`export\s+(?=const|let|var|class|function|async)`,
    String.raw`(?:const|let)(?=\s*[[{]|\s+[\p{L}_$])`,
    String.raw`class\s+([\p{L}\d_$]+)`,
    String.raw`(?:async\s+)?function\b[\s*]*([\p{L}\d_$]+)`,
  ].join("|") + ")", "gu");

  /** Turns top-level declarations into `var`, the one kind that a later snippet may repeat as any other.
   * @param {string} source */
  function rewriteDeclarations(source) {
    const functions = [];
    // `code` ends between two top-level statements, and `open` goes on from there to `source[taken]`.
    let [code, open, taken] = ["", "", 0];

    for (const { 0: text, 1: clause, 2: specifier, 3: attributes, 4: className, 5: functionName, index = 0 }
      of source.matchAll(DECLARATION)) {
      if (index < taken) continue;
      const before = open + source.slice(taken, index);
      const inComment = () => before.includes("//") && compiles(`${before}@`);
      if (before.trim() && (!compiles(`${before}var $_`) || inComment())) continue;
      code += before;
      taken = index + text.length;
      if (specifier) {
        open = importAsDeclaration(clause, specifier, attributes) + text.replace(/[^\n]/g, "");
      } else if (className) {
        do taken = source.indexOf("}", taken) + 1;
        while (taken && !compiles(source.slice(index, taken)));
        taken ||= source.length;
        open = `var ${className} = ${source.slice(index, taken)};`;
      } else if (functionName) {
        functions.push(functionName);
        open = text;
      } else {
        open = text.startsWith("export") ? text.replace("export", "") : "var".padEnd(text.length);
      }
    }
    return { code: code + open + source.slice(taken), functions };
  }

  /** The names of `let a, b;`, which as `var` would keep an earlier snippet's values.
   * @param {string} source @param {string} code */
  function uninitialized(source, code) {
    const candidates = /\blet\s/.test(source) &&
      source.match(/(?<=(?:\blet\s|,)\s*)[\p{L}_$][\p{L}\d_$]*(?=\s*(?:[,;]|\/[/*]|$))/gmu);
    return [...new Set(candidates || [])].filter((name) =>
      compiles(`let ${name}`) && !compiles(`let ${name}; ${code}`));
  }

  /** The shortest start of the text that is an operand, and that nothing goes on from. @param {string} text */
  function operandIn(text) {
    for (const { index = 0 } of text.matchAll(/(?<=[\w$)\]}"'`])(?![\w$])/g)) {
      const goesOn = /^(?:\s|\/\/.*(?!.)|\/\*(?:(?!\*\/)[^])*\*\/)*(?:[.([`]|\?\.(?!\d))|^ *(?:\+\+|--|=>)/;
      const operand = text.slice(0, index);
      if (!goesOn.test(text.slice(index)) && compiles(`(${operand})`)) return operand;
    }
  }

  /** Puts a plain await before the body of each `for await`. @param {string} code */
  function awaitInLoops(code) {
    for (const { index = 0 } of [...code.matchAll(/(?<![\w$.])for\s+await\s*\(/g)].reverse()) {
      const ends = [...code.slice(index).matchAll(/\)/g)].map((paren) => index + (paren.index ?? 0) + 1);
      const end = isKeyword(code, index) && ends.find((each) => compiles(`${code.slice(index, each)};`));
      if (end) code = `${code.slice(0, end)} if (await 0); else ${code.slice(end)}`;
    }
    return code;
  }

  /** A function's text may be sent elsewhere, as to a browser, where there is no $paddock. @param {string} code */
  function holdAwaits(code) {
    const holder = " (globalThis.$paddock?.hold ?? ((value) => value))";
    for (const { index = 0 } of [...code.matchAll(/(?<![\w$.])(?<!\bfor\s+)await(?![\w$]|\s+using\b)/g)].reverse()) {
      const start = index + "await".length;
      const operand = isKeyword(code, index) && operandIn(code.slice(start));
      const held = operand && `${code.slice(0, start)}${holder}(${operand})${code.slice(start + operand.length)}`;
      if (held && compiles(held)) code = held;
    }
    return code;
  }

  /** Makes a script of a snippet, keeping its line numbers. @param {string} source @param {string} name */
  function rewrite(source, name) {
    if (/^\s*\{[^]*\}\s*$/.test(source) && compiles(`(${source})`)) source = `(${source})`;
    const { code: declared, functions } = rewriteDeclarations(source);
    let [code, returns] = [declared, false];

    const error = syntaxError(code);
    if (error) {
      const lines = source.trimEnd().split("\n");
      const reported = Number(/^line:(\d+)/.exec(error.stack ?? "")?.[1] ?? 1);
      const number = Math.min(reported, lines.length);
      if (reported > number) error.message = "Unexpected end of input";
      error.stack = `${error}\n    at ${name}:${number}\n${lines[number - 1]}`;
      throw error;
    }
    const keywords = [...code.matchAll(/(?<![\w$])(?:import(?=\s*\()|return(?![\w$]))/g)];
    for (const { 0: word, index = 0 } of keywords.reverse()) {
      if (!isKeyword(code, index)) continue;
      const [head, tail] = [code.slice(0, index), code.slice(index + word.length)];
      // In place of `return`, this runs the rest of the statement and leaves, so we need not find its end.
      // No label reaches into a function, so it compiles only at the top level.
      const leave = "for (let $again; ; $again = true) if ($again) break $snippet; else $paddock.returned =";
      const value = /^[ \t]*;/.test(tail) ? "null" : /^[ \t]*(?:[}\r\n]|\/\/|$)/.test(tail) ? "null;" : "";
      if (word === "import") code = `${head}$paddock.import${tail}`;
      else if (compiles(head + leave + value + tail)) [code, returns] = [head + leave + value + tail, true];
    }
    code = holdAwaits(awaitInLoops(code));
    const resets = uninitialized(source, declared).map((each) => `void (${each} = undefined);`).join("");
    const exports = functions.map((each) => `void (globalThis.${each} = ${each});`).join("");
    return resets + (returns ? `$snippet: {${exports}${code}\n}` : code);
  }

  /** The inspector's REPL mode is the one way to await at the top level of a script.
   * @param {string} expression @returns {Promise<unknown[]>} */
  function evaluateAwaiting(expression) {
    if (!session) (session = new (localRequire("inspector").Session)()).connect();
    /** @type {(method: string, params: object, then?: (...args: any[]) => void) => void} */
    const post = session.post.bind(session);
    const objectGroup = `snippet-${snippetCount}`;

    return new Promise((resolve, reject) => {
      post("Runtime.evaluate", { expression, objectGroup, replMode: true }, (failure, answer) => {
        if (failure) return reject(new Error(`the snippet cannot finish: ${failure.message}`));
        // The answer only refers to the value. Passing it to a function of ours yields the value itself.
        const { objectId, value, unserializableValue } = answer.exceptionDetails?.exception ?? answer.result;
        const args = [{ objectId, value, unserializableValue }];
        hooks.receive = answer.exceptionDetails ? reject : (/** @type {unknown} */ found) => resolve([found]);
        post("Runtime.evaluate", { expression: "$paddock", objectGroup }, (_, { result }) => {
          const functionDeclaration = "function (value) { this.receive(value); }";
          post("Runtime.callFunctionOn", { objectId: result.objectId, functionDeclaration, arguments: args });
          post("Runtime.releaseObjectGroup", { objectGroup });
        });
      });
    });
  }

  /** @param {string} source */
  async function evaluate(source) {
    const filename = `snippet-${++snippetCount}`;
    const code = rewrite(source, filename);

    delete hooks.returned;
    hooks.start = /\bawait\b/.test(code)
      ? () => evaluateAwaiting(`${code}\n//# sourceURL=${filename}`)
      : () => [vm.runInThisContext(code, { filename, displayErrors: false })];
    // Watching for SIGINT costs a thread, which code with no loop and no call does not need.
    const [last] = await starter.runInThisContext({ breakOnSigint: /[(`]/.test(code), displayErrors: false });
    return "returned" in hooks ? hooks.returned : last;
  }

  /** Checks the guardrail, and names a file from which the module resolves. @param {string} specifier */
  function referrerOf(specifier) {
    const [top] = /^(?:@[^/]*\/)?[^/]*/.exec(specifier.replace(/^node:/, "")) ?? [""];
    const allowed = allowedImports?.join(", ") || "nothing";
    if (allowedImports && !allowedImports.some((each) => each.replace(/^node:/, "") === top))
      throw new Error(`the policy's code.imports does not allow '${specifier}'; it allows: ${allowed}`);
    const local = path.join(process.cwd(), "snippet");
    if (Module.isBuiltin(specifier) || /^[./#]|:/.test(specifier)) return local;
    // Node remembers a package.json that it failed to find, so it must not look before an install.
    const referrer = [local, path.join(PACKAGES, "snippet")].find((file) =>
      Module.createRequire(file).resolve.paths(top)?.some((folder) => fs.existsSync(path.join(folder, top))));
    if (referrer) return referrer;
    throw new Error(`Cannot find module '${specifier}'; name its package in the requirements`);
  }

  /** @param {unknown} specifier @param {object} [options] */
  async function importModule(specifier, options) {
    // import() resolves from the module that calls it, and only a module's own code may call it.
    const referrer = referrerOf(String(specifier));
    const importer = /** @type {any} */ (new Module(referrer));
    importer._compile("exports.load = (name, how) => import(name, how);\n//# sourceURL=paddock:", referrer);
    return importer.exports.load(specifier, options);
  }

  /** @param {string[]} specs @param {Run} run */
  async function install(specs, run) {
    const nameOf = (/** @type {string} */ spec) => spec.replace(/(?<=.)@.*/, "");
    const wanted = specs.filter((spec) => installed.get(nameOf(spec)) !== spec);
    const option = wanted.find((spec) => spec.trimStart().startsWith("-"));
    if (option) throw new Error(`the requirement '${option}' is refused: it starts with '-'`);
    if (wanted.length === 0) return;

    const args = ["install", "--prefix", PACKAGES, "--no-audit", "--no-fund", "--no-update-notifier"];
    const { execFile } = /** @type {typeof import("child_process")} */ (localRequire("child_process"));
    await new Promise((resolve, reject) => {
      run.npm = execFile("npm", [...args, "--loglevel=error", ...wanted], (error, out, errors) => {
        if (!error) return resolve(null);
        if (error.code === "ENOENT") return reject(new Error("cannot install requirements: npm is missing"));
        const lastLines = (out + errors).trim().split("\n").slice(-20).join("\n");
        reject(new Error(`npm could not install ${wanted.join(", ")}:\n${lastLines}`));
      });
    });
    for (const spec of wanted) installed.set(nameOf(spec), spec);
  }

  /** @param {string} name @param {unknown[]} args */
  function callHost(name, ...args) {
    return new Promise((resolve, reject) => {
      // Made here, where the stack still shows the caller.
      const error = new Error(name);
      if (!current) throw new Error(`${name}: host functions work only while a snippet runs`);
      const line = encode({ type: "call", id: ++callCount, name, args });
      current.calls.set(callCount, { line, resolve, reject(text) {
        error.stack = error.stack?.replace(/.*/, () => `Error: ${name}: ${text}`);
        reject(Object.defineProperty(error, "message", { value: `${name}: ${text}` }));
      } });
      // Not at once: an interrupt can stop the snippet anywhere, and inside write() it would jam the channel.
      const run = current;
      if (run.calls.size <= MAX_CALLS) process.nextTick(() => run === current && channel.write(line));
    });
  }

  /** @param {{ id: number, value?: unknown, error?: string }} answer */
  function settleCall({ id, value = null, error }) {
    const call = current?.calls.get(id);
    if (!current || !call) return;
    current.calls.delete(id);
    // The oldest calls are those in flight.
    const next = [...current.calls.values()][MAX_CALLS - 1];
    if (next) channel.write(next.line);
    if (error === undefined) call.resolve(value);
    else call.reject(error);
    if (current.calls.size === 0) current.onIdle?.();
  }

  /** @param {Run | undefined} run @param {object} outcome */
  function finish(run, outcome) {
    if (!run || run !== current) return;
    // A later timeout spares the processes that there are by now.
    const lastPid = Number(fs.readFileSync("/proc/loadavg", "latin1").split(" ").pop());
    channel.write(encode({ type: "done", ...outcome, lastPid }));
    run.npm?.kill();
    current = undefined;
  }

  function interrupt() {
    if (current) current.isAbandoned = true;
    finish(current, { ok: false, error: "Interrupted" });
  }

  /** Nothing can cancel an await, so for a snippet that has been interrupted none ends. @param {unknown} awaited */
  function hold(awaited) {
    const run = origin.getStore();
    return Promise.resolve(awaited).finally(() => run?.isAbandoned && new Promise(() => undefined));
  }

  /** @param {{ code: string, requirements?: string[] }} order */
  async function runSnippet({ code, requirements }) {
    const run = (current = /** @type {Run} */ ({ calls: new Map() }));
    let outcome;
    try {
      if (requirements?.length) {
        await install(requirements, run);
        if (run !== current) return;
        channel.write(encode({ type: "installed" }));
      }
      outcome = { ok: true, result: (await origin.run(run, evaluate, code)) ?? null };
    } catch (/** @type {any} */ error) {
      if (error?.code === "ERR_SCRIPT_EXECUTION_INTERRUPTED") return interrupt();
      outcome = cleanExits.has(error) ? { ok: true, result: null } : { ok: false, error: describe(error) };
    }
    // A turn of the loop lets an answer lead to another call, and stray rejections reach this run's logs.
    do {
      if (run.calls.size > 0) await new Promise((resolve) => (run.onIdle = resolve));
      await new Promise((resolve) => setImmediate(resolve));
    } while (run.calls.size > 0);
    try {
      finish(run, outcome);
    } catch (error) {
      finish(run, { ok: false, error: describe(error) });
    }
  }

  const defineGlobal = (/** @type {string} */ name, /** @type {unknown} */ value) =>
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });

  /** @param {{ functions?: { name: string, description?: string }[], imports?: string[] }} order */
  function setUp({ functions = [], imports }) {
    allowedImports = imports;
    // `node -` offers every built-in module as a global, which would lead around the guardrail.
    const kept = [...(imports ?? Module.builtinModules), "process", "console", "crypto"];
    for (const name of Module.builtinModules) if (!kept.includes(name)) Reflect.deleteProperty(global, name);
    // A `var` cannot replace a global that has only a getter.
    for (const name of ["crypto", "navigator"].filter((each) => each in globalThis))
      Object.defineProperty(globalThis, name, { set(value) { defineGlobal(name, value); } });
    for (const { name, description } of functions)
      defineGlobal(name, Object.assign(callHost.bind(null, name), { description }));
  }

  const requireModule = (/** @type {string} */ id) => Module.createRequire(referrerOf(id))(id);
  requireModule.resolve = (/** @type {string} */ id) => Module.createRequire(referrerOf(id)).resolve(id);
  defineGlobal("require", Object.assign(requireModule, { cache: localRequire.cache, main: module }));
  Object.defineProperty(globalThis, "$paddock", { value: hooks });

  // Node's own write() queues, so `done` could overtake it, and stalls for good if an interrupt lands in it.
  for (const stream of [process.stdout, process.stderr]) {
    Reflect.get(stream, "_handle")?.setBlocking(true);
    stream.write = (/** @type {string | Uint8Array} */ data, /** @type {any[]} */ ...rest) => {
      fs.writeFileSync(stream.fd, data, typeof rest[0] === "string" ? /** @type {any} */ (rest[0]) : "utf8");
      if (typeof rest.at(-1) === "function") process.nextTick(rest.at(-1), null);
      return true;
    };
  }
  process.exit = (status) => {
    const error = new Error(`the snippet called process.exit(${status ?? ""})`);
    if (!status) cleanExits.add(error);
    throw error;
  };
  const report = (/** @type {any} */ error) => cleanExits.has(error) || console.error(describe(error));
  process.on("uncaughtException", report).on("unhandledRejection", report).on("SIGINT", interrupt);

  /** @type {Record<string, (message: any) => void>} */
  const handlers = { setup: setUp, run: runSnippet, return: settleCall };
  let unfinished = "";
  channel.setEncoding("utf8").on("end", () => exit(0)).on("error", () => exit(1));
  channel.on("data", (/** @type {string} */ text) => {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const message of lines.map((line) => JSON.parse(line))) handlers[message.type]?.(message);
  });
}
