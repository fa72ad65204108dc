"""Reading a run back: browse, replay, export, verify and prune."""

import json
import os
import re
import shutil
import signal
import tarfile
from pathlib import Path

from dashboard import DashboardCase
from harness import IDLE, until

STORY = ("echo before; sh -c '/bin/echo child; /bin/echo twin; true'; ls /absent; sleep 0.2; "
         "paddock host touch early; echo between; sleep 0.2; paddock host touch late; echo after; exit 3")

# Only since Linux 6.15 can a keeper learn how another's child ended.
SEES_EXITS = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 15)


class StoryCase(DashboardCase):
    def story(self, *flags):
        run = self.start(STORY, "--name", "story", "--ask-timeout", "1s", "-t", *flags,
                         *self.policy(("host", "touch early", "deny", "too soon")))
        self.wait(run)
        return run

    def browse(self, words, columns=100, rows=40):
        terminal = self.terminal(f"paddock browse {words}", columns, rows)
        terminal.expect("Timeline")
        return terminal


class Browse(StoryCase):
    def test_it_opens_on_a_summary_and_then_the_timeline(self):
        self.story()
        terminal = self.browse("")
        screen = terminal.expect("failed: exit 3", "1 denied", "touch early: too soon", "1 expired",
                                 "run.end")
        self.assertRegex(screen, r"waited +(9\d\dms|\ds) for a person, on 1 request")
        self.assertRegex(screen, r"memory +peak \d")
        self.assertEqual("ls /absent: exit 2" in screen, SEES_EXITS)
        terminal.press("q")
        terminal.expect("[exit 0]")

    def test_denials_are_jumped_to_with_the_screen_as_it_stood(self):
        self.story()
        terminal = self.dashboard(100, 40)
        terminal.press("t", "n")
        self.await_selected(terminal, "deny .*touch early")
        first = terminal.expect("│ before")
        self.assertNotIn("│ between", first)
        terminal.press("n")
        self.await_selected(terminal, "deny .*touch late")
        second = terminal.expect("│ between")
        self.assertNotIn("│ after", second)

        def cursor(screen):
            return re.search(r"CPU [^\n]*\n.*││ (.*)", screen)[1].index("│")
        self.assertLess(cursor(first), cursor(second))
        terminal.press("n")
        terminal.expect("No denial comes after")
        terminal.press("N", "Enter")
        terminal.expect("input.argv", "too soon")
        terminal.press("q", "q")
        terminal.expect("1 Runs")

    def test_children_fold_and_a_filter_finds_them(self):
        self.story()
        terminal = self.browse("story")
        terminal.press("2", "j", "j")
        self.await_selected(terminal, r"sh -c .*\+2")
        self.assertNotIn("└ /bin/echo", terminal.screen())
        terminal.press("l")
        terminal.expect("└ /bin/echo child", "└ /bin/echo twin")
        terminal.press("j", "h")
        self.await_selected(terminal, r"sh -c .*\+2")
        # A word is looked for in the folder's random name too, so a short one is sometimes found there.
        terminal.press("/", "tool:echo TWIN")
        self.await_selected(terminal, "/bin/echo twin")
        terminal.expect("1 of 1")
        terminal.press("C-u", '"open')
        terminal.expect("no closing quote")
        terminal.press("C-u", "by:timeout", "Enter")
        terminal.expect("1 of 1", "nobody answered")
        terminal.press("Escape")
        terminal.expect("run.start")
        self.await_selected(terminal, "deny .*touch late")

    def test_counts_by_tool_reason_and_host_lead_to_their_events(self):
        self.inside("for n in 1 2 3; do curl -s a.test; done; curl -s b.test; /bin/true", "--policy",
                    "offline")
        terminal = self.browse("last")
        terminal.press("3")
        for row in r"4 +0 +curl", r"4 +this run is offline", r"3 +3 +0B? +a\.test":
            terminal.await_screen(re.compile(row).search, row)
        terminal.press("h", "j", "Enter")
        self.assertNotIn("a.test:80", terminal.expect('/"b.test"', "b.test:80").split("Screen after")[0])

    def test_a_live_run_and_a_file_merge_by_time(self):
        os.mkfifo(self.work / "go")
        run = self.start(f"cat go; id -u; {IDLE}", "--name", "live")
        (self.work / "guard.jsonl").write_text('{"ts":"2001-01-01T00:00:00Z","toolName":"Oldest"}\n')
        terminal = self.browse(f"{run} guard.jsonl")
        terminal.press("G")
        self.await_selected(terminal, "live .*cat go")
        (self.work / "go").write_text("")
        self.await_selected(terminal, "sleep 300")
        self.assertRegex(terminal.screen(), r"guard.jsonl deny .*Oldest.*\n.*live +run.start")

    def test_it_says_what_it_needs(self):
        self.assert_one_line(self.paddock("browse", status=1), "takes a terminal")
        self.assert_one_line(self.paddock("browse", "--filter", "/(/", status=2), "--filter")
        self.terminal("paddock browse nosuch").expect('no run "nosuch"', "[exit 1]")


