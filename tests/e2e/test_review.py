"""Review and worktree modes: what the run sees, and what diff says of it."""

import os
import shutil

from harness import IDLE, in_vm, until
from workspaces import WorkspaceCase, as_git_sees, snapshot

EVERY_KIND = r"""
echo more >> README; rm src/a.c; mv src/deep src/shallow; chmod +x notes; ln -s notes link
printf '\0\1\2binary' > blob; printf 'no newline' > 'with space'; : > empty
echo odd > "$(printf 'tab\there\nand "line" \\ \303\251\377')"; echo dash > ./-rf
rm .gitignore; mkdir .gitignore; echo in > .gitignore/file
"""


class Both:
    @in_vm
    def test_it_works_at_the_usual_path_and_the_real_one_is_untouched(self):
        before, head = snapshot(self.work), self.git("rev-parse", "HEAD")
        said = self.inside("pwd; git mv src lib; echo new > new; git add .; git commit -qm Move; ls lib; "
                           "git branch -f other; git status --short; git log --format=%s", "--mode",
                           self.mode)
        self.assertEqual(said.split(), [str(self.work), "a.c", "deep", "Move", "More", "Start"])
        self.assertEqual(snapshot(self.work), before)
        self.assertEqual(self.git("for-each-ref", "--format=%(objectname)"), head)
        self.assertEqual(self.git("status", "--short"), "")

    def test_git_takes_the_patch_and_apply_gives_the_same(self):
        for name in "direct", "patched":
            shutil.copytree(self.work, self.outside / name)
        run = self.change(EVERY_KIND)
        self.host(EVERY_KIND, cwd=self.outside / "direct")
        patch = self.paddock("diff", run, text=False).stdout
        self.command("git", "apply", input=patch, text=False, cwd=self.outside / "patched")
        self.assertEqual(as_git_sees(self.outside / "patched"), as_git_sees(self.outside / "direct"))
        self.paddock("apply", run)
        self.assertEqual(snapshot(self.work), snapshot(self.outside / "direct"))
        self.assertEqual(self.paddock("diff", run, text=False).stdout, patch)

    def test_stat_and_json_say_what_happened_to_each_file(self):
        run = self.change("echo more >> README; rm src/a.c; mv notes moved; printf '\\0' > blob")
        files = self.changed(run)
        self.assertEqual({path: each["status"] for path, each in files.items()},
                         {"README": "modified", "src/a.c": "deleted", "moved": "renamed", "blob": "added"})
        self.assertEqual((files["README"]["added"], files["moved"]["oldPath"], files["blob"]["binary"]),
                         (1, "notes", True))
        self.assertIn("4 files changed, +1 -1", self.paddock("diff", run, "--stat").stdout)
        self.assertEqual(list(self.changed(run, "src")), ["src/a.c"])
        self.assertEqual(self.show(run)["changed"], 5)

    def test_what_the_host_may_execute_is_flagged(self):
        run = self.change("mkdir .vscode; echo x | tee .envrc Makefile .vscode/tasks.json plain tool; "
                          "chmod +x tool; ln -s /etc/passwd away; ln -s . a; ln -s a/.. up")
        self.assertEqual({path for path, each in self.changed(run).items() if "risk" in each},
                         {".envrc", "Makefile", ".vscode/tasks.json", "tool", "away", "up"})
        self.assertIn("may execute .envrc", self.paddock("diff", run).stderr)

    def test_a_file_that_was_only_touched_is_no_change(self):
        run = self.change("touch README; cp notes n; mv n notes; echo x > gone; rm gone; git status")
        self.assertEqual(self.paddock("diff", run).stdout, "")
        self.assertIn("nothing to apply", self.paddock("apply", run).stdout)
        self.paddock("rm", run)

    def test_a_live_run_is_applied_only_from_a_checkpoint_and_never_discarded(self):
        run = self.start(f"echo more >> README; echo up; {IDLE}", "--mode", self.mode)
        self.await_output(run, "up")
        self.assertIn("+more", self.paddock("diff", run).stdout)
        self.assert_one_line(self.paddock("discard", run, status=1), "paddock stop")
        self.paddock("apply", run)
        self.assertEqual(self.read("README"), "shop\nmore\n")
        unrecorded = self.start(IDLE, "--mode", self.mode, "--no-checkpoints")
        self.assert_one_line(self.paddock("apply", unrecorded, status=1), "paddock stop")

    def test_the_patch_starts_from_the_launch_whatever_the_user_does_later(self):
        run = self.change("echo run >> README")
        self.host("echo user > README; git commit -qam User")
        self.assertIn("\n shop\n+run\n", self.paddock("diff", run).stdout)

    @in_vm
    def test_commits_arrive_as_a_branch_and_nothing_else_of_git(self):
        config = self.read(".git/config")
        run = self.change("echo one > one; git add one; git commit -qm One; git tag planted; "
                          "git checkout -qb side; git commit -q --allow-empty -m Side; git checkout -q main; "
                          "git init -q inner; echo x > inner/file")
        self.assertIn(" One\n", self.paddock("diff", run).stdout)
        done = self.paddock("apply", run)
        self.assertIn(f"paddock/{run}", done.stdout)
        self.assertIn("inner/.git", done.stderr)
        self.assertEqual(self.git("for-each-ref", "--format=%(refname:short) %(subject)").splitlines(),
                         ["main More", f"paddock/{run} One", f"paddock/{run}-side Side"])
        self.assertEqual((self.read(".git/config"), os.listdir(self.work / "inner")), (config, ["file"]))
        self.git("fsck", "--strict")
        self.paddock("apply", run, "--undo")
        self.assertEqual(self.git("branch", "--format=%(refname:short)"), "main")

    def test_commits_that_the_patch_does_not_hold_are_marked_with_their_risks(self):
        run = self.change("git checkout -qb side; mkdir '\n'; touch '\n'/a '\n'/b Makefile; "
                          "git add .; git commit -qm Tidy; "
                          "git checkout -q main; git commit -qm Empty --allow-empty")
        self.assertEqual([(each["subject"], each["checkedOut"], each["branch"], each["riskyFiles"])
                          for each in self.objects("diff", run)],
                         [("Empty", True, f"paddock/{run}", []),
                          ("Tidy", False, f"paddock/{run}-side", ["Makefile"])])
        self.assertIn(f"[! Makefile; not in the patch; on paddock/{run}-side] Tidy",
                      self.paddock("diff", "--stat", run).stdout)

    def test_a_rerun_takes_new_limits_and_survives_its_folders_going(self):
        run = self.change("cd ..; git mv src source", "--timeout", "1h", cwd=self.work / "src")
        self.assert_one_line(self.paddock("rerun", "--timeout", "soon", run, status=125), "--timeout")
        if self.mode == "review":
            self.assert_one_line(self.paddock("rerun", run, status=125), "cannot enter", "--from-top")
        self.assertEqual(self.paddock("rerun", "--from-top", "--timeout", "2h", run, "pwd").stdout,
                         f"{self.work}\n")
        self.assertEqual(self.show("last")["limits"]["timeoutMs"], 7200000)

    def test_sharing_a_part_of_it_for_writing_is_warned_of(self):
        self.assert_one_line(self.paddock("run", "--mode", self.mode, "--write", "src", "true"),
                             "not kept apart")

    def test_commits_that_were_packed_arrive_too(self):
        run = self.change("git commit -q --allow-empty -m Packed; git gc -q")
        self.paddock("apply", run)
        self.assertEqual(self.git("log", "-1", "--format=%s", f"paddock/{run}"), "Packed")

    def test_a_linked_worktree_of_the_users_works(self):
        linked = self.home / "linked"
        self.git("worktree", "add", "-q", "-b", "feature", linked)
        run = self.change("echo x > new; git add new; git commit -qm New", cwd=linked)
        self.assertEqual(self.git("log", "-1", "--format=%s", "feature"), "More")
        self.paddock("apply", run)
        self.assertEqual((linked / "new").read_text(), "x\n")
        self.assertEqual(self.git("log", "-1", "--format=%s", f"paddock/{run}"), "New")

    def test_it_starts_in_the_folder_that_the_user_is_in(self):
        run = self.change("echo x > here", cwd=self.work / "src")
        self.paddock("apply", run, "here", cwd=self.work / "src")
        self.assertEqual(self.read("src/here"), "x\n")

    def test_hidden_files_stay_hidden_and_are_no_change(self):
        run = self.change("cat notes > copy || true", "--hide", "notes")
        self.assertEqual({path: each["size"] for path, each in self.changed(run).items()}, {"copy": 0})

    def test_ignored_files_are_marked_and_can_be_left_out(self):
        run = self.change("mkdir build; echo o > build/a.o; echo c > a.c; echo a.c >> .gitignore")
        self.assertEqual([path for path, each in self.changed(run).items() if each["ignored"]], ["build/a.o"])
        self.paddock("apply", run, "--no-ignored")
        self.assertEqual([(self.work / name).exists() for name in ("a.c", "build")], [True, False])

    def test_unapplied_work_is_kept_unless_forced(self):
        runs = [self.change(script) for script in
                ("echo x > x", "git commit -q --allow-empty -m Only", "echo y > y", "echo z > z")]
        for run in runs[:2]:
            self.assert_one_line(self.paddock("rm", run, status=1), "unapplied work", "--force")
        self.paddock("apply", runs[2])
        self.paddock("discard", runs[3])
        self.assert_one_line(self.paddock("diff", runs[3], status=1), "discarded")
        self.assertEqual(self.paddock("prune").stderr.count("kept:"), 2)
        self.assertEqual({each["id"] for each in self.objects("ls", "--all")}, set(runs[:2]))
        self.paddock("rm", "--force", runs[0])
        self.paddock("prune", "--force")
        self.assertEqual(os.listdir(self.state / "runs"), [])

    def test_changes_that_lack_a_part_are_not_taken_for_discarded(self):
        run = self.change("echo x > x")
        (self.state / "runs" / run / "changes/start.json").unlink()
        self.assertNotIn("discarded", self.paddock("diff", run, status=1).stderr)
        self.assert_one_line(self.paddock("rm", run, status=1), "may have unapplied work")

    def test_rerun_goes_on_with_the_changes_and_the_home(self):
        first = self.change("echo more >> README; echo kept >> ~/note; cat ~/note; git commit -qam More",
                            "--home", "run")
        second = self.result("rerun", first)
        self.assertEqual(second["stdout"], "kept\nkept\n")
        self.assertEqual(self.show(second["id"])["rerunOf"], first)
        self.assert_one_line(self.paddock("diff", first, status=1), second["id"][-6:])
        self.assert_one_line(self.paddock("rerun", first, status=125), "rerun that")
        self.paddock("apply", second["id"])
        self.assertEqual(self.paddock("rerun", second["id"], "sh", "-c", "echo end >> README").stderr, "")
        self.paddock("apply", "last")
        self.assertEqual(self.read("README"), "shop\nmore\nmore\nend\n")

    def test_a_lost_run_keeps_its_changes_and_can_be_rerun(self):
        run = self.start(f"echo x > new; echo up; {IDLE}", "--mode", self.mode)
        self.await_output(run, "up")
        os.kill(self.show(run)["keeperPid"], 9)
        until(lambda: self.show(run).get("endReason") == "lost", "the run to be lost")
        self.assertEqual(list(self.changed(run)), ["new"])
        self.assertEqual(self.paddock("rerun", run, "cat", "new").stdout, "x\n")

    def test_a_rerun_that_fails_leaves_the_earlier_run_whole(self):
        run = self.change("echo x > new")
        self.command(*self.without("EPERM", "pivot_root"), "paddock", "rerun", run, status=125)
        self.assertEqual(list(self.changed(run)), ["new"])
        self.assertEqual(os.listdir(self.state / "runs"), [run])

    def test_a_launch_that_fails_halfway_leaves_nothing(self):
        before = snapshot(self.work)
        for call in "mount_setattr", "pivot_root", "landlock_restrict_self":
            self.command(*self.without("EPERM", call), "paddock", "run", "--mode", self.mode, "true",
                         status=125)
            self.assertEqual([path for path in self.state.rglob("*") if "run-" in str(path)], [])
        self.assertEqual(snapshot(self.work), before)

    def test_nothing_that_it_plants_is_run(self):
        marker = self.outside / "ran"
        run = self.change(f"""
            printf '#!/bin/sh\\ntouch {marker}\\n' > plant; chmod +x plant
            git add plant; git commit -qm Plant
            for hook in post-checkout reference-transaction; do cp plant .git/hooks/$hook; done
            echo '* filter=x diff=x' > .gitattributes
            for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.command; do
                git config $key "touch {marker}"
            done""")
        self.paddock("diff", run)
        self.paddock("apply", run)
        self.git("status")
        self.assertFalse(marker.exists())

    def test_it_needs_walls(self):
        self.assert_one_line(self.paddock("run", "--mode", self.mode, "--isolation", "none", "true",
                                          status=125), "no walls")


