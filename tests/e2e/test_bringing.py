"""Work that is easily left behind or lost on its way into the workspace."""

import os
import signal

from harness import once_is_enough, process_state, until
from rewinding import whole
from workspaces import LINES, WorkspaceCase, snapshot

SUBMODULE = "git -c protocol.file.allow=always submodule -q"


class Both:
    def throw_away(self, run):
        self.paddock("discard", run)
        self.paddock("rm", run)

    def use_lfs(self):
        self.host("git lfs install --skip-repo; git lfs track '*.big'; cp notes text.big; git add .; "
                  "git commit -qm Large")

    def test_the_content_of_a_large_file_arrives_with_its_commit(self):
        self.use_lfs()
        run = self.change("seq 5000 > new.big; git add .; git commit -qm Run")
        [branch] = self.objects("apply", run, "--commits")[0]["branches"]
        self.throw_away(run)
        self.git("merge", branch)
        self.assertIn("oid sha256", self.git("show", "HEAD:new.big"))
        self.assertEqual(self.read("new.big"), self.host("seq 5000"))

    def test_a_filtered_file_is_diffed_and_merged_by_its_content(self):
        self.use_lfs()
        run = self.change("echo run >> text.big")
        self.host("sed -i 1d text.big")
        self.assertEqual((self.changed(run)["text.big"]["added"], self.changed(run)["text.big"]["removed"]),
                         (1, 0))
        self.assertEqual(self.objects("apply", run)[0]["merged"], ["text.big"])
        self.assertEqual(self.read("text.big"), LINES[7:] + "run\n")

    def test_a_commit_on_a_side_branch_is_unapplied_work_and_arrives(self):
        run = self.change("git checkout -qb side; echo s > s; git add s; git commit -qm Side; "
                          "git checkout -q main")
        self.assertRegex(self.paddock("diff", run).stdout, "# commit .* Side")
        self.paddock("rm", run, status=1)
        [branch] = self.objects("apply", run)[0]["branches"]
        self.paddock("rm", run)
        self.assertEqual(self.git("show", f"{branch}:s"), "s")
        self.git("fsck", "--strict")

    def test_a_new_repository_arrives_with_its_history_and_none_of_its_hooks(self):
        before = snapshot(self.work)
        run = self.change("git init -q -b trunk lib; cd lib; echo l > l; git add l; git commit -qm Lib; "
                          "git tag v1; "
                          "git config core.pager planted; echo planted > .git/hooks/post-merge")
        self.assertRegex(self.paddock("diff", run).stdout, "# commit .* Lib")
        self.paddock("apply", run)
        self.assertEqual(self.host("git log --format='%s %D'; git status -s; git fsck; "
                                   "grep -r planted .git || true",
                                   cwd=self.work / "lib"), "Lib HEAD -> trunk, tag: v1\n")
        self.paddock("apply", run, "--undo")
        self.assertEqual(snapshot(self.work), before)
        self.paddock("rm", run, status=1)
        self.paddock("apply", run)
        self.git("commit", "-q", "--allow-empty", "-m", "Mine", cwd=self.work / "lib")
        self.assertRegex(self.paddock("apply", run, "--undo", status=1).stderr,
                         "lib/.git.*: you have changed it")

    def test_commits_that_only_a_tag_an_older_stash_or_another_work_tree_holds_arrive(self):
        run = self.change("git tag v0; git checkout -q --detach; git commit -q --allow-empty -m Tagged; "
                          "git tag -am One v1; git checkout -q main; "
                          "for n in Older Newer; do echo $n >> notes; git stash push -qm $n; done; "
                          "git worktree add -q --detach /tmp/tree; "
                          "git -C /tmp/tree commit -q --allow-empty -m Apart")
        branches = self.objects("apply", run)[0]["branches"]
        self.paddock("rm", run)
        self.assertEqual(sorted(self.git("log", "-1", "--format=%s", each) for each in branches),
                         ["Apart", "On main: Newer", "On main: Older", "Tagged"])

    def test_a_new_repository_comes_with_its_files_and_stashes_wherever_it_lies(self):
        run = self.change("git clone -q --shared . copy; git -C copy commit -q --allow-empty -m Copy; "
                          "cd src; git init -q; touch new; git add .; git commit -qm Source; "
                          "for n in 1 2; do echo $n > new; git stash -q; done; touch ../other")
        self.assertEqual(sorted(self.objects("apply", run, "--commits")[0]["repositories"]), ["copy", "src"])
        self.throw_away(run)
        self.assertEqual(self.host("git -C copy fsck; cd src; git status -s; git show stash@{1}:new"), "1\n")
        self.assertFalse((self.work / "other").exists())

    def test_an_ignored_repository_is_left_out_with_the_other_ignored_files(self):
        run = self.change("git init -q build; git -C build commit -q --allow-empty -m Built")
        self.paddock("apply", run, "--no-ignored")
        self.assertFalse((self.work / "build").exists())

    def test_a_broken_repository_is_named_and_stays_pending_and_the_rest_arrives(self):
        run = self.change("touch new; git init -q lib; cd lib; echo l > l; git add l; git commit -qm Lib; "
                          "rm -f .git/objects/$(git rev-parse HEAD:l | sed 's,..,&/,')")
        self.assertRegex(self.paddock("apply", run).stderr, "left out: the commits in lib.*fatal")
        self.assertEqual([(self.work / name).exists() for name in ("new", "lib/l", "lib/.git")],
                         [True, True, False])
        self.paddock("rm", run, status=1)

    def test_links_in_a_repository_bring_no_file_of_yours(self):
        (self.outside / "secret").write_text("hush\n")
        run = self.change("git init -q lib; git -C lib commit -q --allow-empty -m Lib; "
                          f"ln -s {self.outside}/secret lib/.git/shallow")
        self.assertEqual(self.objects("apply", run)[0]["repositories"], ["lib"])
        self.command("grep", "-r", "hush", "lib", status=1)

    def test_an_undo_makes_a_folder_again_and_keeps_what_it_cannot_put_back(self):
        run = self.change("rm src/deep/b.c; touch src/deep/new")
        self.paddock("apply", run, "src/deep/b.c")
        self.paddock("discard", run)
        self.host("rm -r src; touch src")
        self.assertIn("src/deep/b.c", self.paddock("apply", run, "--undo", status=1).stderr)
        self.host("rm src")
        self.paddock("apply", run, "--undo")
        self.assertEqual(self.read("src/deep/b.c"), "b\n")

    def test_commits_in_a_submodule_arrive_in_it(self):
        self.make_repository(self.outside / "lib")
        self.host(f"{SUBMODULE} add {self.outside / 'lib'} lib; git commit -qm Module")
        run = self.change(f"{SUBMODULE} update --init; cd lib; echo more >> README; git commit -qam Inner; "
                          "cd ..; "
                          "git commit -qam Outer", "--read", self.outside)
        self.assertRegex(self.paddock("diff", run).stdout, "# commit .* Inner")
        branch = self.objects("apply", run, "--commits")[0]["branches"][0]
        self.throw_away(run)
        self.host(f"git merge -q {branch}; {SUBMODULE} update --no-fetch")
        self.assertEqual((self.read("lib/README"),
                          self.git("log", "-1", "--format=%s", cwd=self.work / "lib")),
                         ("shop\nmore\n", "Inner"))

    def test_a_pack_that_does_not_fit_leaves_nothing(self):
        disk = self.outside / "disk"
        disk.mkdir()
        printed = self.command("unshare", "-Urm", "sh", "-ec", f"""
            mount -t tmpfs -o size=2500k none {disk}; cp -a . {disk}; cd {disk}; find . | sort > ../before
            paddock run --mode {self.mode} sh -ec 'head -c 3M /dev/urandom > big; git add .; git commit -qm B'
            paddock apply last --commits 2>&1 || find . | sort | diff ../before -""").stdout
        self.assertRegex(printed, r"\Apaddock: .*nothing was changed.*No space left.*\n\Z")


