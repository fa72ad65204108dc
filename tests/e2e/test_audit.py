import json

from harness import PATIENCE, Case

GUARD_LOG = [
    {"ts": "2026-01-05T10:00:00.000Z", "toolName": "bash", "toolCallId": "a", "reason": "not allowed",
     "input": {"command": "rm -rf build"}, "extra": [1.50]},
    {"ts": "2026-01-05T11:00:00.000Z", "toolName": "read", "toolCallId": "b", "reason": "outside",
     "input": {"path": "/etc/hosts"}},
]


class Audit(Case):
    def setUp(self):
        super().setUp()
        self.text = "".join(json.dumps(event) + "\n" for event in GUARD_LOG)
        self.log = self.outside / "blocked.jsonl"
        self.log.write_text(self.text)

    def test_every_line_of_a_guards_log_is_a_blocked_call_and_keeps_its_fields(self):
        self.assertEqual(self.objects("audit", self.log, "--blocked"), GUARD_LOG)
        self.assertEqual(self.objects("audit", "-", input=self.text), GUARD_LOG)
        self.assertRegex(self.paddock("audit", self.log).stdout,
                         r"\A2026-01-05 10:00:00  deny +tool +bash rm -rf build: not allowed\n")

    def test_filters_narrow_and_count(self):
        self.assertEqual(self.objects("audit", self.log, "--filter", "tool:READ /ho.ts/"), GUARD_LOG[1:])
        self.assertEqual(self.objects("audit", self.log, "--count", "--filter", "nothing"),
                         [{"count": 0}])

    def test_a_broken_line_is_named_and_the_rest_is_read(self):
        self.log.write_text(self.text + "{torn\n" + self.text + '{"ts":')
        done = self.paddock("audit", self.log, "--count", status=1)
        self.assertEqual(done.stdout, "4\n")
        self.assertRegex(done.stderr, r"line 3: .*\n.*line 6: ")

    def test_a_file_that_cannot_be_read_is_named(self):
        self.assert_one_line(self.paddock("audit", "./none.jsonl", status=1), "No such file")
        self.assert_one_line(self.paddock("audit", self.outside, status=1), "no run.json")

    def test_runs_of_one_second_come_in_the_order_of_their_starts(self):
        runs = [self.wait(self.start("true", "--name", "twin"))["id"] for _ in range(5)]
        self.assertEqual([event["run"] for event in self.objects("audit", "--filter", "event:run.end")], runs)
        self.assert_one_line(self.paddock("logs", "twin", status=1),
                             ", ".join(run[-6:] for run in reversed(runs)))

    def test_following_a_run_ends_with_it(self):
        run = self.start("paddock host true")
        follower = self.spawn("paddock", "audit", "-f", "--json", run)
        self.assertEqual(json.loads(follower.stdout.readline())["event"], "run.start")
        self.paddock("deny", self.await_request()["id"])
        self.assertEqual([json.loads(line)["event"] for line in follower.stdout if '"exec"' not in line],
                         ["request", "decision", "run.end"])
        self.assertEqual(follower.wait(PATIENCE), 0)

    def test_following_all_runs_takes_in_new_ones(self):
        follower = self.spawn("paddock", "audit", "-f", "--blocked")
        self.refused("unshare --user true")
        self.assertIn("unshare", follower.stdout.readline())
