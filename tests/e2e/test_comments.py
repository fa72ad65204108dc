"""Comments on a run's lines, the calls behind those, and other tries at its task."""

from harness import once_is_enough, until
from landing import LandingCase
from team import PROFILE


class Comments(LandingCase):
    def places(self, run):
        return [(each["path"], each["line"], each["lastLine"], each["outdated"])
                for each in self.objects("comment", run)]

    def test_they_follow_their_lines_and_go_as_one_prompt(self):
        run = self.finished("run echo b > b")
        self.paddock("comment", run, "notes:10", "Why ten?")
        self.paddock("comment", run, "../notes:20-22", "-", input="Too\nlong", cwd=self.work / "src")
        self.reply(run, "run sed -i -e 1,2d -e '15a new' -e 's/line 10/ten/' notes")
        self.assertEqual(self.places(run), [("notes", 8, 8, True), ("notes", 19, 21, False)])
        self.assertIn("Sent 3 comments", self.paddock("comment", "--send", run, "b:1", "Rename").stdout)
        [prompt] = self.prompts(run)[1:]
        for part in ("notes:8", "> line 10\nWhy ten?", "b:1",
                     "notes:19-21:\n> line 20\n> line 21\n> line 22\nToo\nlong"):
            self.assertIn(part, prompt)
        self.assertEqual(self.places(run), [])

    def test_an_ended_agent_is_continued_for_them(self):
        run = self.finished("run echo b > b", "--name", "ours")
        self.paddock("comment", run, "b:1", "Rename")
        self.paddock("stop", run)
        self.wait(run)
        self.paddock("comment", "--send", "ours")
        until(lambda: "Rename" in self.show("ours").get("lastMessage", ""), "its reply")
        self.assertEqual(self.places("ours"), [])

    def test_bad_ones_are_refused_and_none_is_lost(self):
        run = self.change("echo b > b; ln -s /etc/passwd link")
        for place, cause in (("b", "PATH:LINE"), ("b:0", "PATH:LINE"), ("b:3-2", "PATH:LINE"),
                             ("b:2", "1 line"),
                             ("gone:1", "gone"), ("link:1", "link"), ("/etc/passwd:1", "workspace")):
            self.assertIn(cause, self.paddock("comment", run, place, "x", status=None).stderr)
        self.assertIn("kept", self.paddock("comment", "--send", run, "b:1", "x", status=1).stderr)
        [kept] = self.objects("comment", run)
        self.paddock("comment", run, "--delete", kept["id"])
        self.assertEqual(self.places(run), [])


class Blame(LandingCase):
    def labels(self, run, path):
        return {each["line"]: each["label"] for each in self.objects("blame", run, path)}

    def test_each_line_has_the_call_that_wrote_it(self):
        calls = "echo last >> notes", "sed -i 's/line 5/five/' notes", "sed -i '1i first' notes", "echo b > b"
        for mode in "worktree", "review", "live":
            run = self.finished("; ".join(f"run {call}" for call in calls), "--mode", mode)
            lines = self.objects("blame", run, "notes")
            self.assertEqual([(each["line"], each["label"]) for each in lines],
                             [(1, f"Bash {calls[2]}"), (6, f"Bash {calls[1]}"), (32, f"Bash {calls[0]}")],
                             mode)
            asked = {each["toolCallId"]: each["input"]["command"] for each in self.decisions(run, "tool")}
            taken = {each["n"]: each.get("toolCallId") for each in self.objects("checkpoints", run)}
            for each in lines:
                self.assertEqual(f"Bash {asked[each['toolCallId']]}", each["label"])
                self.assertEqual(taken[each["checkpoint"]], each["toolCallId"])
            self.assertEqual(self.labels(run, "README"), {})

    @once_is_enough
    def test_what_a_sync_brought_is_not_the_runs_and_a_continued_run_remembers(self):
        run = self.finished("run echo last >> notes")
        self.commit("sed -i '1i mine' notes")
        self.paddock("sync", run)
        self.paddock("stop", run)
        self.wait(run)
        later = self.paddock("continue", run, "run echo more >> notes").stdout.strip()
        self.await_attention(later, "done", turns=1)
        self.assertEqual(self.labels(later, "notes"),
                         {32: "Bash echo last >> notes", 33: "Bash echo more >> notes"})

    def test_moving_a_file_writes_none_of_its_lines(self):
        run = self.finished("run mv notes moved; run echo last >> moved")
        self.assertEqual(self.labels(run, "moved"), {31: "Bash echo last >> moved"})

    def test_the_users_own_lines_in_live_mode_are_not_blamed(self):
        run = self.finished("run echo its >> notes", "--mode", "live")
        self.host("sed -i '1i mine' notes")
        self.reply(run, "run echo b > b")
        self.assertEqual(self.labels(run, "notes"), {32: "Bash echo its >> notes"})


