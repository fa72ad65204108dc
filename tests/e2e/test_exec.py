"""The exec gate."""

import os
import signal

from harness import IDLE, PYTHON, Case, in_vm, once_is_enough, until
from rewinding import hook


class Journal(Case):
    @in_vm
    def test_every_exec_is_there_once_with_argv_cwd_and_parent(self):
        (self.work / "sub").mkdir()
        self.inside("cd sub; (env touch 'a b' ''; true) || true; ls > /dev/null")
        shell, env, touch, listing = self.decisions("last", "exec")
        self.assertEqual([each["toolName"] for each in (shell, env, touch, listing)],
                         ["sh", "env", "touch", "ls"])
        self.assertEqual([touch["input"][key] for key in ("argv", "cwd", "within")],
                         [["touch", "a b", ""], str(self.work / "sub"), env["toolCallId"]])
        self.assertEqual([listing["input"][key] for key in ("parent", "parentPid")],
                         ["sh", shell["input"]["pid"]])
        self.assertEqual(env["input"]["within"], shell["toolCallId"])

    def test_execs_by_descriptor_by_own_link_and_from_threads_work_and_are_judged(self):
        script = """if True:
            import os, subprocess, threading
            subprocess.run(["/proc/self/exe", "-c", "print('self')"])
            for name in "echo", "touch":
                file = os.open("/usr/bin/" + name, os.O_RDONLY)
                for path in file, f"/dev/fd/{file}":
                    if not os.fork():
                        try:
                            os.execve(path, ["innocent", "mark"], {})
                        finally:
                            os._exit(0)
                    os.wait()
            threading.Thread(target=os.execvp, args=("echo", ["echo", "thread"])).start()"""
        done = self.paddock("run", *self.policy(("exec", "touch *", "deny")), PYTHON, "-c", script)
        self.assertEqual((done.stdout, self.made()), ("self\nmark\nmark\nthread\n", []))
        self.assertEqual(self.show("last")["blocked"], 2)

    def test_a_huge_argv_is_judged_whole_and_kept_short(self):
        rules = self.policy({"on": "exec", "regex": "last$", "action": "deny"})
        self.assertEqual(self.inside("/bin/echo $(seq 100000) | wc -w; ! /bin/echo $(seq 100000) last",
                                     *rules),
                         "100000\n")
        self.assertTrue(self.decisions("last", "exec")[-1]["input"]["truncated"])
        self.assertLess(os.path.getsize(self.show("last")["dir"] + "/audit.jsonl"), 300_000)

    @once_is_enough
    def test_thousands_of_denials_are_all_listed_while_allowed_execs_fold_at_the_cap(self):
        rules = self.policy(("exec", "touch *", "deny"), limits={"journal": "16K"})
        self.inside("for n in $(seq 1000); do /bin/true; (touch x) || sh -c 'touch y' || true; done 2>&-",
                    *rules)
        denials = self.objects("audit", "last", "--blocked")
        self.assertEqual((len(denials), self.show("last")["blocked"]), (2000, 2000))
        listed = [each for each in self.decisions("last", "exec") if each["toolName"] == "true"]
        folded = sum(each["count"] for each in self.events("last", "folded") if each["toolName"] == "true")
        self.assertEqual((len(listed) + folded, len(listed) < 100), (1000, True))
        self.assertEqual([each["limit"] for each in self.events("last", "limit")], ["journal"])

    def test_execs_never_crowd_out_tool_calls_and_what_was_folded_is_said(self):
        call = hook("PreToolUse", tool_name="Read", tool_input={"file_path": "notes"})
        self.inside(f"for n in $(seq 300); do /bin/true; done; for n in 1 2 3; do {call}; done",
                    *self.policy(limits={"journal": "16K"}))
        self.assertEqual([each["toolName"] for each in self.decisions("last", "tool")], ["Read"] * 3)
        folded = sum(each["count"] for each in self.events("last", "folded"))
        self.assertGreater(folded, 200)
        self.assertEqual(self.show("last")["folded"], {"exec": folded})
        for verb in "show", "verify":
            self.assertRegex(self.paddock(verb, "last").stdout, f"{folded} .*exec")


