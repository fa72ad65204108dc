import os
import re
import signal

from dashboard import DashboardCase
from harness import IDLE, PYTHON, is_alive, until

PANES = "1 Runs", "2 Output", "3 Requests", "4 Blocked"


class Dashboard(DashboardCase):
    def test_launch_approve_deny_and_kill(self):
        terminal = self.dashboard()
        terminal.expect("No runs yet")
        terminal.press("r")
        terminal.expect("Start a run")
        terminal.type(f"paddock host touch {self.outside}/yes; paddock host touch {self.outside}/no; "
                      f"paddock host {IDLE}; echo status $?; {IDLE}")
        terminal.press("Tab", "release", "Enter")

        self.open_card(terminal)
        terminal.expect("from release", "OUTSIDE THE SANDBOX", "/usr/bin/touch", "/yes]")
        self.allow(terminal)
        until((self.outside / "yes").exists, "the approved command")

        until(lambda: self.await_request()["input"]["argv"][-1].endswith("/no"), "the second request")
        terminal.expect("host  touch")
        self.open_card(terminal)
        terminal.press("N", "not today", "Enter")
        terminal.expect("paddock: denied: not today", "4 Blocked (1)", "host  sleep 300")

        self.open_card(terminal)
        self.allow(terminal)
        terminal.expect("└ host sleep 300", "UNSANDBOXED")
        sleeper, = self.await_processes("release", "sleep")
        terminal.press("j", "x")
        terminal.expect("Kill this command?")
        terminal.press("y")
        terminal.expect("status 137")
        self.assertFalse(is_alive(sleeper))
        self.assertFalse((self.outside / "no").exists())
        self.assertEqual(self.show("release")["state"], "running")

    def test_the_form_keeps_what_was_typed_when_it_is_wrong(self):
        terminal = self.dashboard()
        terminal.press("r", "Enter")
        terminal.expect("Type a command")
        terminal.press("no-such", "Tab", "Tab", "Tab", "Left", "Left", "Tab", "Tab", "lots", "Enter")
        terminal.expect('memory: "lots" is not a size', "no-such")
        terminal.press("C-u", "64M", "Enter")
        terminal.expect("no-such: command not found")
        terminal.press("Up", "Up", "Up", "Up", "Up", "C-w", "pwd", "Enter")
        terminal.expect("/paddock/work")
        run = self.wait("last")
        self.assertEqual((run["command"], run["mode"], run["limits"]["memory"]),
                         (["pwd"], "scratch", 64 << 20))

    def test_usage_output_and_blocked_calls_are_live(self):
        terminal = self.dashboard()
        spin = "import time; held = b'x' * 40_000_000; end = time.time() + 25\nwhile time.time() < end: 0"
        self.start(f'echo first; unshare -U true; unshare -U true; {PYTHON} -c "{spin}"', "--name", "busy")
        terminal.expect("first", "4 Blocked (2)", "syscall x2")
        terminal.await_screen(
            lambda screen: re.search(r"busy +running .*[▂-█]+ +[1-9]\d*% +[▁-█]{2,} +[4-9]\dM/", screen),
            "sparklines and figures")
        terminal.press("4", "Enter")
        terminal.expect("Blocked call", "cannot create or join namespaces")

    def test_pause_stop_and_kill(self):
        first, second = self.start(IDLE, "--name", "one"), self.start(IDLE, "--name", "two")
        terminal = self.dashboard()
        terminal.press("p")
        terminal.expect("paused")
        terminal.press("p")
        terminal.expect_no("paused")
        terminal.press("x")
        terminal.expect("Stop this run?", f"{first[-6:]}  one")
        terminal.press("Enter")
        terminal.expect_no("Stop this run?")
        self.assertEqual(self.show(first)["state"], "running")
        terminal.press("x", "y")
        self.await_selected(terminal, "one +stopped")
        terminal.press("k", "x", "K")
        self.assertEqual(self.wait(second)["endReason"], "killed")

    def test_output_is_emulated_and_cannot_reach_the_terminal(self):
        self.start(r"printf '\033]2;owned\007old\rnew\n\033[2;5H漢字 -\033[4b\n\033[31mred\033[m\n'",
                   "-t", "--name", "a\033[7m\u202e")
        terminal = self.dashboard()
        screen = terminal.expect("│ new ", "│     漢字 ----- ", "│ red ", r"a\e[7m\u202e")
        self.assertIn("\x1b[31mred", terminal.screen("-e"))
        self.assertEqual(terminal.value("pane_title"), "paddock")
        self.assertEqual({len(line) + line.count("漢") * 2 for line in screen.splitlines()[1:-1]}, {100})

    def test_output_scrolls_back_and_follows_again(self):
        self.start("seq -f line-%g 500")
        terminal = self.dashboard()
        terminal.expect("line-500")
        terminal.press("2", "g")
        terminal.expect("line-1 ", "scrolled")
        terminal.press("f")
        terminal.expect("line-500")

    def test_a_flood_of_output_does_not_stall_it(self):
        self.start("yes flood", "--timeout", "5s", "-t")
        terminal = self.dashboard()
        terminal.expect("flood")
        terminal.press("?")
        terminal.expect("Help", "pause or resume")

    def test_it_fits_any_size(self):
        self.start("paddock host true")
        terminal = self.dashboard(80, 24)
        terminal.expect(*PANES, "1 WAITING", "? help  q quit")
        terminal.resize(60, 15)
        terminal.expect_no("2 Output")
        terminal.press("3")
        terminal.expect("3 Requests (1)")
        for size in (1, 1), (39, 40), (40, 10), (30, 5):
            terminal.resize(*size)
        terminal.expect("1 waiting", "needs 40x10")
        terminal.resize(200, 50)
        terminal.expect(*PANES)

    def test_it_draws_in_ascii_outside_utf8_and_without_colour_if_asked(self):
        self.start(f"printf '\\033[31mred é\\n'; {IDLE}", "--name", "café")
        terminal = self.dashboard(LANG="C", NO_COLOR="1")
        self.assertTrue(terminal.expect(*PANES, "red ?", r"caf\u00e9").isascii())
        self.assertNotRegex(terminal.screen("-e"), r"\x1b\[[34][0-8]")

    def test_themes_are_built_in_or_the_users_own(self):
        folder = self.home / ".config/paddock/themes"
        folder.mkdir(parents=True)
        (folder / "mine.json").write_text('{"roles": {"focus": "#ff00ff"}}')
        (folder / "bad.json").write_text('{"roles": {"focsu": "red"}}')
        self.assertIn("38;5;201mpaddock", self.dashboard(PADDOCK_THEME="mine").screen("-e"))
        self.assertIn("38;5;25mpaddock", self.dashboard(command="paddock --theme light").screen("-e"))
        self.terminal("paddock --theme bad", 200).expect("roles.focsu", '"focus"', "[exit 1]")

    def test_the_terminal_is_restored_on_every_way_out(self):
        for way in "q", signal.SIGTERM, signal.SIGHUP, signal.SIGABRT:
            terminal = self.dashboard(command="stty -g > before; paddock; stty -g > after")
            if way == "q":
                terminal.press("q")
            else:
                os.kill(self.pid_of(terminal), way)
            terminal.expect("[exit 0]")
            self.assertEqual((self.work / "before").read_text(), (self.work / "after").read_text())
            self.assertEqual((terminal.value("alternate_on"), terminal.value("cursor_flag")), ("0", "1"))

    def test_ctrl_z_suspends_it(self):
        terminal = self.dashboard(command="sh -mc 'paddock; echo suspended; read word; fg'")
        terminal.press("C-z")
        terminal.expect("suspended")
        terminal.press("Enter")
        terminal.expect(*PANES)

    def test_runs_go_on_when_it_is_killed_or_its_terminal_closes(self):
        for count, kills in enumerate([True, False], 1):
            terminal = self.dashboard()
            terminal.press("r", "paddock host true", "Enter")
            terminal.expect(f"{count} WAITING")
            dashboard = self.pid_of(terminal)
            if kills:
                os.kill(dashboard, signal.SIGKILL)
            terminal.hang_up()
            until(lambda: not is_alive(dashboard), "the dashboard to end")
            self.assertEqual([run["pending"] for run in self.objects("ls")], [1] * count)

    def test_it_notices_a_lost_run_and_a_removed_one(self):
        run = self.start(IDLE)
        terminal = self.dashboard()
        terminal.expect("running")
        os.kill(self.show(run)["keeperPid"], signal.SIGKILL)
        terminal.expect("lost")
        self.paddock("rm", run)
        terminal.expect("No runs yet")
