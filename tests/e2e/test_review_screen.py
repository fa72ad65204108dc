"""Reviewing, checking and landing a task's work from the dashboard."""

import re

from forge import Forge
from harness import descendants, once_is_enough, until
from landing import LandingCase
from team import PROFILE

TWO_HUNKS = "run sed -i -e 's/line 3$/line three/' -e 's/line 25/line XXV/' notes"


class ScreenCase(LandingCase):
    def diff(self, *texts, columns=100, **env):
        terminal = self.dashboard(columns, 36, **env)
        terminal.press("d")
        terminal.expect(*texts)
        return terminal

    def write(self, terminal, key, title, text):
        terminal.press(key)
        terminal.expect(title)
        terminal.type(text)
        terminal.press("Enter")


class Reading(ScreenCase):
    def test_lines_have_numbers_and_changed_words_stand_out(self):
        self.finished(TWO_HUNKS + " && mkdir src/deep && echo b > src/deep/b.c && echo x >> src/a.c")
        terminal = self.diff("hunk 2 of 2")
        screen = terminal.screen()
        self.assertRegex(screen, r" 3    -line 3 .*\n.*    3 \+line three")
        self.assertRegex(screen, r"M notes.*\n.* src/ .*\n.*  M a\.c.*\n.*  deep/ .*\n.*   A b\.c")
        self.assertRegex(terminal.screen("-e"), r"\+line \x1b\[7m(\x1b\[[\d;]*m)*three")
        terminal.resize(200, 36)
        terminal.await_screen(lambda screen: re.search(r" 3 -line 3 + 3 \+line three", screen), "two sides")
        terminal.press("|")
        terminal.await_screen(lambda screen: not re.search(r"-line 3 .*\+line three", screen), "one side")

    def test_a_search_goes_through_all_files(self):
        self.finished(TWO_HUNKS + " && echo 'int xxv' > src/b.c")
        terminal = self.diff("hunk 2 of 2")
        self.write(terminal, "/", "text in the changes", "xxv")
        terminal.await_screen(lambda screen: re.search(r"> +25 \+line XXV", screen), "the first match")
        terminal.press("n")
        terminal.await_screen(lambda screen: re.search(r"> +1 \+int xxv", screen), "the second")

    def test_a_file_is_seen_until_it_changes_and_what_is_new_can_be_shown_alone(self):
        run = self.finished("run echo a > a && echo b > b")
        terminal = self.diff("+a")
        terminal.press("s", "s")
        terminal.expect("2 files, 2 seen")
        terminal.press("q")
        terminal.expect("1 Runs")
        self.reply(run, "run echo more >> b")
        self.commit("echo m > mine")
        self.paddock("sync", run)
        terminal.press("d")
        terminal.expect("2 files, 1 seen")
        terminal.press("l")
        self.assertNotIn("+b", terminal.expect("Since you last looked", "1 file", "+more"))

    def test_one_key_shows_the_call_the_prompt_and_the_screen(self):
        run = self.finished("run echo first > b")
        self.reply(run, "say Marker on the screen; run echo second >> b")
        self.reply(run, "say Later words")
        terminal = self.diff("+second")
        terminal.press("J", "w")
        screen = terminal.expect("b:2", "Bash echo second >> b", "say Marker on the screen; run",
                                 "│ Marker on the screen")
        self.assertNotIn("Later words", screen)
        terminal.press("Escape", "K", "w")
        terminal.expect("b:1", "run echo first > b")

    def test_a_file_goes_to_the_users_own_pager_as_inert_text(self):
        self.finished(r"run printf 'x\033]2\073taken\007\n' > b")
        self.git("config", "--global", "pager.diff", f"tee {self.outside}/paged")
        self.git("config", "pager.diff", "echo a run could have written this")
        terminal = self.diff("+x")
        terminal.press("p")
        terminal.expect("+++ b/b", "Enter goes back")
        terminal.press("Enter")
        terminal.expect("Changes of")
        self.assertIn(r"+x\e]2;taken", (self.outside / "paged").read_text())


