"""Rules for host commands, and what a person allows beyond once."""

import os
import signal

from dashboard import DashboardCase
from harness import IDLE, PYTHON, Case, until


class HostRules(Case):
    def setUp(self):
        super().setUp()
        self.rules = self.policy(("host", "ls *", "allow"), ("host", "wc *", "allow"),
                                 ("host", "git *", "allow"),
                                 ("host", "sleep *", "allow"), ("host", "rm *", "deny", "never"))

    def test_an_allowed_command_runs_unasked_alone_or_as_plain_text(self):
        (self.work / "file").touch()
        self.assertEqual(self.inside("paddock host ls; paddock host sh -c 'ls file | wc -l'", *self.rules,
                                     "--no-ask"), "file\n1\n")
        self.assertEqual([(each["event"], each.get("by")) for each in self.events("last")[1:4]],
                         [("decision", "rule"), ("host.start", None), ("host.end", None)])

    def test_text_with_anything_more_asks(self):
        for text in "ls && touch x", "ls > x", "ls $(touch x)", "A=1 ls", "ls\ntouch x":
            run = self.paddock("run", "-d", *self.rules, "paddock", "host", "sh", "-c", text).stdout.strip()
            self.answer("deny")
            self.assertEqual(self.wait(run)["exitCode"], 126)

    def test_a_denied_command_is_found_behind_shells_and_wrappers(self):
        for command in "rm x", "env A=1 rm x", "sh -c 'ls; (rm x) > y'", "/bin/rm x":
            self.assertIn("denied: never", self.refused(f"paddock host {command}", *self.rules))

    def test_no_rule_answers_for_what_the_run_could_have_written(self):
        self.make_repository()
        for script in ("cp /bin/true ls; paddock host ./ls", "paddock host sh -c './ls'",
                       "paddock host git fetch --upload-pack='touch x' .",
                       "paddock host git -c alias.x=!id x"):
            run = self.start(script, *self.rules)
            request = self.await_request()
            self.assertTrue(request["flags"], script)
            self.assert_one_line(self.paddock("approve", request["id"], "--scope", "run", status=1),
                                 "flagged")
            self.paddock("kill", run)

    def test_a_command_that_a_rule_allowed_is_shown_and_can_be_killed(self):
        run = self.start(f"paddock host {IDLE}", *self.rules)
        self.paddock("kill", self.await_request("running")["id"])
        self.assertEqual(self.wait(run)["exitCode"], 137)


class Grants(Case):
    def test_a_pattern_covers_other_arguments_and_shell_text_for_that_run_only(self):
        run = self.start("paddock host expr 1; paddock host expr 2; paddock host sh -c 'expr 3 && expr 4'; "
                         "paddock host id")
        self.answer("approve", "--scope", "run", "--pattern", "expr *")
        self.await_output(run, "1\n2\n3\n4\n")
        self.assertEqual([(each["match"], each["scope"], each["run"]) for each in self.objects("grants")],
                         [("expr *", "run", run)])
        self.assertIn("denied", self.refused("paddock host expr 1", "--no-ask"))
        self.assertEqual(self.answer("deny")["toolName"], "id")
        self.wait(run)
        self.assertEqual([each["by"] for each in self.decisions(run, "host")],
                         ["human", "grant", "grant", "human"])
        self.assertEqual(os.listdir(self.state / "grants"), [])

    def test_the_offered_pattern_is_the_subcommand_or_else_exactly_the_command(self):
        for command, pattern in ("git log -1", "git log *"), ("echo 'a *'", 'echo "a *"'):
            run = self.start(f"paddock host {command}")
            request = self.await_request()
            self.assertIn(pattern, self.paddock("approve", request["id"], "--scope", "run").stdout)
            self.wait(run)

    def test_always_holds_in_its_workspace_or_everywhere_and_never_against_a_denial(self):
        for word, flags in ("here", ()), ("all", ("--everywhere",)):
            run = self.start(f"paddock host echo {word}")
            self.answer("approve", "--scope", "always", *flags)
            self.wait(run)
        both = "paddock host echo all; paddock host echo here"
        self.assertEqual(self.inside(both, "--no-ask"), "all\nhere\n")
        self.assertEqual(self.paddock("run", "--no-ask", "sh", "-c", both, cwd=self.outside,
                                      status=126).stdout,
                         "all\n")
        self.refused(both, *self.policy(("host", "echo *", "deny")))
        self.refused(both, *self.policy(defaults={"host": "deny"}))

    def test_revoking_reaches_a_live_run(self):
        run = self.start("curl -s a.test; until [ -e go ]; do sleep 0.05; done; curl -s a.test",
                         *self.policy(("exec", "curl *", "ask")), "--policy", "offline")
        self.answer("approve", "--scope", "always")
        self.await_output(run, "offline")
        grant, = self.objects("grants")
        self.assert_one_line(self.paddock("grants", "revoke", grant["id"][:-1], status=1), grant["id"])
        self.paddock("grants", "revoke", grant["id"])
        (self.work / "go").touch()
        self.assertEqual(self.await_request()["kind"], "exec")

    def test_a_grant_answers_what_waits_already_in_any_run(self):
        runs = [self.start(f"paddock host expr {n}") for n in (1, 2)]
        request = self.await_requests(count=2)[0]
        self.paddock("approve", request["id"], "--scope", "always", "--pattern", "expr *")
        self.assertEqual([self.wait(run)["exitCode"] for run in runs], [0, 0])

    def test_a_wrong_pattern_grants_nothing_and_loses_nothing(self):
        self.start("paddock host expr 1")
        request = self.await_request()
        for pattern, words in ("ls *", "does not match"), ("expr '", "quote"):
            self.assert_one_line(self.paddock("approve", request["id"], "--scope", "always", "--pattern",
                                              pattern,
                                              status=1), words)
        self.assertEqual((self.objects("grants"), self.await_request()["id"]), ([], request["id"]))

    def test_a_lost_runs_grant_and_a_damaged_one_allow_nothing(self):
        run = self.start(f"paddock host expr 1; {IDLE}")
        self.answer("approve", "--scope", "run")
        os.kill(self.show(run)["keeperPid"], signal.SIGKILL)
        until(lambda: self.objects("grants") == [], "the grant to go")
        (self.state / "grants/g-000000.json").write_text(
            '{"v":1,"id":"g-000000","on":"host","match":"*","run":1}')
        self.assert_one_line(self.paddock("grants"), "allows nothing")
        self.refused("paddock host expr 1", "--no-ask")


