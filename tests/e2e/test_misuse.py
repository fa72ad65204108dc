import re
import shlex

from harness import IDLE, Case


class Misuse(Case):
    def test_bad_options_of_run_get_one_line_and_125_and_leave_nothing(self):
        (self.work / "a").mkdir()
        for name in "same", "a/same":
            (self.work / name).touch()
        for flags, said in [
            (["--memroy", "1G"], '"--memory"'), (["-Z"], "no option -Z"),
            (["--memory", "lots"], "not a size"), (["--memory", "-1"], "not a size"),
            (["--memory", "0"], "at least 4M"), (["--memory", "9" * 30], "too large"),
            (["--memory="], "empty"), (["--cpu", "0"], "out of range"),
            (["--cpu", "nan"], "not a number"), (["--pids", "1.5"], "whole number"),
            (["--timeout", "soon"], "not a duration"), (["--ask-timeout", "0"], "out of range"),
            (["--mode", "wild"], "review or worktree"), (["--rm=yes"], "takes no value"),
            (["-t", "-T"], "choose one"), (["--env", "=x"], "no name"),
            (["--name", "last"], "another name"), (["--name", "n" * 300], "at most"),
            (["-C", "nowhere"], "No such file"), (["-C", "same"], "Not a directory"),
            (["-C", ".", "--mode", "scratch"], "--in or --read"),
            (["--read", "nowhere"], "No such file"), (["--write", "/etc"], "whole machine"),
            (["--write", self.home], "whole home"), (["--read", "/proc/1"], "of its own"),
            (["--hide", "nowhere"], "No such file"), (["--hide", "."], "where the command starts"),
            (["--in", "nowhere"], "No such file"), (["--in", "/dev/zero"], "neither a file"),
            (["--in", "same", "--in", "a/same"], "two files"),
        ]:
            with self.subTest(flags=flags):
                self.assert_one_line(self.paddock("run", *flags, "touch", "ran", status=125), said)
        self.assert_one_line(self.paddock("run", status=125), "usage: paddock run")
        self.assert_one_line(self.paddock("run", "--memory", status=125), "needs a value")
        self.assertFalse((self.work / "ran").exists())
        self.assertFalse(self.state.exists())

    def test_misuse_of_other_commands_is_2(self):
        for argv, said in [(["lss"], '"ls"'), (["--bogus"], "no option"), (["show"], "usage:"),
                           (["ls", "extra"], '"extra"'), (["logs", "a", "b"], '"b"'),
                           (["audit", "--filter", "/(/"], "parenthesis"),
                           (["audit", "--filter", "since:then"], "neither a time"),
                           (["audit", "--filter", '"open'], "closing quote"),
                           (["approve", "abcdef-1", "--scope", "twice"], "scope"),
                           (["help", "nothing"], "no command"), (["keeper"], "Paddock's own")]:
            with self.subTest(argv=argv):
                self.assert_one_line(self.paddock(*argv, status=2), said)

    def test_unknown_runs_get_the_nearest_matches(self):
        self.assert_one_line(self.paddock("show", "last", status=1), "no runs yet")
        run = self.start(IDLE, "--name", "fix-login")
        for command in "show", "logs", "stop", "kill", "pause", "resume", "rm", "attach", "audit":
            self.assert_one_line(self.paddock(command, "fix-logn", status=1), '"fix-login"')
        self.assert_one_line(self.paddock("wait", run[-6:-1] + "x", status=125), run[-6:])
        self.assert_one_line(self.paddock("rm", "../runs", status=1), "no run")

    def test_a_name_that_several_runs_have_means_the_live_one_or_is_refused(self):
        ended = [self.wait(self.start("true", "--name", "twin"))["id"] for _ in range(2)]
        self.assert_one_line(self.paddock("show", "twin", status=1), *(id[-6:] for id in ended))
        live = self.start(IDLE, "--name", "twin")
        self.assertEqual(self.show("twin")["id"], live)

    def test_unknown_requests_get_the_nearest_matches(self):
        self.start("paddock host true")
        request = self.await_request()["id"]
        self.assert_one_line(self.paddock("approve", request[1:], status=1), request)
        self.assert_one_line(self.paddock("deny", request + "7", status=1), "no request")
        self.assert_one_line(self.paddock("kill", request, status=1), "deny it instead")

    def test_host_outside_a_run_says_so(self):
        self.assert_one_line(self.paddock("host", "true", status=125), "only inside a run")

    def test_a_state_folder_that_cannot_be_made_is_named(self):
        (self.root / "file").touch()
        done = self.paddock("run", "true", env={"PADDOCK_HOME": f"{self.root}/file/x"}, status=125)
        self.assert_one_line(done, "PADDOCK_HOME")

    def test_a_damaged_run_hides_no_other_and_can_be_removed(self):
        damaged, sound = (self.wait(self.start("true"))["id"] for _ in range(2))
        (self.state / "runs" / damaged / "run.json").write_text('{"v":1,')
        done = self.paddock("ls", "--all")
        self.assert_one_line(done, damaged)
        self.assertIn(sound[-6:], done.stdout)
        self.paddock("rm", damaged)
        self.assertEqual(self.paddock("ls", "--all").stderr, "")

    def test_output_that_cannot_be_written_is_a_failure(self):
        self.assert_one_line(self.command("sh", "-c", "paddock help > /dev/full", status=1), "space")

    def test_every_command_has_help(self):
        commands = re.findall(r"^  (\w+)  ", self.paddock("help").stdout, re.M)
        self.assertEqual((commands[0], "approve" in commands), ("new", True))
        for command in commands:
            text = self.paddock("help", command).stdout
            self.assertTrue(text.startswith(f"usage: paddock {command}"), text)
            self.assertEqual(self.paddock(command, "--help").stdout, text)
            # Its options are looked at, and then it only prints that help again.
            example = shlex.split(re.search(r"(?m)^example: .*?paddock(.*)", text)[1])
            self.assertEqual(self.paddock(command, "--help", *example[1:]).stdout, text)
        self.assertRegex(self.paddock("--version").stdout, r"\Apaddock \d+\.\d+\.\d+\n\Z")
