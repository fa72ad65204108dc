"""A task's set-up, its check and its dev servers."""

import os
import socket
import urllib.request

from harness import PYTHON, once_is_enough, until
from landing import LandingCase
from servers import free_port
from workspaces import AWAIT_GO

CHECK = "--check", "echo looking; ! grep -r bad src"


class Checks(LandingCase):
    def checks(self, run):
        return [event for event in self.decisions(run, "tool") if event["input"]["command"] == CHECK[1]]

    @once_is_enough
    def test_it_runs_after_each_turn_that_changed_something(self):
        run = self.finished("say hello", *CHECK)
        self.reply(run, "run echo bad > src/b.c")
        self.await_work(run, check="fail", files=1, added=1)
        self.reply(run, "say nothing")
        self.reply(run, "run mkdir build && echo ignored > build/o")
        self.reply(run, "run echo good > src/b.c")
        self.await_work(run, check="pass")
        self.assertEqual(len(self.checks(run)), 2)
        self.within(run, "echo more >> src/b.c")
        self.await_work(run, check="stale")

    def test_the_command_prints_and_exits_as_the_check_does(self):
        check = "--check", "cat src/a.c; pwd; test ! -e $HOME/.gitconfig.host; exit $(cat status)"
        live = self.finished("run echo 7 > status", *check)
        ended = self.change("echo 7 > status", *check, cwd=self.work / "src" / "..")
        for run in live, ended:
            done = self.paddock("check", run, status=7)
            self.assertEqual(done.stdout, f"a\n{self.work}\n")
            self.assertEqual(self.work_of(run)["check"], "fail")
            self.assertEqual(self.result("check", run, status=7)["output"], done.stdout)
        self.assertEqual(len(self.objects("ls", "--all")), 2)
        self.assertIn("--check", self.paddock("check", self.change("true"), status=125).stderr)

    def test_it_is_inside_the_walls_and_leaves_an_ended_runs_work_alone(self):
        (self.outside / "private").write_text("x")
        for mode in "worktree", "review", "live":
            run = self.change(f"echo b > {mode}", "--mode", mode, "--check",
                              f"test -e {mode} && test ! -e {self.outside}/private && mkdir -p build && "
                              "touch build/x")
            self.assertEqual(self.work_of(run)["check"], "stale")
            self.paddock("check", run)
            self.assertEqual(self.work_of(run)["check"], "pass")
            self.assertEqual((self.work / "build").exists(), mode == "live")

    def test_a_failure_goes_to_the_agent_when_that_is_asked_for(self):
        run = self.finished("run echo bad > src/b.c", *CHECK)
        self.await_work(run, check="fail")
        self.assertEqual(self.prompts(run), [])
        self.paddock("check", "--send", run, status=1)
        self.assertIn("looking\nsrc/b.c:bad", self.prompts(run)[0])
        self.assertEqual(len(self.checks(run)), 1)

    def test_retries_go_on_unattended_and_it_is_done_only_then(self):
        run = self.new("run echo bad > src/b.c; then echo bad too > src/b.c; then echo good > src/b.c",
                       *CHECK, "--retries", "3")
        done = self.objects("wait", "--until", "done", run)[0]
        self.assertEqual((done["turns"], done["work"]["check"], len(self.prompts(run))), (3, "pass", 2))

    def test_retries_end_at_their_number_or_when_nothing_changes(self):
        for steps, turns in ("; then echo bad >> src/b.c" * 4, 3), ("", 2):
            run = self.new("run echo bad > src/b.c" + steps, *CHECK, "--retries", "2")
            done = self.objects("wait", "--until", "done", run)[0]
            self.assertEqual((done["turns"], done["work"]["check"]), (turns, "fail"))

    @once_is_enough
    def test_a_merge_needs_it_to_pass_unless_it_is_forced(self):
        run = self.finished("run echo bad > src/b.c", *CHECK)
        self.assertIn("--force", self.paddock("merge", run, status=1).stderr)
        self.assertEqual(self.subjects()[0], "More")
        self.within(run, "echo good > src/b.c")
        self.paddock("merge", run)
        self.within(run, "echo bad > src/c.c")
        self.paddock("merge", run, status=1)
        self.paddock("merge", "--force", run)
        self.assertEqual(self.read("src/c.c"), "bad\n")

    def test_it_holds_only_for_the_files_that_it_began_on(self):
        self.await_work(self.finished("run echo b > b", "--check", "echo tidy > b"), check="pass")
        run = self.finished("run echo good > b", "--check", f"! grep bad b && touch /tmp/on && {AWAIT_GO}")
        self.within(run, "until test -e /tmp/on; do sleep 0.02; done; echo bad > b")
        self.let_go(run)
        self.await_work(run, check="fail")
        restless = self.finished("run echo b > b", "--check", "date +%N > report")
        until(lambda: "git ignore" in self.paddock("merge", restless, status=1).stderr, "the advice")

    def test_an_ignored_file_that_was_added_by_force_is_checked_too(self):
        run = self.finished("run echo b > b && echo good > build && git add -f build", "--check",
                            "grep good build")
        self.await_work(run, check="pass")
        self.within(run, "echo bad > build")
        self.assertIn("check fails", self.paddock("merge", run, status=1).stderr)

    def test_one_that_is_given_up_counts_for_nothing(self):
        run = self.start("echo b > b; sleep 600", "--mode", "worktree", "--check", f"echo on; {AWAIT_GO}")
        check = self.spawn("paddock", "check", run)
        self.assertEqual(check.stdout.readline(), "on\n")
        self.await_work(run, check="running")
        check.kill()
        self.await_work(run, check="stale")
        self.let_go(run)
        self.paddock("check", run)

    def test_its_stored_output_has_no_secret(self):
        key = {"TOKEN": "tok-0123456789abcdef"}
        run = self.finished_with(key)
        self.await_work(run, check="fail")
        self.assertNotIn(key["TOKEN"], (self.state / "runs" / run / "task/check.json").read_text())

    def finished_with(self, env):
        run = self.new("run echo b > b", "--secret", "TOKEN", "--check", "echo $TOKEN; false", env=env)
        self.await_attention(run, "done")
        return run


