"""new, send, the queue, continue and restore."""

import shutil

from harness import once_is_enough, until
from team import TeamCase


class Starting(TeamCase):
    def test_a_task_is_detached_on_a_pty_in_a_worktree_and_named_by_its_prompt(self):
        run = self.await_attention(self.new("Please fix the login form, now!"), "done")
        self.assertEqual([run[key] for key in ("name", "mode", "pty", "agent", "task", "lastMessage")],
                         ["fix-login-form-now", "worktree", True, "bot", "Please fix the login form, now!",
                          "Heard: Please fix the login form, now!"])
        self.assertEqual(self.show(self.new("Please fix the login form, now!"))["name"],
                         "fix-login-form-now-2")
        self.assertEqual(self.show(self.new("hi", "--mode", "review", "--memory", "1G"))["mode"], "review")
        shutil.rmtree(self.work / ".git")
        done = self.paddock("new", "hi")
        self.await_attention(done.stdout.strip(), "done", mode="live")
        self.assertIn('works in your own files; "paddock rewind"', done.stderr)
        self.assertIn("works in your own files, with no checkpoints",
                      self.paddock("new", "--no-checkpoints", "hi").stderr)
        self.assertIn("in your own files already",
                      self.paddock("merge", done.stdout.strip(), status=1).stderr)

    def test_its_logs_on_a_terminal_point_to_the_replay(self):
        run = self.finished("hi")
        self.terminal(f"paddock logs {run}").expect("Heard: hi", f"paddock replay {run[-6:]}")
        self.assertEqual(self.paddock("logs", run).stderr, "")

    def test_a_name_that_is_taken_is_pointed_out(self):
        said = [self.paddock("new", "--name", "form", "hi").stderr for _ in range(2)]
        self.assertEqual(['"form" names 2 runs' in each for each in said], [False, True])

    def test_whoever_waits_until_it_is_done_hears_what_holds_it_up(self):
        for prompt, words in ("fail Logged out", "has an error"), ("ask", "has a question"), \
                ("run paddock host true", "waits for your approval"):
            waiter = self.spawn("paddock", "wait", "--until", "done", self.new(prompt))
            self.assertIn(words, waiter.stderr.readline())

    def test_a_prompt_from_stdin_is_the_same_however_it_was_saved(self):
        windows = "é one\r\ntwo\r\n"
        for saved in "é one\ntwo\n".encode(), windows.encode("utf-8-sig"), windows.encode("utf-16"):
            run = self.paddock("new", "-", input=saved, text=False).stdout.decode().strip()
            self.await_attention(run, "done", task="é one\ntwo", lastMessage="Heard: é one\ntwo")

    def test_what_is_wrong_is_named_and_starts_nothing(self):
        cases = [((" ",), "", "empty"), (("-",), "x" * 30001, "30,000"), (("-",), "a\0b", "NUL"),
                 (("a\033[2Jb",), "", "0x1b"), (("--agent", "bto", "hi"), "", "bot"),
                 (("--agent", "claude", "hi"), "", "not on your PATH"),
                 (("--after", "nobody", "hi"), "", "--after"), (("--budget", "5", "hi"), "", "$5")]
        for words, given, part in cases:
            self.assert_one_line(self.paddock("new", *words, input=given, status=125), part)
        self.assertEqual(self.objects("ls", "--all"), [])


class Sending(TeamCase):
    def test_prompts_wait_for_the_turn_and_come_in_order(self):
        step, flags, go = self.gate()
        run = self.new(step, *flags)
        self.paddock("send", run, "run echo one >> order")
        self.paddock("send", run, "-", input="run echo two >> order\necho three >> order")
        self.await_attention(run, "working", unsent=2)
        go()
        self.assertEqual(self.reply(run, "run cat order"), "one\ntwo\nthree")
        self.assertEqual(len(self.events(run, "send")), 3)

    @once_is_enough
    def test_text_never_answers_a_question_or_lands_in_a_menu(self):
        run = self.new("ask")
        self.await_attention(run, "question")
        self.assertIn("--answer", self.paddock("send", run, "1").stderr)
        self.assert_one_line(self.paddock("send", "--answer", run, "7", status=1), "1 to 3")
        self.paddock("send", "--answer", run, "a sort of green")
        self.await_attention(run, "done", lastMessage="Heard: 1")
        self.assertIn("Chosen: a sort of green", self.logs(run))
        self.assert_one_line(self.paddock("send", "--answer", run, "1", status=1), "asks nothing")

        self.paddock("send", run, "menu")
        self.await_output(run, "dark")
        waiting = self.spawn("paddock", "send", "--wait", run, "say Later")
        self.await_attention(run, "working", "question", unsent=1)
        terminal = self.terminal(f"paddock attach {run}")
        terminal.expect("dark")
        terminal.press("q")
        self.assertEqual(waiting.stdout.read(), "Later\n")
        self.assertIn("The menu got 'q'", self.logs(run))

    def test_whoever_waits_for_a_reply_hears_of_a_question(self):
        run = self.finished("say Hello")
        waiting = self.spawn("paddock", "send", "--wait", run, "ask")
        self.assertRegex(waiting.stderr.readline(), "--answer.*Which colour")
        self.paddock("send", "--answer", run, "red")
        self.assertEqual(waiting.stdout.read(), "Chosen: 1\n")

    @once_is_enough
    def test_a_draft_is_not_sent_along(self):
        run = self.finished("say Hello")
        terminal = self.terminal(f"paddock attach {run}")
        terminal.expect(">")
        terminal.type("half a thought")
        terminal.expect("half a thought")
        terminal.press("C-a")
        until(lambda: terminal.value("cursor_x") == "2", "its cursor")
        terminal.hang_up()
        self.assertEqual(self.reply(run, "whole"), "Heard: whole")
        self.assertEqual([event["text"] for event in self.events(run, "unsent")], ["half a thought"])

    def test_a_text_that_cannot_be_typed_is_refused_or_kept_in_the_journal(self):
        self.assert_one_line(self.paddock("send", self.start("sleep 300", "-t"), "hi", status=1),
                             "runs no agent")
        step, flags, _ = self.gate()
        run = self.new(step, *flags)
        waiting = self.spawn("paddock", "send", "--wait", run, "too late")
        self.await_attention(run, "working", unsent=1)
        self.paddock("kill", run)
        self.assertIn("the run ended first", waiting.stderr.read())
        self.assertEqual([event["text"] for event in self.events(run, "unsent")], ["too late"])
        self.assert_one_line(self.paddock("send", run, "hi", status=1), "paddock continue")


