"""Syncing a worktree with the user's branch, and merging it into that."""

import os
import random
import signal
import time

from harness import descendants, once_is_enough, until
from landing import LandingCase
from workspaces import AWAIT_GO, as_git_sees, seeds, snapshot

IDLE = "sleep 600"


def edit(number, word, path="notes"):
    return f"sed -i 's/^line {number}$/{word}/' {path}"


class Merging(LandingCase):
    def test_commits_and_what_is_loose_land_as_the_users_own(self):
        run = self.change("echo b > b; git add b; "
                          "git -c user.name=Bot -c user.email=bot@example.org commit -qm 'Add b';"
                          f"{edit(3, 'three')}; echo c > c; rm src/a.c; mkdir build; echo o > build/o")
        said = self.paddock("merge", "-m", "The rest", run).stdout
        self.assertIn("Merged 2 commits into main, changing 4 files", said)
        self.assertEqual(self.subjects(), ["The rest", "Add b", "More", "Start"])
        self.assertEqual(self.git("log", "-2", "--format=%cn %ce").splitlines(),
                         ["Test test@example.org"] * 2)
        self.assertEqual(self.git("status", "--porcelain", "--ignored"), "")
        self.assertEqual(self.git("branch", "--format=%(refname)"), "refs/heads/main")
        self.assertEqual(self.git("ls-files").split(), [".gitignore", "README", "b", "c", "notes"])
        self.assertEqual(self.work_of(run)["merges"], "merged")
        self.assertIn("nothing to merge", self.paddock("merge", run).stdout)
        self.git("fsck", "--strict")
        self.paddock("rm", run)

    def test_no_library_is_loaded_from_the_runs_files(self):
        run = self.change("for name in seccomp.so.2 sqlite3.so.0 z.so.1; do echo broken > lib$name; done")
        self.env["LD_LIBRARY_PATH"] = f"{self.outside}:"
        self.assertIn("+broken", self.paddock("diff", run).stdout)
        self.assertIn("libseccomp.so.2", self.paddock("merge", "--dry-run", run).stdout)

    def test_a_squash_is_one_commit_that_is_named_for_the_task(self):
        run = self.finished("run echo b > b && git add b && git commit -qm First && echo c > c"
                            " && git add c && git commit -qm Second && echo d > d")
        self.paddock("merge", "--squash", run)
        self.assertEqual(len(self.subjects()), 3)
        self.assertIn("echo b", self.subjects()[0])
        self.assertEqual(self.git("show", "--format=", "--name-only").split(), ["b", "c", "d"])

    def test_it_lands_on_top_of_new_commits_and_keeps_uncommitted_work(self):
        run = self.change(f"{edit(3, 'three')}; echo b > b")
        self.commit(edit(10, "ten"))
        self.host(f"{edit(20, 'staged')}; git add notes")
        self.assertIn("unstage", self.paddock("merge", run, status=1).stderr)
        self.host(f"git reset -q; echo s > s; git add s; {edit(28, 'loose')}; echo u > u")
        before = self.git("diff", "--cached", "-U0").splitlines()[-1], self.git("diff",
                                                                                "-U0").splitlines()[-1]
        self.paddock("merge", run)
        self.assertEqual([word for word in self.read("notes").split("\n") if word and "line" not in word],
                         ["three", "ten", "staged", "loose"])
        self.assertEqual(self.host("git status --porcelain").splitlines(), [" M notes", "A  s", "?? u"])
        self.assertEqual((self.git("diff", "--cached", "-U0").splitlines()[-1],
                          self.git("diff", "-U0").splitlines()[-1]), before)
        self.assertEqual(self.git("diff", "--cached", "--numstat").splitlines(), ["1\t0\ts"])

    def test_a_conflict_changes_nothing(self):
        run = self.change(f"{edit(3, 'three')}; echo b > b")
        for script, cause in ((edit(3, "loose"), "notes"), ("git checkout -q .; echo mine > b", "b"),
                              (f"rm b; {edit(3, 'mine')}; git commit -qam Mine", "paddock sync")):
            self.host(script)
            before = snapshot(self.work), self.git("rev-parse", "HEAD"), self.git("status", "--porcelain")
            self.assertIn(cause, self.paddock("merge", run, status=1).stderr)
            self.assertEqual((snapshot(self.work), self.git("rev-parse", "HEAD"),
                              self.git("status", "--porcelain")),
                             before)
        self.assertEqual((self.work_of(run)["behind"], self.work_of(run)["merges"]), (1, "conflicts"))

    def test_undo_takes_back_commits_and_files_and_keeps_later_edits(self):
        run = self.change(f"{edit(3, 'three')}; echo b > b; rm README")
        before, head = snapshot(self.work), self.git("rev-parse", "HEAD")
        self.paddock("merge", run)
        self.paddock("merge", "--undo", run)
        self.assertEqual((snapshot(self.work), self.git("rev-parse", "HEAD")), (before, head))
        self.assertEqual((self.git("status", "--porcelain"), self.work_of(run)["merges"]), ("", "clean"))
        self.paddock("merge", run)
        self.host(edit(20, "later"))
        self.paddock("merge", "--undo", run)
        self.assertEqual(self.git("diff", "-U0").splitlines()[-2:], ["-line 20", "+later"])
        self.host("git checkout -q .")
        self.paddock("merge", run)
        self.commit("echo x > x")
        self.paddock("merge", "--undo", run, status=1)
        self.assertEqual(self.subjects()[0], "Mine")

    def test_the_users_hooks_run_and_can_refuse_it_and_the_runs_do_not(self):
        self.host("mkdir hooks; printf '#!/bin/sh\\necho \"Checked: yes\" >> \"$1\"\\n' > hooks/commit-msg;"
                  "printf '#!/bin/sh\\n! git diff --cached | grep -q ^+bad || "
                  "{ echo no bad words; exit 1; }\\n'"
                  "> hooks/pre-commit; chmod +x hooks/*; git add .; git commit -qm Hooks;"
                  "git config core.hooksPath hooks")
        bad = self.change("echo bad > b")
        self.assertIn("no bad words", self.paddock("merge", bad, status=1).stderr)
        self.assertEqual((self.subjects()[0], self.git("status", "--porcelain")), ("Hooks", ""))
        sly = self.change(f"echo 'touch {self.outside}/ran' >> hooks/pre-commit; "
                          f"echo 'touch {self.outside}/ran' >> hooks/commit-msg;"
                          "echo x > Makefile")
        done = self.paddock("merge", sly)
        self.assertIn("may execute hooks/pre-commit", done.stderr)
        self.assertIn("Checked: yes", self.git("log", "-1", "--format=%B"))
        self.assertFalse((self.outside / "ran").exists())

    def test_commits_are_signed_with_the_users_key(self):
        key = self.home / "key"
        self.command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        run = self.change("echo b > b; git add b; git commit -qm B; echo c > c")
        (self.home / "signers").write_text("test@example.org " + key.with_suffix(".pub").read_text())
        self.host(f"git config gpg.format ssh; git config user.signingKey {key}; "
                  "git config commit.gpgSign true;"
                  f"git config gpg.ssh.allowedSignersFile {self.home}/signers")
        self.paddock("merge", run)
        self.assertEqual(self.git("log", "-2", "--format=%G?").split(), ["G", "G"])

    def test_a_person_is_asked_about_risky_files_first(self):
        run = self.change("echo 'all:' > Makefile; echo {} > .mcp.json")
        terminal = self.terminal(f"paddock merge {run}")
        terminal.expect("may execute .mcp.json", "[y/N]")
        terminal.press("Enter")
        terminal.expect("nothing was changed", "[exit 1]")
        self.assertEqual(self.subjects()[0], "More")

    def test_a_dry_run_only_lists(self):
        run = self.change("echo b > b; git add b; git commit -qm 'Add b'")
        self.assertEqual(self.paddock("merge", "-n", run).stdout, "commit Add b\nchange b\n")
        self.assertEqual(self.subjects()[0], "More")

    @once_is_enough
    def test_a_live_run_is_merged_as_often_as_it_has_more(self):
        run = self.finished("run echo b > b && git add b && git commit -qm B && echo c > c")
        self.paddock("merge", run)
        self.await_work(run, merges="merged")
        self.reply(run, "run echo more >> c && echo d > d && git add d && git commit -qm D")
        self.await_work(run, merges="clean")
        self.paddock("merge", "-m", "More of c", run)
        self.assertEqual((self.read("c"), self.read("d"), self.subjects().count("B")),
                         ("c\nmore\n", "d\n", 1))
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.paddock("sync", run)
        self.assertEqual(self.changed(run), {})

    def test_one_at_work_is_merged_only_by_force(self):
        step, flags, _ = self.gate()
        run = self.new(f"run echo b > b; {step}", *flags)
        self.await_work(run, files=1)
        self.assertIn("still at work", self.paddock("merge", run, status=1).stderr)
        self.paddock("merge", "--force", run)
        self.assertEqual(self.read("b"), "b\n")

    def test_it_goes_to_the_branch_that_it_came_from(self):
        run = self.change("echo b > b")
        self.git("checkout", "-qb", "other")
        self.assertIn("not on main", self.paddock("merge", run).stderr)
        self.assertEqual((self.git("show", "main:b"), self.git("status", "--porcelain")), ("b", ""))

    def test_it_waits_for_a_rebase_or_a_merge_of_the_users(self):
        run = self.change("echo b > b")
        self.host("git checkout -qb other; echo o > o; git add o; git commit -qm O; git checkout -q main;"
                  "git merge -q --no-ff --no-commit other")
        self.assertIn("a merge", self.paddock("merge", run, status=1).stderr)
        self.assertFalse((self.work / "b").exists())

    @once_is_enough
    def test_several_are_each_synced_and_checked_first(self):
        check = "--check", "! { test -e b && test -e c; }"
        runs = [self.change(script, *check) for script in ("echo b > b", "echo c > c", f"{edit(3, 'x')}")]
        done = self.paddock("merge", *runs, status=1)
        self.assertIn("its check fails", done.stderr)
        self.assertEqual([(self.work / name).exists() for name in "bc"] + ["\nx\n" in self.read("notes")],
                         [True, False, True])
        self.assertEqual(list(self.changed(runs[1])), ["c"])
        self.paddock("merge", "--undo", runs[0], runs[2])
        self.assertEqual(self.subjects(), ["More", "Start"])

    def test_what_was_applied_before_is_no_obstacle(self):
        run = self.change(f"{edit(3, 'three')}; echo b > b")
        self.paddock("apply", run)
        self.paddock("merge", run)
        self.assertEqual((self.git("status", "--porcelain"), self.git("show", "HEAD:b")), ("", "b"))

    def test_a_run_is_kept_while_it_alone_has_some_of_its_work(self):
        for script in ("git checkout -qb side; echo s > s; git add s; git commit -qm S; git checkout -q main",
                       "true"):
            run = self.change(f"{script}; echo $$ > b")
            self.paddock("merge", run)
            if script == "true":
                self.git("reset", "-q", "--hard", "HEAD~")
            self.assertIn("--force", self.paddock("rm", run, status=1).stderr)
            self.commit("git rm -q --ignore-unmatch b; echo $$ > m")
        nested = self.change("git init -q lib; cd lib; echo x > x; git add x; git commit -qm X; cd ..;"
                             "git add lib 2>/dev/null; git commit -qm Lib")
        self.assertIn("repository of its own", self.paddock("merge", nested, status=1).stderr)

    def test_undo_does_not_strand_work_that_a_sync_builds_on(self):
        run = self.change("echo b > b")
        self.paddock("merge", run)
        self.paddock("sync", run)
        self.assertIn("rewind --undo", self.paddock("merge", "--undo", run, status=1).stderr)
        self.paddock("rewind", "--undo", run)
        self.paddock("merge", "--undo", run)
        self.assertEqual((list(self.changed(run)), self.subjects()[0]), (["b"], "More"))

    def test_neither_ignored_settings_nor_a_secret_in_a_message_lands(self):
        self.commit("echo .env >> .gitignore; echo PORT=1 > .env")
        key = {"TOKEN": "tok-0123456789abcdef"}
        run = self.change('echo $TOKEN > b; git add -f .env b; git commit -qm "Use $TOKEN"', "--secret",
                          "TOKEN", env=key)
        self.assertIn("b (it holds one of the run's secrets)", self.paddock("merge", run, env=key).stderr)
        self.assertEqual(self.git("log", "--format=%s", "--", ".env"), "")
        self.assertRegex(self.subjects()[0], r"^Use \*+$")

    def test_hooks_find_dependencies_and_neither_commit_those_nor_build_in_the_users_folders(self):
        self.commit("echo node_modules/ >> .gitignore; mkdir node_modules build .hooks; echo mine > build/o;"
                    "echo dep > node_modules/d; git config core.hooksPath .hooks; cd .hooks; "
                    "echo '#!/bin/sh -e\n"
                    "cat node_modules/d; mkdir -p build; echo hook > build/o; git add -A' > pre-commit;"
                    "chmod +x pre-commit; cd ..")
        (self.work / "build/o").write_text("mine\n")
        hooks = ";".join(f"printf '#!/bin/sh\\ntouch {self.outside}/ran' > .hooks/{name}"
                         for name in ("post-merge", "reference-transaction", "post-index-change"))
        self.paddock("merge", self.change(hooks + "; chmod +x .hooks/*"))
        self.assertEqual(len(self.git("show", "--format=", "--name-only").split()), 3)
        self.assertEqual((self.read("build/o"), (self.outside / "ran").exists()), ("mine\n", False))

    def test_a_branch_that_is_being_rebased_is_not_moved(self):
        run, tip = self.change("echo b > b"), self.git("rev-parse", "main")
        self.host("GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~ 2>/dev/null")
        self.assertIn("middle of a rebase", self.paddock("merge", run, status=1).stderr)
        self.assertEqual(self.git("rev-parse", "main"), tip)

    def test_a_merge_that_was_reworded_or_rebased_is_built_on(self):
        run = self.finished("run echo 1 > f")
        for number, script in enumerate(("git commit -q --amend -m Better",
                                         "git reset -q --hard HEAD~; git commit -q --allow-empty -m Mine;"
                                         "git cherry-pick HEAD@{2}"), 2):
            self.paddock("merge", run)
            self.host(script)
            self.reply(run, f"run echo {number} >> f")
        self.paddock("merge", run)
        self.assertEqual(self.read("f"), "1\n2\n3\n")
        self.assertEqual(self.subjects()[:4], ["Follow-up: Run echo 1 > f"] * 2 + ["Mine", "Better"])

    def test_a_commit_that_was_synced_and_then_dropped_does_not_come_back(self):
        run = self.finished("run echo z > z && git add z && git commit -qm Z")
        self.commit("echo oops > oops", "Dropped")
        self.paddock("sync", run)
        self.git("reset", "-q", "--hard", "HEAD~")
        self.paddock("sync", run)
        self.assertIn("keep their own messages", self.paddock("merge", "-m", "Unused", run).stderr)
        self.assertEqual(self.subjects()[:2], ["Z", "More"])

    def test_what_a_hook_has_changed_is_named(self):
        self.host("printf '#!/bin/sh\\necho tidy > f; git add f' > .git/hooks/pre-commit;"
                  "chmod +x .git/hooks/pre-commit")
        self.assertIn("your hooks have changed f;", self.paddock("merge", self.change("echo 1 > f")).stderr)

    def test_a_sparse_checkout_stays_sparse(self):
        run = self.change("echo more >> src/a.c; echo b > b")
        self.git("sparse-checkout", "set", "none")
        self.paddock("merge", run)
        self.assertEqual((self.git("show", "HEAD:src/a.c"), self.git("status", "-s")), ("a\nmore", ""))
        self.assertFalse((self.work / "src").exists())

    def test_other_modes_and_discarded_work_are_refused_in_a_line(self):
        self.assert_one_line(self.paddock("merge", self.change("echo b > b", "--mode", "review"), status=1),
                             "apply")
        run = self.change("echo b > b")
        self.paddock("discard", run)
        for verb in "merge", "sync", "pr", "fork":
            self.assert_one_line(self.paddock(verb, run, status=1), "discarded")

    def test_apply_takes_a_live_runs_latest_checkpoint(self):
        for mode in "worktree", "review":
            run = self.finished(f"run echo b > {mode}", "--mode", mode)
            self.paddock("apply", run)
            self.reply(run, f"run echo c >> {mode}")
            self.paddock("apply", run)
            self.assertEqual(self.read(mode), "b\nc\n")
            self.paddock("apply", "--undo", run)
            self.assertEqual(self.read(mode), "b\n")

    def test_half_of_a_tool_call_is_not_applied(self):
        run = self.new(f"run echo b > b; run echo half > c && {AWAIT_GO.replace(';', chr(10))}")
        self.await_work(run, files=2)
        self.paddock("apply", run)
        self.assertEqual([(self.work / name).exists() for name in "bc"], [True, False])


