"""A team of agents in the dashboard."""

import re

from harness import until
from team import TeamCase

ASKING = {"on": "tool", "match": "bash", "command": "touch *", "action": "ask"}
NEXT = "C-\\"


def is_refused(terminal):
    """Presses the key once, and says whether the terminal has yet to hear of a run to go to."""
    terminal.tmux("select-pane", "-T", "pressed")
    terminal.press(NEXT)
    return "no other run" in until(lambda: terminal.value("pane_title").replace("pressed", ""), "a title")


class Team(TeamCase):
    def await_rows(self, terminal, *names):
        terminal.await_screen(lambda screen: re.findall(r"^. [> ] [0-9a-f]{6} (\S+)", screen,
                                                        re.M) == list(names), names)

    def test_those_that_need_a_person_come_first_and_one_key_goes_through_them(self):
        step, flags, go = self.gate()
        self.new(f"{step}; ask", "--name", "late", *flags)
        self.finished("spend 20000; say All tidy", "--name", "tidy")
        self.new("fail Logged out", "--name", "out")
        self.new("run touch x", "--name", "wants", *self.policy(ASKING))
        terminal = self.dashboard(130, 36)
        terminal.expect("1 WAITING", "1 error  1 done  1 working")
        self.await_rows(terminal, "wants", "out", "tidy", "late")
        self.assertRegex(terminal.screen(), r"tidy  (bot: )?All tidy +done +\d+m?s +\$0\.03 +11%")
        self.await_selected(terminal, "late")
        go()
        self.await_rows(terminal, "wants", "late", "out", "tidy")
        self.await_selected(terminal, "late")

        terminal.press(".")
        terminal.expect("Request", "from wants")
        terminal.press("Escape")
        terminal.expect_no("from wants")
        terminal.press(".")
        terminal.expect("Task: await", "2. Blue", "a number, or your own words")
        terminal.press(NEXT)
        terminal.expect("Task: fail", "your reply")
        terminal.press(NEXT)
        terminal.expect("Task: spend", "1 idle")
        terminal.type("say Thanks")
        terminal.press("Enter")
        self.await_attention("tidy", "done", "idle", lastMessage="Thanks")

    def test_the_key_goes_on_from_an_attached_run_too(self):
        first = self.finished("say I am the first")
        for command in f"paddock attach {first}", "paddock":
            terminal = self.terminal(command)
            if command == "paddock":
                self.await_selected(terminal, "first")
                terminal.press("Enter")
                terminal.expect_no("1 Runs")
            terminal.expect("I am the first")
            other = self.finished("say I am another")
            until(lambda: not is_refused(terminal), terminal.screen)
            terminal.await_screen(lambda screen: screen.startswith("I am another"), "the other's screen")
            self.await_attention(other, "idle")
            terminal.hang_up()

    def test_a_task_is_written_in_the_form_or_an_editor(self):
        self.make_repository(other := self.home / "other")
        self.paddock("run", "true", cwd=other)
        editor = self.outside / "editor"
        editor.write_text('#!/bin/sh\nprintf "\\r\\nthird\\r\\n" >> "$2"\n')
        editor.chmod(0o755)
        terminal = self.dashboard(EDITOR=f"{editor} --wait")
        terminal.press("n")
        terminal.expect("New task", "bot", "Enter start", "Ctrl-G")
        terminal.press("Enter")
        terminal.expect("the prompt is empty")
        terminal.type("first line")
        terminal.press("C-j")
        terminal.paste("second")
        terminal.press("Escape")
        terminal.expect_no("New task")
        terminal.press("n", "C-g")
        terminal.expect("first line", "second", "third")
        terminal.press("Tab", "Tab", "Right")
        terminal.expect(str(other))
        terminal.type("~/other")
        terminal.press("Tab", "Right", "Right")
        terminal.expect("folder ~/other", "review")
        terminal.press("Enter")
        self.await_selected(terminal, "first-line-second")
        self.await_attention("last", "done", task="first line\nsecond\nthird", workspace=str(other),
                             mode="review")

    def test_a_reply_that_was_begun_before_a_question_does_not_answer_it(self):
        step, flags, go = self.gate()
        run = self.new(f"{step}; ask", *flags)
        terminal = self.dashboard()
        terminal.expect("1 working")
        terminal.press("m")
        terminal.type("2")
        terminal.expect("> 2")
        go()
        terminal.expect("2. Blue")
        terminal.press("Enter")
        self.await_attention(run, "question", unsent=1)
        terminal.press("m")
        terminal.expect("1 of your prompts")
        terminal.press("Enter", "Down", "Enter")
        self.await_attention(run, "done", "idle", lastMessage="Heard: 2")
        self.assertIn("Chosen: 1", self.logs(run))

    def test_on_a_phone_one_can_read_a_card_answer_it_and_reply(self):
        run = self.new("run touch x; ask", "--name", "errand", *self.policy(ASKING))
        self.finished("say Done")
        self.new("fail No")
        terminal = self.dashboard(45, 20)
        self.assertRegex(terminal.expect("1 WAITING", "1 err", "1 done", ". next"), r"errand.* approval +\d")
        self.open_card(terminal)
        terminal.expect("touch x", "y allow once", "n deny", "Esc later")
        self.allow(terminal)
        terminal.expect("1 question")
        terminal.press(".")
        terminal.expect("Which colour?", "1. Red", "Enter answer")
        terminal.type("mauve")
        terminal.press("Enter")
        self.await_attention(run, "done", "idle", lastMessage="Chosen: mauve")
        terminal.press("m")
        terminal.type("say A reply that is longer than a line of this screen")
        terminal.expect("say A reply", "screen")
        terminal.press("Enter")
        self.await_attention(run, "done", "idle",
                             lastMessage="A reply that is longer than a line of this screen")

    def test_it_offers_to_restore_and_continues_and_shows_what_is_queued(self):
        runs = [self.finished(f"say {name}", "--name", name) for name in ("one", "two", "three")]
        self.paddock("stop", runs[2])
        self.crash(*(self.show(run)["keeperPid"] for run in runs[:2]))
        terminal = self.dashboard()
        terminal.expect("2 agents were cut off: O restores")
        self.await_selected(terminal, "three")
        terminal.press("C")
        terminal.expect("Resumed after")
        terminal.press("O")
        terminal.expect("Restore these agents?", "y restore")
        terminal.press("y")
        terminal.expect_no("cut off")
        self.assertEqual(sorted(run["name"] for run in self.objects("ls")), ["one", "three", "two"])

        step, flags, go = self.gate()
        self.new("say It has started", "--name", "next", "--after", self.new(step, *flags))
        terminal.expect("1 queued")
        terminal.press("/")
        terminal.type("next")
        terminal.press("Enter")
        terminal.expect("queued after")
        go()
        terminal.expect("--------------------")
        terminal.expect_no("queued")
