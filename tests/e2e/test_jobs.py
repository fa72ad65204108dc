"""exec, in the foreground and in the background."""

import json
import signal
import subprocess
import urllib.request

from harness import IDLE, in_vm, once_is_enough, until
from service import HOG, ServiceCase


class Commands(ServiceCase):
    @in_vm
    def test_it_takes_argv_input_a_folder_and_variables(self):
        self.open()
        (self.work / "sub").mkdir()
        self.assertEqual(self.paddock("exec", "box", "echo", "$HOME", "-n", ";").stdout, "$HOME -n ;\n")
        every = bytes(range(256)) * 4000
        self.assertEqual(self.paddock("exec", "box", "cat", input=every, text=False).stdout, every)
        result = self.execute("sh", "-c", "pwd; echo $A $B $C >&2; exit 3", env={"B": "b", "C": "c"},
                              flags=("--cwd", "sub", "--env", "A=a", "--env", "B"), status=3)
        self.assertEqual([result[key] for key in ("exitCode", "endReason", "stdout", "stderr", "truncated")],
                         [3, "exit", f"{self.work}/sub\n", "a b\n", False])
        self.assertGreater(result["memoryPeak"], 100_000)
        self.assertEqual(self.execute("sh", "-c", "kill -SEGV $$", status=139)["endReason"], "signal")

    def test_misuse_gets_one_line(self):
        self.open()
        for words, status, part in [(("box", "nope"), 127, "not found"), (("box",), 125, "a command"),
                                    (("--cwd", "none", "box", "true"), 125, "cannot enter"),
                                    (("--timeout", "0", "box", "true"), 125, "above 0"),
                                    (("--env", "=1", "box", "true"), 125, "name"),
                                    (("--idle", "1s", "box", "true"), 125, "--expose"),
                                    (("-d", "box", "nope"), 127, "not found"),
                                    (("box", "echo", "'" * 45_000), 126, "too long"),
                                    (("box", "echo", *["x" * 70_000] * 2), 125, "too long")]:
            self.assert_one_line(self.paddock("exec", *words, status=status), part)

    @in_vm
    def test_it_is_inside_the_walls_of_any_live_run(self):
        (self.outside / "secret").write_text("hunter2")
        self.start(f"echo mine > /tmp/note; echo ready; {IDLE}", "--name", "box", "--memory", "200M")
        self.await_output("box", "ready")
        self.assertEqual(self.shell("cat /tmp/note; grep -E '^(CapEff|Seccomp):' /proc/self/status").split(),
                         ["mine", "CapEff:", "0" * 16, "Seccomp:", "2"])
        for script in f"cat {self.outside}/secret", "touch /usr/new", "unshare -U true":
            self.assertNotEqual(self.execute("sh", "-c", script)["exitCode"], 0, script)
        self.assertEqual(self.shell("ls /proc/self/fd").split(), ["0", "1", "2", "3"])
        self.assertEqual(self.execute("python3", "-c", HOG)["endReason"], "oom")
        self.assertEqual((self.show("box")["state"], self.logs("box")), ("running", "ready\n"))

    @once_is_enough
    def test_a_timeout_kills_its_whole_tree_and_nothing_else(self):
        self.open()
        self.background("exec tail -f /dev/null")
        result = self.execute("sh", "-c", f"trap '' TERM; (setsid {IDLE} &); {IDLE} & echo begun; {IDLE}",
                              flags=("--timeout", "1s"), status=124)
        self.assertEqual((result["endReason"], result["stdout"]), ("timeout", "begun\n"))
        self.assertEqual((self.count("sleep"), self.count("tail")), (0, 1))
        self.shell(f"(setsid {IDLE} &)")
        self.assertEqual(self.count("sleep"), 0)

    def test_it_goes_with_its_caller_and_gets_its_signals(self):
        self.open()
        for number, status in (signal.SIGINT, 130), (signal.SIGKILL, -9):
            caller = self.spawn("paddock", "exec", "box", "sleep", "300")
            self.await_count("sleep", 1)
            caller.send_signal(number)
            self.assertEqual(caller.wait(), status)
            self.await_count("sleep", 0)
        self.assertEqual(self.command("sh", "-c", "paddock exec box yes | head -1").stdout, "y\n")

    @once_is_enough
    def test_the_sandbox_outlasts_a_command_that_kills_or_stops_its_helpers(self):
        self.open()
        self.assertEqual(self.execute("sh", "-c", f"kill -9 $PPID; {IDLE}")["exitCode"], 137)
        self.await_count("sleep", 0)
        self.assertEqual(self.execute("sh", "-c", f"kill -STOP $PPID; {IDLE}",
                                      flags=("--timeout", "500ms"))["endReason"], "timeout")
        self.await_count("sleep", 0)
        self.execute("sh", "-c", "kill -9 -1")
        self.await_count("paddock-steward", 0)
        self.assertEqual(self.shell("echo on"), "on\n")
        self.assertEqual(self.decisions("box", "exec")[-1]["toolName"], "bash")

    def test_long_output_keeps_its_head_or_on_failure_its_tail_and_is_whole_in_the_log(self):
        self.open()
        whole = "".join(f"{n}\n" for n in range(1, 400_001))
        good = self.execute("seq", "400000")
        self.assertTrue(good["truncated"])
        self.assertEqual(good["stdout"], f"{whole[:1 << 20]}\n[{len(whole) - (1 << 20)} bytes left out]\n")
        bad = self.execute("sh", "-c", "seq 400000; false", flags=("--max-output", "14"))
        self.assertEqual(bad["stdout"], f"[{len(whole) - 14} bytes left out]\n399999\n400000\n")
        self.assertEqual(self.logs(bad["id"]), whole)
        self.assertEqual(self.logs("box"), f"$ seq 400000\n{whole}$ sh -c 'seq 400000; false'\n{whole}")
        self.assertEqual(self.shell("seq 400000"), whole)

    def test_output_that_the_end_of_the_run_cuts_off_is_no_success(self):
        """Just over the 192 KiB that the caller's side holds. Much more, and the command might never end."""
        self.open()
        caller = self.spawn("paddock", "exec", "box", "head", "-c", "200000", "/dev/zero")
        until(lambda: self.events("box", "tool.end"), "its end")
        self.paddock("stop", "box")
        out, errors = caller.communicate()
        self.assertEqual(caller.returncode == 0, len(out) == 200000, errors)

    def test_commands_queue_up_to_a_bound_and_are_then_refused(self):
        self.open(*self.policy(limits={"commands": 2, "queue": 1}))
        callers = [self.spawn("paddock", "exec", "box", "cat") for _ in range(3)]
        until(lambda: len(self.decisions("box", "tool")) == 3, "all three")
        self.await_count("cat", 2)
        self.assert_one_line(self.paddock("exec", "box", "true", status=126), "busy", "2 running and 1 wait")
        for caller in callers:
            caller.stdin.write("done")
            caller.stdin.close()
        self.assertEqual([caller.stdout.read() for caller in callers], ["done"] * 3)

    @once_is_enough
    def test_its_time_stands_still_while_the_run_is_paused(self):
        self.open()
        caller = self.spawn("paddock", "exec", "--timeout", "3s", "box", "cat")
        self.await_count("cat", 1)
        self.paddock("pause", "box")
        later = self.spawn("paddock", "exec", "box", "echo", "later")
        self.assertIn("paused", later.stderr.readline())
        with self.assertRaises(subprocess.TimeoutExpired):
            caller.wait(3.5)
        self.paddock("resume", "box")
        self.assertEqual((caller.communicate("x")[0], later.communicate()[0]), ("x", "later\n"))

    def test_the_journal_has_its_trace_and_no_secret(self):
        self.open("--secret", "TOKEN", "--secret", "ODD",
                  env={"TOKEN": "hunter2-hunter2", "ODD": "hunter2'hunter2"})
        self.assertEqual(self.shell("echo $TOKEN hunter2-hunter2; (id >/dev/null; true); exit 2",
                                    "--trace-id", "t-1", status=2), "hunter2-hunter2 hunter2-hunter2\n")
        traced = [(event["event"], event["toolName"]) for event in self.objects("audit", "box")
                  if event.get("traceId") == "t-1"]
        self.assertEqual(traced, [("decision", "exec_shell"), ("decision", "bash"), ("decision", "id"),
                                  ("tool.end", "exec_shell")])
        self.paddock("exec", "box", "true", "hunter2'hunter2")
        self.paddock("stop", "box")
        self.paddock("verify", "box")
        self.command("grep", "-r", "hunter2", self.state, status=1)

    def test_rules_apply_and_a_person_is_asked_once(self):
        self.open(*self.policy({"on": "tool", "match": "bash", "command": "rm *", "action": "ask"},
                               ("exec", "rm *", "ask"), ("exec", "id", "deny", "nosy"),
                               {"on": "tool", "match": "bash", "command": "date", "action": "deny"}))
        caller = self.spawn("paddock", "exec", "box", "rm", "-f", "x")
        self.assertIn("waiting for you: rm -f x", caller.stderr.readline())
        self.assertEqual(self.answer("approve")["kind"], "tool")
        self.assertEqual(caller.wait(), 0)
        self.assertEqual(len(self.events("box", "request")), 1)
        self.assertIn("nosy", self.execute("id", status=126)["stderr"])
        self.assertIn("denies", self.execute("date", status=126)["stderr"])

    def test_variables_keep_a_command_from_passing_for_an_allowed_one(self):
        self.open(*self.policy({"on": "tool", "match": "bash", "command": "ls", "action": "allow"},
                               defaults={"tool": "deny"}))
        for shell in (), ("--shell",):
            self.paddock("exec", *shell, "box", "ls")
            self.paddock("exec", *shell, "--env", "LD_PRELOAD=x", "box", "ls", status=126)

    def test_without_walls_each_waits_for_a_person(self):
        self.open("--isolation", "none")
        caller = self.spawn("paddock", "exec", "box", "sh", "-c", f"(setsid {IDLE} &); echo out")
        self.assertEqual(self.answer("approve")["isolation"], "none")
        self.assertEqual((caller.communicate()[0], self.count("sleep")), ("out\n", 0))

    def test_a_file_that_it_names_is_in_the_outbox_when_it_returns(self):
        self.open("--mode", "scratch")
        result = self.execute("sh", "-c", "echo x > plot; echo ARTIFACT_PATH:plot", flags=("--cwd", "/tmp"))
        self.assertEqual(result["artifacts"], [{"path": "/tmp/plot", "name": "plot"}])
        self.assertEqual(self.shell("cat /paddock/outbox/plot"), "x\n")