class SetUp(LandingCase):
    def test_it_runs_before_the_agent_and_its_output_is_shown(self):
        run = self.new("run cat build/made", "--setup",
                       f"echo making; {AWAIT_GO}; mkdir build; echo it > build/made")
        self.await_output(run, "making")
        self.assertEqual(self.show(run)["attention"], "working")
        self.paddock("send", run, "say second")
        self.let_go(run)
        self.await_attention(run, "done", turns=2, lastMessage="second")
        self.assertEqual(self.decisions(run, "tool")[-1]["input"]["command"], "cat build/made")
        self.assertIn("\nit\n", self.logs(run).replace("\x1b[2J", "\n"))

    def test_it_runs_once_for_a_piece_of_work(self):
        done = self.result("run", "--mode", "worktree", "--setup", "echo x >> log; echo said", "cat", "log")
        self.assertEqual(done["stdout"], "x\n")
        self.assertIn("said\n", done["stderr"])
        self.assertEqual(self.again(done["id"], "cat log")[1], "x\n")

    def test_a_failure_is_named_and_the_agent_never_starts(self):
        run = self.new("run touch b", "--setup",
                       "test -e $HOME/ok || { echo no luck; touch $HOME/ok; exit 3; }")
        ended = self.wait(run)
        self.assertEqual((ended["endReason"], ended["attention"]), ("setup", "error"))
        self.assertRegex(ended["lastMessage"], "task.setup .* status 3")
        self.assertIn("no luck", self.logs(run))
        self.assertNotIn("NO HOOK", self.paddock("ls", "-a").stdout)
        self.assertEqual(self.changed(run), {})
        again = self.paddock("continue", run).stdout.strip()
        self.await_attention(again, "done")
        self.assertEqual(list(self.changed(again)), ["b"])

    def test_a_run_can_be_stopped_during_it(self):
        run = self.new("say hi", "--setup", "echo on; sleep 600")
        self.await_output(run, "\non")
        self.paddock("stop", run)
        self.assertEqual(self.wait(run)["endReason"], "stopped")


class DevServers(LandingCase):
    def serve(self, word, *flags, port=3000):
        return self.start(f"echo {word} > word; {PYTHON} -m http.server -b 127.0.0.1 {port}", "--mode",
                          "worktree", *flags)

    def address(self, run):
        return until(lambda: self.show(run).get("published"), "its port")[0]["hostPort"]

    def fetch(self, port):
        def fetched():
            try:
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                        f"http://127.0.0.1:{port}/word") as answer:
                    return answer.read().decode().strip()
            except OSError:
                return None
        return until(fetched, "an answer")

    def test_two_tasks_start_the_same_one_and_each_has_an_address(self):
        ports = [self.address(run) for run in [self.serve(word) for word in ("one", "two")]]
        self.assertEqual([self.fetch(port) for port in ports], ["one", "two"])
        self.dashboard(150).expect(*(f":{port}" for port in ports))

    def test_a_port_that_both_publish_is_no_obstacle(self):
        port = free_port()
        ports = [self.address(self.serve(word, "--publish", port, port=port)) for word in ("one", "two")]
        self.assertEqual((ports[0], [self.fetch(each) for each in ports]), (port, ["one", "two"]))

    def test_only_its_user_is_served_and_no_debugger_is_published(self):
        run = self.serve("one; (sleep 600 | " + f"{PYTHON} -m http.server -b 127.0.0.1 9229 &); echo one")
        port = self.address(run)
        self.assertEqual((self.fetch(port), [each["port"] for each in self.show(run)["published"]]),
                         ("one", [3000]))
        if os.geteuid() == 0:
            os.seteuid(65534)
            stranger = socket.socket()
            os.seteuid(0)
            with stranger:
                stranger.connect(("127.0.0.1", port))
                self.assertEqual(stranger.recv(1), b"")

    @once_is_enough
    def test_the_address_goes_with_the_server(self):
        run = self.start(f"timeout 3 {PYTHON} -m http.server -b 127.0.0.1 3000; sleep 600", "--mode",
                         "worktree")
        self.address(run)
        until(lambda: not self.show(run).get("published"), "its end")
