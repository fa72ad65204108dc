"""Publishing a run's work, through the real gh."""

import json

from forge import ADDRESS, Forge
from harness import once_is_enough, until
from landing import LandingCase

TASK = "say Add a cart\n\nIt must keep its items.; run echo b > b"


class PullRequests(LandingCase):
    def setUp(self):
        super().setUp()
        self.forge = Forge(self)

    def remote(self, *argv):
        return self.git("--git-dir", self.forge.bare, *argv)

    def test_it_is_pushed_under_a_readable_name_with_a_text_from_the_task(self):
        run = self.finished(TASK + "; say All done.", "--name", "add-cart", "--check", "true")
        self.await_work(run, check="pass")
        before = self.git("rev-parse", "HEAD"), self.git("branch"), self.git("status", "--porcelain")
        self.assertIn(f"Opened #1, from paddock/add-cart into main: {ADDRESS}/pull/1",
                      self.paddock("pr", run).stdout)
        [pull] = self.forge.pulls
        self.assertEqual((pull["headRefName"], pull["baseRefName"], pull["title"]),
                         ("paddock/add-cart", "main", "Say Add a cart"))
        for part in "It must keep its items.", "All done.", "`true` passed":
            self.assertIn(part, pull["body"])
        self.assertEqual(self.remote("show", "paddock/add-cart:b"), "b")
        self.assertEqual((self.git("rev-parse", "HEAD"), self.git("branch"),
                          self.git("status", "--porcelain")), before)
        self.await_work(run, pullRequest={"number": 1, "state": "open"})

    @once_is_enough
    def test_later_work_and_a_sync_update_it_without_force(self):
        run = self.finished(TASK, "--name", "cart")
        self.paddock("pr", "--draft", run)
        first = self.remote("rev-parse", "paddock/cart")
        self.assertIn("Nothing new", self.paddock("pr", run).stdout)
        self.commit("echo m > m")
        self.git("push", "-q")
        self.paddock("sync", run)
        self.reply(run, "run echo c > c")
        until(lambda: self.work_of(run)["pullRequest"].get("behind"), "that it is not pushed")
        self.assertIn("Updated #1", self.paddock("pr", run, "--title", "Cart", "--body", "Words").stdout)
        self.remote("merge-base", "--is-ancestor", first, "paddock/cart")
        self.assertEqual(self.remote("diff", "--name-only", "main...paddock/cart").split(), ["b", "c"])
        self.assertEqual([(each["title"], each["body"], each["isDraft"]) for each in self.forge.pulls],
                         [("Cart", "Words", True)])

    @once_is_enough
    def test_a_commit_that_the_user_has_dropped_is_not_pushed(self):
        run = self.finished(TASK, "--name", "cart")
        self.commit("echo oops > oops", "Dropped")
        self.paddock("sync", run)
        self.git("reset", "-q", "--hard", "HEAD~")
        self.assertIn("which main no longer has", self.paddock("pr", run, status=1).stderr)
        self.paddock("sync", run)
        self.paddock("pr", run)
        self.assertNotIn("Dropped", self.remote("log", "paddock/cart"))

    def test_nothing_is_pushed_to_a_request_that_has_been_merged(self):
        run = self.finished(TASK, "--name", "cart")
        self.paddock("pr", run)
        first, self.forge.pulls[0]["state"] = self.remote("rev-parse", "paddock/cart"), "MERGED"
        self.reply(run, "run echo c > c")
        self.assertIn("#1 has been merged", self.paddock("pr", run, status=1).stderr)
        self.assertEqual(self.remote("rev-parse", "paddock/cart"), first)

    def test_a_branch_of_that_name_is_left_alone(self):
        self.git("push", "-q", "origin", "main:refs/heads/paddock/cart")
        run = self.change("echo b > b", "--name", "cart")
        self.assertIn("already", self.paddock("pr", run, "--branch", "paddock/cart", status=1).stderr)
        self.paddock("pr", run, "--branch", "main", status=1)
        self.assertEqual(self.result("pr", run)["branch"], f"paddock/cart-{run[-6:]}")
        self.assertEqual(self.remote("rev-parse", "paddock/cart"), self.git("rev-parse", "main"))
        self.paddock("rm", run)

    def test_the_text_is_edited_first_at_a_terminal(self):
        run = self.finished(TASK)
        self.terminal(f"paddock pr {run}", EDITOR="sed -i d").expect("nothing was published", "[exit 1]")
        self.assertEqual(self.remote("branch"), "* main")
        self.terminal(f"paddock pr {run}", EDITOR="sed -i '1s/.*/My title/'").expect("Opened #1", "[exit 0]")
        self.assertEqual(self.forge.pulls[0]["title"], "My title")

    def test_its_checks_show_and_its_comments_go_to_the_agent_once(self):
        run = self.finished(TASK)
        self.paddock("pr", run)
        self.forge.checks = ["SUCCESS", "FAILURE"]
        self.forge.comments = [{"id": 5, "path": "b", "line": 1, "body": "Rename it",
                                "user": {"login": "reviewer"}}]
        terminal = self.dashboard(130)
        terminal.expect("#1 fail", "new comments")
        terminal.press("d")
        terminal.expect("reviewer: Rename it")
        terminal.press("C")
        until(lambda: self.prompts(run), "the prompt")
        self.assertIn("b:1, by reviewer:\n> b\nRename it", self.prompts(run)[0])
        terminal.expect("Sent 1 comment")
        self.assertEqual(self.objects("comment", run, "--fetch"), [])

    def test_a_forge_that_fails_can_be_tried_again(self):
        run = self.change("echo b > b", "--name", "cart")
        self.assertIn("is pushed", self.paddock("pr", run, status=1, env={"GH_HOST": "other.test"}).stderr)
        pushed = self.remote("rev-parse", "paddock/cart")
        self.assertIn("Opened #1", self.paddock("pr", run).stdout)
        self.assertEqual(self.remote("rev-parse", "paddock/cart"), pushed)

    def test_a_commit_whose_push_was_refused_never_goes_out(self):
        hook = self.work / ".git/hooks/pre-push"
        hook.write_text("#!/bin/sh\nexit 1\n")
        hook.chmod(0o755)
        run = self.finished("run echo x > leak && echo b > b", "--name", "cart")
        self.paddock("pr", run, status=1)
        hook.unlink()
        self.reply(run, "run rm leak")
        self.paddock("pr", run)
        self.assertEqual(self.remote("log", "--format=%s", "paddock/cart", "--", "leak"), "")

    def test_glab_is_given_the_same(self):
        program = self.home / "bin/glab"
        view = {"iid": 4, "state": "opened", "web_url": "https://lab.test/a/b/-/merge_requests/4",
                "head_pipeline": {"status": "running"}}
        program.write_text(f"#!/bin/sh\necho \"$*\" >> {self.outside}/asked\n"
                           f"case $2 in create) echo {view['web_url']};; view) echo '{json.dumps(view)}';; "
                           "esac\n")
        program.chmod(0o755)
        run = self.change("echo b > b", "--name", "cart")
        self.paddock("pr", run, "--forge", "glab", "--title", "Cart")
        self.assertIn("mr create --yes --source-branch paddock/cart --target-branch main --title Cart",
                      (self.outside / "asked").read_text())
        self.assertEqual(self.work_of(run)["pullRequest"],
                         {"number": 4, "state": "open", "checks": "running"})

    def test_an_agents_own_push_and_pull_request_take_one_card_each(self):
        rules = [{"on": "host", "match": match, "action": "ask", "forward": True}
                 for match in ("git push *", "gh *")]
        run = self.start("git checkout -qb cart && echo b > b && git add b && git commit -qm 'Add b' && "
                         "git update-ref refs/remotes/origin/main HEAD && git push -u origin cart && "
                         "git update-ref refs/remotes/origin/main HEAD~ && "
                         "gh pr create --title Cart --body Words",
                         "--mode", "worktree", *self.policy(*rules))
        for word in "push", "create":
            request = until(lambda: next((each for each in self.objects("requests")
                                          if each["state"] == "pending"
                                          and word in each["input"]["argv"]), None), lambda: self.logs(run))
            self.assertEqual([line.split(" ", 1)[1] for line in request["input"]["commits"]], ["Add b"])
            self.paddock("approve", request["id"])
        self.assertEqual(self.wait(run)["exitCode"], 0, self.logs(run))
        self.assertEqual((self.remote("show", "cart:b"), self.forge.pulls[0]["headRefName"]), ("b", "cart"))
        self.assertEqual(len(self.decisions(run, "host")), 2)
