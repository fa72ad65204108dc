"""Bringing a run's changes into the workspace, and taking them back out."""

import os
import random
import resource

from harness import IDLE, in_vm, once_is_enough
from workspaces import AWAIT_GO, LINES, WorkspaceCase, random_script, seeds, snapshot


class Property(WorkspaceCase):
    @once_is_enough
    def test_review_and_apply_give_what_a_direct_run_gives(self):
        for seed in seeds(8):
            dice = random.Random(seed)
            real, direct = self.home / f"real-{seed}", self.home / f"direct-{seed}"
            start, script = random_script(dice, 60), random_script(dice, 60)
            for folder in real, direct:
                folder.mkdir()
                self.host(start + "; git init -q; git add ." * (seed % 2), cwd=folder)
            before = snapshot(real)
            self.host(script, cwd=direct)
            run = self.change(script, cwd=real)
            self.assertNotEqual(snapshot(direct), before)
            self.assertEqual(snapshot(real), before, f"seed {seed}")
            self.paddock("apply", run)
            self.assertEqual(snapshot(real), snapshot(direct), f"seed {seed}")
            self.paddock("apply", run, "--undo")
            self.assertEqual(snapshot(real), before, f"seed {seed}")

    def test_git_takes_the_patch_of_any_edit_and_it_is_as_short_as_gits_own(self):
        dice = random.Random(1)

        def write(folder):
            folder.mkdir()
            for n in range(200):
                lines = dice.choices(["a\n", "b\n", "c\r\n", "\n", "-- d\n"], k=dice.randrange(40))
                (folder / str(n)).write_text("".join(lines) + dice.choice(["", "", "end"]))
        write(self.work / "texts")
        write(self.outside / "texts")
        run = self.change(f"cp {self.outside}/texts/* texts", "--read", self.outside)
        shortest = self.command("git", "diff", "--no-index", "--minimal", "--numstat", "--no-renames",
                                "texts",
                                self.outside / "texts", status=1).stdout.splitlines()
        self.assertEqual(sum(each["added"] for each in self.changed(run).values()),
                         sum(int(line.split()[0]) for line in shortest))
        self.command("git", "apply", input=self.paddock("diff", run, text=False).stdout, text=False)
        self.assertEqual(snapshot(self.work / "texts"), snapshot(self.outside / "texts"))


