"""From a task to merged work, with the real clients."""

import json
import re

from clients import Claude, Codex, Gemini, Pi
from forge import Forge
from harness import until
from model import Model
from test_team import TeamCase


class Forks:
    def test_a_fork_has_the_conversation_up_to_its_checkpoint_and_blame_names_the_calls(self):
        self.model.calls = [self.shell("echo zebra > kept"), "I have met the zebra."]
        run = self.new("Meet the zebra")
        self.await_attention(run, "done", lastMessage="I have met the zebra.")
        self.model.calls = [self.shell("echo walrus >> kept"), "I have met the walrus."]
        self.paddock("send", "--wait", run, "Now the otter")
        lines = self.objects("blame", run, "kept")
        self.assertEqual([(each["line"], re.search("zebra|walrus", each["label"])[0]) for each in lines],
                         [(1, "zebra"), (2, "walrus")])

        self.model.calls = [self.shell("tr a-z A-Z < kept"), "Forked."]
        fork = self.paddock("fork", run, "--from", lines[1]["checkpoint"], "Try the heron").stdout.strip()
        self.await_attention(fork, "done", lastMessage="Forked.")
        heard = self.model.heard()
        for word in "Meet the zebra", "met the zebra", "Try the heron", "ZEBRA":
            self.assertIn(word, heard)
        self.assertNotIn("walrus", heard.lower())
        wanted = sum(each.out for each in self.model.used[-2:])
        until(lambda: self.show(fork)["tokensOut"] == wanted, lambda: (self.model.used, self.show(fork)))

        self.paddock("send", "--wait", run, "And you?")
        self.assertEqual([word in self.model.heard() for word in ("walrus", "heron")], [True, False])


class WithClaude(Claude, Forks, TeamCase):
    pass


class WithCodex(Codex, Forks, TeamCase):
    pass


class WithGemini(Gemini, Forks, TeamCase):
    pass


class WithPi(Pi, Forks, TeamCase):
    pass


class ByKeysAlone(Claude, TeamCase):
    def start(self, client, prompt, *steps):
        self.models[client.name].calls = list(steps)
        self.screen.press("n")
        self.screen.expect("New task")
        self.screen.type(prompt)
        self.screen.press("Tab")
        while not re.search(rf"> agent +{client.name}\b", shown := self.screen.expect("> agent")):
            self.screen.press("Right")
            self.screen.await_screen(lambda screen: re.search("> agent.*", screen)[0] not in shown,
                                     "the next")
        self.screen.press("Enter")
        self.screen.expect_no("New task")

    def select(self, name):
        self.screen.press("/", "C-u")
        self.screen.type(name)
        self.screen.press("Enter")
        self.await_selected(self.screen, name)

    def await_row(self, name, pattern):
        self.screen.await_screen(lambda screen: re.search(rf"{name} .*{pattern}", screen),
                                 f"{name}: {pattern}")

    def test_three_tasks_are_reviewed_mended_and_merged_or_published(self):
        claude, codex, gemini = Claude(), Codex(), Gemini()
        self.models = {"claude": self.model}
        for client in codex, gemini:
            self.model = self.models[client.name] = Model(self)
            self.install(client)
        (self.work / "prices").write_text("apple 1\n")
        self.git("add", ".")
        self.git("commit", "-qm", "Prices")
        self.write_file(self.home / ".config/paddock/policy.json",
                        json.dumps({"task": {"check": "! grep -n -e TODO -e '^<<<' prices README"}}))
        forge = Forge(self)
        self.screen = self.dashboard(150, 40)

        self.start(claude, "Raise prices", claude.shell("echo 'apple 2' > prices"))
        self.start(codex, "Add pears", codex.shell("echo 'apple 1, pear TODO' > prices"))
        self.start(gemini, "Write docs", gemini.shell("echo 'It sells fruit.' >> README"))
        self.await_row("raise-prices", "done .* pass +clean")
        self.await_row("add-pears", "done .* fail +clean")
        self.await_row("write-docs", "done .* pass +clean")

        self.select("raise-prices")
        self.models["claude"].calls = [claude.shell("echo 'apple 3' > prices && echo >> prices")]
        self.screen.press("d")
        self.screen.expect("hunk 1 of 1", "+apple 2")
        self.screen.press("J", "c")
        self.screen.expect("Comment on prices:1")
        self.screen.type("Make it 3")
        self.screen.press("Enter", "C")
        self.screen.expect("+apple 3")
        self.assertIn("Make it 3", self.models["claude"].heard())
        self.screen.press("q")
        self.await_row("raise-prices", r"done .* \+2 -1 pass")
        self.screen.press("M", "y")
        self.await_row("raise-prices", "merged")

        self.select("add-pears")
        self.models["codex"].calls = [codex.shell("echo 'apple 1, pear 4' > prices")]
        self.screen.press("F")
        self.await_row("add-pears", "done .* pass +1 behind, conflicts")
        self.assertIn("prices:1:apple 1, pear TODO", self.models["codex"].heard())
        self.models["codex"].calls = [codex.shell("echo 'apple 3, pear 4' > prices && git commit -qam Both")]
        self.screen.press("S")
        self.await_row("add-pears", "done .* pass +clean")
        self.assertIn("conflicts in prices", self.models["codex"].heard())
        self.screen.press("M", "y")
        self.await_row("add-pears", "merged")

        self.select("write-docs")
        forge.checks = ["SUCCESS"]
        self.screen.press("L")
        self.screen.expect("paddock/write-docs to origin")
        self.screen.press("y")
        self.await_row("write-docs", "#1 pass")

        self.assertEqual((self.git("show", "HEAD:prices"), self.git("status", "-s")), ("apple 3, pear 4", ""))
        self.assertEqual(self.git("log", "--format=%an %s", "-2").splitlines(),
                         ["Test Add pears", "Test Raise prices"])
        self.assertEqual(self.git("--git-dir", forge.bare, "show", "paddock/write-docs:README"),
                         "shop\nIt sells fruit.")
        self.assertEqual([each["title"] for each in forge.pulls], ["Write docs"])
