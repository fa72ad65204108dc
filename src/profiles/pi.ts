// The extension through which pi asks Paddock about each tool call.
import { spawn } from "node:child_process";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

interface Verdict {
  block: boolean;
  reason?: string;
}

interface Providers {
  urls?: Record<string, string>; // the variable with each one's address
  wanted?: string; // the default in the user's settings
}

const PROVIDERS = JSON.parse(process.env.PADDOCK_PROVIDERS ?? "{}") as Providers;

// Pi would quietly take any other provider for which the run has a key.
function insistOnProvider(context: ExtensionContext): void {
  const { wanted } = PROVIDERS;

  if (!wanted || !context.model || context.modelRegistry.getAvailable().some((each) => each.provider === wanted)) return;
  console.error(
    `paddock: your provider "${wanted}" has no key or login in this run, and pi would use ` +
      `"${context.model.provider}" in its place; pass its key with --secret, or choose with --provider`,
  );
  process.exit(125);
}

function callHook(fields: object, context: ExtensionContext, ...flags: string[]): Promise<string> {
  const session = {
    cwd: context.cwd,
    session_id: context.sessionManager.getSessionId(),
    transcript_path: context.sessionManager.getSessionFile(),
  };

  return new Promise((resolve) => {
    const hook = spawn(process.env.PADDOCK_PROGRAM ?? "paddock", ["hook", "pi", ...flags], {
      stdio: ["pipe", "pipe", "ignore"],
      signal: flags.length > 0 ? undefined : context.signal,
    });
    let answer = "";

    hook.stdout.setEncoding("utf8").on("data", (text: string) => (answer += text));
    hook.on("error", () => resolve("")).on("close", () => resolve(answer));
    hook.stdin.on("error", () => undefined);
    hook.stdin.end(JSON.stringify({ ...fields, ...session }));
  });
}

interface Report {
  hookSpecificOutput: { additionalContext: string };
}

// Returns what the model is to be told, such as that the user has rewound its files.
async function report(name: string, context: ExtensionContext, fields: object = {}): Promise<string | undefined> {
  const answer = await callHook({ hook_event_name: name, ...fields }, context, "--report");
  return answer ? (JSON.parse(answer) as Report).hookSpecificOutput.additionalContext : undefined;
}

export default function paddock(pi: ExtensionAPI): void {
  for (const [provider, variable] of Object.entries(PROVIDERS.urls ?? {})) {
    const baseUrl = process.env[variable];

    if (baseUrl) pi.registerProvider(provider, { baseUrl });
  }
  pi.on("session_start", async (_, context) => {
    await report("SessionStart", context);
    insistOnProvider(context);
  });
  pi.on("before_agent_start", async (event, context) => {
    const news = await report("UserPromptSubmit", context, { prompt: "prompt" in event ? event.prompt : "" });
    return news ? { message: { customType: "paddock", content: news, display: true } } : undefined;
  });
  pi.on("tool_result", async (event, context) => {
    const news = await report("PostToolUse", context, { toolCallId: event.toolCallId, tool_response: event.content });
    return news ? { content: [...event.content, { type: "text", text: news }] } : undefined;
  });
  // Not agent_end, after which it may still try again or compact.
  pi.on("agent_settled", async (_, context) => void (await report("Stop", context)));
  pi.on("tool_call", async (event, context): Promise<Verdict> => {
    try {
      return JSON.parse(await callHook(event, context)) as Verdict;
    } catch {
      return { block: true, reason: "Paddock denied this call: its hook has failed" };
    }
  });
}