class Both:
    def refuse(self, run, path, reason):
        before = snapshot(self.work)
        self.assertRegex(self.paddock("apply", run, status=1).stderr, f"{path}: .*{reason}")
        self.assertEqual(self.objects("apply", run, status=1)[0]["conflicts"][0]["path"], path)
        self.assertEqual(snapshot(self.work), before)

    def test_chosen_paths_are_applied_and_each_apply_is_undone_in_turn(self):
        states = [snapshot(self.work)]
        run = self.change("echo more >> README; mv notes src/notes; mkdir -p x/y; echo z > x/y/z")
        self.assertEqual(self.objects("apply", run, "src", "x/y/z")[0]["paths"],
                         ["notes", "src/notes", "x/y/z"])
        self.assertEqual([path for path, each in self.changed(run).items() if not each["applied"]],
                         ["README"])
        states.append(snapshot(self.work))
        self.assertEqual(self.paddock("apply", run).stdout, "Applied 1 file.\n")
        self.assertIn("nothing to apply", self.paddock("apply", run).stdout)
        for state in reversed(states):
            self.paddock("apply", run, "--undo")
            self.assertEqual(snapshot(self.work), state)
        self.assert_one_line(self.paddock("apply", run, "--undo", status=1), "nothing of this run's")

    def test_a_path_that_it_did_not_change_is_refused(self):
        run = self.change("echo more >> README")
        self.assert_one_line(self.paddock("apply", run, "README", "notes", status=1), "nothing at notes")
        self.assert_one_line(self.paddock("apply", run, "../x", status=1), "not in the run's workspace")
        self.assertEqual(self.read("README"), "shop\n")

    @in_vm
    def test_what_the_user_changed_meanwhile_is_merged(self):
        run = self.start(f"echo up; {AWAIT_GO}; "
                         f"echo last >> notes; echo done; {IDLE}", "--mode", self.mode)
        self.await_output(run, "up")
        self.let_go(run)
        self.await_output(run, "done")
        (self.work / "notes").write_text("first\n" + LINES)
        self.paddock("kill", run)
        self.assertEqual(self.objects("apply", run)[0]["merged"], ["notes"])
        self.assertEqual(self.read("notes"), f"first\n{LINES}last\n")
        self.paddock("apply", run, "--undo")
        self.assertEqual(self.read("notes"), f"first\n{LINES}")

    def test_a_look_that_is_cut_short_leaves_no_part_of_a_file_as_its_base(self):
        self.host("seq 100000 > src/long; git add .; git commit -qm Long")
        run = self.start(f"echo up; {AWAIT_GO}; echo 1 > src/long", "--mode", self.mode)
        self.await_output(run, "up")
        # Git, which the keeper asks for the file, dies in the middle of it.
        resource.prlimit(self.show(run)["keeperPid"], resource.RLIMIT_FSIZE, (100_000, 100_000))
        (self.work / "src/long").touch()
        self.let_go(run)
        self.wait(run)
        self.assertEqual(self.paddock("diff", run).stdout.count("\n-"), 100_000)

    def test_a_conflict_stops_it_before_anything_is_changed(self):
        for runs, users, path, reason in [
                ("echo run > README", "echo user > README", "README", "same lines"),
                ("rm README", "echo user > README", "README", "the run removed"),
                ("echo run > README", "rm README", "README", "you have removed it"),
                ("echo run > new", "echo user > new", "new", "you have one too"),
                ("printf '\\0' >> notes", "sed -i 1d notes", "notes", "only text")]:
            run = self.change(f"echo x > AAA; git commit -q --allow-empty -m Run; {runs}")
            self.host(users)
            self.refuse(run, path, reason)
            self.assertEqual(self.git("branch", "--list", "paddock/*"), "")
            self.host("git reset -q --hard; git clean -qf")

    def test_the_users_new_file_in_a_removed_folder_stays(self):
        run = self.change("rm -r src")
        self.host("echo mine > src/mine")
        self.paddock("apply", run)
        self.assertEqual(os.listdir(self.work / "src"), ["mine"])

    def test_undo_keeps_what_the_user_has_changed_since(self):
        run = self.change("echo run >> README; echo x > new")
        self.paddock("apply", run)
        self.host("echo user >> README")
        before = snapshot(self.work)
        self.assertIn("README: you have changed", self.paddock("apply", run, "--undo", status=1).stderr)
        self.assertEqual(snapshot(self.work), before)

    def test_no_link_is_followed_out_of_the_workspace(self):
        (self.outside / "a.c").write_text("a\n")
        before = snapshot(self.outside)
        run = self.change("echo run > src/a.c; echo run > src/new")
        self.host(f"rm -r src; ln -s {self.outside} src")
        self.refuse(run, "src/a.c", "a link stands")
        self.host("git add -A; git commit -qm Link")
        self.paddock("apply", self.change("rm src; mkdir src; echo run > src/a.c"))
        self.assertEqual((self.read("src/a.c"), snapshot(self.outside)), ("run\n", before))

    def test_a_fifo_a_device_and_a_link_loop_neither_hang_nor_escape(self):
        (self.outside / "secret").write_text("hunter2\n")
        run = self.change("mkfifo pipe; rm notes; mkfifo notes; mknod nought c 0 0 || true; "
                          "ln -s b a; ln -s a b; ln -s . here; ln -s /dev/zero zero; "
                          f"ln -s {self.outside}/secret peek; rm -r src; ln -s {self.outside} src")
        tree = self.state / "runs" / run / {"review": "changes/upper", "worktree": "work"}[self.mode]
        if os.geteuid() == 0:
            self.command("mknod", tree / "endless", "c", "1", "5", status=None)
        self.assertNotIn("hunter2", self.paddock("diff", run).stdout)
        self.paddock("apply", run)
        self.assertEqual({name.decode(): held[0] for name, held in snapshot(self.work).items()},
                         dict.fromkeys(["a", "b", "here", "zero", "peek", "src"], "link")
                         | dict.fromkeys(["README", ".gitignore"], "file"))
        self.assertEqual(os.listdir(self.outside), ["secret"])

    def test_what_a_rerun_takes_back_is_shown_and_applied(self):
        self.paddock("apply", self.change("echo x > new", "--name", "job"))
        self.paddock("rerun", "job", "rm", "new")
        self.assertEqual(self.changed("job")["new"]["status"], "deleted")
        self.paddock("apply", "job")
        self.assertFalse((self.work / "new").exists())

    def test_a_rerun_after_a_discard_starts_afresh(self):
        self.paddock("apply", self.change("echo x > new"))
        self.paddock("discard", "last")
        self.paddock("rerun", "last", "touch", "other")
        self.assertEqual(self.objects("apply", "last")[0]["paths"], ["other"])

    def test_a_folder_that_the_user_moves_in_is_the_users(self):
        self.host("mkdir mine; echo mine > mine/notes")
        run = self.change("rm -r src")
        self.host("mv mine src/")
        self.paddock("apply", run)
        self.assertEqual(self.read("src/mine/notes"), "mine\n")

    def test_commits_come_alone_and_a_branch_in_use_outlasts_an_undo(self):
        run = self.change("echo run > README; git commit -qam Run; echo more >> notes; git stash -q")
        self.host("echo user > README; git commit -qam User")
        self.assertEqual(self.objects("apply", run, "--commits")[0]["branches"],
                         [f"paddock/{run}", f"paddock/{run}-stash"])
        self.assertEqual(self.read("README"), "user\n")
        self.git("checkout", "-q", f"paddock/{run}")
        self.paddock("apply", run, "--undo")
        self.assertEqual(self.git("log", "-1", "--format=%s"), "Run")

    def test_the_users_commit_during_a_run_is_not_taken_back_by_the_runs(self):
        run = self.start(f"echo r > r; git add r; echo up; {AWAIT_GO}; git commit -qm Run", "--mode",
                         self.mode)
        self.await_output(run, "up")
        self.host("echo m > m; git add m; git commit -qm Mine")
        self.let_go(run)
        self.wait(run)
        self.paddock("apply", run)
        self.assertEqual(self.git("show", "--format=", "--name-status", f"paddock/{run}"), "A\tr")

    def test_what_was_out_of_date_stays_so(self):
        (self.work / "Makefile").write_text("build/out made: notes\n\tmkdir -p build; cp notes $@\n")
        self.host("git add .; git commit -qm Make")
        self.paddock("apply", self.change("make build/out made; touch -d 2020-01-01 build/out made; "
                                          "echo more >> notes"))
        for target in "build/out", "made":
            self.command("make", "-q", target, status=1)

    def test_what_was_built_from_a_file_that_is_merged_is_out_of_date(self):
        run = self.change("sed -i 1s/line/run/ notes; "
                          "printf 'made: notes\\n\\tcp notes made' > Makefile; make")
        self.host("sed -i 20s/line/mine/ notes")
        self.paddock("apply", run)
        self.command("make", "-q", status=1)

    def test_the_advice_after_a_conflict_works(self):
        run = self.change("sed -i 3s/line/run/ notes")
        self.host("sed -i 3s/line/mine/ notes")
        advice = self.paddock("apply", run, status=1).stderr
        self.assertNotIn("--commits", advice)
        self.host(advice.split('"')[-2], status=1)
        self.assertRegex(self.read("notes"), "<<<.*\nmine 3\n=+\nrun 3\n")

    def test_line_ends_that_git_converts_are_no_conflict(self):
        self.git("config", "core.autocrlf", "input")
        self.host(r"printf 'a\r\nb\r\n' > dos; git add .; git commit -qm Dos")
        self.paddock("apply", self.change("sed -i s/a/A/ dos"))
        self.assertEqual((self.work / "dos").read_bytes(), b"A\r\nb\r\n")

    def test_work_that_a_merge_has_brought_is_not_unapplied(self):
        run = self.change("echo more >> notes; git commit -qam More")
        self.paddock("apply", "--commits", run)
        self.paddock("rm", run, status=1)
        self.git("merge", "-q", f"paddock/{run}")
        self.paddock("rm", run)

    def test_a_private_file_stays_private(self):
        (self.work / "notes").chmod(0o600)
        self.paddock("apply", self.change("echo x >> notes; chmod u+x notes; echo x > .paddock-apply"))
        self.assertEqual((self.work / "notes").stat().st_mode & 0o777, 0o700)

    def test_a_fifo_of_the_users_in_the_way_is_a_conflict(self):
        run = self.change("echo run > README")
        self.host("rm README; mkfifo README")
        self.refuse(run, "README", "no file, link or folder")


