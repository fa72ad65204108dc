"""Times a scripted task of 50 tool calls: a real client in a run with every default, and bare.

It is started in a network namespace of its own. Its argument names the client.
"""

import json
import statistics
import sys
import time

import clients

CALLS, ROUNDS = 50, 3
CLIENTS = (clients.Claude, clients.Codex, clients.Gemini, clients.Pi)
# A run switches each client's own questions, sandbox and side traffic off, and so does the bare one.
UNASKED = {"claude": ("--dangerously-skip-permissions",), "gemini": ("--yolo",),
           "codex": ("--dangerously-bypass-approvals-and-sandbox", "-c", "model_provider=scripted", "-c",
                     'model_providers.scripted={name="OpenAI",base_url="URL",env_key="OPENAI_API_KEY"}')}
QUIET = {"IS_SANDBOX": "1", "PI_OFFLINE": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
         "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1"}
# After 30 turns Gemini would ask its model whether it is in a loop, which the script cannot answer.
GEMINI_SETTINGS = ('{"model": {"disableLoopDetection": true},'
                   ' "security": {"auth": {"selectedType": "gemini-api-key"}}}')


def time_task(case, *words):
    case.model.calls = [case.shell("git status --short" if n % 5 else f"echo {n} >> notes")
                        for n in range(CALLS)]
    started = time.monotonic()
    case.command(*words, *case.prompt_option, "do the task", env=QUIET)
    taken = time.monotonic() - started
    case.assertEqual((case.model.calls, len((case.work / "notes").read_text().split())), ([], CALLS // 5))
    (case.work / "notes").unlink()
    return taken


def race(client):
    case = type("Case", (client, clients.AgentCase), {})()
    try:
        case.setUp()
        case.write_file(case.home / ".gemini/settings.json", GEMINI_SETTINGS)
        own = client.name, *client.options_given, *client.headless
        url = case.env[client.url_variable]
        case.write_file(case.home / ".pi/agent/models.json",
                        json.dumps({"providers": {"anthropic": {"baseUrl": url}}}))
        unasked = [word.replace("URL", url) for word in UNASKED.get(client.name, ())]
        turns = [(time_task(case, "paddock", "run", "-T", *own), time_task(case, *own, *unasked))
                 for _ in range(ROUNDS + 1)]
    finally:
        case.doCleanups()
    ours, bare = (statistics.median(times) * 1000 for times in zip(*turns[1:]))
    print(f"  {client.name:32} {ROUNDS:6} {ours:9.0f} {bare:9.0f} {ours / bare:7.3f}", flush=True)


race(next(each for each in CLIENTS if each.name == sys.argv[1]))