class Cards(DashboardCase):
    def test_s_grants_for_the_run(self):
        run = self.start("mkdir a b; rm -r a; mkdir a; rm -r a; rm -r b", "--policy", "careful")
        terminal = self.dashboard(80, 24)
        self.open_card(terminal)
        terminal.expect("inside its sandbox", "[rm] [-r] [a]", "(preset careful, rule 1)",
                        "removes whole folders")
        terminal.press("s")
        terminal.expect("for this run, all that match: rm -r a")
        self.assertEqual(self.objects("grants"), [])
        terminal.press("Enter")
        terminal.expect("exec  rm -r b")
        self.assertEqual([each["by"] for each in self.events(run, "decision")], ["human", "grant"])

    def test_always_shows_and_edits_the_pattern_and_counts_the_past_with_denials_first(self):
        run = self.start("paddock host expr 1; paddock host expr 2; paddock host expr 3")
        self.answer("approve")
        self.answer("deny")
        terminal = self.dashboard(80, 24)
        self.open_card(terminal)
        terminal.press("A")
        terminal.expect("0 past requests", f"in {self.work}")
        terminal.press("BSpace", "9", "Enter")
        terminal.expect("does not match")
        terminal.press("BSpace", "*", "Tab")
        self.assertRegex(terminal.expect("1 that you denied, among 2 past requests", "EVERY workspace"),
                         r"denied +expr 2.*\n.* expr 1")
        terminal.paste("\n")
        terminal.press("BSpace", "Enter")
        self.assertEqual(self.wait(run)["exitCode"], 0)
        grant, = self.objects("grants")
        self.assertEqual((grant["match"], grant["scope"], "workspace" in grant), ("expr *", "always", False))

    def test_one_runs_flood_does_not_hide_anothers_request(self):
        self.paddock("run", "-d", PYTHON, "-c", "import socket; [socket.create_connection((f'h{n}.test', 80))"
                     " for n in range(40)][0].recv(1)")
        self.await_requests(count=16)
        self.start("paddock host expr 7")
        self.dashboard(80, 24).expect("h0.test:80", "host  expr 7")

    def test_a_port_is_published_from_the_dashboard(self):
        run = self.start(f"exec {PYTHON} -u -m http.server -b 127.0.0.1 3000")
        self.await_output(run, "Serving")
        terminal = self.dashboard()
        terminal.press("P", "x", "Enter")
        terminal.expect("is not [HOSTPORT:]PORT")
        terminal.press("BSpace", "0:3000", "Enter")
        terminal.expect("Port 3000 is published on 127.0.0.1:")
        self.command("curl", "-sf", f"127.0.0.1:{self.show(run)['published'][0]['hostPort']}")
