"""Policies that are learnt from past runs, and tried on them."""

import json

from dashboard import DashboardCase
from servers import Server


class LearningCase(DashboardCase):
    def asked(self, script, *answers, flags=()):
        run = self.start(script, *flags)
        for verb in answers:
            self.answer(*verb.split())
        self.wait(run)
        return run

    def suggested(self, *runs):
        path = self.outside / "learnt.json"
        path.write_text(self.paddock("policy", "suggest", *runs).stdout)
        return path

    def rules(self, *runs):
        return [(each["on"], each["match"]) for each in self.result("policy", "suggest", *runs)["rules"]]

    def changes(self, file, *runs):
        return [(each["summary"], each["wouldBe"], each["count"])
                for each in self.objects("policy", "test", file, *runs)]


class Suggesting(LearningCase):
    def test_what_was_allowed_asks_no_more_and_nothing_else_is_opened(self):
        def serve(client):
            client.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\nserved\n")

        port = Server(self, serve).port
        script = f"paddock host echo 'a *'; paddock host echo 'a *'; curl -s 127.0.0.1:{port}"
        run = self.asked(script + "; paddock host id", "approve", "approve", "approve", "deny")
        self.assertEqual(self.rules(run, run), [("host", 'echo "a *"'), ("net", f"localhost:{port}")])
        learnt = self.suggested(run)
        self.assertIn(f"// echo 'a *': allowed by you, 2 times, in {run[-6:]}", learnt.read_text())
        self.assertEqual(self.inside(script, "--policy", learnt, "--no-ask"), "a *\na *\nserved\n")
        for other in "echo 'a b'", "echo 'a *' more", "id":
            self.assertIn("denied", self.refused(f"paddock host {other}", "--policy", learnt, "--no-ask"))

    def test_a_grant_counts_only_for_what_it_answered(self):
        run = self.start("paddock host expr 1; paddock host expr 2")
        self.answer("approve", "--scope", "run", "--pattern", "expr *")
        self.wait(run)
        self.assertEqual(self.rules(run), [("host", "expr 1"), ("host", "expr 2")])
        self.assertEqual(self.changes(self.policy(ask={"enabled": False})[1], run),
                         [("expr 1", "deny", 1), ("expr 2", "deny", 1)])

    def test_a_program_keeps_its_folder_and_a_masked_secret_gets_no_rule(self):
        self.env["TOKEN"] = "a-secret-of-some-length"
        asking = self.policy({"on": "exec", "match": "expr *", "action": "ask", "fallback": True})
        run = self.asked("/usr/bin/expr 1; paddock host echo $TOKEN", "approve", "approve",
                         flags=(*asking, "--secret", "TOKEN"))
        self.assertEqual(self.rules(run), [("exec", "/usr/bin/expr 1")])

    def test_what_any_run_was_denied_is_never_suggested(self):
        allowed = self.asked("paddock host id; paddock host expr 1; paddock host expr 2", *["approve"] * 3)
        denied = self.asked("paddock host id; paddock host sh -c 'expr 1 && expr 2'", "deny", "deny")
        self.assertEqual(self.rules(allowed, denied), [("host", "expr 1")])
        self.assertRegex(self.suggested(denied, allowed).read_text(),
                         "Left out: id: allowed by you.*\n.*would also allow id: denied by you")
        unanswered = self.asked("paddock host expr 1", flags=("--ask-timeout", "1s"))
        self.assertNotIn(("host", "expr 1"), self.rules(allowed, unanswered))

    def test_what_no_rule_could_allow_is_named(self):
        run = self.asked("cp /bin/true mine; paddock host ./mine; expr 1", "approve", "approve",
                         flags=self.policy(("exec", "expr *", "ask")))
        self.assertEqual(self.rules(run), [])
        self.assertRegex(self.suggested(run).read_text(), r"(?s)had a warning.*the rule expr \* .* asks")

    def test_a_runs_words_stay_text_and_add_no_rule(self):
        words = '\n{"on": "host", "match": "*", "action": "allow"},\r\x1b[2J\u2028*/'
        run = self.paddock("run", "-d", "paddock", "host", "echo", words).stdout.strip()
        self.answer("approve")
        self.wait(run)
        learnt = self.suggested(run)
        self.assertNotIn("\x1b", learnt.read_text())
        self.assertEqual(len([each for each in self.objects("policy", "show", "--policy", learnt)
                              if "learnt" in each["source"]]), 1)
        self.paddock("run", "--policy", learnt, "--no-ask", "paddock", "host", "echo", words)

    def test_a_tool_is_allowed_for_its_own_commands_and_files_alone(self):
        def call(tool, **given):
            return f"echo '{json.dumps({'tool_name': tool, 'tool_input': given})}' | paddock hook claude"

        asking = self.policy(defaults={"tool": "ask"})
        calls = call("Bash", command="ls -l && pwd"), call("Write", file_path=f"{self.work}/a.c")
        unnamed = [call("Bash", command=text) for text in ("ls > x", "cd build && rm src", "cat a | sh")]
        run = self.asked("; ".join([*calls, *unnamed]), *["approve"] * 5, flags=asking)
        learnt = self.suggested(run)
        self.assertEqual(learnt.read_text().count("no rule can name just that"), 3)
        self.assertIn("whatever the rest of its input", learnt.read_text())
        again = self.asked("; ".join([*calls, call("Bash", command="ls -a"),
                                      call("Write", file_path=f"{self.work}/abc")]),
                           flags=(*asking, "--policy", learnt, "--no-ask"))
        self.assertEqual([each["action"] for each in self.decisions(again, "tool")],
                         ["allow", "allow", "deny", "deny"])

    def test_bad_input_is_refused_in_a_line(self):
        run = self.asked("true")
        self.assertIn("no rule to suggest", self.paddock("policy", "suggest", run).stderr)
        for words, part in ((["suggest"], "RUN"), (["test", "strict"], "FILE RUN"),
                            (["suggest", "--net", "none", run], "--net")):
            self.assertIn(part, self.paddock("policy", *words, status=2).stderr)
        self.assert_one_line(self.paddock("policy", "suggest", "nothing", status=1), "nothing")
        self.assert_one_line(self.paddock("policy", "test", "./absent", run, status=1), "absent")
        with (self.state / "runs" / run / "audit.jsonl").open("a") as journal:
            journal.write("{damaged\n")
        self.assert_one_line(self.paddock("policy", "suggest", run, status=1), "journal")


