"""Kills and starves Paddock's own processes under load, and then checks the promises."""

import json
import os
import random
import resource
import signal
import socket
import threading
import time
from pathlib import Path

from dashboard import DashboardCase
from harness import IDLE, descendants, is_alive, once_is_enough, until
from servers import Server
from test_tools import ask, report

# A longer search by hand: PADDOCK_TEST_SEEDS=50 make check TESTS_MATCHING=faults
SEEDS = range(int(os.environ.get("PADDOCK_TEST_SEEDS", "2")))

# Each leaves a mark where it has taken effect. A person allows the even numbers, and denies the odd.
LOAD = """
(for n in $(seq 300); do paddock host touch {marks}/$PADDOCK_RUN.host.$n; done) &
(for n in $(seq 300); do mkdir $PADDOCK_RUN.exec.$n; done) &
(for n in $(seq 300); do curl -s -m 5 -H "Authorization: Bearer $KEY" $URL/$PADDOCK_RUN; done) &
(for n in $(seq 3000); do echo printed $n; sleep 0.01; done) &
wait
"""


def kill(pid):
    try:
        os.kill(pid, signal.SIGKILL)
    except ProcessLookupError:
        pass


class FaultCase(DashboardCase):
    def setUp(self):
        super().setUp()
        self.marks = self.outside / "marks"
        self.marks.mkdir()
        self.visits, self.family = [], {}
        self.env["KEY"] = f"sk-dummy-{self.root.name}"
        port = Server(self, self.serve).port
        self.flags = self.policy(("exec", "mkdir *", "ask"), credentials=[
            {"env": "KEY", "url": f"http://127.0.0.1:{port}/v1", "urlEnv": "URL"}])
        self.load = LOAD.format(marks=self.marks)
        self.is_deciding = True
        self.person = threading.Thread(target=self.decide)
        self.person.start()
        self.addCleanup(self.stop_deciding)

    def serve(self, client):
        self.visits += client.recv(4096).decode().split()[1:2]
        time.sleep(0.05)
        client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    def decide(self):
        while self.is_deciding:
            for line in self.paddock("requests", "--json", status=None).stdout.splitlines():
                request = json.loads(line)
                if request["state"] == "pending" and request["kind"] != "checkpoint":
                    is_odd = int(request["input"]["argv"][-1].rsplit(".", 1)[1]) % 2
                    self.paddock("deny" if is_odd else "approve", request["id"], status=None)
            time.sleep(0.01)

    def stop_deciding(self):
        self.is_deciding = False
        self.person.join()

    def effects(self, run):
        return [path.name for folder in (self.marks, self.work) for path in folder.glob(f"{run}.*")]

    def await_work(self, run):
        """Waits for more of each kind to have been done."""
        def amounts():
            return [sum(kind in name for name in self.effects(run)) for kind in (".host.", ".exec.")] + [
                sum(run in visit for visit in self.visits)]
        before = amounts()
        until(lambda: all(now > then for now, then in zip(amounts(), before)),
              lambda: f"more than {before}, with {amounts()} and {self.logs(run)[-500:]}")

    def under_load(self, seed, run=None):
        """Returns a run and its keeper, at a moment that the seed picks."""
        run = run or self.start(self.load, *self.flags)
        keeper = self.show(run)["keeperPid"]
        self.await_work(run)
        time.sleep(random.Random(f"{self.id()} {seed}").uniform(0, 0.2))
        self.family |= {keeper: "keeper", **descendants(keeper)}
        return run, keeper

    def strays(self):
        """Paddock's own processes are copies of the client, so they name the load as its shells do."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if str(self.marks) in (words := (entry / "cmdline").read_text(errors="replace")):
                    found.append(words[:80])
            except OSError:
                continue
        return found

    def assert_promises_hold(self):
        self.stop_deciding()
        until(lambda: self.objects("ls") == [], "every run to be over")
        until(lambda: not any(map(is_alive, self.family)) and not self.strays(), self.strays)
        runs = [each["id"] for each in self.objects("ls", "--all")]
        self.assertEqual(sorted(path.name for path in self.state.glob("*/*run-*")), sorted(runs))
        for run in runs:
            allowed = self.objects("audit", run, "--filter", "event:decision action:allow")
            by_person = {Path(event["input"]["argv"][-1]).name for event in allowed if event["by"] == "human"}
            self.assertLessEqual(set(self.effects(run)), by_person)
            self.assertEqual([name for name in self.effects(run) if int(name.rsplit(".", 1)[1]) % 2], [])
            self.assertLessEqual(sum(run in visit for visit in self.visits),
                                 sum(event["kind"] == "net" for event in allowed))
            self.assertEqual(self.cgroups_of(run), [])
            self.assertIn(self.objects("verify", run, status=None)[0]["status"], ("intact", "unsealed"))
            self.paddock("logs", run)
            self.paddock("export", run, "--format", "markdown")


class Kills(FaultCase):
    def test_the_keeper(self):
        for seed in SEEDS:
            run, keeper = self.under_load(seed)
            kill(keeper)
            self.assertEqual(self.wait(run)["endReason"], "lost")
        self.assert_promises_hold()

    def test_init(self):
        for seed in SEEDS:
            run, keeper = self.under_load(seed)
            kill(next(pid for pid, name in descendants(keeper).items() if name == "paddock-init"))
            self.assertEqual(self.wait(run)["endReason"], "killed")
            self.paddock("verify", run)
        self.assert_promises_hold()

    def test_gateways_and_wardens(self):
        run, keeper = self.under_load(0)
        for seed in SEEDS:
            for victim in "paddock-gateway", "paddock-warden":
                self.under_load(seed, run)
                kill(until(lambda: [pid for pid, name in descendants(keeper).items() if name == victim],
                           victim)[0])
        self.await_work(run)
        self.paddock("stop", run)
        self.assert_promises_hold()

    def test_the_dashboard(self):
        run, _ = self.under_load(0)
        for seed in SEEDS:
            terminal = self.dashboard()
            terminal.expect("printed")
            terminal.press("a")
            self.under_load(seed, run)
            kill(self.pid_of(terminal))
            terminal.hang_up()
        self.await_work(run)
        self.paddock("kill", run)
        self.assert_promises_hold()

    def test_the_client_of_a_foreground_run(self):
        for seed in SEEDS:
            client = self.spawn("paddock", "run", *self.flags, "sh", "-c", f"echo $PADDOCK_RUN; {self.load}")
            run, _ = self.under_load(seed, client.stdout.readline().strip())
            client.kill()
            self.assertEqual(self.wait(run)["endReason"], "killed")
        self.assert_promises_hold()

    def test_a_keeper_that_had_a_folder_and_no_socket_yet(self):
        self.paddock("run", "--rm", "true")
        dead, starting = (self.state / "runs" / f".run-20260101-000000-00000{n}" for n in (1, 2))
        self.command("mkdir", dead, starting)
        self.command("flock", starting, "paddock", "ls", "--all")
        self.assertEqual(list((self.state / "runs").iterdir()), [starting])

    def test_the_client_and_the_keeper_during_the_launch(self):
        for seed in range(15 * len(SEEDS)):
            client = self.spawn("paddock", "run", *self.flags, "sh", "-c", self.load)
            time.sleep(random.Random(seed).uniform(0, 0.025))
            children = Path(f"/proc/{client.pid}/task/{client.pid}/children").read_text().split()
            for pid in children if seed % 2 and children else [client.pid]:
                kill(int(pid))
            client.wait()
        self.assert_promises_hold()


class Starving(FaultCase):
    @once_is_enough
    def test_clients_that_stop_reading_harm_nothing(self):
        flood = "(until [ -e go ]; do sleep 0.05; done; seq 500000; touch done) &"
        run = self.start(flood + self.load, "-t", *self.flags)
        self.under_load(0, run)
        terminals = [self.terminal(f"paddock {words}") for words in ("", f"attach {run}", f"logs -f {run}")]
        for terminal in terminals:
            terminal.expect("printed")
            os.kill(pid := self.pid_of(terminal), signal.SIGSTOP)
            self.addCleanup(kill, pid)
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as deaf:
            deaf.connect(str(self.state / "live" / run))
            deaf.send(b'{"v": 1, "type": "watch", "routine": true, "details": true}')
            (self.work / "go").touch()
            until((self.work / "done").exists, "the flood to be through")
            self.await_work(run)
            self.paddock("stop", run)
        for terminal in terminals:
            kill(self.pid_of(terminal))
            terminal.hang_up()
        self.assert_promises_hold()

    def test_a_hook_call_that_takes_the_keepers_last_descriptor_is_denied(self):
        run = self.start(IDLE, "--isolation", "none", "--no-checkpoints")
        keeper = self.show(run)["keeperPid"]
        limits = resource.prlimit(keeper, resource.RLIMIT_NOFILE)
        answers, used = "", len(os.listdir(f"/proc/{keeper}/fd"))
        for most in range(used - 4, used + 8):
            resource.prlimit(keeper, resource.RLIMIT_NOFILE, (most, limits[1]))
            answers += self.command("timeout", "1", "sh", "-c", ask("Plan"), status=None,
                                    env={"PADDOCK_RUN_DIR": f"{self.state}/runs/{run}"}).stdout
        self.assertRegex(answers, '(?s)cannot take this now.*"allow"')

    def test_a_transcript_that_cannot_be_written_is_said_to_be_cut_short(self):
        grow = "head -c 300000 /dev/zero | tr '\\0' '\\n' > /tmp/t.jsonl"
        run = self.start(f"{grow}; echo up; until [ -e go ]; do sleep .05; done; "
                         f"{report('Stop', transcript_path='/tmp/t.jsonl')}", "--no-checkpoints")
        self.await_output(run, "up")
        resource.prlimit(self.show(run)["keeperPid"], resource.RLIMIT_FSIZE, (200000, 200000))
        (self.work / "go").touch()
        self.wait(run)
        self.assertIn("transcript is cut short", str(self.events(run, "limit")))

    def test_a_keeper_with_no_descriptors_to_spare_rests_and_recovers(self):
        def cpu_seconds():
            fields = Path(f"/proc/{keeper}/stat").read_text().rsplit(")", 1)[1].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        self.load = self.load.replace("$(seq 300); do", "$(seq 300); do sleep 0.02;")
        run, keeper = self.under_load(0)
        limits = resource.prlimit(keeper, resource.RLIMIT_NOFILE)
        for spare in 8, 5, 3, 2, 1, 0:
            resource.prlimit(keeper, resource.RLIMIT_NOFILE,
                             (len(os.listdir(f"/proc/{keeper}/fd")) - 8 + spare, limits[1]))
            time.sleep(0.1)
        resource.prlimit(keeper, resource.RLIMIT_NOFILE, limits)
        self.paddock("pause", run)
        resource.prlimit(keeper, resource.RLIMIT_NOFILE, (3, limits[1]))
        self.paddock("resume", run, status=None)
        before = cpu_seconds()
        time.sleep(1)
        self.assertLess(cpu_seconds() - before, 0.2)
        resource.prlimit(keeper, resource.RLIMIT_NOFILE, limits)
        self.assertEqual(self.show(run)["state"], "paused")
        self.paddock("resume", run)
        self.assertEqual(self.paddock("exec", run, "echo", "on").stdout, "on\n")
        self.paddock("kill", run)
        self.assert_promises_hold()

    def test_one_that_cannot_restore_a_mask_kills_its_run(self):
        (self.work / "secret").write_text("old")
        run = self.start(f"sleep 300 # {self.marks}", "--hide", "secret")
        [sleeper] = self.await_processes(run, "sleep")
        keeper = self.show(run)["keeperPid"]
        resource.prlimit(keeper, resource.RLIMIT_NOFILE, (3, 3))
        (self.work / "new").write_text("hunter2")
        (self.work / "new").rename(self.work / "secret")
        until(lambda: not is_alive(sleeper) and not is_alive(keeper), "its end")
        self.assertIn("cannot be guarded", self.events(run, "repin")[0]["reason"])
        self.assert_promises_hold()

    @once_is_enough
    def test_a_launch_with_too_few_descriptors_has_its_walls_or_does_not_run(self):
        self.stop_deciding()
        self.make_repository()
        (self.work / "secret").write_text("hunter2")
        statuses = set()
        for limit in range(6, 50):
            done = self.command("prlimit", f"--nofile={limit}", "paddock", "run", "--hide", "secret", "sh",
                                "-c",
                                f"cat secret; echo > .git/hooks/planted; exit 7 # {self.marks}", status=None)
            statuses.add(done.returncode)
            self.assertEqual(done.stdout, "", limit)
            self.assertFalse((self.work / ".git/hooks/planted").exists(), limit)
            self.assertTrue(done.returncode == 7 or "paddock: " in done.stderr, (limit, done))
        self.assertLessEqual({7, 125}, statuses)
        self.assert_promises_hold()

    def test_a_disk_that_fills_lets_nothing_happen_unrecorded(self):
        disk = self.use_small_disk()
        run, _ = self.under_load(0)
        self.fill(disk)
        until(lambda: self.show(run).get("pausedFor") == "disk", "the pause")
        (disk / "filler").unlink()
        self.paddock("resume", run)
        self.await_work(run)
        self.paddock("kill", run)
        self.state = disk
        self.assert_promises_hold()
