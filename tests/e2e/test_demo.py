from dashboard import DashboardCase
from harness import once_is_enough, until


class Demo(DashboardCase):
    def setUp(self):
        super().setUp()
        self.env["TMPDIR"] = str(self.outside)

    def assert_cleaned_up(self):
        self.assertEqual(list(self.outside.iterdir()), [])
        self.assertFalse(self.state.exists())

    @once_is_enough
    def test_with_no_terminal_it_prints_events_and_ends(self):
        printed = self.paddock("demo").stdout
        for line in ("fix-login +done +The form now refuses", "update-docs +failed +API error 500",
                     "check-kernel +deny +syscall", "check-kernel +request +host +uname",
                     "check-kernel +deny +host .*nobody answered", "tidy-up destroyed drafts/chapter-1.md",
                     "Rewound to checkpoint 0: 1 file restored"):
            self.assertRegex(printed, line)
        self.assert_cleaned_up()

    def test_it_keeps_what_was_done_in_a_folder_of_the_users(self):
        terminal = self.dashboard(command="paddock demo")
        terminal.press("r")
        terminal.type(f"touch mine\t\t{self.work}")
        terminal.press("Enter")
        until((self.work / "mine").exists, terminal.screen)
        terminal.press("q")
        terminal.expect("so its records stay", "[exit 0]")
        self.assertEqual(len(list(self.outside.glob("*/state/runs/*"))), 7)

    def test_on_a_terminal_it_opens_the_dashboard(self):
        terminal = self.dashboard(command="paddock demo")
        terminal.expect("part 1 of", "1 WAITING", "1 question", "1 error", "1 done", "1 working",
                        "4 Blocked (1)")
        self.open_card(terminal)
        self.allow(terminal)
        terminal.expect("2 done")
        terminal.press(".")
        terminal.expect("Which index shall the search use?", "2. PostgreSQL")
        terminal.press("2", "Enter")
        terminal.expect("The search now uses PostgreSQL")
        draft, = (folder / "tidy-up/drafts/chapter-1.md" for folder in self.outside.glob("paddock-demo-*"))
        self.assertFalse(draft.exists())
        terminal.press("1", "/")
        terminal.type("tidy-up")
        terminal.press("Enter")
        terminal.expect("R rewinds the work it destroyed: drafts/")
        terminal.press("R")
        terminal.expect("restore  drafts/chapter-1.md")
        terminal.press("y")
        terminal.expect("Rewound to checkpoint 0")
        self.assertIn("best of drafts", draft.read_text())
        terminal.press("Escape")
        terminal.expect("add-search")
        terminal.press("/")
        terminal.type("fix-login")
        terminal.press("Enter")
        self.await_selected(terminal, "fix-login")
        terminal.press("M", "y")
        terminal.expect("Merged 1 commit into main")
        terminal.press("q")
        terminal.expect("[exit 0]")
        self.assert_cleaned_up()
