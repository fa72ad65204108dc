"""An MCP client that leads other agents, with no more than the policy that it was served with."""

import json

from service import Client
from team import TeamCase


class Leading(TeamCase):
    def test_its_tasks_share_its_budget_have_its_rules_and_stand_under_it(self):
        self.assertIn("without --allow-tasks", Client(self).ask(
            "tools/call", {"name": "start_task", "arguments": {"prompt": "hi"}})["error"]["message"])
        policy = self.work / "policy.json"
        rule = {"on": "tool", "match": "bash", "command": "touch no", "action": "deny"}
        policy.write_text(json.dumps({"rules": [rule]}))
        client = Client(self, "--allow-tasks", "--name", "chief", "--budget", "100k", "--policy", policy)
        tools = [tool["name"] for tool in client.ask("tools/list")["result"]["tools"]]
        self.assertEqual([name for name in tools if "approve" in name or "merge" in name], [])

        task = client.call("start_task", prompt="run touch no; run touch yes; say Done", name="scout")
        self.assertEqual(task["budget"], "50000")
        self.assertEqual(client.call("wait_task", id=task["id"])["lastMessage"], "Done")
        self.assertEqual(client.call("diff_task", id=task["id"])["files"], ["yes"])
        self.assertFalse(self.show(task["id"]).get("lending"))
        self.assertIn("50", client.failure("start_task", prompt="hi", budget="60k"))
        self.assertIn("cannot start with", client.failure("send_task", id=task["id"], text=" !id"))

        others = self.finished("say Mine")
        self.assertIn("you have no task", client.failure("diff_task", id=others))
        self.assertRegex(self.dashboard().expect("scout"), r"chief.*\n.*- scout")

        client.call("stop_task", id=task["id"])
        client.call("start_task", prompt="hi", budget="60k")
        policy.write_text("{}")
        self.assertIn("the policy has changed", client.failure("start_task", prompt="hi"))

    def test_a_sandbox_that_was_opened_with_other_options_leads_none(self):
        self.paddock("open", "box", "--policy", "strict")
        self.assert_one_line(self.paddock("mcp", "--key", "box", "--allow-tasks", status=1), "other options")
        client = Client(self, "--key", "box", "--allow-tasks", "--policy", "strict")
        self.assertEqual(client.call("list_tasks"), {"tasks": []})
