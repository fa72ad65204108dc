// Calls every tool of `paddock mcp` through the official SDK, which checks each result against its schema.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import process from "node:process";

const load = createRequire(`${process.argv[2]}/`);
const revision = process.env.REVISION; // which only the second SDK speaks
const { Client } = load(revision ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = load(`@modelcontextprotocol/${revision ? "client/stdio" : "sdk/client/stdio.js"}`);

const client = new Client({ name: "test", version: "1" }, revision && { versionNegotiation: { mode: { pin: revision } } });
await client.connect(new StdioClientTransport({ command: "paddock", args: process.argv.slice(3), env: process.env }));
if (revision) assert.equal(client.getNegotiatedProtocolVersion(), revision);
const { tools } = await client.listTools();
const unused = new Set(tools.map((tool) => tool.name));

async function call(name, given = {}, options = {}) {
  unused.delete(name);
  const result = await client.callTool({ name, arguments: given }, ...(revision ? [] : [undefined]), options);
  assert.ok(result.structuredContent, JSON.stringify(result));
  return result.structuredContent;
}

assert.equal((await call("exec", { argv: ["cat"], stdin: "in" })).stdout, "in");
assert.equal((await call("exec_shell", { command: "echo $A | tr a b; exit 2", env: { A: "a" } })).stdout, "b\n");
assert.equal((await call("write_file", { path: "site/a.json", content: "[1]" })).size, 3);
assert.equal((await call("edit_file", { path: "site/a.json", old_string: "1", new_string: "22" })).size, 4);
assert.equal((await call("read_file", { path: "site/a.json" })).content, "[22]");
assert.deepEqual((await call("list_dir", { path: "site" })).entries.map((entry) => entry.name), ["a.json"]);
assert.equal((await call("exists", { path: "site" })).type, "directory");

assert.match(tools.find((tool) => tool.name === "run_code").description, /getCharges.*\n.*searchKnowledgeBase/);
assert.equal((await call("run_code", { language: "javascript", code: process.env.REFUND })).result.refund, 49);
assert.match((await call("run_code", { language: "python", code: "deleteCustomer()" })).error, /not defined/);
await call("run_code", { language: "python", code: "print('ARTIFACT_PATH:site/a.json')" });
assert.deepEqual((await call("list_artifacts")).artifacts.map((file) => [file.path, file.size]), [["a.json", 4]]);

const { id, url } = await call("start_process", { argv: ["python3", "-um", "http.server", "8000"], expose: 8000 });
assert.equal(await (await globalThis.fetch(`${url}/site/a.json`)).text(), "[22]");
assert.deepEqual((await call("list_processes")).processes.map((each) => [each.id, each.state]), [[id, "running"]]);
assert.equal((await call("kill_process", { id })).endReason, "stopped");
assert.match((await call("read_process", { id })).output, /GET \/site\/a.json/);

await assert.rejects(call("exec", { argv: ["sleep", "300"] }, { signal: globalThis.AbortSignal.timeout(500) }));

const heard = [];
const onprogress = (progress) => heard.push(progress.message);
assert.equal((await call("host_exec", { argv: ["echo", "out"] }, { onprogress })).stdout, "out\n");
assert.match(heard[0], /a person has been asked about echo out/);

const task = await call("start_task", { prompt: "Make the file" });
assert.equal((await call("wait_task", { id: task.id })).state, "done");
await call("send_task", { id: task.id, text: "And now?" });
assert.equal((await call("wait_task", { id: task.id })).lastMessage, "Second.");
assert.deepEqual((await call("diff_task", { id: task.id })).files, ["made"]);
assert.equal((await call("stop_task", { id: task.id })).state, "ended");
assert.deepEqual((await call("list_tasks")).tasks.map((each) => each.name), ["make-file"]);

assert.deepEqual([...unused], []);
await client.close();