class Changing(ScreenCase):
    def test_comments_on_a_line_and_a_range_outlast_the_dashboard_and_are_sent(self):
        run = self.finished(TWO_HUNKS)
        terminal = self.diff("hunk 2 of 2")
        terminal.press("J")
        self.write(terminal, "c", "Comment on notes:3", "Use digits")
        terminal.expect("you: Use digits")
        terminal.press("n", "v", "j", "j", "j")
        self.write(terminal, "c", "Comment on notes:25-27", "And here")
        terminal.expect("2 comments wait")
        terminal.hang_up()
        self.reply(run, "run sed -i 1d notes")
        terminal = self.diff("you, on notes:24-26: And here")
        terminal.press("C")
        terminal.expect("Sent 2 comments")
        terminal.expect_no("And here")
        self.assertIn("notes:2:\n> +line three\nUse digits", self.prompts(run)[-1])

    @once_is_enough
    def test_a_hunk_that_is_left_out_stays_out_of_a_fork_and_keeps_its_run(self):
        run = self.finished(TWO_HUNKS + " && mv notes moved")
        terminal = self.diff("hunk 2 of 2")
        self.assertEqual([(each["status"], each["added"]) for each in self.changed(run).values()],
                         [("renamed", 2)])
        terminal.press("x")
        terminal.expect("hunk 1 of 2 is left out")
        fork = self.paddock("fork", run, "say hi").stdout.strip()
        self.await_attention(fork, "done")
        self.paddock("merge", fork)
        self.assertRegex(self.read("moved"), "(?s)line 3\n.*line XXV")
        self.assertFalse((self.work / "notes").exists())
        self.paddock("stop", fork)
        self.wait(fork)
        self.assertIn("did not land", self.paddock("rm", fork, status=1).stderr)

    def test_a_rename_that_is_left_out_leaves_the_file_where_it_was(self):
        run = self.finished("run mv notes a && printf 'one\\r\\n' > b")
        terminal = self.diff("2 files")
        terminal.press("x")
        terminal.expect("Left out")
        terminal.press("j")
        self.assertNotIn("\\r", terminal.expect("+one"))
        self.paddock("merge", run)
        self.assertEqual(self.git("show", "--format=", "--name-status"), "A\tb")

    def test_the_message_of_a_merge_can_be_edited(self):
        self.finished("run echo b > b")
        terminal = self.dashboard(120, 36, EDITOR="sed -i s/.*/Mine/")
        terminal.press("M")
        terminal.expect("Run echo b > b")
        terminal.press("e")
        terminal.expect("Mine")
        terminal.press("y")
        terminal.expect("Merged 1 commit")
        self.assertEqual(self.subjects()[0], "Mine")

    def test_a_hunk_that_is_left_out_stays_in_the_run_and_does_not_land(self):
        run = self.finished(TWO_HUNKS, "--check", "true")
        terminal = self.diff("hunk 2 of 2")
        terminal.press("x")
        terminal.expect("hunk 1 of 2 is left out")
        self.paddock("apply", run)
        self.assertEqual(self.git("diff", "-U0").splitlines()[-2:], ["-line 25", "+line XXV"])
        self.assertNotIn("three", self.read("notes"))
        self.paddock("apply", "--undo", run)
        self.paddock("merge", run)
        self.assertEqual((self.git("show", "--numstat", "--format="), self.git("status", "-s")),
                         ("1\t1\tnotes", ""))
        self.assertIn("three", self.within(run, "cat notes"))

    def test_one_that_has_changed_since_stops_a_merge_until_it_is_seen(self):
        run = self.finished(TWO_HUNKS)
        terminal = self.diff("hunk 2 of 2")
        terminal.press("x", "q")
        terminal.expect("1 Runs")
        self.reply(run, "run sed -i s/three/drei/ notes")
        self.assertIn("left out has changed", self.paddock("merge", run, status=1).stderr)
        terminal.press("d")
        terminal.expect("Nothing lands until")
        self.paddock("merge", run, status=1)
        terminal.press("x")
        terminal.expect("is in again")
        self.paddock("merge", run)

    def test_the_cursor_and_a_comment_stay_on_their_line_while_the_agent_edits(self):
        run = self.finished("run sed -i 's/line 25/line XXV/' notes")
        terminal = self.diff("hunk 1 of 1")
        terminal.press("J", "c")
        terminal.expect("Comment on notes:25")
        self.reply(run, "run sed -i '1i new' notes")
        terminal.type("Digits")
        terminal.press("Enter")
        terminal.await_screen(lambda screen: re.search(r"> +26 \+line XXV.*\n.*you: Digits", screen), "both")
        terminal.press("D")
        terminal.expect("Delete the comment on notes:26?")
        terminal.press("y")
        terminal.expect_no("you: Digits")

    def test_a_live_run_is_applied_only_as_it_was_shown(self):
        run = self.finished("run echo b > b")
        terminal = self.diff("+b")
        terminal.press("A")
        terminal.expect("1 file into")
        self.reply(run, "run echo 'all:' > Makefile")
        terminal.press("y")
        terminal.expect("look again")
        self.assertEqual(self.git("status", "-s"), "")

    def test_a_file_that_has_become_a_link_is_left_out_whole(self):
        run = self.change("rm README; ln -s notes README; echo b > b")
        terminal = self.diff("+notes")
        terminal.press("x")
        terminal.expect("is left out")
        self.paddock("merge", run)
        self.assertEqual(self.git("show", "--format=", "--name-only"), "b")

    def test_what_an_editor_saved_before_it_failed_is_named(self):
        self.change("echo one > b")
        terminal = self.diff("+one", columns=200, EDITOR="f() { echo mine > $1; false; }; f",
                             TMPDIR=str(self.outside))
        terminal.press("e")
        terminal.expect("what it saved is in")
        self.assertEqual([path.read_text() for path in self.outside.glob("*/b")], ["mine\n"])

    def test_a_hunk_is_taken_back_and_that_is_undone(self):
        for mode in "worktree", "review", "live":
            run = self.finished(TWO_HUNKS, "--mode", mode)
            terminal = self.diff("hunk 2 of 2")
            terminal.press("r")
            terminal.expect("Take it back?")
            terminal.press("y")
            terminal.expect("Took back a hunk")
            self.assertEqual(self.within(run, "grep -c -e three -e XXV notes"), "1\n")
            terminal.expect_no("line three")
            self.paddock("rewind", "--undo", run)
            self.assertEqual(self.within(run, "grep -c -e three -e XXV notes"), "2\n")
            self.paddock("kill", run)
            self.wait(run)

    def test_a_file_is_edited_in_a_live_run_and_in_an_ended_one(self):
        for run in self.change("echo one > b"), None:
            run = run or self.finished("run echo one > b")
            terminal = self.diff("+one", EDITOR="sed -i s/one/mine/")
            terminal.press("e")
            terminal.expect("Saved b", "+mine")
        self.assertIn("edited b", self.events(run, "edit")[0]["reason"])