class Replay(StoryCase):
    def test_it_plays_pauses_seeks_and_changes_speed(self):
        self.wait(self.start(r"echo one; sleep 1; printf '\033[2J\033[Htwo\033]2;owned\a'; "
                             "sleep 1; echo three", "-t"))
        terminal = self.terminal("paddock replay --speed 0.125 last")
        terminal.expect("playing", "one", "0.125x")
        terminal.press("Space", "G")
        terminal.expect("ended", "three")
        terminal.press("7", ",", ",")
        terminal.expect("paused", "one")
        terminal.press("7")
        self.assertNotRegex(terminal.expect("two"), "one\n|three")
        terminal.press("Left")
        terminal.expect_no("two")
        terminal.press("+", "+", "+", "+", "+", "Space")
        terminal.expect("4x", "ended   0:02", "twothree")
        self.assertNotIn("owned", terminal.value("pane_title"))


class Export(StoryCase):
    def test_asciinema_plays_the_cast(self):
        self.wait(self.start(r"printf 'caf\303'; sleep 0.3; printf '\251 \033[1mbold\377\n'"))
        self.paddock("export", "last", "-o", "run.cast")
        header, *events = map(json.loads, (self.work / "run.cast").read_text().splitlines())
        self.assertEqual((header["version"], header["width"]), (2, 80))
        self.assertEqual("".join(event[2] for event in events), "café \x1b[1mbold\ufffd\r\n")
        self.assertGreater(events[-1][0], events[0][0])
        self.terminal("asciinema play -i 0.1 run.cast").expect("café bold", "[exit 0]")
        self.assert_one_line(self.paddock("export", "last", "-o", "run.cast", status=1), "exists")
        self.assert_one_line(self.paddock("export", "last", status=2), "cast, markdown or tar")

    def test_a_report_holds_the_story_and_no_markup_of_the_runs(self):
        self.story()
        report = self.paddock("export", "last", "--format", "markdown").stdout
        for part in ("# Run `story`", "| 1 denied | `touch early: too soon` |", "and 2 below it",
                     "\nafter\n```\n"):
            self.assertIn(part, report)
        self.paddock("run", "--name", "`` <b>|", "echo", "```\n[x](y)")
        report = self.paddock("export", "last", "--format", "markdown").stdout
        for part in ("# Run ``` `` <b>| ```", "````text\n```\n[x](y)\n````\n",
                     r"| ```` echo '```\n[x](y)' ```` |"):
            self.assertIn(part, report)

    def test_a_tar_opens_on_another_machine(self):
        run = self.story()
        self.paddock("export", run, "-o", "run.tar")
        events = self.objects("audit", run)
        shutil.rmtree(self.state)
        self.env["TMPDIR"] = str(self.root / "tmp")
        (self.root / "tmp").mkdir()
        self.command("gzip", "-k", "run.tar")
        self.assertEqual(self.objects("audit", "run.tar.gz"), events)
        self.assertIn("intact", self.paddock("verify", "run.tar").stdout)
        terminal = self.browse("run.tar")
        terminal.expect("failed: exit 3")
        terminal.press("G")
        terminal.expect("│ after")
        terminal.press("q")
        terminal.expect("[exit 0]")
        self.assertEqual(list((self.root / "tmp").iterdir()), [])

    def test_a_tar_cannot_lead_to_this_machines_files(self):
        self.paddock("run", "true")
        with tarfile.open(self.work / "odd.tar", "w") as archive:
            archive.add(Path(self.show("last")["dir"]) / "run.json", "run/run.json")
            link = tarfile.TarInfo("run/audit.jsonl")
            link.type, link.linkname = tarfile.SYMTYPE, str(self.home / "private")
            archive.addfile(link)
        (self.home / "private").write_text('{"message":"private"}')
        self.assert_one_line(self.paddock("audit", "odd.tar", status=1), "more than plain files")
        with tarfile.open(self.work / "odd.tar", "a") as archive:
            unlistable = tarfile.TarInfo("run/.")
            unlistable.type, unlistable.mode = tarfile.DIRTYPE, 0o311
            archive.addfile(unlistable)
        self.command("tar", "-xf", "odd.tar")
        for name in "odd.tar", "./run":
            self.assert_one_line(self.paddock("audit", name, status=1))


