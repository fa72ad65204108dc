import os
import signal
from pathlib import Path

from harness import IDLE, PATIENCE, PYTHON, Case, in_vm, until

WAIT_FOR_GO = "echo up; until [ -e go ]; do sleep 0.02; done"


class GitCase(Case):
    def setUp(self):
        super().setUp()
        self.make_repository()

    def add_remote(self):
        self.git("init", "-q", "--bare", self.outside / "origin.git")
        self.git("remote", "add", "origin", self.outside / "origin.git")
        self.git("push", "-q", "origin", "main", "main:feature")

    def configure(self, text):
        with open(self.home / ".gitconfig", "a") as settings:
            settings.write(text)


class Settings(GitCase):
    @in_vm
    def test_tracking_and_renaming_work_unasked(self):
        self.add_remote()
        self.inside("git checkout -q feature; git branch -m renamed; git branch gone origin/main; "
                    "git branch -D gone", "--no-ask")
        self.assertEqual(self.git("rev-parse", "--abbrev-ref", "renamed@{upstream}"), "origin/feature")
        self.assertEqual({(event["kind"], event["action"]) for event in self.events("last", "decision")},
                         {("file", "allow")})
        self.assertEqual(self.events("last", "repin") + list(self.work.glob(".git/*.lock")), [])

    def test_they_work_from_a_subfolder_and_in_a_linked_worktree(self):
        self.add_remote()
        self.git("worktree", "add", "-q", self.home / "mine")
        (self.home / "mine/web").mkdir()
        self.inside("git branch -u origin/feature", "--no-ask", cwd=self.home / "mine/web")
        self.assertEqual(self.git("config", "branch.mine.merge"), "refs/heads/feature")

    def test_any_other_key_is_a_request_that_shows_the_change(self):
        for key in "core.hooksPath", "core.fsmonitor":
            run = self.start(f"git config {key} tools/x")
            request = self.await_request()
            self.assertEqual((request["kind"], request["input"]),
                             ("file", {"path": f"{self.work}/.git/config",
                                       "changes": [f"+ {key.lower()} = tools/x"]}))
            self.assertIn(f"change     + {key.lower()} = tools/x", self.paddock("requests").stdout)
            self.paddock("deny", request["id"])
            self.assertNotEqual(self.wait(run)["exitCode"], 0)
            self.git("config", key, status=1)

    def test_an_approved_change_is_made_and_the_pin_holds(self):
        run = self.start("git config user.name Other && git config user.name && ! echo x >> .git/config")
        self.paddock("approve", self.await_request()["id"])
        self.paddock("wait", run)
        self.assertTrue(self.logs(run).startswith("Other\n"))
        self.assertEqual(self.git("config", "--local", "user.name"), "Other")

    def test_whatever_changes_where_a_fetch_or_a_push_goes_is_a_request(self):
        self.add_remote()
        self.git("remote", "add", "fork", self.outside / "fork.git")
        self.git("branch", "-u", "origin/main")
        before = (self.work / ".git/config").read_text()
        for change in ("remote set-url origin https://example.net/x.git", "remote add up ../beside.git",
                       "remote set-url --push origin https://example.net/x.git", "remote rename origin up",
                       "remote remove fork", "config branch.main.remote fork", "branch -u origin/feature",
                       "config branch.main.pushRemote fork", "config remote.pushDefault fork",
                       "config remote.origin.push +main:feature", "config url.x.insteadOf /",
                       "config branch.new.remote https://example.net/x.git"):
            done = self.paddock("run", "--no-ask", "git", *change.split(), status=None)
            self.assertIn("asks nobody", done.stderr)
            self.assertEqual((self.work / ".git/config").read_text(), before, change)
        run = self.start("git remote set-url origin https://example.net/x.git")
        self.assertIn("+ remote.origin.url = https://example.net/x.git", str(self.answer("approve")["input"]))
        self.assertEqual(self.wait(run)["exitCode"], 0)
        self.assertEqual(self.git("remote", "get-url", "origin"), "https://example.net/x.git")

    def test_a_request_that_waits_locks_nothing_and_overwrites_nothing(self):
        run = self.start("git config user.name Other")
        request = self.await_request()["id"]
        self.git("config", "user.email", "new@example.org")
        self.assert_one_line(self.paddock("approve", request, status=1), "has changed")
        self.assertNotEqual(self.wait(run)["exitCode"], 0)
        self.assertEqual(self.git("config", "--local", "--get-regexp", "user"), "user.email new@example.org")

    def test_an_interrupted_or_killed_git_withdraws_its_request_and_leaves_no_lock(self):
        for number in signal.SIGINT, signal.SIGKILL:
            run = self.start(f"git config user.name Other; echo over; {IDLE}")
            self.await_request()
            os.kill(self.await_processes(run, "git")[0], number)
            self.await_output(run, "over")
            until(lambda: not self.objects("requests"), "the request to go")
            self.assertFalse((self.work / ".git/config.lock").exists())

    def test_a_run_that_is_killed_meanwhile_leaves_no_lock(self):
        run = self.start("git config user.name Other")
        self.await_request()
        self.paddock("kill", run)
        self.assertFalse((self.work / ".git/config.lock").exists())

    def test_a_lock_that_the_user_takes_meanwhile_is_waited_for_and_left_alone(self):
        lock = self.work / ".git/config.lock"
        for verb, status in ("deny", 255), ("approve", 0):
            run = self.start("git config user.name Other")
            request = self.await_request()["id"]
            lock.write_text("mine")
            self.paddock(verb, request)
            self.paddock("wait", "--timeout", "500ms", run, status=None)
            self.assertEqual((lock.read_text(), self.show(run)["state"]), ("mine", "running"))
            lock.unlink()
            self.assertEqual(self.wait(run)["exitCode"] != 0, status != 0)
        self.assertEqual(self.git("config", "user.name"), "Other")

    def test_git_init_asks_nothing_and_spoils_nothing(self):
        before = (self.work / ".git/config").read_text()
        self.inside("git init", "--no-ask")
        self.assertEqual((self.work / ".git/config").read_text(), before)

    def test_moving_a_submodule_fails_whole(self):
        self.make_repository(self.outside / "lib")
        self.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", self.outside / "lib",
                 "sub/lib")
        self.git("commit", "-qm", "Lib")
        for move in "sub/lib sub/moved", "sub other":
            self.refused(f"git mv {move}", "--no-ask")
            self.assertEqual(self.git("status", "--porcelain"), "", move)
            self.assertEqual(self.git("log", "--format=%s", cwd=self.work / "sub/lib"), "Start")

    def test_git_sees_a_hidden_file_unchanged_in_every_mode(self):
        self.command("sh", "-ec", "mkdir keys; echo x > keys/a; echo y > other")
        self.git("add", ".")
        self.git("commit", "-qm", "Keys")
        for mode in "review", "worktree", "live":
            seen = self.inside("cat README; git status -s; echo z >> other; git add -A; "
                               "git commit -qam Mine; "
                               "git show --format= --name-only", "--mode", mode, "--hide=README",
                               "--hide=keys")
            self.assertEqual(seen, "other\n", mode)
        self.assertEqual(self.git("ls-files", "-v").split(), ["H", "README", "H", "keys/a", "H", "other"])

    def test_a_hidden_file_is_the_users_again_after_the_last_run_even_if_that_is_lost(self):
        first, second = (self.start(IDLE, "--hide", "README") for _ in range(2))
        self.paddock("kill", first)
        self.assertEqual(self.git("ls-files", "-v"), "S README")
        os.kill(self.show(second)["keeperPid"], signal.SIGKILL)
        self.wait(second)
        self.assertEqual(self.git("ls-files", "-v"), "H README")

    def test_a_wildcard_is_not_taken_to_hide_anything(self):
        self.assert_one_line(self.paddock("run", *self.policy(files={"hide": ["*.pem"]}), "true", status=125),
                             "files.hide *.pem", "wildcards")

    def test_ssh_takes_the_systems_included_settings(self):
        (self.outside / "ssh_config").write_text("Include more/*.conf\nHost *\n  Port 2200\n")
        (self.outside / "more").mkdir()
        (self.outside / "more/a.conf").write_text("Host shop\n  User keeper\n")
        # As root's files do inside, this one fails ssh's check of owner and mode.
        (self.outside / "more/a.conf").chmod(0o666)
        done = self.command("unshare", "-Urm", "sh", "-ec",
                            f"mount --bind {self.outside} /etc/ssh; unshare -U --map-user=65534 "
                            "--map-group=65534 paddock run ssh -G shop", env={"PADDOCK_CGROUP": "none"})
        self.assertLessEqual({"user keeper", "port 2200"}, set(done.stdout.splitlines()))

    def test_other_renames_are_untouched(self):
        self.inside("git init -q /tmp/own; git -C /tmp/own config a.b c; touch config.lock; "
                    "python3 -c 'import os; os.rename(\"config.lock\", \"config\")'; test -e config")

    def test_global_ignores_and_conditional_includes_apply_as_outside(self):
        (self.home / ".config/git").mkdir(parents=True)
        (self.home / ".config/git/ignore").write_text("*.swp\n")
        (self.home / "work.inc").write_text("[user]\n\temail = work@example.org\n")
        (self.home / "other.inc").write_text("[user]\n\temail = other@example.org\n")
        self.configure('[includeIf "gitdir:~/shop/"]\n\tpath = work.inc\n'
                       '[includeIf "gitdir:./elsewhere/"]\n\tpath = ~/other.inc\n')
        script = "touch a.swp b.tmp; git status --porcelain; git config user.email"
        self.assertEqual(self.inside(script), "?? b.tmp\nwork@example.org\n")
        (self.home / "ignores").write_text("*.tmp\n")
        self.configure("[core]\n\texcludesFile = ~/ignores\n")
        self.assertEqual(self.inside(script), self.command("sh", "-c", script).stdout)


