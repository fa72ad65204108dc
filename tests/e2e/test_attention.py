"""Who needs a person, and how they hear of it."""

import json

from harness import once_is_enough, until
from team import TeamCase

ASKING = {"on": "tool", "match": "bash", "command": "touch *", "action": "ask"}


class Attention(TeamCase):
    def test_each_state_is_reached_and_left(self):
        self.settings(quietAfter="1s")
        step, flags, go = self.gate()
        run = self.new(f"{step}; run touch x; ask", *flags, *self.policy(ASKING))
        self.await_attention(run, "stalled")
        go()
        self.assertEqual(self.paddock("wait", "--until", "approval,done", run).stdout, "approval\n")
        self.answer("approve")
        asking = self.result("wait", "--until", "question", run)
        self.assertEqual((asking["lastMessage"].splitlines()[-1], asking["choices"], asking["state"]),
                         ("Which colour?", ["Red", "Blue", "Type something"], "running"))
        self.paddock("send", "--answer", run, "blue")
        done = self.result("wait", "--until", "done", run)
        self.assertEqual((done["attention"], done["lastMessage"]), ("done", "Chosen: 2"))
        self.assertGreater(done["attentionSince"], asking["attentionSince"])
        terminal = self.terminal(f"paddock attach {run}")
        self.paddock("wait", "--until", "idle", run)
        terminal.hang_up()
        self.paddock("wait", "--until", "done", run)
        self.assert_one_line(self.paddock("send", "--wait", run, "fail API Error: 500", status=1),
                             "API Error: 500")
        self.assertEqual(self.paddock("wait", "--until", "error,question", run).stdout, "error\n")
        self.assertEqual(self.reply(run, "say Better"), "Better")

    def test_escape_ends_a_turn_of_which_no_hook_tells(self):
        step, flags, _ = self.gate()
        run = self.new(step, *flags)
        terminal = self.terminal(f"paddock attach {run}")
        terminal.expect("working 1")
        terminal.press("Escape")
        self.await_attention(run, "idle", inTurn=False, finished=False, activity="idle")

    @once_is_enough
    def test_an_agent_with_no_hook_works_is_done_and_is_idle(self):
        self.install("plain", '#!/bin/sh\nwhile read -r line; do for n in 1 2 3; do echo "$line $n"; '
                              'sleep 0.3; done; done\n', {"prompt": {"isTyped": True}})
        run = self.new("count", "--agent", "plain")
        self.paddock("wait", "--until", "working", run)
        self.assertIn("count 3", self.await_attention(run, "done")["lastMessage"])
        self.assertEqual(self.reply(run, "again").strip(), "again\nagain 1\nagain 2\nagain 3")
        self.terminal(f"paddock attach {run}")
        self.await_attention(run, "idle")

    def test_an_account_is_refused_for_a_command_that_is_no_agent(self):
        self.assert_one_line(self.paddock("run", "--account", "work", "true", status=125), "has no agent")

    def test_and_it_has_walls_and_checkpoints_by_its_profile_alone(self):
        (self.home / "diary").write_text("private")
        self.install("plain", f'#!/bin/sh\nwhile read -r line; do sleep 1; rm README; cat {self.home}/diary; '
                              'done\n', {"prompt": {"isTyped": True}})
        run = self.new("go", "--agent", "plain", "--mode", "live")
        self.assertIn("No such file", self.await_attention(run, "done")["lastMessage"])
        self.paddock("stop", run)
        self.assertFalse((self.work / "README").exists())
        self.paddock("rewind", run, "--to", "0")
        self.assertTrue((self.work / "README").exists())

    def test_a_sign_of_work_that_was_left_over_holds_up_no_prompt(self):
        self.install("stale", r"""#!/bin/sh
            printf '\033]2;busy\a'
            while printf '\033[H\033[2J----\n> '; read -r line; do echo "$line" >> heard; done""",
                     {"prompt": {"isTyped": True},
                      "screen": {"working": r"\Atitle: busy", "ready": "^-{4}\\n> (.*)⎀"}})
        self.new("hello", "--agent", "stale", "--mode", "live")
        heard = self.work / "heard"
        until(lambda: heard.exists() and heard.read_text() == "hello\n", "its prompt")

    def test_half_a_frame_is_not_read(self):
        self.install("slow", r"""#!/bin/sh
            menu() { printf 'Which?\n> 1. %s\n  2. Other\n' $1; }
            menu Red; read -r _
            for n in 1 2 3; do printf '\033[?2026h\033[H\033[2J'; sleep 0.4; menu Blue; printf '\033[?2026l'
            sleep 0.3; done; printf '\033[H\033[2J'; menu Green; read -r _""", {})
        run = self.new("hi", "--agent", "slow")
        self.await_attention(run, "question")
        self.paddock("send", "--answer", run, "other")
        self.assertEqual(self.await_attention(run, "question", choices=["Green", "Other"])["questions"], 3)

    def test_a_task_whose_agent_failed_does_not_read_done(self):
        failed, crashed, good = self.new("fail Logged out"), self.new("exit 3"), self.new("say Fine; exit 0")
        self.await_attention(failed, "error")
        self.paddock("send", failed, "fail Still out")
        self.await_attention(failed, "error", lastMessage="Still out")
        self.assert_one_line(self.paddock("wait", "--until", "done", crashed, status=1), "never done")
        self.paddock("wait", "--until", "done", good)
        self.wait(good)
        self.assertRegex(self.paddock("ls", "--all").stdout,
                         r"(?s)logged-out +error.*exit-3 +failed 3.*fine\S* +done")

    @once_is_enough
    def test_no_transcript_holds_up_its_keeper(self):
        run = self.finished("run cd ~/.standin && yes {} | head -n 3000000 >> $(ls) && truncate -s 100G *")
        self.paddock("kill", run)
        self.assertEqual(self.show(run)["endReason"], "killed")

    def test_wait_refuses_a_word_that_is_none(self):
        run = self.finished("say Hello")
        self.assert_one_line(self.paddock("wait", "--until", "dnoe", run, status=125), "done")

    def test_changes_are_streamed_and_counted(self):
        self.assertEqual(self.paddock("ls", "--summary").stdout, "\n")
        watcher = self.spawn("paddock", "ls", "--watch", "--json")
        step, flags, go = self.gate()
        run = self.new(f"{step}; ask", *flags)
        lines = (json.loads(line) for line in watcher.stdout)
        self.assertEqual(next(line["id"] for line in lines if line.get("attention") == "working"), run)
        go()
        self.assertEqual(next(line for line in lines if line["attention"] != "working")["attention"],
                         "question")
        self.finished("say One")
        self.finished("say Two")
        self.start("sleep 300")
        self.assertEqual(self.paddock("ls", "--summary").stdout, "1 question, 2 done, 1 running\n")
        self.paddock("kill", run)
        self.assertEqual(next(line["id"] for line in lines if line["state"] == "ended"), run)
        watcher.stdout.close()
        watcher.wait(60)

    def test_a_summary_opens_with_what_matters(self):
        run = self.finished("spend 10000; run echo more >> README; say It is longer now")
        wanted = (r"task +spend 10000; run echo.*\n\W*state +done, for .*\n"
                  r"\W*last message +It is longer now.*\n"
                  r"\W*changed +1 file, \+1 -0: README.*\n\W*cost +\$0\.02: 10k tokens in, 1k out")
        self.assertRegex(self.paddock("show", run).stdout, wanted)
        self.assertRegex(self.paddock("export", "--format", "markdown", run).stdout,
                         "(?s)task.*last message.*1 file.*cost")
        terminal = self.terminal(f"paddock browse {run}", 120, 50)
        self.assertRegex(screen := terminal.expect("1 file", "of the agent's own", "last message",
                                                   "run.start"), wanted)
        self.assertNotIn("paddock hook", screen)

    def test_a_secret_is_masked_in_all_that_is_said_of_it(self):
        secret = "hunter2hunter2hunter2"
        run = self.new(f"run echo {secret}", "--secret", "TOKEN", env={"TOKEN": secret})
        self.await_attention(run, "done", lastMessage="*" * len(secret))
        self.assertEqual(self.reply(run, "run echo $TOKEN"), "*" * len(secret))
        self.assertNotIn(secret, self.paddock("ls", "--json").stdout)
        self.assertEqual(self.command("grep", "-rlF", "-D", "skip", "--exclude-dir=.standin", secret,
                                      self.state, status=None).stdout, "")


