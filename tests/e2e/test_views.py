"""The dashboard's details, filters, marks and settings; and every view at every size."""

import base64
import json
import re
import socket

from dashboard import DashboardCase
from harness import IDLE, PYTHON, once_is_enough, until

HOSTILE = "a\x1b]2;owned\a\x1b[31m\u202eb\u200bc"
INERT = r"a\e]2;owned\x07\e[31m\u202eb\u200bc"


class Live(DashboardCase):
    def settings(self, **keys):
        path = self.home / ".config/paddock/settings.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(keys))

    def recorded_dashboard(self, command="paddock"):
        """Returns it, and a function for all the bytes that it has sent."""
        terminal = self.dashboard(command=command)
        sent = self.outside / "sent"
        sent.touch()
        terminal.tmux("pipe-pane", f"cat >> {sent}")
        return terminal, sent.read_bytes

    def test_details_show_processes_connections_walls_and_policy(self):
        (self.work / ".env").touch()
        server = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(server.close)
        port = server.getsockname()[1]
        client = (f"import socket, time; s = socket.create_connection(('localhost', {port})); "
                  "s.send(bytes(2048)); time.sleep(300)")
        self.start(f'{PYTHON} -c "{client}" & paddock host {IDLE}', "--reach", port, "--memory", "64M",
                   "--hide", ".env", *self.policy(("host", "sleep *", "allow")))
        terminal = self.dashboard(200, 50)
        terminal.expect("host sleep")
        terminal.press("i")
        screen = terminal.expect(f"└ {PYTHON} -c import socket", "UNSANDBOXED sleep 300", "limit 64M", ".env",
                                 "allow host sleep * (", "CPU ", "Memory ", f"localhost:{port}", "2K")
        self.assertRegex(screen, rf"open +2K +0B? +localhost:{port}")
        terminal.press("Escape")
        terminal.expect("1 Runs")

    def test_throttling_is_shown_where_a_cgroup_does_it(self):
        run = self.start("timeout 300 sh -c 'while :; do :; done'", "--cpu", "0.05")
        terminal = self.dashboard(200, 50)
        terminal.press("i")
        terminal.expect("never throttled" if self.show(run)["limitsBy"] == "polling" else "throttled for",
                        "limit 5%")

    def test_runs_and_blocked_calls_are_filtered_and_sorted(self):
        for name, count in ("pear", 1), ("apple", 0), ("plum", 2):
            self.await_output(self.start(f"for n in $(seq {count}); do paddock host echo {name}$n; done; "
                                         f"echo up; {IDLE}", "--name", name, "--no-ask"), "up")
        terminal = self.dashboard()

        def await_order(*names):
            terminal.await_screen(lambda screen: tuple(re.findall(r"(?m)^│ . \w{6} (\w+)", screen)) == names,
                                  names)
        await_order("pear", "apple", "plum")
        terminal.press("s")
        await_order("apple", "pear", "plum")
        self.await_selected(terminal, "pear")
        terminal.press("s", "s", "s")
        await_order("plum", "pear", "apple")
        terminal.press("/", "!apple")
        await_order("plum", "pear")
        terminal.press("Enter", "4", "/", "kind:host plum2", "Enter")
        terminal.expect_no("echo pear1")
        terminal.press("Enter")
        terminal.expect("Blocked call", '["echo","plum2"]')

    def test_a_filter_reaches_runs_too_old_to_be_listed(self):
        self.paddock("run", "--name", "recent", "true")
        record = (self.state / "runs" / self.show("last")["id"] / "run.json").read_text()
        for n in range(450):
            folder = self.state / f"runs/run-20200101-000000-{n:06x}"
            folder.mkdir()
            (folder / "run.json").write_text(record.replace("recent", "recent" if n else "ancient"))
        terminal = self.dashboard()
        terminal.expect("451 ended", "of 200+")
        terminal.press("/", "ancie")
        self.await_selected(terminal, "ancient")

    def test_runs_that_ring_or_go_quiet_are_marked(self):
        self.settings(quietAfter="1s")
        self.start(f"printf '\\a'; {IDLE}", "-t", "--name", "ringer")
        self.start(f"printf '\\033]0;title\\a'; {IDLE}", "-t", "--name", "silent")
        terminal = self.dashboard()
        terminal.await_screen(lambda screen: re.search(r"ringer .* bell .*\n.*silent .* quiet ", screen),
                              "the marks")
        terminal.press("Enter")
        terminal.expect_no("1 Runs")
        terminal.press("C-]")
        terminal.await_screen(lambda screen: re.search(r"ringer .* quiet ", screen), "the bell answered")

    def test_a_request_sends_the_notices_that_are_set(self):
        self.settings(bell=False, notice="osc777", noticeCommand=["sh", "-c", 'printf %s "$0" > ~/noticed'])
        terminal, sent = self.recorded_dashboard()
        self.paddock("run", "-d", "--name", "shop", "paddock", "host", "echo", HOSTILE)
        text = f"paddock: shop asks: echo '{INERT}'"
        until(lambda: f"]777;notify;Paddock;{text}\a".encode() in sent(), sent)
        until(lambda: (self.home / "noticed").exists() and (self.home / "noticed").read_text() == text,
              "the command")
        self.assertEqual(terminal.value("window_bell_flag"), "0")

    def test_the_palette_finds_an_action_by_its_words_and_does_it(self):
        terminal = self.dashboard(80, 24)
        terminal.expect("n to start an agent", ": to find any action")
        run = self.start(f"echo new > made; {IDLE}", "--name", "maker")
        terminal.expect("maker")
        for typed, before, after in (("PAUSE", "pause or resume", "paused"),
                                     ("undo rewind", "U ", "no rewind to undo"),
                                     ("approve", "or deny the selected", "Nothing is waiting"),
                                     ("zeppelin", "No action has", "No action has")):
            terminal.press(":")
            terminal.type(typed)
            terminal.expect(before)
            terminal.press("Enter")
            terminal.expect(after)
            terminal.press("Escape")
            terminal.expect("q quit")
        self.assertEqual(self.show(run)["state"], "paused")
        terminal.press("C-p")
        terminal.type("discard")
        terminal.expect("d then X")
        terminal.press("Enter")
        terminal.expect("Changes of maker", "press X to discard")

    def test_a_wrong_setting_is_named(self):
        self.settings(mose=True)
        self.terminal("paddock").expect("settings.json:1: mose", "[exit 1]")

    def test_copying_the_mouse_and_changing_the_theme(self):
        self.start(IDLE, "--name", "first")
        second = self.start(f"seq 100; {IDLE}", "--name", "second")
        terminal, sent = self.recorded_dashboard("paddock --mouse")
        terminal.expect("second")
        self.assertEqual(terminal.value("mouse_any_flag"), "1")
        terminal.type("\x1b[M *%\x1b[M#*%")
        self.await_selected(terminal, "second")
        terminal.expect("│ 100")
        terminal.type("\x1b[M`*4")
        terminal.expect("scrolled")
        terminal.press("c")
        until(lambda: b"]52;c;" + base64.b64encode(second.encode()) in sent(), sent)
        dark = terminal.screen("-e").splitlines()[1]
        terminal.press("T")
        terminal.expect("Theme: light")
        self.assertNotEqual(terminal.screen("-e").splitlines()[1], dark)
        self.assertEqual(self.dashboard().value("mouse_any_flag"), "0")


