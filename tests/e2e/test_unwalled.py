import os
import signal

from harness import IDLE, Case, descendants, in_vm, is_alive, once_is_enough, until

NONE = "--isolation", "none"


class Unwalled(Case):
    def test_it_has_no_walls_and_is_recorded_like_any_run(self):
        script = f"touch {self.outside}/mark; echo $KEY; cat $PADDOCK_RUN_DIR/inbox/note; exit 3"
        (self.work / "note").write_text("hello\n")
        done = self.paddock("run", *NONE, "--in", "note", "sh", "-c", script, env={"KEY": "dummy"}, status=3)
        self.assertEqual((done.stdout, done.stderr, self.logs("last")), ("dummy\nhello\n", "", done.stdout))
        self.assertTrue((self.outside / "mark").exists())
        self.assertEqual(self.show("last")["isolation"], "none")

    def test_it_needs_no_namespaces_and_takes_a_pty_and_scratch_mode(self):
        done = self.command(*self.without("EPERM", "unshare,seccomp"), "paddock", "run", *NONE, "-t",
                            "--mode", "scratch", "sh", "-c", "test -t 0 && pwd")
        self.assertEqual(done.stdout.strip(), self.show("last")["workspace"])

    def test_what_it_cannot_keep_is_refused(self):
        self.assert_one_line(self.paddock("run", *NONE, "--hide", self.outside, "true", status=125),
                             "no walls")
        self.assert_one_line(self.paddock("run", "--isolation", "some", "true", status=125),
                             "none, landlock or full")
        self.paddock("run", *NONE, "no-such", status=127)
        self.assertEqual(list(self.state.glob("runs/*")), [])

    def test_it_is_marked_everywhere(self):
        run = self.start("paddock host echo approved", *NONE)
        request = self.await_request()
        for argv in ["ls"], ["show", run], ["requests"], ["audit", run], ["why", run, "/"]:
            self.assertIn("UNSANDBOXED", self.paddock(*argv).stdout)
        for size in (80, 24), (50, 12):
            terminal = self.terminal("paddock", *size)
            self.assertRegex(terminal.expect("1 WAITING"), f"{run[-6:]} .*UNSANDBOXED")
        terminal.press("a")
        terminal.expect("the run is UNSANDBOXED")
        self.paddock("approve", request["id"])
        self.paddock("wait", run)
        self.assertEqual(self.logs(run), "approved\n")

    @in_vm
    def test_nothing_outlives_it(self):
        for victim in None, "keeper", "init":
            run = self.start(f"(setsid {IDLE} &); {IDLE}", *NONE)
            self.await_processes(run, "sleep", 2)
            keeper = self.show(run)["keeperPid"]
            family = descendants(keeper)
            if victim:
                os.kill(keeper if victim == "keeper" else self.await_processes(run, "paddock-init")[0],
                        signal.SIGKILL)
            else:
                self.paddock("stop", run)
            until(lambda: not any(map(is_alive, family)), "every process to end")

    def test_limits_hold(self):
        script = "t=x; for n in $(seq 28); do t=$t$t; sleep 0.03; done"
        self.paddock("run", *NONE, "--memory", "32M", "sh", "-c", script, status=137)
        self.assertEqual(self.show("last")["endReason"], "oom")


class Withheld(Case):
    """Machines that withhold namespaces, staged in a mount namespace of the test's own."""

    def staged(self, files, *argv, **options):
        script = ("mount -t tmpfs none /proc/sys/kernel; r=$0; mount -t tmpfs none $r; cd $r; "
                  "for d in usr etc proc dev tmp; do mkdir $d; mount --rbind /$d $d; done; "
                  "for l in bin lib lib64; do ln -s usr/$l $l; done; "
                  f'{files}; exec /usr/sbin/chroot . env -C {self.work} "$@"')
        return self.command("unshare", "-Urm", "sh", "-ec", script, self.outside,
                            *self.without("EPERM", "unshare"), "paddock", *argv, **options)

    def test_apparmor_is_named_with_the_exact_cure(self):
        setting = "echo 1 > proc/sys/kernel/apparmor_restrict_unprivileged_userns"
        cure = r"AppArmor .* (/\S+/paddock) doctor --apparmor-profile \| sudo tee /etc/apparmor.d/\S+ && sudo"
        self.assertRegex(self.staged(setting, "run", "true", status=125).stderr, cure)
        self.assertRegex(self.staged(setting, "doctor", status=1).stdout, cure)
        self.assertRegex(self.paddock("doctor", "--apparmor-profile").stdout,
                         r'profile [\w.-]+ "/\S+/bin/paddock" flags=\(unconfined\) {\n  userns,')

    def test_a_container_is_named_with_the_exact_cure(self):
        self.assert_one_line(self.staged("touch .dockerenv", "run", "true", status=125),
                             "this container", "--security-opt seccomp=unconfined")

    @once_is_enough
    def test_the_demo_falls_back_and_says_so(self):
        done = self.command(*self.without("EPERM", "unshare"), "paddock", "demo",
                            env={"TMPDIR": str(self.outside)})
        self.assertIn("the demo runs UNSANDBOXED", done.stderr)
        self.assertRegex(done.stdout, "check-kernel +request +host")
        self.assertRegex(done.stdout, "update-docs +failed")
