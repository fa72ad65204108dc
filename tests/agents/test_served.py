"""`paddock mcp`, as the official SDK's client and a real agent use it."""

import json
import os
from pathlib import Path

from clients import MODULES, AgentCase, Claude
from model import LAST_WORDS

EXAMPLE = Path(os.environ.get("PADDOCK_TEST_SOURCE", "")) / "doc/examples/refund"


class Served(Claude, AgentCase):
    def test_the_newest_sdks_client_calls_every_tool_with_no_handshake(self):
        self.env["REVISION"] = "2026-07-28"
        self.test_the_sdks_client_calls_every_tool()

    def test_the_sdks_client_calls_every_tool(self):
        self.model.calls = [self.shell("touch made"), "First.", "Second."]
        client = self.spawn("node", Path(__file__).with_name("sdk.mjs"), MODULES, "mcp", "--allow-shell",
                            "--allow-tasks", "--name", "box", "--policy", EXAMPLE / "policy.json",
                            env={"REFUND": (EXAMPLE / "refund.js").read_text()})
        try:
            self.answer("approve")
        finally:
            self.assertEqual((client.communicate(timeout=60)[1], client.returncode), ("", 0))
        self.assertEqual(self.wait("box")["endReason"], "stopped")
        self.assertIn(("sleep 300", "stopped"), [(event["input"].get("command"), event["endReason"])
                                                 for event in self.events("box", "tool.end")])

    def test_an_agent_outside_works_through_it(self):
        servers = {"mcpServers": {"box": {"command": "paddock", "args": ["mcp", "--mode", "review"]}}}
        self.model.calls = [("mcp__box__write_file", {"path": "sum.py", "content": "print(6 * 7000)"}),
                            ("mcp__box__exec", {"argv": ["python3", "sum.py"]}),
                            ("mcp__box__run_code", {"language": "python", "code": "'neigh'.upper()"})]
        said = self.command("claude", "--mcp-config", json.dumps(servers), "--strict-mcp-config",
                            "--allowedTools", "mcp__box", "-p", "do the task", timeout=120).stdout
        self.assertIn(LAST_WORDS, said)
        self.assertRegex(self.model.heard(), "42000.*NEIGH")
        self.assertEqual(self.wait("last")["changed"], 1)
        self.assertFalse((self.work / "sum.py").exists())