class Notices(TeamCase):
    def setUp(self):
        super().setUp()
        self.notices = self.root / "notices"
        self.notices.touch()
        self.settings(noticeCommand=["sh", "-c", f'printf "%s\\t%s\\n" "$0" "$(cat)" >> {self.notices}'])

    def await_notices(self, count):
        lines = until(lambda: len(lines := self.notices.read_text().splitlines()) >= count and lines,
                      self.notices.read_text)
        return [(line.split("\t")[0], json.loads(line.split("\t")[1])) for line in lines]

    def test_each_change_is_told_once_with_no_dashboard_and_once_with_two(self):
        run = self.new("say Ready", "--name", "one", *self.policy(ASKING))
        [(text, event)] = self.await_notices(1)
        self.assertEqual((text, event["event"], event["id"], event["lastMessage"]),
                         ("paddock: one is done: Ready", "done", run, "Ready"))
        self.dashboard(), self.dashboard()
        self.paddock("send", run, "run touch x; ask; fail Over quota")
        self.assertEqual(self.await_notices(2)[1][1]["request"]["kind"], "tool")
        self.answer("approve")
        self.await_notices(3)
        self.paddock("send", "--answer", run, "1")
        self.await_notices(4)
        self.reply(run, "say Again")
        self.assertEqual([event["event"] for _, event in self.await_notices(5)],
                         ["done", "approval", "question", "error", "done"])

    def test_a_second_request_and_a_task_that_cannot_start_are_told_of_too(self):
        run = self.new("run paddock host true & paddock host false & wait; exit 1")
        self.new("say Never", "--after", run, "--name", "next")
        first, second = self.await_requests(count=2)
        until(lambda: second["id"] in self.notices.read_text(), self.notices.read_text)
        self.paddock("deny", first["id"])
        self.paddock("deny", second["id"])
        until(lambda: "next has an error: it did not start" in self.notices.read_text(),
              self.notices.read_text)

    def test_the_run_in_view_is_silent_and_another_rings_there(self):
        first, second = self.finished("say A", "--name", "first"), self.finished("say B", "--name", "second")
        self.await_notices(2)
        terminal = self.terminal(f"paddock attach {first}")
        self.await_attention(first, "idle")
        self.reply(first, "say Seen")
        self.reply(second, "say Unseen")
        self.assertEqual([text for text, _ in self.await_notices(3)[2:]], ["paddock: second is done: Unseen"])
        until(lambda: terminal.value("window_bell_flag") == "1", "the bell")

    def test_with_nothing_open_it_rings_the_terminal_that_started_it(self):
        terminal = self.terminal("paddock new say Finished")
        until(lambda: terminal.value("window_bell_flag") == "1", "the bell")

    def test_a_command_that_the_run_could_have_changed_is_not_run(self):
        (self.work / "notify").write_text(f"#!/bin/sh\necho ran >> {self.notices}\n")
        (self.work / "notify").chmod(0o755)
        for command in ["~/shop/notify"], ["sh", f"{self.work}/notify"], ["sh", "-c", ". $HOME/shop/notify"]:
            self.settings(noticeCommand=command)
            terminal = self.terminal("paddock new --mode live say Finished")
            until(lambda: terminal.value("window_bell_flag") == "1", "the bell")
        self.assertEqual(self.notices.read_text(), "")
