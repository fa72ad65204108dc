import hashlib
import json
import os
import signal
from pathlib import Path

from harness import IDLE, PATIENCE, Case, descendants, in_vm, is_alive, once_is_enough, until

TICKER = "for n in $(seq 10000); do echo $n; sleep 0.02; done"


class Keeper(Case):
    def test_ls_and_show_describe_a_run_while_it_lives_and_after(self):
        run = self.start("echo up; until [ -e go ]; do sleep 0.02; done; exit 5", "--name", "job")
        self.await_output(run, "up")
        live, = self.objects("ls")
        self.assertLessEqual(
            set("id name command workspace dir mode isolation state startedAt keeperPid cpuMs "
                "cpuPercent memory memoryPeak pids limitsBy pending blocked".split()), set(live))
        self.assertEqual([live[key] for key in ("id", "name", "state", "mode", "workspace")],
                         [run, "job", "running", "live", str(self.work)])
        self.assertRegex(live["startedAt"], r"\A\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z\Z")
        self.assertNotIn("exitCode", live)
        self.assertRegex(self.paddock().stdout, rf"\AID +NAME.*\n{run[-6:]} +job +running")
        for word in run, run[-6:], "job", "last":
            self.assertIn(run, self.paddock("show", word).stdout)

        (self.work / "go").touch()
        self.paddock("wait", run, status=5)
        self.paddock("wait", run, status=5)
        self.assertEqual(self.objects("ls"), [])
        ended, = self.objects("ls", "--all")
        self.assertEqual([ended[key] for key in ("state", "endReason", "exitCode")], ["ended", "exit", 5])
        until(lambda: not is_alive(live["keeperPid"]), "the keeper to exit")

    def test_logs_are_byte_exact_and_can_be_followed(self):
        run = self.start(r"printf 'one\r\n\377\0'; until [ -e go ]; do sleep 0.02; done; echo two >&2")
        follower = self.spawn("paddock", "logs", "-f", run, text=False)
        self.assertEqual(follower.stdout.read(7), b"one\r\n\xff\0")
        (self.work / "go").touch()
        self.assertEqual((follower.stdout.read(), follower.wait(PATIENCE)), (b"two\n", 0))
        self.assertEqual((self.state / "runs" / run / "output.log").read_bytes(), b"one\r\n\xff\0two\n")
        self.assertEqual("".join(piece["text"] for piece in self.objects("logs", run)),
                         "one\r\n\ufffd\0two\n")

    @in_vm
    def test_stop_gives_term_and_its_time(self):
        run = self.start(f"trap 'sleep 0.3; echo clean; exit 7' TERM; echo up; {IDLE} & wait")
        self.await_output(run, "up")
        ended, = self.objects("stop", run)
        self.assertEqual((ended["endReason"], ended["exitCode"]), ("stopped", 7))
        self.assertEqual(self.logs(run), "up\nclean\n")
        self.assert_one_line(self.paddock("stop", run), "already ended")

    @once_is_enough
    def test_stop_kills_what_ignores_term(self):
        run = self.start(f"trap '' TERM; echo up; {IDLE}")
        self.await_output(run, "up")
        ended, = self.objects("stop", run)
        self.assertEqual((ended["endReason"], ended["exitCode"]), ("stopped", 137))

    def test_term_to_the_keeper_ends_the_run_in_order(self):
        run = self.start(IDLE)
        os.kill(self.show(run)["keeperPid"], signal.SIGTERM)
        self.assertEqual(self.wait(run)["endReason"], "stopped")

    def test_pause_holds_a_run_until_resume(self):
        for env in {}, {"PADDOCK_CGROUP": "none"}:
            run, witness = self.start(TICKER, env=env), self.start(TICKER)

            def let_time_pass():
                self.await_output(witness, f"\n{len(self.logs(witness).split()) + 10}\n")

            self.assertEqual(self.objects("pause", run)[0]["state"], "paused")
            let_time_pass()
            held = self.logs(run)
            let_time_pass()
            self.assertEqual(self.logs(run), held)
            self.assertEqual(self.objects("resume", run)[0]["state"], "running")
            until(lambda: self.logs(run) != held, "more output")
            self.paddock("pause", run)
            self.assertEqual(self.objects("stop", run)[0]["exitCode"], 143)
            self.assertEqual([event["event"] for event in self.events(run)][1:4],
                             ["pause", "resume", "pause"])

    @in_vm
    def test_nothing_outlives_a_killed_keeper(self):
        run = self.start(f"setsid {IDLE} & paddock host sh -c 'setsid {IDLE} & {IDLE}'")
        self.paddock("approve", self.await_request()["id"])
        self.await_processes(run, "sleep", 3)
        self.paddock("pause", run)
        keeper = self.show(run)["keeperPid"]
        family = descendants(keeper)
        waiter = self.spawn("paddock", "wait", run)
        os.kill(keeper, signal.SIGKILL)
        until(lambda: not any(map(is_alive, family)), "every process to end")
        self.assertEqual(waiter.wait(PATIENCE), 125)
        self.assertEqual(self.show(run)["endReason"], "lost")
        self.assertEqual(self.cgroups_of(run) + list(self.state.glob("live/*")), [])
        self.assertEqual([event["event"] for event in self.events(run)][-2:], ["host.start", "pause"])

    @in_vm
    def test_an_ended_run_leaves_no_cgroup_or_socket(self):
        run = self.start(f"{IDLE} & paddock host true")
        self.paddock("approve", self.await_request()["id"])
        self.wait(run)
        self.assertEqual(self.cgroups_of(run) + list(self.state.glob("live/*")), [])

    def test_a_keeper_that_hangs_is_named_and_hides_no_run(self):
        hung, sound = self.start(IDLE), self.start(IDLE)
        keeper = self.show(hung)["keeperPid"]
        os.kill(keeper, signal.SIGSTOP)
        self.addCleanup(os.kill, keeper, signal.SIGCONT)
        done = self.paddock("ls")
        self.assert_one_line(done, "does not answer")
        self.assertIn(sound[-6:], done.stdout)

    def test_the_journal_is_chained_and_sealed(self):
        self.refused("unshare --user true || paddock host echo 'é\u202e'", "--no-ask")
        folder = Path(self.show("last")["dir"])
        previous = "0" * 64
        lines = (folder / "audit.jsonl").read_bytes().splitlines()
        for seq, line in enumerate(lines, 1):
            event = json.loads(line)
            self.assertEqual([event[key] for key in ("v", "seq", "run", "prev")],
                             [1, seq, folder.name, previous])
            previous = hashlib.sha256(line).hexdigest()
        self.assertEqual([event["event"] for event in self.events("last")],
                         ["run.start", "decision", "decision", "run.end"])
        record = json.loads((folder / "run.json").read_text())
        self.assertEqual((record["v"], record["journal"]), (1, {"seq": len(lines), "hash": previous}))

    def test_rm_takes_only_ended_runs_and_never_the_workspace(self):
        run = self.start(f"touch made; ln -s $PWD /paddock/outbox/link; echo up; {IDLE}")
        self.await_output(run, "up")
        self.assert_one_line(self.paddock("rm", run, status=1), "has not ended")
        self.paddock("kill", run)
        self.paddock("rm", run)
        self.assertEqual(list(self.state.glob("runs/*")), [])
        self.assertTrue((self.work / "made").exists())

    def test_a_runs_text_is_inert_in_every_listing(self):
        text = "a\033[31m\u202e\u200b\nb"
        self.paddock("run", "-d", "--name", text, "paddock", "host", "--reason", text, "echo", text)
        self.await_request()
        for argv in ["ls"], ["show", "last"], ["requests"], ["audit"]:
            self.assertIn(r"a\e[31m\u202e\u200b\nb", self.paddock(*argv).stdout)
            for shown in self.paddock(*argv).stdout, self.paddock(*argv, "--json").stdout:
                self.assertNotRegex(shown, "[\033\u202e\u200b]")
        self.assertEqual(self.show("last")["name"], text)

    def test_doctor_builds_a_real_sandbox_and_leaves_no_run(self):
        findings = {each["check"]: each for each in self.objects("doctor")}
        self.assertEqual(findings["sandbox"]["status"], "ok")
        self.assertEqual(self.objects("ls", "--all"), [])
        self.assertIn("polling", self.paddock("doctor", env={"PADDOCK_CGROUP": "none"}).stdout)
        script = "echo 0 > /proc/sys/user/max_user_namespaces; exec paddock doctor"
        self.assertRegex(self.command("unshare", "-Ur", "sh", "-ec", script, status=1).stdout,
                         "fail +sandbox .*max_user_namespaces")