class Everywhere(DashboardCase):
    one_user_is_enough = True

    VIEWS = [(["1"], "1 Runs"), (["i"], "Processes"), (["t"], "[1 Summary]"), (["n"], "Screen after"),
             (["Enter"], "Line "), (["q", "3"], "By reason"), (["r"], "pause"), (["?"], "Help")]

    def visit(self, columns, rows, **env):
        """Yields each view, with its colours and without."""
        terminal = self.dashboard(columns, rows, **env)
        for keys, text in self.VIEWS:
            terminal.press(*keys)
            terminal.expect(text)
            # A frame may be caught when only a part of it has reached tmux.
            whole = terminal.await_screen(lambda screen: text in screen and screen == terminal.screen(),
                                          "a whole frame")
            yield whole, terminal.screen("-e")
        self.assertNotIn("owned", terminal.value("pane_title"))

    def start_hostile(self):
        run = self.paddock("run", "-d", "-t", "--name", f"n{HOSTILE}", "sh", "-c",
                           f"echo \"$0\"; paddock host echo \"$0\"; echo up; {IDLE}", HOSTILE).stdout.strip()
        self.answer("deny", "--reason", HOSTILE)
        self.await_output(run, "up")
        return run

    def test_every_view_fills_each_size_and_keeps_a_runs_text_inert(self):
        self.start_hostile()
        for columns, rows in (80, 24), (100, 30), (200, 50):
            for screen, _ in self.visit(columns, rows):
                lines = screen.splitlines()
                self.assertNotRegex(screen, "[\u202e\u200b]")
                self.assertEqual(len(lines), rows)
                self.assertEqual({len(line) for line in lines
                                  if line.startswith(("┌", "│", "└"))} - {columns},
                                 set(), screen)
                if "1 Runs" in screen or "Summary]" in screen or "By reason" in screen:
                    self.assertIn(r"a\e]2;o", screen)

    def test_every_view_draws_in_ascii_and_without_colour(self):
        self.start_hostile()
        for screen, _ in self.visit(100, 30, LANG="C"):
            self.assertTrue(screen.isascii(), screen)
        for _, coloured in self.visit(100, 30, NO_COLOR="1"):
            self.assertNotRegex(coloured, r"\x1b\[[\d;]*\b([349][0-8]|10[0-7])[;m]")

    @once_is_enough
    def test_every_view_survives_a_tiny_terminal(self):
        self.start_hostile()
        terminal = self.dashboard()
        for keys, text in self.VIEWS:
            terminal.press(*keys)
            terminal.expect(text)
            terminal.resize(40, 10)
            terminal.await_screen(lambda screen: screen.splitlines()[0].strip()[-3:-2] == ":", "the clock")
            terminal.resize(100, 30)
            terminal.expect(text, "limits")

    def test_listings_and_reports_keep_it_inert(self):
        run = self.start_hostile()
        self.paddock("kill", run)
        for words in (["ls", "-a"], ["show", run], ["audit", run], ["export", run, "--format", "markdown"],
                      ["prune", "-n"]):
            text = self.paddock(*words).stdout
            self.assertIn(INERT, text)
            self.assertNotRegex(text, "[\x1b\a\u202e\u200b]")