class Guards(GitCase):
    def await_pinned(self, run):
        mounts = Path(f"/proc/{self.await_processes(run, 'paddock-init')[0]}/mountinfo")
        until(lambda: f" {self.work}/.git/config ro," in mounts.read_text(), "the pin")

    def finish(self, run):
        until(lambda: self.events(run, "repin"), "the guard to be restored")
        (self.work / "go").touch()
        self.wait(run)
        return self.logs(run)

    @in_vm
    def test_the_pin_holds_after_the_host_pushes(self):
        self.add_remote()
        run = self.start(f"{WAIT_FOR_GO}; echo x >> .git/config; git config branch.main.remote; "
                         "git branch -m renamed && echo renamed")
        self.await_output(run, "up")
        self.git("push", "-qu", "origin", "main")
        self.await_pinned(run)
        self.assertRegex(self.finish(run), "Read-only file system\norigin\nrenamed\n")

    def test_the_pin_holds_through_a_burst_of_replacements(self):
        run = self.start(f"{WAIT_FOR_GO}; echo x >> .git/config")
        self.await_output(run, "up")
        self.command(PYTHON, "-c", "import os, shutil\nfor _ in range(2000):\n"
                     "  shutil.copy('.git/config', '.git/new'); os.rename('.git/new', '.git/config')")
        self.await_pinned(run)
        self.assertIn("Read-only", self.finish(run))

    def test_a_mask_holds_however_an_editor_saves(self):
        secret, draft, backup = (self.work / name for name in (".env", ".env.new", ".env~"))
        for save in (lambda: (draft.write_text("secret"), draft.rename(secret)),
                     lambda: (secret.rename(backup), secret.write_text("secret")),
                     lambda: (secret.unlink(), secret.write_text("secret"))):
            secret.write_text("secret")
            (self.work / "go").unlink(missing_ok=True)
            run = self.start(f"{WAIT_FOR_GO}; cat .env; echo x > .env", "--hide", ".env")
            self.await_output(run, "up")
            save()
            self.assertNotIn("secret", self.finish(run))
            self.assertEqual(secret.read_text(), "secret")

    def test_a_read_only_file_and_a_hidden_folder_hold_too(self):
        (self.work / "keys").mkdir()
        run = self.start(f"{WAIT_FOR_GO}; ls keys; touch keys/new; echo x > README",
                         "--hide", "keys", "--read", "README")
        self.await_output(run, "up")
        self.command("sh", "-ec", "mkdir k; touch k/secret; mv -T k keys; echo new > r; mv r README")
        until(lambda: len({path for event in self.events(run, "repin") for path in event["paths"]}) == 2,
              "both guards")
        self.assertEqual(self.finish(run).count("Read-only"), 2)
        self.assertNotIn("secret", self.logs(run))

    def test_a_guard_that_cannot_be_restored_ends_the_run(self):
        self.command(*self.without("EPERM", "setns"), "paddock", "run", "-d", *IDLE.split())
        self.git("config", "a.b", "c")
        self.assertEqual(self.wait("last")["endReason"], "killed")
        self.assertIn("cannot be guarded again", self.events("last", "repin")[0]["reason"])


