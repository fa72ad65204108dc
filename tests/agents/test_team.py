"""Attention, prompts, spending and restoring, with the real clients."""

import json
import os
import random
import re
import signal
import time
from datetime import datetime

from clients import AgentCase, Claude, Codex, Copilot, Gemini, OpenCode, Pi, Qwen
from harness import descendants, is_alive, until
from model import LAST_WORDS, Fail, Hang

ASKING = {"on": "tool", "match": "bash", "command": "touch asked*", "action": "ask"}
QUIET_SECONDS = 4
TOKENS = "tokensIn", "tokensCached", "tokensOut"


def seconds(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


class TeamCase(AgentCase):
    budget = "1500"  # more than one answer, and less than two

    def setUp(self):
        super().setUp()
        self.env["GEMINI_MODEL"] = "gemini-2.5-flash"

    def new(self, prompt, *flags, agent=None):
        return self.paddock("new", "--agent", agent or self.name, *flags, prompt).stdout.strip()


class Events:
    """Each starts and ends with the agent at rest, and waits for every state on the way."""

    escaped_at = 0

    def reach(self, cause, at, *words, **fields):
        """`at` gives the time of the cause. PADDOCK_TEST_DELAYS names a file for how long each state took."""
        now = self.await_attention(self.agent, *words, **fields)
        if path := os.environ.get("PADDOCK_TEST_DELAYS"):
            with open(path, "a") as delays:
                delay = seconds(now["attentionSince"]) - (at() if callable(at) else at)
                print(self.name, cause, now["attention"], f"{delay:.3f}", file=delays)
        return now

    def answered_at(self):
        return self.model.answered_at

    def prompt(self, *steps):
        self.count += 1
        self.model.calls = list(steps)
        at = time.time()
        self.paddock("send", self.agent, f"step {self.count}")
        if steps and isinstance(steps[0], Hang):
            self.reach("prompt", at, "working", "stalled")
            until(steps[0].reached.is_set, lambda: f"its request, after {self.logs(self.agent)[-600:]}")

    def finish_turn(self, words=LAST_WORDS):
        self.reach("reply", self.answered_at, "done", lastMessage=words)

    def attached(self):
        terminal = self.terminal(f"paddock attach {self.agent}", 100, 40)
        terminal.await_screen(str.strip, "its screen")
        return terminal

    def escape(self, *words, twice=False):
        terminal = self.attached()
        if twice:
            # OpenCode forgets a first Esc five seconds after an earlier one.
            time.sleep(max(self.escaped_at + 5.5 - time.time(), 0))
            terminal.press("Escape")
            time.sleep(0.3)
        self.escaped_at = time.time()
        terminal.press("Escape")
        self.reach("Esc", self.escaped_at, *words, inTurn=False)
        terminal.hang_up()

    def await_approval(self):
        self.prompt(self.shell(f"touch asked-{self.count}"))
        self.reach("call", self.answered_at, "approval")

    def on_reply(self):
        self.prompt(f"Reply {self.count}.")
        self.finish_turn(f"Reply {self.count - 1}.")

    def on_calls(self):
        self.prompt(self.shell("true"), self.shell("sleep 1"))
        self.finish_turn()

    def on_look(self):
        at = time.time()
        was_done = self.show(self.agent)["attention"] == "done"
        terminal = self.attached()
        if was_done:
            self.reach("look", at, "idle")
        terminal.hang_up()

    def on_approval(self):
        self.await_approval()
        self.answer(self.dice.choice(["approve", "deny"]))
        self.finish_turn()

    def on_killed_hook(self):
        self.await_approval()
        processes = descendants(self.show(self.agent)["keeperPid"])
        [hook] = [pid for pid, name in processes.items() if name == "paddock"]
        self.model.calls = [hang := Hang()]
        at = time.time()
        os.kill(hook, signal.SIGKILL)
        self.reach("killed-hook", at, "working")
        hang.released.set()
        self.finish_turn()

    def on_escape(self):
        self.prompt(Hang())
        self.escape("idle", twice=self.escapes_twice)

    def on_draft(self):
        terminal = self.attached()
        terminal.paste("leftover one\nleftover two")
        terminal.expect("leftover two")
        terminal.press("Up")
        terminal.press("C-a")
        terminal.hang_up()
        self.on_reply()
        self.assertNotIn("leftover", self.model.heard())

    def on_stall(self):
        self.prompt(hang := Hang())
        self.reach("silence", hang.reached_at + QUIET_SECONDS, "stalled")
        hang.released.set()
        self.finish_turn()

    def on_second_prompt(self):
        self.prompt(hang := Hang(), "First.", "Second.")
        self.paddock("send", self.agent, "and then this")
        self.assertEqual(self.show(self.agent)["unsent"], 1)
        hang.released.set()
        self.finish_turn("Second.")

    def meet_error(self, status):
        self.prompt(failure := Fail(status, "The model is not having it"))
        return self.reach(str(status), lambda: failure.first_at, "error")

    def on_bad_request(self):
        self.assertIn("not having it", self.meet_error(400)["lastMessage"])
        self.await_attention(self.agent, "error", inTurn=False)

    def on_rate_limit(self):
        """Some try again by themselves, and some give up."""
        self.assertTrue(self.meet_error(429)["rateLimited"])
        self.model.calls = ["Lifted."]
        now = until(lambda: (now := self.show(self.agent))["inTurn"] is False and now, "its turn's end")
        if now["attention"] == "error":
            self.paddock("continue", self.agent)
        self.finish_turn("Lifted.")

    def ask(self):
        if self.question:
            self.prompt(self.question())
            return self.reach("question", self.answered_at, "question")
        terminal = self.attached()
        terminal.press("C-u")  # some put back a prompt that was interrupted
        terminal.type("/model")
        terminal.expect("/model")
        at = 0

        def opens():
            nonlocal at
            at = time.time()
            terminal.press("Enter")
            return any(self.menu in terminal.screen() for _ in range(100))
        until(opens, terminal.screen)
        now = self.reach("menu", at, "question")
        terminal.hang_up()
        return now

    def on_dismissed_question(self):
        self.ask()
        self.escape("idle", "error")

    def on_question(self):
        if not self.question:
            return self.on_dismissed_question()
        now = self.ask()
        self.assertEqual((now["lastMessage"].splitlines()[-1], now["choices"][:2]),
                         ("Which colour shall it be?", ["Red: warm", "Blue: cool"]))
        self.paddock("send", "--answer", self.agent, "blue")
        self.finish_turn()
        self.assertRegex(self.model.heard(), r'(be\?\\"=\\"|\\"0\\":\\"|Colour\*\*: )Blue')

    def on_own_words(self):
        if self.question:
            self.ask()
            self.paddock("send", "--answer", self.agent, f"Mauve {self.count}")
            self.finish_turn()
            self.assertIn(f"Mauve {self.count}", self.model.heard())

    def on_ticking(self):
        if not self.question:
            return
        self.prompt(self.question(multiSelect=True))
        self.reach("question", self.answered_at, "question")
        for answer in "Red", "Blue":
            self.paddock("send", "--answer", self.agent, answer)
            until(lambda: re.search(rf"\[\S\] {answer}", str(self.show(self.agent))), "its tick")
        until(lambda: self.paddock("send", "--answer", self.agent, "Next", status=None).returncode == 0,
              "its end")
        if self.reviews_answers:
            self.await_attention(self.agent, "question", choices=["Confirm"])
            self.paddock("send", "--answer", self.agent, "1")
        self.finish_turn()
        self.assertIn("Red, Blue", self.model.heard())

    def test_every_state_is_reached_and_none_goes_stale_among_mixed_events(self):
        """Each kind comes once, and then as many more as PADDOCK_TEST_EVENTS asks for in all."""
        self.write_file(self.home / ".config/paddock/settings.json", f'{{"quietAfter": "{QUIET_SECONDS}s"}}')
        self.dice, self.count = random.Random(os.environ.get("PADDOCK_TEST_SEED", "1")), 0
        self.agent = self.new("Do the task", *self.policy(ASKING))
        first = self.await_attention(self.agent, "done", lastMessage=LAST_WORDS)
        self.assertEqual((first["blocked"], first["mode"], first["name"]), (0, "worktree", "do-task"))

        kinds = sorted(name for name in vars(Events) if name.startswith("on_"))
        more = max(int(os.environ.get("PADDOCK_TEST_EVENTS", "0")) - len(kinds), 0)
        events = self.dice.sample(kinds, len(kinds)) + self.dice.choices(kinds, k=more)
        for number, event in enumerate(events):
            try:
                getattr(self, event)()
            except AssertionError as failure:
                raise AssertionError(f"in the last of {events[:number + 1][-4:]}: {failure}") from None
        self.assertEqual(self.paddock("send", "--wait", self.agent, "Sum up").stdout, LAST_WORDS + "\n")
        self.assert_counted(self.agent, self.model.used)

    def assert_counted(self, run, used):
        wanted = [sum(column) for column in zip(*used)]
        until(lambda: [self.show(run)[key] for key in TOKENS] == wanted,
              lambda: f"{wanted} in {self.show(run)}")
        until(lambda: [self.objects("usage")[0][key] for key in TOKENS] == wanted,
              lambda: f"{wanted} in {self.objects('usage')}")

    def test_a_budget_holds_its_next_call_until_it_is_raised(self):
        self.model.calls = [self.shell("touch first"), self.shell("touch second")]
        run = self.new("Mind the zebra", "--budget", self.budget, "--mode", "live")
        request = self.await_request()
        made = [path.name for path in self.work.glob("[fs]*")]
        self.assertEqual((request["kind"], made), ("budget", ["first"]))
        self.paddock("approve", request["id"])
        now = self.await_attention(run, "done")
        self.assertTrue((self.work / "second").exists())
        self.assertGreater(now["cost"], 0)
        self.assertGreater(now["contextPercent"], 0)


class WithClaude(Claude, Events, TeamCase):
    pass


class WithCodex(Codex, Events, TeamCase):
    pass


class WithGemini(Gemini, Events, TeamCase):
    pass


class WithPi(Pi, Events, TeamCase):
    def test_a_request_that_it_repeats_is_one_turn(self):
        run = self.new("Do the task")
        self.await_attention(run, "done", turns=1)
        for turns in range(2, 10):
            self.model.calls = [Fail(429, "Not now")]
            sender = self.spawn("paddock", "send", "--wait", run, "Go on")
            self.await_attention(run, "error")
            self.model.calls = ["Lifted."]
            self.assertEqual((sender.communicate()[0], self.show(run)["turns"]), ("Lifted.\n", turns))


class WithQwen(Qwen, Events, TeamCase):
    def setUp(self):
        """Or what it asks aside would take the script's steps."""
        super().setUp()
        self.write_file(self.home / ".qwen/settings.json", json.dumps({
            "ui": {"enableFollowupSuggestions": False}, "memory": {"enableManagedAutoMemory": False}}))


class WithCopilot(Copilot, Events, TeamCase):
    pass


class WithOpenCode(OpenCode, Events, TeamCase):
    budget = "1000"  # it tells of an answer's tokens only once that answer's calls are over


class Restoring(Claude, TeamCase):
    def test_six_are_killed_and_come_back_with_their_conversations_and_files(self):
        clients = [Claude(), Codex(), Gemini(), Pi(), Claude(), Codex()]
        animals = "zebra", "walrus", "lemur", "otter", "heron", "bison"
        for client in clients[1:4]:
            self.install(client)
        runs = []
        for client, animal in zip(clients, animals):
            self.model.calls = [client.shell(f"echo {animal} > kept"), f"I have met the {animal}."]
            runs.append(self.new(f"Meet the {animal}", agent=client.name))
            self.await_attention(runs[-1], "done", lastMessage=f"I have met the {animal}.")
        keepers = [self.show(run)["keeperPid"] for run in runs]
        for keeper in keepers:
            os.kill(keeper, signal.SIGKILL)
        until(lambda: not any(map(is_alive, keepers)), "their end")
        asked = len(self.model.turns)

        restored = self.objects("restore")
        self.assertEqual([(run["name"], run["rerunOf"]) for run in restored],
                         [(f"meet-{animal}", run) for animal, run in zip(animals, runs)])
        for client, animal in zip(clients, animals):
            before = len(self.model.used)
            self.model.calls = [client.shell("tr a-z A-Z < kept"), "Still here."]
            reply = self.paddock("send", "--wait", f"meet-{animal}", "And now?").stdout
            self.assertEqual(reply, "Still here.\n")
            heard = self.model.heard()
            self.assertEqual([each for each in animals if each in heard], [animal])
            self.assertEqual((heard.count(f"Meet the {animal}"), animal.upper() in heard), (1, True))
            wanted = sum(each.out for each in self.model.used[before:])
            until(lambda: self.show(f"meet-{animal}")["tokensOut"] == wanted,
                  lambda: (self.model.used[before:], self.show(f"meet-{animal}")))
        self.assertEqual(len(self.model.turns), asked + 2 * len(clients))
        self.assertEqual(self.objects("restore"), [])
