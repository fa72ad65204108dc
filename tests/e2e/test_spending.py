"""Tokens, cost and budgets."""

from harness import once_is_enough, until
from team import TeamCase

KEYS = "tokensIn", "tokensOut", "tokensCached", "cost"


class Spending(TeamCase):
    def spent(self, run):
        return [self.show(run)[key] for key in KEYS]

    def await_usage(self, wanted, *flags):
        def found():
            return [[row[key] for key in KEYS] for row in self.objects("usage", *flags)]
        until(lambda: found() == wanted, found)

    def test_it_is_counted_for_each_run_and_summed_even_once_that_is_removed(self):
        first = self.finished("spend 100000; spend 50000")
        self.assertEqual((self.spent(first), self.show(first)["contextPercent"]),
                         ([150000, 15000, 200, 0.22502], 27.6))
        self.make_repository(other := self.home / "other")
        self.await_attention(self.new("spend 1000", cwd=other), "done")
        today = self.show(first)["attentionSince"][:10]
        self.paddock("kill", first)
        self.paddock("rm", first)
        self.await_usage([[151000, 15100, 300, 0.22653]], "--by", "agent")
        self.assertEqual({(row["day"], row["workspace"], row["agent"]) for row in self.objects("usage")},
                         {(today, str(folder), "bot") for folder in (self.work, other)})
        self.assertRegex(self.paddock("usage").stdout,
                         r"(?s)DAY.*WORKSPACE.*other.*AGENT.*bot +151k +15.1k +300 +\$0.23")
        self.assertEqual(self.objects("usage", "--since", "2999-01-01"), [])
        self.assert_one_line(self.paddock("usage", "--by", "colour", status=2), "workspace")

    @once_is_enough
    def test_a_run_that_is_continued_counts_its_own_and_knows_what_came_before(self):
        self.paddock("stop", self.finished("spend 1000", "--name", "job"))
        run = self.await_attention(self.paddock("continue", "job", "spend 2000").stdout.strip(), "done")
        self.assertEqual((run["tokensIn"], run["earlier"]["tokensIn"]), (2000, 1000))
        self.await_usage([[3000, 300, 200, 0.00452]], "--by", "name")

    def test_an_unknown_price_is_unknown_until_the_user_gives_one(self):
        run = self.finished("spend 1000 own-model")
        self.assertEqual(self.spent(run), [1000, 100, 100, None])
        self.assertRegex(self.paddock("show", run).stdout, "cost +unknown")
        self.await_usage([[1000, 100, 100, None]])
        self.configure("prices.json", {"models": {"own-model": {"input": 2, "output": 10, "cacheRead": 0},
                                                  "claude-haiku-4-5": {"input": 0, "output": 0}}})
        self.assertEqual(self.spent(self.finished("spend 1000 own-model; spend 1000"))[3], 0.003)
        self.configure("prices.json", {"models": {"own-model": {"input": "2", "output": 10}}})
        self.assert_one_line(self.paddock("new", "spend 1", status=125), "prices.json", "no quotes")

    def test_a_budget_holds_the_next_call_until_a_person_raises_it_or_stops(self):
        for budget, shown in ("20k", "20k tokens"), ("$0.03", "$0.03"):
            run = self.new("spend 10000; run true; spend 10000; run touch over; spend 30000; run touch far",
                           "--budget", budget)
            request = self.await_request()
            self.assertEqual((request["kind"], request["input"]["budget"], self.show(run)["attention"]),
                             ("budget", shown, "approval"))
            self.assertEqual(self.objects("diff", run), [])
            self.paddock("approve", request["id"])
            self.answer("deny")
            self.assertEqual(self.wait(run)["endReason"], "stopped")
            self.assertEqual([each["path"] for each in self.objects("diff", run)], ["over"])

    def test_a_budget_in_money_asks_when_it_cannot_count(self):
        run = self.new("spend 10 own-model; run true; run true", "--budget", "$5")
        self.assertIn("own-model", self.answer("approve")["input"]["problem"])
        self.await_attention(run, "done")