class Tries(LandingCase):
    def fork(self, *argv):
        done = self.paddock("fork", *argv)
        return done.stdout.strip(), done.stderr

    @once_is_enough
    def test_a_fork_has_the_files_and_the_conversation_of_its_checkpoint(self):
        for mode in "worktree", "live", "review":
            run = self.finished(f"run echo 1 > {mode} && git add {mode} && git commit -qm {mode}", "--mode",
                                mode)
            self.reply(run, "run echo 2 > two")
            self.reply(run, "run echo 3 > three")
            n = next(each["n"] for each in self.objects("checkpoints", run) if each["cause"] == "turn")
            fork, said = self.fork(run, "--from", n, "run ls && git log -1 --format=%s")
            self.assertIn("with 1 prompt", said)
            shown = self.await_attention(fork, "done", turns=1)
            self.assertEqual(shown["mode"], "worktree")
            self.assertIn(mode, shown["lastMessage"].split())
            self.assertNotIn("two", shown["lastMessage"].split())
            self.assertIn("Resumed after 2 lines", self.logs(fork))
            self.assertIn("three", self.reply(run, "run ls"))
            self.host("rm -f two three")

    @once_is_enough
    def test_by_default_it_starts_from_now_and_can_be_merged(self):
        run = self.finished("run echo b > b")
        fork, _ = self.fork(run, "run echo c > c")
        self.await_attention(fork, "done", turns=1)
        self.assertEqual((list(self.changed(fork)), list(self.changed(run))), (["b", "c"], ["b"]))
        self.paddock("merge", fork)
        self.assertEqual(self.read("b") + self.read("c"), "b\nc\n")

    def test_from_the_start_it_takes_the_task_anew(self):
        run = self.finished("run echo b >> b")
        fork, said = self.fork(run, "--from", "0")
        self.assertIn("same task", said)
        self.await_attention(fork, "done")
        self.assertEqual(self.within(fork, "cat b"), "b\n")
        self.assert_one_line(self.paddock("fork", run, "--from", "99", status=1), "no checkpoint 99")

    def test_several_agents_get_one_task_and_picking_one_puts_the_others_away(self):
        self.install("other", (self.home / "bin/bot").read_text(), PROFILE)
        runs = self.new("run echo b > b; spend 1000", "--agent", "bot", "--agent", "other", "--check",
                        "true").split()
        for run in runs:
            self.await_work(run, check="pass")
        stranger = self.finished("say hi")
        self.assertEqual([(each["id"], each["agent"]) for each in self.objects("compare", runs[1])],
                         list(zip(runs, ("bot", "other"))))
        self.assertRegex(self.paddock("compare", runs[0]).stdout, r"other +done +1 +\+1 -0 +pass .*\$")
        self.paddock("pick", runs[1])
        self.wait(runs[0])
        self.assertTrue(self.show(runs[0])["putAway"])
        self.assertEqual([each["id"] for each in self.objects("ls")], [runs[1], stranger])
        self.assertEqual(list(self.changed(runs[0])), ["b"])
        self.paddock("rm", runs[0])
        self.assert_one_line(self.paddock("pick", stranger, status=1), "only try")

    def test_none_starts_if_one_cannot(self):
        self.paddock("new", "--agent", "bot", "--agent", "absent", "say hi", status=125)
        self.assertEqual(self.objects("ls", "--all"), [])
