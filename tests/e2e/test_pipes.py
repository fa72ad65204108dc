import os
import random
import signal
import subprocess

from harness import IDLE, PATIENCE, Case, in_vm, is_alive, until


class Pipes(Case):
    def test_streams_stay_apart_and_byte_exact(self):
        data = random.Random(1).randbytes(3_000_000)
        done = self.paddock("run", "sh", "-c", "tee copy; cat copy copy >&2", input=data, text=False)
        self.assertTrue(done.stdout == data and done.stderr == data + data)

    def test_streams_that_end_in_one_place_keep_their_order(self):
        script = "for n in $(seq 200); do echo out $n; echo err $n >&2; done"
        done = self.command("sh", "-c", 'paddock run sh -c "$0" 2>&1', script)
        self.assertEqual(done.stdout, "".join(f"out {n}\nerr {n}\n" for n in range(1, 201)))

    def test_output_arrives_as_it_is_written_and_input_too(self):
        run = self.spawn("paddock", "run", "sh", "-c", "printf ready; read word; echo $word")
        self.assertEqual(run.stdout.read(5), "ready")
        self.assertEqual(run.communicate("go\n", PATIENCE), ("go\n", ""))

    def test_what_it_does_not_read_of_a_file_is_left_for_the_next(self):
        (self.outside / "list").write_text("one\ntwo\n")
        with open(self.outside / "list") as lines:
            done = self.command("sh", "-c", "paddock run sh -c 'read a; echo got $a'; cat", stdin=lines)
        self.assertEqual(done.stdout, "got one\ntwo\n")

    def test_files_and_closed_descriptors_will_do_as_stdio(self):
        self.command("sh", "-c", "echo first > log; paddock run sh -c 'cat; echo next' >> log <&- 2>&-")
        self.assertEqual((self.work / "log").read_text(), "first\nnext\n")

    def test_output_that_cannot_be_written_is_not_lost_in_silence(self):
        self.assert_one_line(self.command("sh", "-c", "paddock run echo hi > /dev/full", status=125), "space")

    def test_a_closed_reader_gives_sigpipe(self):
        for flag in "-T", "-t":
            run = self.spawn("paddock", "run", flag, "--timeout", "60s", "yes")
            self.assertEqual(run.stdout.readline(), "y\n")
            run.stdout.close()
            self.assertEqual(run.wait(PATIENCE), 128 + signal.SIGPIPE)

    def test_a_slow_reader_slows_the_run_and_loses_nothing(self):
        run = self.spawn("paddock", "run", "head", "-c", "5000000", "/dev/zero", text=False)
        until(lambda: any(each["outputBytes"] for each in self.objects("ls")), "some output")
        self.assertLess(self.show("last")["outputBytes"], 1_000_000)
        self.assertEqual(len(run.stdout.read()), 5_000_000)

    def test_a_trapped_signal_arrives_and_gets_its_time(self):
        for name in "TERM", "INT", "HUP", "QUIT", "USR1":
            script = f"trap 'sleep 0.3; echo clean; exit 7' {name}; echo up; {IDLE} & wait"
            run = self.spawn("paddock", "run", "sh", "-c", script)
            self.assertEqual(run.stdout.readline(), "up\n")
            run.send_signal(getattr(signal, f"SIG{name}"))
            self.assertEqual((run.stdout.read(), run.wait(PATIENCE)), ("clean\n", 7))

    def test_suspending_it_pauses_the_run(self):
        run = self.spawn("paddock", "run", "sh", "-c", "echo up; read word")
        run.stdout.readline()
        run.send_signal(signal.SIGTSTP)
        os.waitpid(run.pid, os.WUNTRACED)
        until(lambda: self.show("last")["state"] == "paused", "the pause")
        run.send_signal(signal.SIGCONT)
        self.assertEqual((run.communicate("go\n", PATIENCE), run.returncode), (("", ""), 0))

    @in_vm
    def test_the_run_dies_with_its_paddock_run(self):
        run = self.spawn("paddock", "run", "sh", "-c", f"echo up; {IDLE}")
        run.stdout.readline()
        sleeper, = self.await_processes("last", "sleep")
        run.kill()
        self.assertEqual(self.wait("last")["endReason"], "killed")
        self.assertFalse(is_alive(sleeper))

    def test_a_grandchild_that_keeps_writing_ends_with_the_command(self):
        script = "setsid timeout 60 sh -c 'while :; do echo x; sleep 0.01; done' & read word"
        run = self.spawn("paddock", "run", "sh", "-c", script)
        run.stdout.readline()
        writer, = self.await_processes("last", "timeout")
        run.communicate("go\n", PATIENCE)
        self.assertEqual(run.returncode, 0)
        self.assertFalse(is_alive(writer))

    @in_vm
    def test_a_forced_pty_passes_input_and_its_end(self):
        done = self.paddock("run", "-t", "sh", "-c", "test -t 0 -a -t 1 && wc -c", input="12345")
        self.assertRegex(done.stdout, r"\A(12345)?5\n\Z")
        self.paddock("run", "sh", "-c", "test -t 1", status=1, stdin=subprocess.DEVNULL)
