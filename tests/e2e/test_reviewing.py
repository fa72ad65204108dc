"""Reviewing and applying from the dashboard."""

from harness import IDLE
from workspaces import AWAIT_GO, LINES, WorkspaceCase


class Reviewing(WorkspaceCase):
    def confirm(self, terminal, key, question):
        """The question comes only once the changes have been read."""
        def ask(screen):
            if question not in screen and "One moment" in screen:
                terminal.press(key)
            return question in screen
        terminal.press(key)
        screen = terminal.await_screen(ask, question)
        terminal.press("y")
        return screen

    def test_three_runs_commit_at_once_and_each_is_reviewed_and_applied(self):
        jobs = {"one": ("review", 2), "two": ("worktree", 10), "three": ("review", 19)}
        runs = {name: self.start(f"sed -i '{line}s/.*/by {name}/' notes; echo up; "
                                 f"{AWAIT_GO}; "
                                 f"git commit -qam 'Work of {name}'", "--mode", mode, "--name", name)
                for name, (mode, line) in jobs.items()}
        terminal = self.dashboard(120, 30)
        terminal.expect("notes is changed by both")
        for run in runs.values():
            self.let_go(run)
        self.assertEqual([self.wait(run)["exitCode"] for run in runs.values()], [0, 0, 0])
        for name in runs:
            terminal.press("/")
            terminal.press("C-u")
            terminal.type(runs[name][-6:])
            terminal.press("Enter")
            self.await_selected(terminal, name)
            terminal.press("d")
            terminal.expect(f"+by {name}", f"Work of {name}")
            self.confirm(terminal, "A", "Apply?")
            terminal.expect("Applied 1 file", f"paddock/{runs[name]}")
            terminal.press("d")
            terminal.expect("1 Runs")
        terminal.expect_no("changed by both")
        expected = LINES
        for name, (_, line) in jobs.items():
            expected = expected.replace(f"line {line}\n", f"by {name}\n")
            self.assertEqual(self.git("log", "-1", "--format=%s", f"paddock/{runs[name]}"), f"Work of {name}")
        self.assertEqual(self.read("notes"), expected)

    def test_a_live_runs_changes_are_coloured_flagged_inert_and_follow_it(self):
        run = self.start("printf 'x\\033]2;taken\\007\\n' > .envrc; "
                         f"{AWAIT_GO}; echo y > later; {IDLE}", "--mode", "review")
        terminal = self.dashboard()
        self.await_selected(terminal, "sh|shop")
        terminal.press("d")
        self.assertRegex(terminal.expect(".envrc", "taken"), r"\.envrc.*!|!.*\.envrc")
        self.assertRegex(terminal.screen("-e"), r"\x1b\[[\d;]+m\+x")
        self.assertNotEqual(terminal.value("pane_title"), "taken")
        self.let_go(run)
        terminal.expect("later")
        terminal.press("X")
        terminal.expect("stop it first")

    def test_marked_files_are_applied_and_undone_and_the_rest_discarded(self):
        run = self.change("echo 1 > first; echo 2 > second")
        terminal = self.dashboard()
        terminal.press("d")
        terminal.expect("first", "second")
        terminal.press("j", "m")
        self.assertIn("1 marked file", self.confirm(terminal, "A", "Apply?"))
        terminal.expect("Applied 1 file")
        self.assertEqual(self.git("status", "--short"), "?? second")
        self.confirm(terminal, "u", "Undo?")
        terminal.expect("Restored 1 file")
        self.confirm(terminal, "X", "Discard?")
        terminal.expect("have been discarded")
        self.assertEqual(self.git("status", "--short"), "")
        self.paddock("rm", run)

    def test_a_conflict_is_shown_and_changes_nothing(self):
        self.change("echo run > README")
        self.host("echo user > README")
        terminal = self.dashboard()
        terminal.press("d")
        terminal.expect("+run")
        self.confirm(terminal, "A", "Apply?")
        terminal.expect("README: you have changed the same lines")
        self.assertEqual(self.read("README"), "user\n")

    def test_the_outbox_is_in_the_details(self):
        self.inside("printf abc > /paddock/outbox/report.txt")
        terminal = self.dashboard(120, 50)
        terminal.press("i")
        terminal.expect("report.txt", "ba7816bf")
