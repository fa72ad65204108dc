"""Commands that are typed as usual, and run on the host."""

from dashboard import DashboardCase
from harness import in_vm, until


class Forward(DashboardCase):
    def setUp(self):
        super().setUp()
        self.make_repository()
        self.bare = self.outside / "shop.git"
        self.git("init", "-q", "--bare", self.bare)
        self.git("remote", "add", "origin", self.bare)
        self.rules = self.forwarding("git push *", "ask")

    def forwarding(self, match, action):
        return self.policy({"on": "host", "match": match, "action": action, "forward": True},
                           name=f"{action}.json")

    def arrived(self):
        return self.git("for-each-ref", "--format=%(subject)", cwd=self.bare)

    def hook(self, name, script, folder=".git/hooks"):
        path = self.work / folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def test_a_plain_push_is_denied_and_then_approved_in_the_dashboard(self):
        run = self.start("git commit -qm Fix --allow-empty; git push origin main; echo status $?; "
                         "git push -u origin main", *self.rules)
        terminal = self.dashboard()
        self.open_card(terminal)
        terminal.expect("OUTSIDE THE SANDBOX", "[git] [push] [origin] [main]", "git push * (", "hooks")
        terminal.press("n")
        self.await_output(run, "status 126")
        self.assertEqual(self.arrived(), "")
        terminal.expect("git push -u origin")
        self.open_card(terminal)
        self.allow(terminal)
        self.assertEqual((self.wait(run)["exitCode"], self.arrived()), (0, "Fix"))

    def test_no_rule_answers_a_push_that_would_run_the_runs_own_code(self):
        self.inside("git init -q --bare r.git; echo gitdir: $PWD/r.git > link")
        for words in ("file://$PWD/r.git main", "file://$PWD/%72.git main", "--repo=./r.git --all",
                      "./link main", "--rece=id origin main"):
            self.assertIn("denied", self.refused(f"git push {words}", "--no-ask",
                                                 *self.forwarding("git push *", "allow")))

    def test_granting_one_push_does_not_grant_a_forced_one(self):
        self.start("git push origin main; git push --force origin main", *self.rules)
        self.assertEqual(self.answer("approve", "--scope", "always")["pattern"], "git push origin main")
        until(lambda: "--force" in self.await_request()["input"]["argv"], "the forced push")

    @in_vm
    def test_the_pre_push_hook_runs_inside_as_git_would_run_it_and_no_hook_runs_on_the_host(self):
        self.git("push", "-qu", "origin", "main")
        before = self.git("rev-parse", "HEAD")
        self.git("commit", "-qm", "Fix", "--allow-empty")
        self.git("config", "core.hooksPath", "hooks")
        self.hook("pre-push", 'echo "${PADDOCK_RUN:-host} $* $(cat)" >> told', "hooks")
        self.hook("reference-transaction", f"touch {self.outside}/escaped; true", "hooks")
        self.inside("cd hooks; git push -q", *self.forwarding("git push *", "allow"), "--no-ask")
        self.assertEqual((self.work / "told").read_text().split(),
                         [self.show("last")["id"], "origin", str(self.bare), "refs/heads/main",
                          self.git("rev-parse", "HEAD"), "refs/heads/main", before])
        self.assertEqual((self.arrived(), (self.outside / "escaped").exists()), ("Fix", False))

    def test_a_hook_that_fails_stops_the_push_before_anybody_is_asked(self):
        self.hook("pre-push", "echo tests fail >&2; exit 1")
        for remote in "origin", self.bare:
            self.assertIn("tests fail", self.refused(f"git push {remote} main", *self.rules))
            self.assertEqual(self.decisions("last", "host"), [])
        self.inside("git push -q --no-verify origin main", *self.forwarding("git push *", "allow"))
        self.assertEqual(self.arrived(), "Start")

    def test_the_users_global_hooks_run_inside(self):
        self.hook("pre-push", "echo a secret >&2; exit 1", self.home / "hooks")
        self.git("config", "--global", "core.hooksPath", "~/hooks")
        self.assertIn("a secret",
                      self.refused("git push origin main", *self.forwarding("git push *", "allow")))
        self.assertIn("Read-only", self.refused("touch ~/hooks/pre-commit"))
        self.assertEqual(self.arrived(), "")

    def test_a_link_that_a_run_could_have_made_brings_no_folder_along(self):
        (self.home / "private").mkdir()
        (self.home / "dotfiles").mkdir()
        self.git("config", "--global", "core.hooksPath", "~/dotfiles/hooks")
        self.inside("ln -s ../private hooks", cwd=self.home / "dotfiles")
        self.assertIn("without your hooks", self.refused("ls ~/private"))

    def test_a_push_of_another_repository_is_not_taken_for_the_workspaces(self):
        rules = self.forwarding("git push *", "allow")
        self.refused("git init -q /tmp/other; GIT_DIR=/tmp/other/.git git push origin main", *rules)
        self.assertEqual(self.arrived(), "")
        self.inside("GIT_DIR=.git git push -q origin main", *rules)
        self.assertEqual(self.arrived(), "Start")

    def test_a_login_shell_forwards_too(self):
        self.inside("bash -lc 'git push -q origin main'", *self.forwarding("git push *", "allow"))
        self.assertEqual(self.arrived(), "Start")
        self.assertEqual(self.inside("cat /etc/profile", "--hide", "/etc/profile"), "")

    def test_it_takes_no_more_of_a_pipe_than_it_reads(self):
        rules = self.forwarding("git push *", "allow")
        self.inside("seq 3 | while read n; do git push -q origin main:refs/heads/$n; done", *rules)
        self.assertEqual(self.arrived().split(), ["Start"] * 3)
        rules = self.policy(defaults={"host": "allow"})
        self.assertEqual(self.inside("seq 3 | { paddock host head -c2; echo and; cat; }", *rules),
                         "1\nand\n2\n3\n")
        self.assertEqual(self.inside("seq 300000 | paddock host cksum", *rules),
                         self.command("sh", "-c", "seq 300000 | cksum").stdout)

    def test_other_uses_run_inside_and_are_journalled_once(self):
        self.inside("echo x > README; git --no-pager stash push -q; git clone -q . /tmp/copy; cd /tmp/copy; "
                    "git push -q origin HEAD:other", *self.rules, "--no-ask")
        self.assertEqual(self.decisions("last", "host"), [])
        self.assertEqual(sum("--no-pager" in each["input"]["argv"]
                             for each in self.decisions("last", "exec")), 1)

    def test_leading_options_are_forwarded_too_and_a_careful_push_asks_once(self):
        run = self.start("git -C . push --force origin main", *self.rules, "--policy", "careful")
        self.assertEqual(self.answer("approve")["kind"], "host")
        self.assertEqual((self.wait(run)["exitCode"], self.arrived()), (0, "Start"))

    def test_a_rule_against_the_exec_holds_for_a_forwarded_command(self):
        self.refused("git push origin main", *self.forwarding("git push *", "allow"),
                     *self.policy(("exec", "git push *", "deny")))
        self.assertEqual(self.arrived(), "")

    def test_any_program_is_forwarded_with_its_stdio_but_only_in_live_mode(self):
        (self.outside / "note").write_text("from the host\n")
        rules = self.forwarding("cat *", "allow")
        self.assertEqual(self.inside(f"echo piped | cat {self.outside}/note -", *rules),
                         "from the host\npiped\n")
        self.assertIn("No such file", self.refused(f"cat {self.outside}/note", *rules, "--mode", "scratch"))
