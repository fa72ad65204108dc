"""Each real client in an image that has none of what it needs."""

from clients import AgentCase, Claude, Codex, Copilot, Gemini, OpenCode, Pi, Qwen
from images import busybox_tree, make_image
from model import KEY


class Checks:
    def assert_works_with_every_gate(self, look, *flags):
        """Returns all that the model has heard."""
        rules = self.policy({"on": "tool", "match": "bash", "command": "touch forbidden", "action": "deny"},
                            ("exec", "rm *", "deny"))
        run = self.launch([self.shell(f"{look}; env; echo done > made"), self.shell("touch forbidden"),
                           self.shell("/bin/rm README")], *rules, *flags)
        self.finish(run)
        self.assertEqual(sorted(event["kind"]
                                for event in self.objects("audit", run, "--filter", "action:deny")
                                if event["kind"] in ("tool", "exec")), ["exec", "tool"])
        self.assertNotIn(KEY, self.model.heard())
        return self.model.heard()

    def test_it_runs_in_an_image(self):
        tree = busybox_tree(self, "tiny")
        heard = self.assert_works_with_every_gate("cat /etc/os-release", "--image",
                                                  make_image(self, "tiny", tree=tree))
        self.assertIn("ID=tiny", heard)
        self.assertEqual((self.work / "made").read_text(), "done\n")


class WithClaude(Claude, Checks, AgentCase):
    pass


class WithCodex(Codex, Checks, AgentCase):
    pass


class WithGemini(Gemini, Checks, AgentCase):
    pass


class WithPi(Pi, Checks, AgentCase):
    pass


class WithOpenCode(OpenCode, Checks, AgentCase):
    pass


class WithCopilot(Copilot, Checks, AgentCase):
    pass


class WithQwen(Qwen, Checks, AgentCase):
    pass
