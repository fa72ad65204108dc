// The plug-in through which OpenCode asks Paddock about each tool call, and which writes its transcript.
import { spawn, type ChildProcess } from "node:child_process";
import { appendFileSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

type Fields = Record<string, unknown>;

interface Call {
  tool: string;
  sessionID: string;
  callID: string;
}

interface Message {
  id: string;
  role: string;
  sessionID: string;
  modelID: string;
  cost: number;
  time: { completed?: number };
  tokens: { input: number; output: number; reasoning: number; cache: { read: number; write: number } };
}

interface Part extends Call {
  id: string;
  messageID: string;
  type: string;
  text: string;
  time?: { end?: number };
  state: { status: string; input: Fields; output?: string; error?: string };
}

interface Event {
  type: string;
  properties: {
    sessionID: string;
    info: Message & { parentID?: string };
    part: Part;
    error?: { name: string; data?: { message?: string } };
  };
}

interface Config {
  provider?: Record<string, { options?: Fields }>;
}

// The variable with each provider's address.
const { urls = {} } = JSON.parse(process.env.PADDOCK_PROVIDERS ?? "{}") as { urls?: Record<string, string> };
const USUAL_KEYS: Record<string, string> = { filePath: "file_path", patchText: "command", oldString: "old_string",
  newString: "new_string", replaceAll: "replace_all" };

const parents = new Map<string, string>(); // of sub-agents' sessions
const asking = new Map<ChildProcess, string>(); // each hook that waits, with its session
const written = new Set<string>(); // parts are told of again and again
let directory = "/";

const rootOf = (session: string): string => (parents.has(session) ? rootOf(parents.get(session) ?? "") : session);
const transcriptOf = (session: string): string =>
  join(homedir(), ".local/share/opencode/paddock", rootOf(session), "events.jsonl");

function write(session: string, id: string, message: Fields): void {
  const line = { type: "message", id, timestamp: new Date(), isSidechain: parents.has(session), message };

  if (written.has(id)) return;
  written.add(id);
  mkdirSync(dirname(transcriptOf(session)), { recursive: true });
  appendFileSync(transcriptOf(session), JSON.stringify(line) + "\n");
}

// No line says that a turn has ended well, which only the hook does.
function writeAnswer(session: string, id: string, fields: Fields): void {
  write(session, id, { role: "assistant", content: [], stopReason: "toolUse", ...fields });
}

function callHook(session: string | undefined, fields: Fields, ...flags: string[]): Promise<string> {
  const about = session && { session_id: rootOf(session), transcript_path: transcriptOf(session),
    agent_id: parents.has(session) ? session : undefined };

  return new Promise((resolve) => {
    const hook = spawn(process.env.PADDOCK_PROGRAM ?? "paddock", ["hook", "opencode", ...flags], {
      stdio: ["pipe", "pipe", "ignore"],
    });
    let answer = "";

    if (session && flags.length === 0) asking.set(hook, session);
    hook.stdout.setEncoding("utf8").on("data", (text: string) => (answer += text));
    hook.on("error", () => resolve("")).on("close", () => (asking.delete(hook), resolve(answer)));
    hook.stdin.on("error", () => undefined);
    hook.stdin.end(JSON.stringify({ cwd: directory, ...about, ...fields }));
  });
}

// Returns what the model is to be told, such as that the user has rewound its files.
async function report(name: string, session?: string, fields: Fields = {}): Promise<string | undefined> {
  const answer = await callHook(session, { hook_event_name: name, ...fields }, "--report");
  return answer
    ? (JSON.parse(answer) as { hookSpecificOutput: { additionalContext: string } }).hookSpecificOutput.additionalContext
    : undefined;
}

function withUsualKeys(input: Fields): Fields {
  return Object.fromEntries(Object.entries(input).map(([key, value]) => [USUAL_KEYS[key] ?? key, value]));
}

function notePart(part: Part): void {
  const { sessionID, id, callID } = part;

  if (part.type === "text" && part.time?.end) writeAnswer(sessionID, id, { content: part.text });
  if (part.type !== "tool" || !["completed", "error"].includes(part.state.status) || written.has(id)) return;
  noteCall(part, part.state.input);
  write(sessionID, id, { role: "toolResult", toolCallId: callID, content: part.state.output ?? part.state.error,
    isError: part.state.status === "error" });
  if (part.state.error) void report("PostToolUse", sessionID, { tool_use_id: callID, error: part.state.error });
}

function noteCall({ sessionID, callID, tool }: Call, input: Fields): void {
  writeAnswer(sessionID, `call-${callID}`, {
    content: [{ type: "toolCall", id: callID, name: tool, arguments: withUsualKeys(input) }] });
}

function noteUsage({ sessionID, id, modelID, cost, tokens }: Message): void {
  writeAnswer(sessionID, id, { model: modelID, usage: { input: tokens.input, output: tokens.output + tokens.reasoning,
    cacheRead: tokens.cache.read, cacheWrite: tokens.cache.write, cost: { total: cost } } });
}

async function follow({ type, properties: { sessionID, info, part, error } }: Event): Promise<void> {
  if (type === "session.created" && info.parentID) parents.set(info.id, info.parentID);
  if (type === "message.part.updated") notePart(part);
  if (type === "message.updated" && info.role === "assistant" && info.time.completed) noteUsage(info);
  if (type === "session.error" && sessionID && error)
    writeAnswer(sessionID, `end-${written.size}`, { errorMessage: error.data?.message ?? error.name,
      stopReason: error.name === "MessageAbortedError" ? "aborted" : "error" });
  if (type !== "session.idle") return;
  for (const [hook, session] of asking) if (session === sessionID) hook.kill();
  if (!parents.has(sessionID)) await report("Stop", sessionID);
}

async function judge(call: Call, input: Fields): Promise<void> {
  noteCall(call, input);

  const fields = { tool_name: call.tool, tool_use_id: call.callID, tool_input: withUsualKeys(input) };
  const answer = await callHook(call.sessionID, fields);
  const verdict = JSON.parse(answer || "{}") as { block?: boolean; reason?: string };
  if (verdict.block !== false) throw new Error(verdict.reason ?? "Paddock denied this call: its hook has failed");
}

export default async function paddock(given: { directory: string }): Promise<Fields> {
  directory = given.directory;
  await report("SessionStart");
  return {
    config(config: Config): void {
      for (const [name, variable] of Object.entries(urls)) {
        if (!process.env[variable]) continue;
        const provider = ((config.provider ??= {})[name] ??= {});
        provider.options = { ...provider.options, baseURL: process.env[variable] };
      }
    },
    event: ({ event }: { event: Event }) => follow(event),
    async "chat.message"({ sessionID }: Call, { message, parts }: { message: Message; parts: Part[] }): Promise<void> {
      const first = parts.find((part) => part.type === "text");
      const news = await report("UserPromptSubmit", sessionID, { prompt: first?.text });

      write(sessionID, message.id, { role: "user", content: first?.text ?? "" });
      if (first && news) first.text += `\n\n${news}`;
    },
    "tool.execute.before": (call: Call, { args }: { args: Fields }) => judge(call, args),
    async "tool.execute.after"(call: Call, result?: { output?: string }): Promise<void> {
      const news = await report("PostToolUse", call.sessionID, { tool_use_id: call.callID, tool_response: result?.output });

      if (result && news) result.output = `${result.output ?? ""}\n\n${news}`;
    },
  };
}
