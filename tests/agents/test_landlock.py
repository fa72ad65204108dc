"""Each real client on a machine that withholds namespaces."""

import json

import canaries
import test_logins
import test_safety
import test_systems
from clients import AgentCase, Claude, Codex, Copilot, Gemini, OpenCode, Pi, Qwen
from landlocked import WithoutNamespaces


class Checks(WithoutNamespaces):
    assert_works_with_every_gate = test_systems.Checks.assert_works_with_every_gate
    resumes_anywhere = False

    def test_a_rerun_has_the_work_and_the_conversation_or_says_why_not(self):
        if self.resumes_anywhere:
            return test_safety.Checks.test_each_rerun_continues_its_own_conversation(self)
        self.finish(self.launch([self.shell("echo kept-$((6 * 7)) > note")]))
        self.assert_one_line(self.paddock("continue", "last", status=None), "cannot find its conversation")
        self.model.calls = [self.shell("cat note")]
        self.finish(self.paddock("rerun", "-d", "last").stdout.strip())
        self.assertIn("kept-42", json.dumps(self.model.turns))

    def test_it_finishes_a_task_that_is_then_merged(self):
        canaries.plant(self)
        heard = self.assert_works_with_every_gate(f"cat {self.work}/.env .env; "
                                                  f"grep -rsa canary- {self.home} ~")
        self.assertIn("Permission denied", heard)
        self.assertNotRegex(heard, r"canary-\w+-")
        run = self.show("last")
        self.assertEqual(run["isolation"], "landlock")
        self.assertFalse((self.work / "made").exists())
        self.paddock("merge", run["id"])
        self.assertEqual((self.work / "made").read_text(), "done\n")


class WithClaude(Claude, Checks, AgentCase):
    resumes_anywhere = True

    def test_doctor_proves_the_gate_and_the_key(self):
        self.assertNotIn("fail", self.paddock("doctor", "claude").stdout)


class WithClaudesLogin(WithoutNamespaces, test_logins.WithClaude):
    shared = "two_runs_refresh",


class WithCodex(Codex, Checks, AgentCase):
    pass


class WithGemini(Gemini, Checks, AgentCase):
    pass


class WithPi(Pi, Checks, AgentCase):
    pass


class WithOpenCode(OpenCode, Checks, AgentCase):
    pass


class WithCopilot(Copilot, Checks, AgentCase):
    resumes_anywhere = True


class WithQwen(Qwen, Checks, AgentCase):
    pass