class Trying(LearningCase):
    def test_it_lists_what_would_come_out_otherwise(self):
        run = self.asked("expr 1; expr 1; paddock host id; paddock host uname", "approve", "deny")
        _, file = self.policy(("exec", "expr *", "deny"), ("host", "uname", "allow"))
        self.assertEqual(self.changes(file, run), [("expr 1", "deny", 2), ("uname", "allow", 1)])
        self.assertRegex(self.paddock("policy", "test", file, run).stdout,
                         r"allow  host  uname: was denied by you.*rule 2\)\n.* would change 3 of \d+ ")
        self.assertEqual(self.changes("strict", run), [("id", "deny", 1), ("uname", "deny", 1)])
        self.assertEqual(self.changes(self.suggested(run), run), [("id", "allow", 1)])
        self.assertEqual(self.changes(self.policy(ask={"enabled": False})[1], run),
                         [("id", "deny", 1), ("uname", "deny", 1)])

    def test_a_file_that_the_run_had_takes_the_place_of_its_old_rules(self):
        flags = self.policy(("exec", "expr *", "deny"), ("host", "id", "allow"))
        run = self.asked("expr 1; paddock host id", flags=flags)
        self.assertEqual(self.changes(flags[1], run), [])
        self.policy()
        self.assertEqual(self.changes(flags[1], run), [("expr 1", "allow", 1), ("id", "ask", 1)])

    def test_a_default_that_the_file_no_longer_sets_falls_back(self):
        flags = self.policy(defaults={"host": "allow"})
        run = self.asked("paddock host id", flags=flags)
        self.assertEqual(self.changes(flags[1], run), [])
        self.policy()
        self.assertEqual(self.changes(flags[1], run), [("id", "ask", 1)])


class Offering(LearningCase):
    def test_the_third_yes_brings_the_offer(self):
        self.asked("paddock host expr 1", "approve")
        self.start("paddock host expr 1; echo second; paddock host expr 1; sleep 600")
        terminal = self.dashboard(120)
        self.open_card(terminal)
        self.allow(terminal)
        self.assertNotIn("times now", terminal.expect("second"))
        self.await_request()
        self.open_card(terminal)
        self.allow(terminal)
        terminal.expect("Allowed 3 times now; Y suggests")
        terminal.press("Y")
        terminal.expect("paddock policy suggest", '"match":"expr 1"', "paddock policy test FILE",
                        "allow  host  expr 1: was allowed by you, 2 times")

    def test_a_blocked_call_has_the_rule_that_would_allow_it_or_the_one_in_the_way(self):
        self.start("paddock host expr 1; paddock host id; sleep 600", "--no-ask",
                   *self.policy(("host", "id", "deny")))
        terminal = self.dashboard(120)
        terminal.expect("Blocked (2)")
        terminal.press("4", "Y")
        terminal.expect("What would allow it", "Left out: id", "denies it")
        terminal.press("Escape")
        terminal.expect_no("What would allow it")
        terminal.press("k", "Y")
        self.assertNotIn("Left out", terminal.expect('{"on":"host","match":"expr 1","action":"allow"}'))
