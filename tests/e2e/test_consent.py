import re

from dashboard import DashboardCase
from harness import IDLE, is_alive, until


class Consent(DashboardCase):
    def setUp(self):
        super().setUp()
        self.ask = f"paddock host touch {self.outside}/mark"

    def assert_undecided(self, run):
        self.assertEqual(self.events(run, "decision"), [])
        self.assertEqual(self.show(run)["pending"], 1)

    def test_a_request_opens_no_card_and_moves_nothing(self):
        self.start(IDLE, "--name", "quiet")
        terminal = self.dashboard()
        self.start(self.ask)
        self.assertNotIn("OUTSIDE", terminal.expect("1 WAITING", "2 Output: quiet"))
        until(lambda: terminal.value("pane_title") == "paddock: 1 waiting", "the title")
        until(lambda: terminal.value("window_bell_flag") == "1", "the bell")

    def test_keys_that_stream_in_and_a_hang_up_approve_nothing(self):
        terminal = self.dashboard()
        run = self.start(self.ask)
        while "WAITING" not in terminal.screen():
            terminal.press("y", "Escape", "y", "Enter")
        terminal.press("Escape")
        terminal.expect("3 Requests (1)")
        terminal.press("a", *["y", "Enter"] * 300)
        terminal.expect("OUTSIDE THE SANDBOX")
        dashboard = self.pid_of(terminal)
        terminal.hang_up()
        until(lambda: not is_alive(dashboard), "the dashboard to end")
        self.assert_undecided(run)

    def test_enter_alone_another_key_and_a_paste_never_allow(self):
        run = self.start(self.ask)
        terminal = self.dashboard()
        self.open_card(terminal)
        terminal.press("Enter", "Enter", "y", "x", "Enter")
        terminal.paste("y\ny\n")
        terminal.press("y")
        terminal.expect("Allow once?")
        terminal.paste("\n")
        terminal.expect("Expires in")
        terminal.press("Escape")
        terminal.expect_no("OUTSIDE")
        self.assert_undecided(run)

    def test_a_card_that_is_answered_elsewhere_says_so_and_stays(self):
        run = self.start(f"paddock host echo first; {self.ask}")
        terminal = self.dashboard()
        self.open_card(terminal)
        terminal.press("y")
        terminal.expect("Allow once?")
        self.paddock("deny", self.await_request()["id"])
        terminal.expect("It is over", "[echo] [first]", "1 more waiting")
        terminal.press("Enter", "y", "Enter", "n", "Escape")
        terminal.expect_no("[first]")
        self.assertEqual((len(self.events(run, "decision")), self.show(run)["pending"]), (1, 1))

    def test_a_long_hostile_command_can_be_read_whole_and_must_be(self):
        text = "".join(f"w{n:04}\n\033[2J\u202e" for n in range(400))
        self.assertGreater(len(text.encode()), 5000)
        run = self.paddock("run", "-d", "paddock", "host", "true", text, "a] [b", "", "END").stdout.strip()
        terminal = self.dashboard(80, 24)
        self.open_card(terminal)
        terminal.press("y", "Enter")
        seen = []
        while True:
            screen = terminal.screen()
            seen.append(screen)
            if not (left := re.search(r"\d+ more lines?:", screen)):
                break
            self.assert_undecided(run)
            terminal.press("G")
            terminal.expect_no(" " + left[0])
        read = "".join(line[14:-1].strip() for screen in seen for line in screen.splitlines()[2:19])
        for n in range(400):
            self.assertIn(rf"w{n:04}\n\e[2J\u202e", read)
        self.assertIn(r"[a\][b][][END]", read.replace(" ", ""))
        self.allow(terminal)
        self.paddock("wait", run)

    def test_wide_characters_behind_it_shift_nothing(self):
        self.start("for n in $(seq 20); do echo 日本語日本語日本語; echo x日本語日本語日本語; done; paddock host true", "-t")
        terminal = self.dashboard()
        terminal.expect("x日本語")
        self.open_card(terminal)

        def is_aligned(screen):
            return {len(line) + len(re.findall("[日本語]", line)) for line in screen.splitlines()[1:-1]} == {100}
        terminal.await_screen(is_aligned, "rows of one width")

    def test_the_card_labels_the_runs_words_and_shows_flags(self):
        (self.work / "deploy.sh").touch()
        self.start("paddock host --reason 'quite safe' sh deploy.sh; true")
        terminal = self.dashboard()
        self.open_card(terminal)
        terminal.expect('its words "quite safe"', "CAREFUL   a run can change the script",
                        "asked by  sh", f"in        {self.work}")