class Verify(StoryCase):
    def test_it_names_the_first_line_at_fault(self):
        self.inside("for n in 1 2 3 4 5; do /bin/echo $n; done")
        journal = Path(self.show("last")["dir"]) / "audit.jsonl"
        lines = journal.read_bytes().splitlines(keepends=True)
        self.assertEqual(len(lines), 8)

        def edited(number, old, new):
            self.assertIn(old, lines[number - 1])
            return [*lines[:number - 1], lines[number - 1].replace(old, new), *lines[number:]]
        prev = json.loads(lines[3])["prev"].encode()
        for changed, status, line in [
                (edited(4, b"allow", b"deny"), "changed", 4), (edited(1, b"live", b"evil"), "changed", 1),
                (edited(8, b"exit", b"oom"), "changed", 8), (edited(7, b"allow", b"deny"), "changed", 7),
                (edited(4, prev, prev[::-1]), "changed", 4),
                (edited(4, b'"seq":4', b'"seq":9'), "changed", 4),
                (edited(4, b"\n", b"\r\n"), "changed", 4), (edited(4, b"{", b""), "changed", 4),
                (lines[:3] + lines[4:], "missing", 4), (lines[1:], "missing", 1),
                (lines[:6] + lines[7:], "missing", 7),
                (lines[:2] + [lines[3], lines[2]] + lines[4:], "reordered", 3),
                (lines[:2] + lines[3:6] + [lines[2]] + lines[6:], "reordered", 3),
                (lines + [b"\n"], "added", 9), ([*lines[:2], b"\n", *lines[2:]], "added", 3),
                (lines[:4] + lines[3:], "added", 5), (lines + lines[-1:], "added", 9),
                (lines[:6], "cut-off", 7), (lines[:6] + [lines[6][:50]], "cut-off", 7), ([], "cut-off", 1)]:
            journal.write_bytes(b"".join(changed))
            result, = self.objects("verify", "last", status=1)
            self.assertEqual((result["status"], result["line"]), (status, line), changed)
        journal.write_bytes(b"".join(lines))
        self.assertIn("intact: 8 lines", self.paddock("verify", "last").stdout)
        record = journal.with_name("run.json")
        record.write_text(record.read_text().replace('"exitCode":0', '"exitCode":1'))
        self.assertIn("outcome in run.json", self.paddock("verify", "last", status=1).stdout)

    def test_a_live_run_and_a_lost_one_are_unsealed(self):
        run = self.start(IDLE)
        self.assertIn("unsealed: the run has not ended", self.paddock("verify", run, status=1).stdout)
        self.paddock("export", run, "-o", "live.tar")
        self.assertIn("unsealed: it was copied", self.paddock("verify", "live.tar", status=1).stdout)
        os.kill(self.show(run)["keeperPid"], signal.SIGKILL)
        until(lambda: "unsealed: the run was lost" in self.paddock("verify", run, status=1).stdout,
              "the loss")


class Prune(StoryCase):
    def test_it_takes_only_ended_runs_that_are_old_enough(self):
        for name in "old", "new":
            self.paddock("run", "--name", name, "true")
        self.start(IDLE, "--name", "live")
        record = Path(self.show("old")["dir"]) / "run.json"
        record.write_text(json.dumps(json.loads(record.read_text()) | {"startedAt": "2020-01-01T00:00:00Z"}))
        self.assertEqual(self.objects("prune", "--older-than", "7d"), [], "it may have slept since")
        os.utime(record.with_name("audit.jsonl"), (1e9, 1e9))

        def pruned(*flags):
            return sorted(run["name"] for run in self.objects("prune", *flags))
        for age in "soon", "5":
            self.assert_one_line(self.paddock("prune", "--older-than", age, status=2), "--older-than")
        self.assertEqual(pruned("--dry-run"), ["new", "old"])
        terminal = self.terminal("paddock prune")
        terminal.expect("remove all 2 ended runs")
        terminal.press("Enter")
        terminal.expect("nothing was removed")
        self.assertEqual(pruned("--older-than", "7d"), ["old"])
        self.assertEqual(pruned(), ["new"])
        self.assertEqual([run["name"] for run in self.objects("ls", "--all")], ["live"])