class Background(ServiceCase):
    def states(self):
        return {each["id"]: each.get("endReason", each["state"]) for each in self.objects("ps", "box")}

    def test_it_can_be_listed_read_and_killed_up_to_a_cap(self):
        self.open(*self.policy(limits={"background": 2}))
        one, other = self.background(f"echo one; {IDLE}"), self.background(IDLE)
        self.assert_one_line(self.paddock("exec", "-d", "box", "true", status=126), "limits.background")
        self.await_output(one, "one\n")
        self.assertEqual((self.states(), self.logs(other)), ({one: "running", other: "running"}, ""))
        follower = self.spawn("paddock", "logs", "-f", one)
        self.assertEqual(follower.stdout.readline(), "one\n")
        self.paddock("kill", one)
        self.assertEqual(follower.wait(), 0)
        brief = self.background(IDLE, "--timeout", "200ms")
        self.paddock("wait", brief, status=124)
        self.assertEqual(self.states(), {one: "killed", other: "running", brief: "timeout"})
        self.assertRegex(self.paddock("ps", "box").stdout, rf"{other} +running .* sleep 300")

    @once_is_enough
    def test_an_exposed_port_has_a_url_once_it_answers_and_until_it_is_idle(self):
        self.open()
        (self.work / "page").write_text("hello")
        started = self.execute("sh", "-c", "sleep 0.5; exec python3 -m http.server 8000",
                               flags=("--expose", "8000", "--idle", "3s"), status=0)
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        self.assertRegex(started["url"], r"\Ahttp://127\.0\.0\.1:\d+\Z")
        self.assertEqual(fetch(f"{started['url']}/page").read(), b"hello")
        self.assert_one_line(self.paddock("exec", "--expose", "8000", "box", "true", status=125), "already")
        until(lambda: self.states()[started["id"]] == "idle", self.states)
        self.assertNotIn("published", json.dumps(self.show("box")))

    def test_one_that_never_listens_says_what_it_printed(self):
        self.open()
        done = self.paddock("exec", "--expose", "8000", "box", "sh", "-c", "echo no luck", status=125)
        self.assertRegex(done.stderr, r"(?s)no luck.*before anything listened on port 8000")