class Review(Both, WorkspaceCase):
    @in_vm
    def test_folders_are_renamed_by_the_call_itself(self):
        script = "import os; os.rename('src', 'lib'); os.rename('lib/deep', 'top'); print(*os.listdir('top'))"
        self.assertEqual(self.paddock("run", "--mode", "review", "python3", "-c", script).stdout, "b.c\n")
        self.assertEqual({path: each["oldPath"] for path, each in self.changed("last").items()},
                         {"lib/a.c": "src/a.c", "top/b.c": "src/deep/b.c"})

    def test_it_sees_what_is_not_committed_and_needs_no_repository(self):
        shutil.rmtree(self.work / ".git")
        run = self.change("cat src/a.c >> README; rm -r src")
        self.paddock("apply", run)
        self.assertEqual((self.read("README"), (self.work / "src").exists()), ("shop\na\n", False))

    def test_files_that_nobody_may_read_are_carried_over(self):
        run = self.change("mkdir shut; echo x > shut/file; chmod 0 shut/file shut")
        self.assertIn("+x", self.paddock("diff", run).stdout)
        self.paddock("apply", run)
        self.assertEqual((self.work / "shut").stat().st_mode & 0o777, 0)
        self.paddock("rm", run)


class Worktree(Both, WorkspaceCase):
    mode = "worktree"

    def test_it_has_only_what_is_committed(self):
        self.host("echo dirty >> README; echo x > untracked")
        self.assertEqual(self.inside("cat README; ls", "--mode", "worktree").split(),
                         ["shop", "README", "notes", "src"])

    def test_the_users_objects_are_read_only(self):
        self.assertIn("Read-only", self.refused("touch /paddock/objects/x", "--mode", "worktree"))

    def test_it_needs_a_commit(self):
        shutil.rmtree(self.work / ".git")
        self.assert_one_line(self.paddock("run", "--mode", "worktree", "true", status=125), "--mode review")