class Review(Both, WorkspaceCase):
    def test_a_file_whose_start_nobody_holds_is_not_merged(self):
        (self.work / "loose").write_text(LINES)
        run = self.start(f"echo up; {AWAIT_GO}; echo run >> loose", "--mode", "review",
                         "--no-checkpoints")
        self.await_output(run, "up")
        self.host("sed -i 1d loose")
        self.let_go(run)
        self.wait(run)
        self.refuse(run, "loose", "nor git holds")


class Worktree(Both, WorkspaceCase):
    mode = "worktree"

    def test_a_fifo_that_git_would_read_is_an_error_and_no_hang(self):
        run = self.change("git commit -q --allow-empty -m Run; cd .git/objects/info; rm *; mkfifo alternates")
        self.assert_one_line(self.paddock("apply", run, status=1), "FIFO")
        self.paddock("rm", run, status=1)

    def test_work_in_a_submodules_folder_is_seen(self):
        self.host("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; : > .gitmodules; "
                  "git add .gitmodules; git commit -qm Sub")
        self.assertEqual(list(self.changed(self.change("echo x > sub/new"))), ["sub/new"])


class Crashes(WorkspaceCase):
    """Kills an apply just before each call that changes anything on disk."""

    CALLS = "mkdirat", "unlinkat", "renameat,renameat2", "symlinkat", "fchmod", "fsync", "copy_file_range"

    def setUp(self):
        super().setUp()
        self.run_id = self.change("git commit -q --allow-empty -m Run; echo last >> notes; rm -r src; "
                                  "ln -s notes src; rm README; mkdir README; echo x > README/x")
        (self.work / "notes").write_text("first\n" + LINES)
        self.before = self.look()
        self.paddock("apply", self.run_id)
        self.after = self.look()
        self.paddock("apply", self.run_id, "--undo")

    def look(self):
        return snapshot(self.work), self.git("branch", "-v")

    def is_killed(self, call, count, *flags):
        done = self.command("strace", "-o", "/dev/null", "-e", f"trace={call}", "-e",
                            f"inject={call}:signal=KILL:when={count}", "paddock", "apply", self.run_id,
                            *flags,
                            status=None, env={"ASAN_OPTIONS": "detect_leaks=0"})
        self.assertIn(done.returncode, (0, -9), done.stderr)
        return done.returncode != 0

    def each_crash(self, prepare, *flags):
        crashes = 0
        for call in self.CALLS:
            for count in range(1, 1000):
                prepare()
                if not self.is_killed(call, count, *flags):
                    break
                crashes += 1
                yield f"{call} {count}"
        self.assertGreater(crashes, 20)

    def undo(self):
        self.paddock("apply", self.run_id, "--undo", status=None)

    @once_is_enough
    def test_an_apply_that_is_killed_can_be_finished(self):
        for moment in self.each_crash(self.undo):
            self.paddock("apply", self.run_id)
            self.assertEqual(self.look(), self.after, moment)

    @once_is_enough
    def test_an_apply_that_is_killed_can_be_undone(self):
        for moment in self.each_crash(self.undo):
            self.undo()
            self.assertEqual(self.look(), self.before, moment)

    @once_is_enough
    def test_an_undo_that_is_killed_can_be_finished(self):
        for moment in self.each_crash(lambda: self.paddock("apply", self.run_id), "--undo"):
            self.undo()
            self.assertEqual(self.look(), self.before, moment)

    def test_a_half_applied_run_is_not_thrown_away(self):
        for count in range(1, 1000):
            if self.look() != self.before:
                break
            self.assertTrue(self.is_killed("symlinkat", count))
        for verb, status in ("rm", 1), ("discard", 1), ("rerun", 125):
            self.assert_one_line(self.paddock(verb, self.run_id, status=status), "interrupted")