class Flags(GitCase):
    def flags_after(self, script, command="git status", between=lambda: None):
        (self.work / "go").unlink(missing_ok=True)
        run = self.start(f"set -e; {script}; {WAIT_FOR_GO}; paddock host {command}")
        self.await_output(run, "up")
        between()
        (self.work / "go").touch()
        flags = self.await_request()["flags"]
        self.paddock("kill", run)
        return " ".join(flags)

    def test_an_untouched_repository_and_inert_changes_are_not_flagged(self):
        (self.work / ".git/hooks/pre-push").write_text("#!/bin/sh\n")
        (self.work / ".git/hooks/pre-push").chmod(0o755)
        self.make_repository(self.work / "vendor/lib")
        self.assertEqual(self.flags_after("git config branch.main.merge refs/heads/main"), "")

    def test_a_new_nested_or_bare_repository_is_flagged_for_git_only(self):
        self.assertIn("a/b/c/d/e/.git/config", self.flags_after("git init -q a/b/c/d/e"))
        self.assertIn("new or not pinned", self.flags_after("git init -q b", "sh -c 'true; git fetch'"))
        self.assertEqual(self.flags_after("git init -q c", "uname"), "")
        self.assertIn("bare/config", self.flags_after("git init -q --bare bare", "git -C bare log"))

    def test_a_repository_that_git_may_take_for_a_remote_is_flagged(self):
        self.assertIn("may take for a remote", self.flags_after("git init -q --bare up", "git push up"))

    def test_changed_config_is_flagged(self):
        self.assertIn("+ core.pager = x",
                      self.flags_after("true", between=lambda: self.git("config", "core.pager", "x")))

    def test_hooks_that_git_would_run_from_the_tree_are_flagged(self):
        (self.work / "hooks").mkdir()
        (self.work / "hooks/pre-push").write_text("#!/bin/sh\n")
        (self.work / "hooks/pre-push").chmod(0o755)
        (self.work / ".git/hooks/pre-commit").symlink_to("../../hooks/pre-push")
        self.assertIn("pre-commit, a hook", self.flags_after("true"))
        self.git("config", "core.hooksPath", "hooks")
        self.git("config", "include.path", "../README")
        (self.work / "README").write_text("")
        self.assertRegex(self.flags_after("true"), "README, which git's config includes.*hooks/pre-push")