class Live(WorkspaceCase):
    mode = "live"

    def test_without_checkpoints_diff_shows_its_commits_and_all_since_the_start(self):
        run = self.change("echo more >> README; git commit -qam Mine; echo x > new; mkdir build; : > build/o",
                          "--no-checkpoints")
        self.host("echo other >> notes")
        done = self.paddock("diff", run)
        self.assertRegex(done.stdout, r"\A# commit \w+ Mine\n")
        self.assertIn("others may have written", done.stderr)
        self.assertEqual(list(self.changed(run)), ["README", "new", "notes"])
        self.command("git", "apply", "--reverse", "--check", input=done.stdout)
        self.assertEqual(self.git("status", "--short"), "M notes\n?? new")

    def test_the_index_cannot_hide_a_change(self):
        for flags in [], ["--no-checkpoints"]:
            run = self.change("git update-index --assume-unchanged notes; echo more >> notes", *flags)
            self.assertEqual(list(self.changed(run)), ["notes"])

    def test_its_diff_has_only_what_the_run_did(self):
        self.host("echo dirt >> notes; echo dirt >> README; echo x > loose")
        run = self.change("echo more >> README; git add README; git commit -qm Mine; echo x > new")
        self.host("echo later >> src/a.c; git commit -qam Later")
        done = self.paddock("diff", run)
        self.assertRegex(done.stdout, r"(?s)\A# commit \w+ Mine\ndiff.* dirt\n\+more\n")
        self.assertEqual((list(self.changed(run)), done.stderr), (["README", "new"], ""))

    def test_a_sparse_checkout_and_a_split_index_give_the_right_diff(self):
        for setup in ("sparse-checkout set src/deep", "sparse-checkout set --sparse-index src/deep",
                      "sparse-checkout disable; git update-index --split-index"):
            self.host("mkdir -p far; echo far > far/away; git add --sparse .; git commit -qm Far || true")
            self.host(f"git {setup}")
            for flags in [], ["--no-checkpoints"], ["--no-checkpoints", "--mode", "review"]:
                run = self.change("echo more >> notes", *flags)
                self.assertEqual(list(self.changed(run)), ["notes"], (setup, flags))
                self.git("checkout", "notes")

    def test_what_cannot_be_done_says_why(self):
        run = self.change("true")
        self.assert_one_line(self.paddock("apply", run, status=1), "live")
        self.paddock("run", "--mode", "scratch", "true")
        self.assert_one_line(self.paddock("diff", "last", status=1), "scratch")
        shutil.rmtree(self.work / ".git")
        self.assert_one_line(self.paddock("diff", self.change("true", "--no-checkpoints"), status=1),
                             "no checkpoints", "no git work tree")

    def test_a_rerun_takes_over_the_name_and_misses_a_secret(self):
        self.paddock("run", "--name", "again", "--secret", "TOKEN", "true", env={"TOKEN": "dummy-token"})
        for _ in range(2):
            self.assert_one_line(self.paddock("rerun", "again"), "TOKEN is not set")
        self.assertEqual(self.show("again")["id"], self.show("last")["id"])

    def test_why_calls_no_file_writable_that_is_absent_or_cannot_be_written(self):
        (self.work / "loose").write_text("x")
        self.inside("echo x > fixed; chmod 444 fixed; echo y > made", "--mode", "worktree")
        self.assertEqual([self.objects("why", "last", name)[0]["access"]
                          for name in ("loose", "fixed", "made")],
                         ["absent", "read-only", "writable"])

    def test_a_second_run_in_one_tree_gets_a_hint(self):
        first = self.start(IDLE)
        self.assert_one_line(self.paddock("run", "true"), "--mode review")
        self.assertEqual(self.paddock("run", "--mode", "review", "true").stderr, "")
        self.paddock("kill", first)
        self.assertEqual(self.paddock("run", "true").stderr, "")