class Queue(TeamCase):
    def states(self, *runs):
        return [self.show(run).get("attention") or self.show(run)["state"] for run in runs]

    def test_a_task_starts_from_the_result_of_another_in_every_mode(self):
        for mode in "worktree", "review", "live":
            step, flags, go = self.gate(mode)
            first = self.new(f"{step}; run git mv README NOTES && git commit -qm Move && echo {mode} > loose",
                             "--mode", mode, *flags)
            second = self.new("run echo second >> loose && git log -1 --format=%s && ls && cat loose",
                              "--after", first)
            self.assertEqual(self.states(second), ["queued"])
            go()
            self.await_attention(second, "done", mode=mode, lastMessage=f"Move\nNOTES\nloose\n{mode}\nsecond")
            if mode != "live":
                self.assertEqual(self.reply(first, "run cat loose"), mode)
                self.assertRegex(self.paddock("diff", second).stdout, rf"\+{mode}\n\+second")
                self.assertEqual(self.git("status", "-s"), "")

    def test_it_does_not_start_after_one_that_failed_and_can_be_queued_again(self):
        step, flags, go = self.gate()
        first = self.new(f"{step}; exit 1", *flags)
        second = self.new("say Never", "--after", first)
        go()
        self.assertIn("ended without being done", self.wait(second)["lastMessage"])
        self.assert_one_line(self.paddock("new", "--after", first, "hi", status=125), "without being done")
        self.assert_one_line(self.paddock("continue", second, status=1), "without being done")
        self.paddock("continue", first, "say Mended")
        self.assertEqual(self.paddock("continue", second).stdout.strip(), second)
        self.await_attention(second, "done", lastMessage="Never")

    def test_a_turn_that_was_stopped_is_no_result_though_the_one_before_was_never_seen(self):
        step, flags, _ = self.gate()
        first = self.finished("say One", *flags)
        self.paddock("send", first, step)
        second = self.new("say Never", "--after", first)
        self.paddock("stop", second)
        self.paddock("continue", second)
        self.await_output(first, "working 1")
        self.paddock("stop", first)
        self.assertIn("without being done", self.wait(second)["lastMessage"])

    def test_the_other_must_still_be_done_when_its_turn_comes(self):
        first = self.finished("say One")
        self.settings(maxWorking=1)
        step, flags, go = self.gate()
        busy = self.new(step, *flags)
        second = self.new("run cat file", "--after", first)
        until((self.state / "queue" / second / "ready").exists, "its readiness")
        self.paddock("send", "--wait", first, "run echo half > file; fail Broken", status=1)
        go()
        self.await_attention(busy, "done")
        until(lambda: not (self.state / "queue" / second / "ready").exists(), "its second look")
        self.reply(first, "run echo whole > file")
        self.await_attention(second, "done", lastMessage="whole")

    def test_prune_keeps_what_a_queued_task_is_to_start_from(self):
        first = self.finished("say One", "--mode", "live")
        self.paddock("stop", first)
        self.settings(maxWorking=1)
        step, flags, go = self.gate()
        self.new(step, *flags)
        second = self.new("say ******** Two", "--after", first)
        self.crash(*self.waiters())
        self.assertIn("is to start", self.paddock("prune").stderr)
        self.paddock("restore")
        go()
        self.await_attention(second, "done")

    def test_max_working_queues_the_rest_in_order(self):
        self.settings(maxWorking=1)
        gates = [self.gate(name) for name in "abcd"]
        runs = [self.new(step, *flags) for step, flags, _ in gates]
        self.assertEqual(self.states(*runs), ["working", "queued", "queued", "queued"])
        self.assertEqual(self.paddock("ls", "--summary").stdout, "1 working, 3 queued\n")
        self.paddock("stop", runs[1])
        follower = self.terminal(f"paddock logs -f {runs[2]}")
        gates[0][2]()
        self.await_attention(runs[2], "working")
        self.assertEqual(self.states(*runs), ["done", "ended", "working", "queued"])
        follower.expect("working")
        self.paddock("rm", runs[1])
        self.paddock("prune")
        self.settings(maxWorking=2)
        self.await_attention(runs[3], "working")
        until(lambda: not self.waiters(), "the waiters' end")

    def test_a_queue_survives_a_restart_and_keeps_no_secret(self):
        self.settings(maxWorking=1)
        step, flags, _ = self.gate()
        first = self.new(step, "--name", "first", *flags)
        secret = {"TOKEN": "hunter2hunter2hunter2"}
        second = self.new("run echo $TOKEN | wc -c", "--secret", "TOKEN", env=secret)
        third = self.new("say Third", "--after", first)
        self.await_output(first, "working 1")
        self.command("grep", "-rF", "-D", "skip", secret["TOKEN"], self.state, status=1)
        self.crash(*self.waiters(), self.show(first)["keeperPid"])
        self.assertEqual([self.show(run)["cutOff"] for run in (first, second, third)], [True] * 3)
        self.paddock("prune")
        self.assertEqual([run["id"] for run in self.objects("restore", env=secret)][1:], [second, third])
        self.await_attention(second, "done", lastMessage="22")
        self.assertEqual(self.states(third), ["queued"])
        self.reply("first", "say Finished")
        self.await_attention(third, "done")


