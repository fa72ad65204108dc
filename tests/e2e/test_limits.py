import json
import os

from harness import IDLE, PYTHON, Case, in_vm, once_is_enough, until

# Both are bounded, and stop by themselves.
ALLOCATOR = "import time\nheld = []\nfor _ in range(60): held.append(b'x' * 5_000_000); time.sleep(0.02)"
SPAWNER = """
import os, time
try:
    for made in range(60):
        if os.fork() == 0:
            time.sleep(3)
            os._exit(0)
except OSError:
    print("refused after", made)
time.sleep(1.5)
print("alive", sum(open(f"/proc/{p}/stat").read().split()[2] != "Z"
                   for p in os.listdir("/proc") if p.isdigit() and p != "1"))
"""
SPINNER = "import time\nend = time.monotonic() + 2\nwhile time.monotonic() < end: pass"


class Limits(Case):
    """With whatever this machine gives this user; `Polling` repeats it all with no cgroup."""

    limits_by = os.environ.get("PADDOCK_TEST_LIMITS_BY")

    def tearDown(self):
        for run in self.objects("ls", "--all") if self.limits_by else []:
            self.assertEqual(run["limitsBy"], self.limits_by)

    def result(self, *argv):
        done = self.paddock("run", "--json", *argv, status=None)
        return json.loads(done.stdout), done.stderr

    @in_vm
    def test_an_allocator_is_killed_and_the_reason_is_named(self):
        done = self.paddock("run", "--memory", "64M", PYTHON, "-c", ALLOCATOR, status=137)
        self.assertIn("ran out of memory", done.stderr)
        run = self.show("last")
        self.assertEqual(run["endReason"], "oom")
        self.assertGreater(run["memoryPeak"], 48 << 20)
        self.assertLess(run["memoryPeak"], 250 << 20 if run["limitsBy"] == "polling" else 66 << 20)
        self.assertEqual([event["limit"] for event in self.events("last", "limit")], ["memory"])

    def test_a_kill_that_the_command_survives_is_only_an_event(self):
        result, said = self.result("--memory", "64M", "sh", "-c", f'{PYTHON} -c "$0"; echo on', ALLOCATOR)
        self.assertEqual((result["endReason"], result["exitCode"], result["stdout"]), ("exit", 0, "on\n"))
        self.assertEqual(len(self.events("last", "limit")), 1)
        self.assertIn("out of memory", said)

    def test_a_plain_sigkill_is_not_taken_for_oom(self):
        self.assertEqual(self.result("sh", "-c", "kill -9 $$")[0]["endReason"], "signal")

    def test_files_in_memory_cannot_use_up_the_limit(self):
        script = "for d in /dev/shm /run /tmp; do head -c 80000000 /dev/zero > $d/f && echo $d; done"
        self.assertEqual(self.result("--memory", "64M", "sh", "-c", script)[0]["stdout"], "/tmp\n")

    @in_vm
    def test_a_spawner_is_contained_and_the_reason_is_named(self):
        result, said = self.result("--pids", "12", PYTHON, "-c", SPAWNER)
        self.assertLessEqual(int(result["stdout"].split()[-1]), 12)
        self.assertIn("too many processes", said)
        self.assertEqual(self.events("last", "limit")[0]["limit"], "pids")

    @in_vm
    def test_cpu_is_limited_or_said_not_to_be(self):
        result, said = self.result("--cpu", "0.1", PYTHON, "-c", SPINNER)
        if said and self.limits_by != "cgroup2":
            self.assertIn("--cpu is not enforced", said)
            self.assertIn("warn", self.paddock("doctor").stdout)
        else:
            self.assertLess(result["cpuMs"], 0.2 * result["durationMs"])

    @in_vm
    def test_usage_is_measured_while_it_runs_and_kept(self):
        script = ("import time\nheld = b'x' * 50_000_000\nwhile time.process_time() < 0.5: pass\n"
                  "print('full', flush=True); time.sleep(300)")
        run = self.start(f'{IDLE} & {PYTHON} -c "{script}" & wait')
        self.await_output(run, "full")
        live = self.show(run)
        self.assertEqual(live["pids"], 3)
        self.assertTrue(50e6 < live["memory"] < 120e6, live)
        self.assertGreater(live["cpuMs"], 400)
        until(lambda: (self.state / "runs" / run / "metrics.bin").stat().st_size >= 32, "a reading")
        ended, = self.objects("kill", run)
        self.assertGreater(ended["memoryPeak"], 50e6)
        self.assertGreater(ended["cpuMs"], 400)

    @in_vm
    def test_a_host_command_is_measured_apart_from_its_run(self):
        script = "import time; held = b'x' * 150_000_000; time.sleep(300)"
        run = self.start(f'paddock host {PYTHON} -c "{script}"', "--memory", "100M")
        self.paddock("approve", self.await_request()["id"])
        until(lambda: self.await_request("running")["memory"] > 150e6, "its memory to show")
        self.assertLess(self.show(run)["memory"], 100 << 20)
        self.paddock("kill", self.await_request("running")["id"])
        self.assertGreater(self.events(run, "host.end")[0]["memoryPeak"], 150e6)

    @in_vm
    def test_a_timeout_is_124_and_named(self):
        done = self.paddock("run", "--timeout", "300ms", "sh", "-c", f"trap '' TERM; {IDLE}", status=124)
        self.assert_one_line(done, "timed out")
        self.assertEqual(self.show("last")["endReason"], "timeout")

    @once_is_enough
    def test_paused_time_does_not_count_against_the_timeout(self):
        run = self.start(IDLE, "--timeout", "3s")
        self.paddock("pause", run)
        self.paddock("run", "--timeout", "3500ms", *IDLE.split(), status=124)
        self.assertEqual(self.objects("resume", run)[0]["state"], "running")
        self.paddock("wait", run, status=124)


class Polling(Limits):
    in_vm = False

    def setUp(self):
        super().setUp()
        self.limits_by = "polling"
        self.env["PADDOCK_CGROUP"] = "none"

    def test_the_fallback_is_labelled_and_warns_only_of_limits_asked_for(self):
        self.assertEqual(self.paddock("run", "true").stderr, "")
        self.assertEqual(self.show("last")["limitsBy"], "polling")
        self.assert_one_line(self.paddock("run", "--memory", "1G", "--cpu", "1", "true"),
                             "--memory is polled", "--cpu is not enforced")

    def test_a_cgroup_that_was_named_and_cannot_be_used_stops_the_launch(self):
        done = self.paddock("run", "true", env={"PADDOCK_CGROUP": str(self.outside)}, status=125)
        self.assert_one_line(done, "PADDOCK_CGROUP")