class Review(Both, WorkspaceCase):
    def test_tables_that_are_only_planted_hide_no_commit(self):
        run = self.change("git commit -q --allow-empty -m Run; mkdir .git/reftable; "
                          "touch .git/reftable/tables.list")
        self.assertRegex(self.paddock("diff", run).stdout, "# commit .* Run")

    def test_a_long_block_that_has_moved_is_diffed_as_briefly_as_by_git(self):
        self.host("seq 20000 > long")
        run = self.change("(seq 3001 20000; seq 3000) > long")
        self.assertEqual((self.changed(run)["long"]["added"], self.changed(run)["long"]["removed"]),
                         (3000, 3000))


class Worktree(Both, WorkspaceCase):
    mode = "worktree"


class Meanwhile(WorkspaceCase):
    def setUp(self):
        super().setUp()
        self.host("mkdir many; for n in $(seq 1000 1999); do cp notes many/$n; done")
        self.run_id = self.change("for file in many/*; do echo run >> $file; done")

    def apply_while(self, script):
        """Holds an apply still once its first file has landed."""
        tracer = self.spawn("strace", "-o", "/dev/null", "-e", "trace=renameat,renameat2", "-e",
                            "inject=renameat,renameat2:signal=STOP:when=500", "sh", "-c",
                            f"echo $$; exec paddock apply {self.run_id}",
                            env={"ASAN_OPTIONS": "detect_leaks=0"})
        pid = int(tracer.stdout.readline())
        until(lambda: self.read("many/1400") != LINES and process_state(pid) in "tT", "it to be halfway")
        self.host(script)
        until(lambda: tracer.poll() is not None or (process_state(pid) and os.kill(pid, signal.SIGCONT)),
              "its end")
        return tracer.returncode, tracer.stderr.read()

    @once_is_enough
    def test_an_edit_to_the_last_file_is_merged_and_outlasts_an_undo(self):
        self.assertEqual(self.apply_while("sed -i 1d many/1999"), (0, ""))
        self.assertEqual(self.read("many/1999"), LINES[7:] + "run\n")
        self.assertIn("nothing to apply", self.paddock("apply", self.run_id).stdout)
        self.paddock("apply", self.run_id, "--undo")
        self.assertEqual((self.read("many/1000"), self.read("many/1999")), (LINES, LINES[7:]))

    @once_is_enough
    def test_one_that_conflicts_takes_the_apply_back(self):
        before = whole(self.work / "many")
        status, complaint = self.apply_while("echo mine >> many/1999")
        self.assertEqual((status, "many/1999" in complaint, self.read("many/1999")),
                         (1, True, LINES + "mine\n"))
        (self.work / "many/1999").write_text(LINES)
        self.assertEqual(whole(self.work / "many"), before)
        self.paddock("apply", self.run_id)