class Syncing(LandingCase):
    def test_an_ended_run_gets_the_commits_and_its_diff_stays_its_own(self):
        run = self.change(f"echo b > b; git add b; git commit -qm B; {edit(3, 'three')}")
        self.commit(f"{edit(20, 'twenty')}; echo m > m; rm README")
        self.commit("echo n > n")
        self.assertEqual((self.work_of(run)["behind"], self.work_of(run)["merges"]), (2, "clean"))
        self.assertIn("Brought 2 commits of main, which changed 4 files", self.paddock("sync", run).stdout)
        self.assertEqual({path: each["added"] for path, each in self.changed(run).items()},
                         {"b": 1, "notes": 1})
        self.assertEqual(self.work_of(run)["behind"], 0)
        self.assertIn("already", self.paddock("sync", run).stdout)
        run, said = self.again(run, "git status --porcelain; git fsck --no-dangling; grep -v line notes; ls")
        self.assertEqual(said.split(), ["M", "notes", "three", "twenty", "b", "m", "n", "notes", "src"])
        self.paddock("merge", "-m", "Three", run)
        self.assertEqual(self.subjects()[:4], ["Three", "B", "Mine", "Mine"])

    def test_a_rewind_takes_it_back(self):
        run = self.change("echo b > b")
        self.commit("echo m > m")
        self.paddock("sync", run)
        self.paddock("rewind", "--undo", run)
        self.assertEqual((list(self.changed(run)), self.work_of(run)["behind"]), (["b"], 1))
        self.assertEqual(self.again(run, "git status --porcelain; git log -1 --format=%s")[1], "?? b\nMore\n")

    def test_it_waits_for_a_tool_call_and_the_row_follows(self):
        run = self.new(f"run echo b > b && {AWAIT_GO.replace(';', chr(10))}\nls > seen")
        self.await_work(run, files=1)
        self.commit("echo m > m")
        self.await_work(run, behind=1, merges="clean")
        sync = self.spawn("paddock", "sync", run)
        self.assertIn("waits for the run's tool call", sync.stderr.readline())
        self.let_go(run)
        self.assertEqual(sync.wait(), 0)
        self.await_work(run, behind=0)
        self.assertEqual(self.within(run, "cat m; grep -c '^m$' seen || true"), "m\n0\n")
        self.assertEqual(len(self.events(run, "sync")), 1)

    @once_is_enough
    def test_conflicts_stay_in_the_run_for_its_agent(self):
        step, flags, go = self.gate()
        run = self.finished(f"run {edit(3, 'theirs')}; "
                            f"then until test -e {self.outside}/go\ndo sleep 0.05\ndone\n"
                            "sed -i '/^[<=>]/d' notes && git commit -qam Both", *flags)
        self.commit(edit(3, "mine"))
        self.await_work(run, merges="conflicts")
        self.assertIn("asked to resolve", self.paddock("sync", run).stderr)
        self.assertIn("conflicts in notes", self.prompts(run)[0])
        self.await_work(run, merges="unresolved")
        self.assertEqual(self.within(run, "git status --porcelain"), "UU notes\n")
        self.assertIn("notes", self.paddock("merge", "--force", run, status=1).stderr)
        self.assertNotIn("<<<", self.read("notes"))
        go()
        self.await_attention(run, "done", turns=2)
        self.await_work(run, merges="clean", behind=0, added=1, removed=0)
        self.paddock("merge", run)
        self.assertIn("line 2\ntheirs\nmine\nline 4", self.read("notes"))
        self.assertEqual(self.git("status", "--porcelain"), "")

    @once_is_enough
    def test_an_ended_agent_is_continued_for_them(self):
        run = self.finished(f"run {edit(3, 'theirs')}", "--name", "ours")
        self.paddock("stop", run)
        self.wait(run)
        self.commit(edit(3, "mine"))
        self.paddock("sync", "ours")
        until(lambda: "conflicts in notes" in self.show("ours").get("lastMessage", ""), "its prompt")
        self.assertEqual(self.work_of("ours")["merges"], "unresolved")

    def test_markers_that_were_removed_need_no_commit(self):
        run = self.start(f"{edit(3, 'theirs')}; {IDLE}", "--mode", "worktree")
        self.await_work(run, files=1)
        self.commit(edit(3, "mine"))
        self.paddock("sync", run)
        self.within(run, "sed -i '/^[<=>]/d' notes")
        self.commit("echo m > m")
        self.paddock("sync", run)
        self.assertEqual(self.within(run, "git status --porcelain; cat m"), "m\n")
        self.paddock("merge", run)
        self.assertIn("theirs\nmine\n", self.read("notes"))

    def test_a_shared_checkout_is_synced_too(self):
        run = self.start(f"echo b > b; {IDLE}", "--mode", "worktree", *self.policy(task={"sharesFrom": 1}))
        self.await_work(run, files=1)
        self.commit(f"rm -r src; mkdir d; echo m > d/m; {edit(3, 'x')}")
        self.paddock("sync", run)
        self.assertEqual(self.within(run, "git status --porcelain; ls; grep -c x notes").split(),
                         ["??", "b", "README", "b", "d", "notes", "1"])
        self.assertEqual(list(self.changed(run)), ["b"])
        self.paddock("merge", run)
        self.assertEqual(self.git("show", "--format=", "--name-only"), "b")


