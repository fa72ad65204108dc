import json
import os
import signal
from pathlib import Path

from harness import IDLE, PYTHON, Case, in_vm, once_is_enough, until

DENIALS = "import ctypes; c = ctypes.CDLL(None); [c.mount(0, 0, 0, 0, 0) for _ in range({})]"


class Mishaps(Case):
    @in_vm
    def test_on_a_full_disk_output_is_dropped_the_gap_marked_and_the_outcome_kept(self):
        disk = self.use_small_disk()
        run = self.start("echo first; until [ -e go ]; do sleep 0.02; done; seq 9999; touch printed; "
                         "until [ -e more ]; do sleep 0.02; done; echo last; paddock host true; exit 3")
        self.await_output(run, "first")
        self.fill(disk)
        (self.work / "go").touch()
        until(lambda: self.show(run)["outputBytes"] > 48000, "the output")
        (disk / "filler").unlink()
        (self.work / "more").touch()
        request = self.await_request()
        self.await_output(run, "last")
        self.fill(disk)
        self.paddock("deny", request["id"])
        self.paddock("wait", run, status=3)
        self.assertRegex(self.paddock("logs", run).stderr, r"\d+ bytes of output were not kept")
        self.assertEqual([event["event"] for event in self.events(run)][-3:],
                         ["request", "decision", "run.end"])
        self.assertEqual(json.loads((disk / "runs" / run / "run.json").read_text())["exitCode"], 3)

    def test_when_the_reserve_is_spent_the_run_pauses_and_no_denial_is_lost(self):
        disk = self.use_small_disk()
        run = self.start(f"until [ -e go ]; do sleep 0.02; done; {PYTHON} -c '{DENIALS.format(500)}'")
        self.fill(disk)
        (self.work / "go").touch()
        until(lambda: self.show(run).get("pausedFor") == "disk", "the pause")
        self.assertRegex(self.paddock("ls").stdout, " disk ")
        self.assert_one_line(self.paddock("resume", run, status=1), "still full")
        (disk / "filler").unlink()
        self.paddock("resume", run)
        self.paddock("wait", run)
        self.assertEqual(self.paddock("audit", run, "--blocked", "--count").stdout, "500\n")

    def test_a_launch_on_a_full_disk_is_refused(self):
        disk = self.use_small_disk()
        self.wait(self.start("true"))
        self.fill(disk)
        self.assert_one_line(self.paddock("run", "touch", "ran", status=125), "No space")
        self.assertFalse((self.work / "ran").exists())

    @once_is_enough
    def test_past_the_journals_allowance_denials_are_slowed_and_never_folded(self):
        run = self.start(f"{PYTHON} -c '{DENIALS.format(200000)}'")
        journal = self.state / "runs" / run / "audit.jsonl"
        until(lambda: journal.stat().st_size > 16 << 20, "the allowance to be spent", 120)
        ended, = self.objects("kill", run)
        self.assertLess(ended["blocked"], 100000)
        self.assertEqual(self.paddock("audit", run, "--blocked", "--count").stdout, f"{ended['blocked']}\n")

    def test_a_host_command_gets_term_and_a_grace_when_its_run_ends(self):
        run = self.start(f"paddock host sh -c \"trap 'touch cleaned; exit' TERM; {IDLE} & wait\"")
        self.paddock("approve", self.await_request()["id"])
        self.await_processes(run, "sleep")
        self.paddock("kill", run)
        self.assertTrue((self.work / "cleaned").exists())

    def test_a_host_command_of_a_lost_run_reads_outcome_unknown(self):
        run = self.start(f"paddock host true; paddock host {IDLE}")
        for _ in range(2):
            request = self.await_request()["id"]
            self.paddock("approve", request)
        os.kill(self.show(run)["keeperPid"], signal.SIGKILL)
        self.assertEqual(self.wait(run)["exitCode"], 125)
        self.assertEqual(self.show(run)["unknownOutcomes"], [request])
        self.assertEqual(self.paddock("audit", run).stdout.count("outcome unknown"), 1)
        self.assertIn("outcome unknown", self.paddock("show", run).stdout)

    @once_is_enough
    def test_stock_limits_carry_more_runs_than_they_have_descriptors_or_inotify_instances(self):
        self.make_repository()
        self.command("sh", "-ec", f"for n in $(seq 130); do paddock run -d --hide README {IDLE}; done")
        terminal = self.terminal("ulimit -Sn 64; paddock")
        terminal.expect("130 live")
        runs = self.objects("ls")
        for fd in Path(f"/proc/{runs[0]['keeperPid']}/fd").iterdir():
            self.assertNotIn("inotify", os.readlink(fd))
        terminal.press("r", "ulimit -Sn && true", "Enter")
        until(lambda: self.show("last")["state"] == "ended", "the run from the form")
        self.assertEqual(self.logs("last"), "64\n")
        self.paddock("kill", *(run["id"] for run in runs))
