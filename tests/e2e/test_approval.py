import json
import os
import signal

from harness import IDLE, PATIENCE, PYTHON, Case, in_vm, is_alive, once_is_enough, until

# Sends each argument as one packet to the socket that the first names, and prints the answers.
SPEAK = """
import socket, sys
for packet in sys.argv[2:]:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
        line.connect(sys.argv[1])
        try:
            line.send(packet.encode())
            print(line.recv(9999).decode())
        except ConnectionError:
            print(line.recv(9999).decode())
"""


class Approval(Case):
    def setUp(self):
        super().setUp()
        self.mark = self.outside / "mark"

    def script(self, path, text):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    def decision(self, run):
        event, = self.events(run, "decision")
        return event["action"], event["by"]

    @in_vm
    def test_an_approved_command_runs_outside_with_its_stdio_and_status(self):
        command = ["sh", "-c", f"touch {self.mark}; tr a-z A-Z; echo oops >&2; exit 9"]
        run = self.spawn("paddock", "run", "paddock", "host", "--reason", "to shout", "--", *command)
        request = self.await_request()
        self.assertRegex(run.stderr.readline(), f"^paddock: .*paddock approve {request['id']}")
        self.assertEqual([request[key] for key in ("kind", "toolName", "input", "words", "flags")],
                         ["host", "sh", {"argv": command, "cwd": str(self.work)}, "to shout", []])
        self.assertEqual(self.show("last")["pending"], 1)
        self.assertFalse(self.mark.exists())

        self.paddock("approve", request["id"])
        self.assertEqual((run.communicate("hello", PATIENCE), run.returncode), (("HELLO", "oops\n"), 9))
        self.assertTrue(self.mark.exists())
        self.assertEqual([event["event"] for event in self.events("last")],
                         ["run.start", "request", "decision", "host.start", "host.end", "run.end"])
        self.assertEqual(self.decision("last"), ("allow", "human"))

    def test_much_data_passes_both_ways(self):
        run = self.start("head -c 5000000 /dev/urandom > sent; paddock host cat < sent | cmp - sent")
        self.paddock("approve", self.await_request()["id"])
        self.paddock("wait", run)

    def test_the_decision_is_in_the_journal_before_the_command_starts(self):
        run = self.start(f"paddock host cat {self.state}/runs/$PADDOCK_RUN/audit.jsonl")
        self.paddock("approve", self.await_request()["id"])
        self.wait(run)
        self.assertIn('"action":"allow"', self.logs(run))

    def test_a_decision_that_cannot_be_synced_runs_nothing(self):
        self.command(*self.without("EIO", "fdatasync"), "paddock", "run", "-d", "--no-checkpoints",
                     "paddock", "host", "touch", self.mark)
        self.paddock("approve", self.await_request()["id"])
        self.paddock("wait", "last", status=125)
        self.assertIn("cannot sync", self.logs("last"))
        self.assertFalse(self.mark.exists())

    def test_input_that_the_command_does_not_read_is_left_for_the_next(self):
        (self.work / "list").write_text("one\ntwo\n")
        run = self.start("{ paddock host true; cat; } < list")
        self.paddock("approve", self.await_request()["id"])
        self.wait(run)
        self.assertEqual(self.logs(run), "one\ntwo\n")

    @once_is_enough
    def test_files_too_large_to_check_are_refused(self):
        self.assertIn("too large", self.refused("truncate -s 2G big; paddock host sh big"))

    def test_a_workspace_whose_name_is_not_utf8_is_flagged_like_any(self):
        folder = self.home / "caf\udce9"
        self.script(folder / "tool", "true")
        self.start(IDLE, "-C", folder)
        self.assertIn("a run can change", self.flags_of(folder / "tool"))

    @in_vm
    def test_a_denial_is_126_and_its_reason_arrives(self):
        run = self.start(f"paddock host touch {self.mark}")
        self.paddock("deny", self.await_request()["id"], "--reason", "not before review")
        self.paddock("wait", run, status=126)
        self.assertEqual(self.logs(run), "paddock: denied: not before review\n")
        self.assertEqual((self.decision(run), self.show(run)["blocked"]), (("deny", "human"), 1))
        self.assertFalse(self.mark.exists())

    def test_no_answer_denies_the_run_goes_on_and_a_late_answer_is_refused(self):
        run = self.start(f"paddock host touch {self.mark}; echo status $?; {IDLE}",
                         "--ask-timeout", "300ms")
        self.await_output(run, "status 126")
        request, = self.events(run, "request")
        self.assert_one_line(self.paddock("approve", request["toolCallId"], status=1), "expired")
        self.assertEqual(self.decision(run), ("deny", "timeout"))
        self.assertFalse(self.mark.exists())

    def test_the_wait_defaults_to_five_minutes_or_twelve_hours_on_a_pty(self):
        for flag, wait in ("-T", 300_000), ("-t", 43_200_000):
            record = self.state / "runs" / self.start("true", flag) / "run.json"
            self.assertEqual(json.loads(record.read_text())["plan"]["askTimeoutMs"], wait)

    def test_no_ask_denies_at_once(self):
        self.assertIn("--no-ask", self.refused(f"paddock host touch {self.mark}", "--no-ask"))
        self.assertEqual(self.decision("last"), ("deny", "default"))

    def test_a_decision_works_once(self):
        run = self.start(f"for n in 1 2; do paddock host sh -c 'echo x >> {self.mark}'; done")
        first = self.await_request()["id"]
        racers = [self.spawn("paddock", "approve", first) for _ in range(5)]
        self.assertEqual(sorted(racer.wait(PATIENCE) for racer in racers), [0, 1, 1, 1, 1])
        second = self.await_request()["id"]
        self.assertNotEqual(second, first)
        self.paddock("deny", second)
        self.wait(run)
        self.assertEqual(self.mark.read_text(), "x\n")

    def test_a_request_is_cancelled_when_its_asker_ends(self):
        run = self.start(f"paddock host touch {self.mark}; {IDLE}")
        request = self.await_request()["id"]
        os.kill(self.await_processes(run, "paddock")[0], signal.SIGKILL)
        until(lambda: not self.objects("requests"), "the request to go")
        self.paddock("approve", request, status=1)
        self.assertEqual(self.decision(run), ("deny", "sandbox"))

    def start_tree(self, after):
        run = self.start(f"paddock host sh -c \"trap '' TERM; (setsid {IDLE} &); {IDLE}\"; {after}")
        request = self.await_request()["id"]
        self.paddock("approve", request)
        return run, request, self.await_processes(run, "sleep", 2)

    @in_vm
    def test_killing_a_host_command_ends_its_tree_and_not_the_run(self):
        run, request, tree = self.start_tree(f"echo status $?; {IDLE}")
        self.assertEqual(self.await_request("running")["id"], request)
        self.paddock("kill", request)
        self.assertFalse(any(map(is_alive, tree)))
        self.await_output(run, "the host command was killed\nstatus 137")
        self.assertEqual(self.show(run)["state"], "running")
        self.assertEqual(self.events(run, "host.end")[0]["endReason"], "killed")

    @in_vm
    def test_a_host_command_ends_with_its_run(self):
        run, _, tree = self.start_tree("true")
        self.paddock("kill", run)
        self.assertFalse(any(map(is_alive, tree)))
        self.assertEqual([event["event"] for event in self.events(run)][-2:], ["host.end", "run.end"])

    def test_it_gets_the_hosts_program_and_environment_and_none_of_the_runs(self):
        self.script(self.work / "bin/env", "echo the run has its own")
        run = self.start("PATH=$PWD/bin:$PATH INSIDE=1 paddock host env", env={"OUTSIDE": "1"})
        request = self.await_request()
        self.assertEqual(request["program"], "/usr/bin/env")
        self.paddock("approve", request["id"])
        self.wait(run)
        self.assertIn("OUTSIDE=1", self.logs(run))
        self.assertNotRegex(self.logs(run), "INSIDE|PADDOCK_RUN")

    def test_its_folder_is_held_against_a_swap(self):
        (self.work / "sub").mkdir()
        run = self.start("cd sub; paddock host touch mark")
        request = self.await_request()["id"]
        self.inside(f"mv sub moved; ln -s {self.outside} sub")
        self.paddock("approve", request)
        self.wait(run)
        self.assertTrue((self.work / "moved/mark").exists())
        self.assertFalse(self.mark.exists())

    def test_a_folder_that_only_the_run_has_stands_for_the_workspace(self):
        self.start("cd /tmp; paddock host pwd")
        self.assertEqual(self.await_request()["input"]["cwd"], str(self.work))

    def test_a_program_that_the_host_lacks_is_127_and_asks_nobody(self):
        self.assert_one_line(self.paddock("run", "paddock", "host", "no-such", status=127), "on the host")
        self.assertEqual(self.events("last", "request"), [])

    def flags_of(self, command):
        run = self.start(f"paddock host {command}")
        flags = self.await_request()["flags"]
        self.paddock("kill", run)
        return " ".join(flags)

    def test_what_a_run_can_write_is_flagged(self):
        self.script(self.work / "deploy", "true")
        (self.work / "link").symlink_to("/bin/true")
        (self.work / "stdin").symlink_to("/dev/stdin")
        for command, named in [("./deploy", "deploy"), ("sh deploy", "deploy"), ("./link", "link"),
                               ("env A=1 ./deploy", "deploy"), ("sh -c 'true; ./deploy'", "deploy"),
                               ("sh", "input"), (f"{PYTHON} -", "input"), ("bash -o errexit", "input"),
                               ("sh -c 'cd sub && ./later'", "its folder"), ("make", "its folder"),
                               (f"{PYTHON} -m module", "its folder"), ("sh stdin", "stdin")]:
            self.assertIn(named, self.flags_of(command))
        self.assertEqual(self.flags_of("cat deploy"), "")

    def test_what_another_live_run_can_write_is_flagged(self):
        self.script(self.outside / "tool", "true")
        self.assertEqual(self.flags_of(self.outside / "tool"), "")
        self.start(IDLE, "--write", self.outside)
        self.assertIn("a run can change", self.flags_of(self.outside / "tool"))

    @in_vm
    def test_a_flagged_file_that_has_changed_is_refused(self):
        self.script(self.work / "deploy", "true")
        run = self.start("paddock host ./deploy")
        request = self.await_request()["id"]
        self.script(self.work / "deploy", f"touch {self.mark}")
        self.assert_one_line(self.paddock("approve", request, status=1), "has changed")
        self.paddock("wait", run, status=126)
        self.assertFalse(self.mark.exists())

    def test_a_flood_of_requests_is_bounded(self):
        run = self.start("for n in $(seq 20); do paddock host true & done; wait")
        until(lambda: self.show(run)["blocked"] == 4, "four refusals")
        self.assertEqual(len(self.await_requests(count=16)), 16)

    def test_the_gate_takes_no_orders_and_survives_nonsense(self):
        (self.work / "speak.py").write_text(SPEAK)
        packets = ['{"v":1,"type":"approve","request":"\'${PADDOCK_RUN##*-}\'-1"}', "{", "[]",
                   '{"v":9,"type":"host"}', '{"v":1,"type":"host","argv":[1]}']
        run = self.start(f"paddock host touch {self.mark} & until [ -e go ]; do sleep 0.02; done; "
                         f"{PYTHON} speak.py /paddock/gate '" + "' '".join(packets) + "'; echo end; wait")
        self.await_request()
        (self.work / "go").touch()
        self.await_output(run, "end")
        self.assertEqual(self.logs(run).count('"type":"error"'), len(packets))
        self.assertEqual(self.await_request()["state"], "pending")

    def test_no_run_can_see_a_control_socket_or_a_journal(self):
        self.start(f"paddock host touch {self.mark}")
        request = self.await_request()["id"]
        self.assertIn("no request", self.refused(f"PADDOCK_HOME={self.state} paddock approve {request}"))
        self.assertEqual(self.await_request()["id"], request)
        self.assertEqual(self.inside("find /tmp /run /var /paddock ~ -type s -o -name audit.jsonl"),
                         "/paddock/gate\n")

    def test_a_keeper_refuses_a_sandbox_that_was_given_its_socket(self):
        run = self.start(f"paddock host touch {self.mark}")
        order = json.dumps({"v": 1, "type": "approve", "request": self.await_request()["id"]})
        done = self.paddock("run", "--rm", "--read", self.state, PYTHON, "-c", SPEAK,
                            self.state / "live" / run, order,
                            env={"PADDOCK_HOME": str(self.root / "other")})
        self.assertIn("no orders from inside a sandbox", done.stdout)
        self.assertEqual(self.await_request()["state"], "pending")
