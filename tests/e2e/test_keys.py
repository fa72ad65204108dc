"""Sandboxes that stay."""

import os
import signal

from harness import IDLE, in_vm, is_alive, once_is_enough, until
from service import ServiceCase


class Keys(ServiceCase):
    def test_twenty_processes_that_open_one_key_get_one_sandbox(self):
        openers = [self.spawn("paddock", "open", "box", "--json") for _ in range(20)]
        said = [opener.communicate()[0] for opener in openers]
        runs = self.objects("ls", "--all")
        self.assertEqual([run["key"] for run in runs], ["box"])
        self.assertEqual(sum(runs[0]["id"] in text for text in said), 20)
        self.assertEqual(sum('"created":true' in text for text in said), 1)
        self.assertEqual(self.open(cwd=self.outside), runs[0]["id"])
        self.assertEqual(self.shell("pwd", cwd="/"), f"{self.work}\n")
        self.assertNotEqual(self.open(key="other"), runs[0]["id"])

    @once_is_enough
    def test_an_idle_one_ends_and_is_rebuilt_on_its_files(self):
        first = self.open("--mode", "scratch", "--idle", "2s", "--env", "KEPT=yes")
        self.shell("echo a > a; echo b > ~/b; echo c > /paddock/outbox/c; sleep 3")
        self.background(IDLE)
        self.value("python", "x = 1")
        [sleeper] = self.await_processes(first, "sleep")
        ended = self.wait(first)
        self.assertEqual((ended["endReason"], ended["exitCode"]), ("idle", 0))
        self.assertFalse(is_alive(sleeper))
        self.assert_one_line(self.paddock("prune"), "kept")
        self.assert_one_line(self.paddock("exec", first, "true", status=125), "has ended", "open box")
        result = self.execute("sh", "-c", "cat a ~/b /paddock/outbox/c; echo $KEPT", cwd="/")
        self.assertEqual((result["stdout"], result["rebuilt"]), ("a\nb\nc\nyes\n", True))
        self.assertEqual(self.show("box")["rerunOf"], first)
        self.assertTrue(self.code("python", "1")["stateLost"])

    @in_vm
    def test_a_lost_one_is_rebuilt_with_its_changes(self):
        first = self.open("--mode", "review")
        self.shell("echo kept > new")
        waiting = self.spawn("paddock", "exec", "box", "sleep", "300")
        [sleeper] = self.await_processes(first, "sleep")
        os.kill(self.show(first)["keeperPid"], signal.SIGKILL)
        self.assertIn("lost", waiting.communicate()[1])
        self.assertEqual(self.shell("cat new"), "kept\n")
        until(lambda: not is_alive(sleeper), "its command to go")
        self.assertIn("+kept", self.paddock("diff", "box").stdout)
        self.assertFalse((self.work / "new").exists())

    def test_what_a_person_has_ended_stays_so_until_it_is_opened(self):
        self.open("--mode", "scratch", "--name", "nice")
        self.shell("touch a")
        waiting = self.spawn("paddock", "exec", "--json", "box", "sleep", "300")
        self.await_count("sleep", 1)
        self.paddock("stop", "box")
        self.assertIn('"endReason":"stopped"', waiting.communicate()[0])
        self.assert_one_line(self.paddock("exec", "box", "true", status=125), "stopped", "paddock open box")
        self.assert_one_line(self.paddock("open", "box", "--mode", "live", status=1), "leave behind")
        self.assert_one_line(self.paddock("rerun", "box", status=125), "no command")
        self.assertTrue(self.objects("open", "box")[0]["rebuilt"])
        self.assertEqual(self.shell("ls"), "a\n")
        self.paddock("kill", "nice")
        self.paddock("rm", "box")
        self.assertEqual(self.objects("ls", "--all"), [])
        self.assertEqual([path.name for path in (self.state / "keys").iterdir()], ["lock"])
        self.assertTrue(self.objects("open", "box")[0]["created"])

    def test_one_whose_policy_has_changed_says_so_and_keeps_the_old(self):
        flags = self.policy(("exec", "id", "deny"))
        first = self.open(*flags)
        for again in (), flags, ("--policy", "../../outside/policy.json"):
            self.assertEqual(self.paddock("open", "box", *again).stderr, "")
        self.assertTrue(self.objects("open", "box", "--memory", "1G")[0]["policyChanged"])
        self.policy()
        self.assert_one_line(self.paddock("open", "box"), "have changed", f"paddock stop {first[-6:]}")
        result = self.execute("id")
        self.assertEqual((result["exitCode"], result["policyChanged"]), (126, True))
        self.paddock("stop", "box")
        self.open()
        self.assertEqual(self.paddock("exec", "box", "id").stderr, "")

    def test_bad_keys_and_options_are_refused_and_make_nothing(self):
        for words, status, part in [(("",), 2, "plain text"), (("a\nb",), 2, "plain text"),
                                    (("last",), 2, "another key"), (("box", "--idle", "0"), 2, "range"),
                                    (("box", "--agent", "claude"), 2, "runs inside"), ((), 2, "a key"),
                                    (("box", "--read", "/nowhere"), 1, "/nowhere")]:
            self.assert_one_line(self.paddock("open", *words, status=status), part)
        self.assertEqual(self.objects("ls", "--all"), [])
        self.assert_one_line(self.paddock("exec", "box", "true", status=125), "no run")

    @once_is_enough
    def test_an_ordinary_run_can_idle_out_too(self):
        done = self.paddock("run", "--idle", "2s", "sh", "-c",
                            f"for i in 1 2 3 4 5 6; do echo $i; sleep 0.5; done; {IDLE}", status=124)
        self.assertEqual(done.stdout.split()[-1], "6")
        self.assert_one_line(done, "nothing to do")

    def test_the_dashboard_shows_its_commands_and_can_kill_one(self):
        self.open()
        terminal = self.dashboard(160, 30)
        terminal.expect("open, and idle")
        waiting = self.spawn("paddock", "exec", "--shell", "box", f"echo begun; {IDLE}")
        screen = terminal.expect("└ tool", "$ echo begun", "│ begun")
        self.assertNotIn("UNSANDBOXED", screen)
        terminal.press("j", "x")
        terminal.expect("Kill this command?")
        terminal.press("y")
        self.assertEqual(waiting.wait(), 137)
        self.assertEqual(self.shell("echo on"), "on\n")


class Rebuilds(ServiceCase):
    def test_the_inbox_outlasts_the_file_that_it_was_copied_from(self):
        (self.outside / "data").write_text("rows\n")
        run = self.open("--mode", "scratch", "--idle", "1s", "--in", self.outside / "data")
        (self.outside / "data").unlink()
        self.assertNotIn("policyChanged", self.execute("true"))
        self.wait(run)
        self.assertEqual(self.shell("cat /paddock/inbox/data"), "rows\n")

    def test_no_secret_is_kept_for_one(self):
        done = self.paddock("open", "box", "--secret", "TOKEN", "--env", "URL=https://dummy-token@a.test",
                            env={"TOKEN": "dummy-token"}, status=None)
        self.assert_one_line(done, "holds the secret TOKEN")
        self.command("grep", "-r", "dummy-token", self.state, status=1)

    def test_one_that_went_when_idle_comes_back_empty_with_its_options(self):
        self.open("--mode", "scratch", "--idle", "1s", "--rm", "--env", "KIND=pony")
        self.shell("touch file")
        until(lambda: not self.objects("ls", "--all"), "it to go")
        result = self.execute("sh", "-c", "ls; echo $KIND")
        self.assertEqual((result["stdout"], result["rebuilt"]), ("pony\n", True))