class Signing(GitCase):
    def setUp(self):
        super().setUp()
        self.key = self.home / ".ssh/id_test"
        self.key.parent.mkdir()
        self.command("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", self.key)
        self.public = self.key.with_suffix(".pub").read_text().strip()
        (self.home / "signers").write_text(f"test@example.org {self.public}\n")
        self.configure('[commit]\n\tgpgSign = true\n[gpg]\n\tformat = ssh\n'
                       '[gpg "ssh"]\n\tallowedSignersFile = ~/signers\n')

    def use_key_file(self):
        self.configure("[user]\n\tsigningKey = ~/.ssh/id_test\n")

    def commit_with_approval(self, script="true"):
        run = self.start(f"git commit -q --allow-empty -m Signed && {script}")
        request = self.await_request()
        self.paddock("approve", request["id"])
        self.assertEqual(self.wait(run)["exitCode"], 0, self.logs(run))
        self.assertEqual(self.git("log", "-1", "--format=%s %G?"), "Signed G")
        return request

    def test_a_commit_is_signed_on_the_host_and_verifies_inside(self):
        self.use_key_file()
        request = self.commit_with_approval("test ! -e ~/.ssh && git verify-commit HEAD")
        self.assertEqual((request["kind"], request["input"]["signs"], request["flags"]),
                         ("host", "commit", []))
        self.assertTrue(request["input"]["payload"].endswith("\n\nSigned\n"))
        self.assertEqual(list(self.state.glob("runs/*/signing")), [])

    def test_a_tag_is_signed(self):
        self.use_key_file()
        run = self.start("git tag -sm Release v1")
        self.assertEqual(self.await_request()["input"]["signs"], "tag")
        self.assertIn("SIGN with your key", self.paddock("requests").stdout)
        self.paddock("approve", self.await_request()["id"])
        self.paddock("wait", run)
        self.git("verify-tag", "v1")

    def test_a_commit_is_never_silently_unsigned(self):
        self.use_key_file()
        self.assertIn("not signed", self.refused("git commit -q --allow-empty -m Unsigned", "--no-ask"))
        self.assertEqual(self.git("log", "-1", "--format=%s"), "Start")

    def test_nothing_else_can_be_signed_and_with_no_other_key(self):
        self.use_key_file()
        signer = "$(git config gpg.ssh.program) -Y sign"
        self.command("cp", self.key, self.outside / "other")
        for script in (f"{signer} -n git -f {self.key} README", f"{signer} -n file -f {self.key} object",
                       f"{signer} -n git -f {self.outside}/other object"):
            self.assertRegex(self.refused(f"git cat-file commit HEAD > object; {script}"),
                             "only a commit or a tag|not one that your git settings name")
        self.assertEqual(self.objects("audit", "--filter", "event:request"), [])

    def test_a_key_in_an_agent_signs_and_the_agent_stays_outside(self):
        socket = self.env["SSH_AUTH_SOCK"] = str(self.outside / "agent")
        self.spawn("ssh-agent", "-Da", socket)
        until(lambda: os.path.exists(socket), "the agent")
        self.command("ssh-add", self.key)
        self.key.unlink()
        self.configure('[gpg "ssh"]\n\tdefaultKeyCommand = ssh-add -L\n')
        self.commit_with_approval(f"! SSH_AUTH_SOCK={socket} ssh-add -l")
        self.configure(f"[user]\n\tsigningKey = key::{self.public}\n")
        self.commit_with_approval()

    def test_gpg_signs_on_the_host(self):
        self.configure("[gpg]\n\tformat = openpgp\n")
        self.addCleanup(self.command, "gpgconf", "--kill", "all")
        self.command("gpg", "--batch", "--passphrase", "", "--quick-gen-key", "Test <test@example.org>",
                     "ed25519")
        self.commit_with_approval("test ! -e ~/.gnupg")

    def test_a_passphrase_is_asked_for_on_a_private_terminal(self):
        self.use_key_file()
        self.command("ssh-keygen", "-qp", "-P", "", "-N", "dummy-phrase", "-f", self.key)
        run = self.spawn("paddock", "run", "git", "commit", "-q", "--allow-empty", "-m", "Signed")
        self.paddock("approve", self.await_request()["id"])
        until(lambda: self.await_request("running")["needsInput"], "the prompt")
        terminal = self.terminal("paddock")
        terminal.expect("host sign", "needs input")
        terminal.press("j", "Enter")
        terminal.expect("Enter passphrase")
        terminal.press("dummy-phrase", "Enter")
        self.assertIn("paddock attach", run.communicate(timeout=PATIENCE)[1])
        terminal.expect("1 Runs", "done")
        self.assertEqual(self.git("log", "-1", "--format=%G?"), "G")
        for path in self.state.glob("runs/*/*.*"):
            self.assertNotRegex(path.read_bytes(), b"dummy-phrase|Enter passphrase")