class Landing(ScreenCase):
    def test_two_keys_lead_from_done_to_merged_and_two_back(self):
        self.finished("run echo b > b", "--check", "true")
        terminal = self.dashboard(110)
        terminal.expect("+1 -0", "pass", "clean", "M merge")
        terminal.press("M", "y")
        terminal.expect("Merged 1 commit into main", " merged ")
        self.assertEqual(self.git("show", "HEAD:b"), "b")
        terminal.press("M")
        terminal.expect("undo the merge")
        terminal.press("u")
        terminal.expect(" clean ")
        self.assertEqual(self.subjects()[0], "More")

    def test_all_keys_that_are_typed_ahead_count(self):
        self.change("echo b > b; git add b; git commit -qm B; echo c > c")
        terminal = self.dashboard()
        terminal.type("Msy")
        terminal.expect("Merged 1 commit into main, changing 2 files")

    def test_a_yes_that_is_typed_ahead_does_not_pass_over_risky_files(self):
        self.change("echo 'all:' > Makefile")
        terminal = self.dashboard()
        terminal.type("My")
        terminal.expect("Your own tools may execute", "Makefile")
        self.assertEqual(self.subjects()[0], "More")
        terminal.press("y")
        terminal.expect("Merged 1 commit")

    @once_is_enough
    def test_the_row_of_an_ended_run_follows_the_users_branch(self):
        self.change("echo theirs > README", "--check", "true")
        terminal = self.dashboard(110)
        terminal.expect("out of date")
        terminal.press("V")
        terminal.expect("passes", " pass ")
        self.commit("echo m > m")
        terminal.expect("1 behind, clean")
        terminal.press("S")
        terminal.expect("Brought 1 commit")
        self.commit("echo mine > README")
        terminal.expect("1 behind, conflicts")
        terminal.press("M")
        terminal.expect("README: main has changed it too", "S sync")

    def test_a_failure_that_comes_while_the_palette_is_open_is_still_shown(self):
        self.start("sleep 600", "--name", "plain")
        terminal = self.dashboard(110)
        terminal.expect("Output: plain")
        terminal.press("S", ":", *"help")
        terminal.expect("Actions")
        until(lambda: len(descendants(int(terminal.value("pane_pid")))) == 1, "the sync to fail")
        terminal.press("Enter")
        terminal.expect("Not done")

    def test_one_key_sends_a_failure(self):
        run = self.finished("run echo bad > b; then echo good > b", "--check", "! grep bad b")
        terminal = self.dashboard(110)
        terminal.expect(" fail ", "F send failure")
        terminal.press("V")
        terminal.expect("Exit 1: ! grep bad b", "│ bad")
        terminal.press("F")
        terminal.expect(" pass ")
        self.assertEqual(len(self.prompts(run)), 1)

    def test_a_pull_request_is_shown_edited_and_opened(self):
        forge = Forge(self)
        self.finished("run echo b > b", "--name", "cart")
        terminal = self.dashboard(110, EDITOR="sed -i '1s/.*/My title/'")
        terminal.press("L")
        terminal.expect("paddock/cart to origin")
        terminal.press("e")
        terminal.expect("My title")
        terminal.press("y")
        terminal.expect("Opened #1", "#1 open")
        self.assertEqual(forge.pulls[0]["title"], "My title")

    @once_is_enough
    def test_tries_are_started_compared_and_picked(self):
        self.install("other", (self.home / "bin/bot").read_text(), PROFILE)
        terminal = self.dashboard(130)
        terminal.press("n")
        terminal.type("run echo $$ > b; spend 50000")
        terminal.press("Tab", "+")
        terminal.expect("bot + other")
        terminal.press("Enter")
        runs = until(lambda: len(found := self.objects("ls")) == 2 and [each["id"] for each in found], "both")
        for run in runs:
            self.await_attention(run, "done")
        self.write(terminal, "B", "Fork ", "run echo c > c")
        terminal.expect("Forked", "the conversation up to")
        terminal.press("=")
        terminal.expect("of 3 at: run echo", "agent  other", "2 files, +2 -0", "$0.0", "+c")
        terminal.press("l", "p")
        terminal.expect("Pick run-echo-b-spend-other?")
        terminal.press("y")
        terminal.await_screen(lambda screen: screen.count("put away") == 2, "the other two put away")
        self.assertEqual([each["id"] for each in self.objects("ls")], runs[1:])