class CarryingOn(TeamCase):
    @once_is_enough
    def test_it_goes_on_in_its_conversation_with_its_files_and_without_its_first_prompt(self):
        run = self.finished("run echo once >> count")
        self.assert_one_line(self.paddock("continue", run, status=1), "has not ended")
        self.paddock("stop", run)
        again = self.result("continue", run)
        self.assertEqual((again["name"], again["task"]), (self.show(run)["name"], "run echo once >> count"))
        self.await_output(again["id"], "Resumed after 2 lines")
        self.assertEqual(self.reply(again["name"], "run cat count"), "once")
        self.assert_one_line(self.paddock("continue", run, status=1), "went on in")
        self.paddock("kill", again["id"])
        self.assert_one_line(self.paddock("rerun", again["id"], status=125), "paddock continue")
        third = self.paddock("continue", again["id"], "say", "With a prompt").stdout.strip()
        self.await_attention(third, "done", lastMessage="With a prompt")
        self.paddock("run", "true")
        self.assert_one_line(self.paddock("continue", "last", status=1), "paddock rerun")

    def test_restore_takes_up_only_what_was_cut_off(self):
        lost, stopped, ended, forgotten = (self.finished(f"say {word}") for word in ("A", "B", "C", "D"))
        self.paddock("stop", stopped)
        self.paddock("send", ended, "exit 0")
        self.wait(ended)
        self.crash(self.show(forgotten)["keeperPid"])
        self.assertIn(forgotten, self.paddock("restore", "--forget").stdout)
        self.crash(self.show(lost)["keeperPid"], self.show(self.start("sleep 300"))["keeperPid"])
        self.assertEqual([run["id"] for run in self.objects("restore", "--dry-run")], [lost])
        self.assertEqual(self.paddock("ls", "--summary").stdout, "1 cut off\n")
        [restored] = self.objects("restore")
        self.await_attention(restored["id"], "done", name=self.show(lost)["name"], lastMessage="A")
        self.assertEqual(self.paddock("restore").stdout, "No agent was cut off.\n")

    def test_prompts_that_a_crash_has_kept_from_it_are_named(self):
        step, flags, _ = self.gate()
        run = self.new(step, *flags)
        self.await_output(run, "working 1")
        self.paddock("send", run, "say Later")
        self.crash(self.await_attention(run, "working", unsent=1)["keeperPid"])
        self.assertIn("never got the last 1 of your prompts", self.paddock("restore").stderr)

    def test_a_logout_cuts_an_agent_off(self):
        run = self.finished("say A")
        self.command("sh", "-c", f"kill -TERM {self.show(run)['keeperPid']}")
        self.assertTrue(self.wait(run)["cutOff"])
        self.assertEqual([each["rerunOf"] for each in self.objects("restore")], [run])

    def test_it_is_told_to_go_on_when_its_rate_limit_lifts(self):
        run = self.new("fail You've hit your usage limit")
        lifts = self.await_attention(run, "error", rateLimited=True)["limitLiftsAt"]
        self.assertIn("limit", self.paddock("continue", run).stderr)
        now = self.await_attention(run, "done")
        self.assertIn("rate limit has lifted", now["lastMessage"])
        self.assertGreater(now["attentionSince"], lifts)
