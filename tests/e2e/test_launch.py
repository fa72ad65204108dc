import json
import os
import re
import socket

from harness import IDLE, PYTHON, Case, once_is_enough, until


class Launch(Case):
    def test_the_exit_status_is_the_commands_own(self):
        for script, status in [("exit 0", 0), ("exit 42", 42), ("kill -SEGV $$", 139)]:
            self.assertEqual(self.paddock("run", "sh", "-c", script, status=status).stderr, "")
        self.assertEqual(self.show("last")["endReason"], "signal")

    def test_options_end_at_the_command(self):
        done = self.paddock("run", PYTHON, "-c", "import sys; print(sys.argv)", "--name", "-d")
        self.assertEqual(done.stdout, "['-c', '--name', '-d']\n")

    def test_no_shell_comes_between(self):
        words = ["a b", "", "$HOME", "*", "line\nbreak", "é", "\udcff"]
        done = self.paddock("run", "printf", "%s|", *words, text=False)
        self.assertEqual(done.stdout, os.fsencode("|".join(words) + "|"))

    def test_a_long_command_line_arrives(self):
        words = ["x" * 100] * 5000
        self.assertEqual(self.paddock("run", "sh", "-c", "echo $#", "-", *words).stdout, "5000\n")

    def test_a_missing_program_is_127_and_leaves_nothing(self):
        for flags in [], ["-d"]:
            self.assert_one_line(self.paddock("run", *flags, "no-such", status=127), "no-such")
        self.assertEqual(list(self.state.glob("runs/*")) + list(self.state.glob("live/*")), [])

    def test_a_file_that_cannot_be_executed_is_126(self):
        (self.work / "notes").write_text("text")
        self.assert_one_line(self.paddock("run", "./notes", status=126), "./notes")

    def test_the_home_and_the_root_are_refused_as_workspaces(self):
        for folder in self.home, "/", self.root, "/tmp", "/usr":
            self.assert_one_line(self.paddock("run", "true", cwd=folder, status=125), "-C DIR")
        self.assertFalse(self.state.exists())

    def test_a_home_that_is_a_repository_is_not_taken_for_the_workspace(self):
        self.git("init", "-q", cwd=self.home)
        self.inside("test ! -e ../.git")
        self.assertEqual(self.show("last")["workspace"], str(self.work))

    @once_is_enough
    def test_a_hundred_runs_start_at_once(self):
        runs = [self.spawn("paddock", "run", "sh", "-c", f"echo {n} > {n}.txt") for n in range(100)]
        notices = re.compile(".*(in this tree too|taking the first checkpoint).*\n")
        self.assertEqual([(notices.sub("", run.stderr.read()), run.wait()) for run in runs], [("", 0)] * 100)
        self.assertEqual(len(list(self.work.glob("*.txt"))), 100)
        self.assertEqual(len({run["id"] for run in self.objects("ls", "--all")}), 100)

    def test_refused_user_namespaces_stop_the_launch_with_a_cure(self):
        # The limit is lowered only within a user namespace of the test's own.
        script = "echo 0 > /proc/sys/user/max_user_namespaces; exec paddock run touch ran"
        done = self.command("unshare", "-Ur", "sh", "-ec", script, status=125)
        self.assert_one_line(done, "user namespace", "sysctl user.max_user_namespaces")
        self.assertFalse((self.work / "ran").exists())

    def test_a_wall_that_cannot_be_built_stops_the_launch(self):
        for call, named in [("unshare", "user namespace"), ("mount", "mounts"),
                            ("pivot_root", "root"), ("landlock_restrict_self", "Landlock"),
                            ("seccomp", "seccomp"), ("capset", "capabilities")]:
            done = self.command(*self.without("EPERM", call), "paddock", "run", "touch", "ran",
                                status=125)
            self.assert_one_line(done, named)
        self.assertFalse((self.work / "ran").exists())
        self.assertEqual(list(self.state.glob("runs/*")), [])

    def test_a_kernel_without_landlock_is_named(self):
        done = self.command(*self.without("ENOSYS", "landlock_create_ruleset"),
                            "paddock", "run", "true")
        self.assert_one_line(done, "no Landlock")
        self.assertEqual(self.show("last")["landlockAbi"], 0)

    def test_a_kernel_without_clone3_will_do(self):
        done = self.command(*self.without("ENOSYS", "clone3"), "paddock", "run", "echo", "hi")
        self.assertEqual((done.stdout, done.stderr), ("hi\n", ""))

    def test_a_sandbox_within_a_sandbox_is_explained_in_blocked(self):
        self.assertIn("do not nest", self.refused("PADDOCK_HOME=/tmp/inner paddock run true"))
        self.refused("bwrap --unshare-all --ro-bind / / true")
        reasons = [event["reason"] for event in self.objects("audit", "--blocked")]
        self.assertEqual(len(reasons), 2)
        for reason in reasons:
            self.assertIn("do not nest", reason)

    def test_the_name_defaults_to_repository_and_branch_else_the_program(self):
        self.paddock("run", "/bin/true")
        self.assertEqual(self.show("last")["name"], "true")
        self.make_repository()
        self.paddock("run", "true")
        self.assertEqual(self.show("last")["name"], "shop:main")

    def test_the_state_folder_is_private_and_may_have_a_long_path(self):
        self.state = self.root / ("deep" * 50) / ("state" * 40)
        self.env["PADDOCK_HOME"] = str(self.state)
        run = self.start(IDLE)
        self.assertEqual(self.state.stat().st_mode & 0o777, 0o700)
        self.assertEqual(self.objects("stop", run)[0]["endReason"], "stopped")

    def test_the_state_folder_defaults_to_xdg(self):
        del self.env["PADDOCK_HOME"]
        self.inside("true")
        self.assertEqual(len(list(self.home.glob(".local/state/paddock/runs/*"))), 1)

    def test_json_gives_one_result(self):
        done = self.paddock("run", "--json", "sh", "-c", "echo out; echo err >&2; exit 3", status=3)
        result = json.loads(done.stdout)
        self.assertEqual(list(result), ["id", "exitCode", "endReason", "stdout", "stderr",
                                        "truncated", "durationMs", "cpuMs", "memoryPeak", "outbox"])
        self.assertEqual([result[key] for key in list(result)[1:6]],
                         [3, "exit", "out\n", "err\n", False])
        self.assertGreater(result["memoryPeak"], 0)

    def test_json_keeps_the_start_and_end_of_long_output_and_survives_any_bytes(self):
        script = "printf '\\377\\0start'; head -c 3000000 /dev/zero | tr '\\0' x; echo end"
        result = json.loads(self.inside(script, "--json"))
        self.assertTrue(result["truncated"])
        self.assertRegex(result["stdout"], "\\A\ufffd\0startx+\n\\[\\d+ bytes left out\\]\nx+end\n\\Z")

    def test_json_reports_a_missing_program(self):
        result = json.loads(self.paddock("run", "--json", "no-such", status=127).stdout)
        self.assertEqual((result["id"], result["exitCode"]), (None, 127))

    def test_rm_removes_the_folder_however_the_run_has_locked_it(self):
        self.inside("mkdir -p /tmp/a/b /paddock/outbox/c; chmod 0 /tmp/a /paddock/outbox", "--rm")
        self.assertEqual(list(self.state.glob("runs/*")), [])

    def test_a_detached_run_holds_nothing_of_its_launcher(self):
        launcher = self.spawn("paddock", "run", "-d", "sh", "-c", f"echo up; {IDLE}")
        run = launcher.stdout.read().strip()
        self.assertRegex(run, r"\Arun-\d{8}-\d{6}-[0-9a-f]{6}\Z")
        self.await_output(run, "up")

    def test_a_scope_is_asked_for_and_done_without_where_systemd_refuses(self):
        # A mount namespace of the test's own shows pure cgroup v2, and a manager that hangs up.
        with socket.create_server(str(self.outside / "private"), family=socket.AF_UNIX) as manager:
            self.env.pop("PADDOCK_CGROUP", None)
            launcher = self.spawn("unshare", "-UrmC", "sh", "-ec", f"""
                mount -t cgroup2 none /sys/fs/cgroup; mount -t tmpfs none /run; mkdir /run/systemd
                ln -s {self.outside}/private /run/systemd; exec paddock run echo ran""")
            with manager.accept()[0] as line:
                self.assertIn(b"AUTH EXTERNAL", line.recv(100))
        self.assertEqual((launcher.stdout.read(), launcher.wait()), ("ran\n", 0))
        until(lambda: not self.objects("ls"), "the runs to end")