class Rules(Case):
    @in_vm
    def test_a_denial_reaches_stderr_once_whoever_searches_the_path(self):
        rules = self.policy(("exec", "touch *", "deny", "hands off"))
        for starter in ("touch x", "bash -c 'touch x; exit $?'", "env touch x", "ln -sf /bin/touch t; ./t x",
                        f"{PYTHON} -c 'import subprocess; subprocess.run([\"touch\", \"x\"])'"):
            self.assertEqual(self.refused(starter, *rules).count(": denied: hands off\n"), 1, starter)
            denial, = self.objects("audit", "last", "--blocked")
            self.assertEqual((denial["kind"], denial["by"], denial["reason"]), ("exec", "rule", "hands off"))
        self.assertFalse((self.work / "x").exists())

    def test_a_stderr_that_is_full_does_not_hang_the_keeper(self):
        script = """if True:
            import fcntl, os, subprocess
            _, full = os.pipe()
            os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
            try:
                subprocess.run(["touch", "x"], stderr=full)
            except PermissionError:
                print("denied")"""
        self.assertEqual(self.paddock("run", *self.policy(("exec", "touch *", "deny")), PYTHON, "-c",
                                      script).stdout, "denied\n")

    def test_the_command_itself_is_denied_or_held(self):
        done = self.paddock("run", *self.policy(("exec", "touch *", "deny")), "touch", "x", status=126)
        self.assert_one_line(done, "touch: denied", "policy.json, rule 1")
        self.assertEqual(self.show("last")["blocked"], 1)
        process = self.spawn("paddock", "run", *self.policy(("exec", "touch *", "ask")), "touch", "x")
        self.assertIn("waiting for you: touch x", process.stderr.readline())
        self.assertFalse((self.work / "x").exists())
        self.answer("approve")
        self.assertEqual((process.wait(), self.made()), (0, ["x"]))

    @in_vm
    def test_a_held_exec_obeys_both_answers(self):
        run = self.start("touch one; touch two; echo $?", *self.policy(("exec", "touch *", "ask", "look")))
        request = self.answer("approve")
        self.assertEqual([request[key] for key in ("kind", "ruleReason", "askedBy")], ["exec", "look", "sh"])
        self.answer("deny", "--reason", "one is enough")
        self.wait(run)
        self.assertRegex(self.logs(run), "one is enough\n.*\n126\n")
        self.assertEqual(self.made(), ["one"])

    def test_a_held_exec_ends_with_a_signal_or_with_the_run(self):
        run = self.start(f"touch one; touch two; {IDLE}", *self.policy(("exec", "touch *", "ask")))
        os.kill(self.await_request()["input"]["pid"], signal.SIGTERM)
        until(lambda: self.await_request()["input"]["argv"] == ["touch", "two"], "the next")
        self.paddock("stop", run)
        self.assertEqual([each["by"] for each in self.events(run, "decision")], ["sandbox"] * 2)
        self.assertEqual(self.made(), [])

    def test_identical_execs_merge_but_host_commands_never_do(self):
        run = self.start("for n in 1 2 3; do mktemp -p . & paddock host true & done; wait",
                         *self.policy(("exec", "mktemp *", "ask")))
        until(lambda: sorted((each["kind"], each["askers"]) for each in self.objects("requests"))
              == [("exec", 3)] + [("host", 1)] * 3, "four requests")
        for request in self.objects("requests"):
            self.paddock("approve", request["id"])
        self.wait(run)
        self.assertEqual(len(self.made()), 3)

    def test_a_default_of_deny_runs_only_what_is_listed(self):
        rules = self.policy(("exec", "ls *", "allow"), ("exec", "wc *", "allow"), defaults={"exec": "deny"})
        self.assertEqual(self.inside("ls -a | wc -l", *rules), "2\n")
        self.paddock("run", *rules, "sh", "-c", "ls && touch x", status=126)

    def test_careful_asks_before_destroying_and_not_otherwise(self):
        self.make_repository()
        careful = "--policy", "careful", "--no-ask"
        self.inside("mkdir d; touch d/f g; rm -f g; git status; git checkout -qb new; git reset -q; "
                    "git clean -nd; git stash list; git restore --staged README", *careful)
        for command in ("rm -rf d", "rm d -R", "git -C . reset -q --hard", "git clean -fd",
                        "git checkout -- .",
                        "git restore README", "git branch -D main", "find d -delete",
                        "git push origin +main"):
            self.assertIn("denied", self.refused(command, *careful), command)
        self.assertTrue((self.work / "d/f").exists())