class Killed(LandingCase):
    FILES = 150

    def kill_during(self, dice, seconds, *argv):
        """Kills the command and all below it, or its keeper's helpers, at a moment within that time."""
        process = self.spawn("paddock", *argv, start_new_session=True)
        time.sleep(dice.uniform(0, seconds))
        for pid in [*descendants(process.pid), process.pid] if process.poll() is None else []:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
        process.communicate()
        # What git leaves when it is killed is git's to name, and the user's to remove.
        for lock in (self.work / ".git").rglob("*.lock"):
            lock.unlink()

    def timed(self, *argv):
        start = time.monotonic()
        self.paddock(*argv)
        return time.monotonic() - start

    def many(self, word):
        return f"mkdir -p {word}; for n in $(seq {self.FILES}); do echo {word} $n > {word}/$n; done"

    @once_is_enough
    def test_a_merge_that_is_killed_can_be_finished_or_undone(self):
        run = self.change(f"{self.many('new')}; git add .; git commit -qm New; {edit(3, 'three')}; rm README")
        self.host(f"{edit(20, 'loose')}; echo s > s; git add s")
        start = snapshot(self.work), self.subjects(), self.git("status", "--porcelain")
        seconds = self.timed("merge", "-m", "Rest", run)
        end = snapshot(self.work), self.subjects(), self.git("status", "--porcelain")
        for seed in seeds(12):
            with self.subTest(seed=seed):
                dice = random.Random(seed)
                self.paddock("merge", "--undo", run)
                self.assertEqual((snapshot(self.work), self.subjects(), self.git("status", "--porcelain")),
                                 start)
                self.kill_during(dice, seconds, "merge", "-m", "Rest", run)
                self.assertIn("loose", self.read("notes"))
                if dice.random() < 0.5:
                    self.paddock("merge", "--undo", run, status=None)
                    self.assertEqual((snapshot(self.work), self.subjects(),
                                      self.git("status", "--porcelain")), start)
                self.paddock("merge", "-m", "Rest", run)
                self.assertEqual((snapshot(self.work), self.subjects(), self.git("status", "--porcelain")),
                                 end)
        self.git("fsck", "--no-dangling")

    @once_is_enough
    def test_a_sync_that_is_killed_is_finished_by_the_next(self):
        run = self.change(f"echo b > b; git add b; git commit -qm B; {edit(3, 'three')}")
        self.commit(f"{self.many('mine')}; {edit(20, 'twenty')}")
        seconds = self.timed("sync", run)
        files = self.state / "runs" / run / "work"
        end, own = as_git_sees(files), self.paddock("diff", run, "b", "notes").stdout
        for seed in seeds(12):
            with self.subTest(seed=seed):
                self.paddock("rewind", "--undo", run)
                self.assertEqual(self.work_of(run)["behind"], 1)
                self.kill_during(random.Random(seed), seconds, "sync", run)
                self.paddock("sync", run)
                self.assertEqual((as_git_sees(files), self.paddock("diff", run, "b", "notes").stdout),
                                 (end, own))
                self.assertEqual(list(self.changed(run)), ["b", "notes"])
        self.assertEqual(self.again(run, "git status --porcelain; git fsck --no-dangling")[1], " M notes\n")
