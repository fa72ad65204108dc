"""What a worktree starts with: ignored files, submodules, LFS content and a shared checkout."""

import random

from harness import once_is_enough, until
from workspaces import AWAIT_GO, WorkspaceCase, as_git_sees, random_script, seeds, snapshot

TOKEN = "sk-live-9f8e7d6c5b4a39281706f5e4d3c2b1a0"
WAY_OUT = "--allow-net", "example.org"


class Brought(WorkspaceCase):
    mode = "worktree"

    def setUp(self):
        super().setUp()
        self.host("printf '%s\\n' node_modules/ '.env*' '*.log' '*.local.json' 'dist/*' __pycache__ >> "
                  ".gitignore;"
                  "git commit -qam Ignore; mkdir -p node_modules/left build/deep dist logs src/__pycache__;"
                  "echo pad > node_modules/left/index.js; echo old > build/deep/a.o; echo js > dist/a.js;"
                  "echo {} > src/app.local.json; echo noise > logs/a.log; echo c > src/__pycache__/a.pyc;"
                  f"echo draft > draft; printf 'PORT=3000\\nAPI_KEY={TOKEN}\\n' > .env")

    def seen(self, script, *flags):
        return self.inside(script, "--mode", "worktree", *flags)

    def untracked(self, *flags):
        return set(self.seen("git ls-files --others", *flags).split())

    def test_ignored_folders_and_settings_come_along_and_nothing_else(self):
        self.assertEqual(self.untracked(), {"node_modules/left/index.js", "build/deep/a.o", "dist/a.js",
                                            "src/app.local.json", ".env"})
        self.assertEqual(self.changed("last"), {})
        self.paddock("rm", "last")

    def test_what_it_does_to_them_stays_apart_until_it_is_applied(self):
        before = snapshot(self.work)
        run = self.change("echo new > build/deep/a.o; echo b > build/b.o; rm node_modules/left/index.js;"
                          "mv dist/a.js dist/b.js; mv build/deep build/deeper; mv build/deeper build/deep")
        self.assertEqual(snapshot(self.work), before)
        self.assertEqual({path: (each["status"], each["ignored"]) for path,
                          each in self.changed(run).items()},
                         {"build/deep/a.o": ("modified", True), "build/b.o": ("added", True),
                          "dist/b.js": ("added", True)})
        self.assert_one_line(self.paddock("rm", run, status=1), "unapplied")
        self.paddock("apply", run)
        self.assertEqual([self.read(path)
                          for path in ("build/deep/a.o", "build/b.o", "node_modules/left/index.js")],
                         ["new\n", "b\n", "pad\n"])

    def test_a_file_that_the_user_has_rebuilt_meanwhile_is_not_overwritten(self):
        run = self.change("echo new > build/deep/a.o")
        self.host("echo mine > build/deep/a.o")
        self.assertIn("--no-ignored", self.paddock("apply", run, status=1).stderr)
        self.assertEqual(self.read("build/deep/a.o"), "mine\n")

    def test_such_a_folder_can_be_removed_or_moved_like_any_other(self):
        run = self.change("! rmdir build 2>/dev/null; rm -r build; mkdir build; echo a > build/a; "
                          "mv dist dist.old;"
                          "python3 -c 'import shutil; shutil.rmtree(\"node_modules\")'; mv build dist")
        self.assertEqual(self.paddock("rerun", run, "sh", "-c", "ls -d */; ls dist dist.old").stdout.split(),
                         ["dist.old/", "dist/", "src/", "dist:", "a", "dist.old:", "a.js"])
        self.assertEqual(self.read("build/deep/a.o") + self.read("node_modules/left/index.js"), "old\npad\n")

    def test_a_rerun_goes_on_with_them(self):
        run = self.change("echo new > build/b.o; rm dist/a.js")
        self.assertEqual(self.paddock("rerun", run, "sh", "-c", "ls build dist").stdout.split(),
                         ["build:", "b.o", "deep", "dist:"])

    def test_secrets_are_stand_ins_where_there_is_a_way_out_and_are_never_copied(self):
        self.host(f"echo 'API_KEY={TOKEN}x' > build/deep/.env")
        for flags in WAY_OUT, (*WAY_OUT, "--no-checkpoints"):
            told = self.seen("cat .env build/deep/.env | rev", *flags)
            self.assertIn("PORT=3000"[::-1], told)
            self.assertNotIn(TOKEN[::-1], told)
        self.assertIn(TOKEN[::-1], self.seen("rev .env", "--net", "none"))
        self.assertEqual(self.command("grep", "-rl", TOKEN, self.state, status=None).stdout, "")

    def test_a_secret_that_the_user_puts_in_such_a_folder_later_is_covered_too(self):
        run = self.start(f"{AWAIT_GO}; rev build/.env", "--mode", "worktree", *WAY_OUT,
                         *self.policy(checkpoints={"every": "100ms"}))
        self.host(f"echo API_KEY={TOKEN} > build/.env")
        until(lambda: TOKEN[::-1] not in self.paddock("exec", run, "rev", "build/.env").stdout,
              "the stand-in")
        self.let_go(run)
        self.assertEqual(self.wait(run)["exitCode"], 0)

    def test_the_list_can_be_changed(self):
        self.assertEqual(self.untracked(*self.policy(task={"bring": []})), set())
        self.assertEqual(self.untracked(*self.policy(task={"bring": ["!*", "draft", "logs/*.log"]})),
                         {"draft", "logs/a.log"})
        self.assertEqual(self.untracked("--bring", "!node_modules/", "--bring", "!*.json", "--hide", "build",
                                        "--hide", ".env"), {"dist/a.js"})
        self.assertIn("lacks", self.paddock("run", "--mode", "worktree", "--bring", "nope", "true").stderr)
        for pattern in "../other", "/etc/passwd", "~/x", "!":
            self.assert_one_line(self.paddock("run", "--bring", pattern, "true", status=125),
                                 "below the workspace")

    def test_what_is_hidden_inside_one_stays_hidden(self):
        self.assertEqual(self.seen("ls build build/deep", "--hide", "build/deep").split(),
                         ["build:", "deep", "build/deep:"])

    def add_submodule(self):
        for name in "inner", "lib":
            self.make_repository(self.outside / name)
        allow = "git -c protocol.file.allow=always"
        self.host(f"{allow} submodule add -q ../inner deep/inner; echo out > .gitignore; git add .; "
                  "git commit -qm Inner",
                  cwd=self.outside / "lib")
        self.host(f"{allow} submodule add -q {self.outside}/lib vendor/lib; "
                  f"{allow} submodule update -q --init --recursive;"
                  "git commit -qm Lib; mkdir vendor/lib/out; echo o > vendor/lib/out/o; "
                  "echo mine >> vendor/lib/README")

    @once_is_enough
    def test_submodules_are_checked_out_at_their_commits(self):
        self.add_submodule()
        for flags in (), ("--no-checkpoints",):
            told = self.seen("git status --short; git submodule status --recursive | cut -c1,43-;"
                             "cat vendor/lib/README vendor/lib/deep/inner/README vendor/lib/out/o", *flags)
            self.assertRegex(told, r"\A vendor/lib .*\n vendor/lib/deep/inner .*\nshop\nshop\no\n\Z")
            done = self.paddock("diff", "last")
            self.assertEqual(done.stdout + done.stderr, "")
            run = self.change("cd vendor/lib/deep/inner; echo more >> README; git commit -qam More", *flags)
            self.assertEqual([(each["path"], each["added"]) for each in self.changed(run).values()],
                             [("vendor/lib/deep/inner/README", 1)])
        self.paddock("apply", run)
        self.assertEqual(self.git("log", "-1", "--format=%s", f"paddock/{run}",
                                  cwd=self.work / "vendor/lib/deep/inner"), "More")

    def test_large_files_have_their_content(self):
        self.host("git lfs install --skip-repo; git lfs track '*.bin'; seq 9999 > data.bin; "
                  "git add .gitattributes data.bin;"
                  "git commit -qm Data")
        self.assertEqual(self.seen("git status --short; tail -1 data.bin"), "9999\n")


class Shared(Brought):
    """The same, and more, with a checkout that is shared as a large repository's is."""

    def setUp(self):
        super().setUp()
        (self.home / ".config/paddock").mkdir(parents=True)
        (self.home / ".config/paddock/policy.json").write_text('{"task": {"sharesFrom": 1}}')

    def checkouts(self):
        return list(self.state.glob("checkouts/*/*"))

    def test_one_checkout_serves_later_commits_too_and_goes_with_its_last_run(self):
        first = self.change("echo first > notes; rm -r src")
        self.host("git rm -rq src/deep; git mv notes src/deep; echo new > new; git add new; "
                  "git commit -qm Moved")
        second = self.change("git status --short; git ls-files | xargs cat | wc -l; rm new; "
                             "echo a >> src/deep")
        self.assertEqual(self.logs(second), self.host("git ls-files | xargs cat | wc -l"))
        self.assertEqual({path: each["status"] for path, each in self.changed(second).items()},
                         {"new": "deleted", "src/deep": "modified"})
        self.assertEqual(set(self.changed(first)), {"notes", "src/a.c", "src/deep/b.c"})
        self.assertEqual(len(self.checkouts()), 1)
        self.paddock("rm", "--force", first)
        self.assertEqual(len(self.checkouts()), 1)
        self.paddock("rm", "--force", second)
        self.assertEqual(self.checkouts(), [])

    def test_other_attributes_get_another_checkout(self):
        self.change("true")
        self.host("echo 'notes eol=crlf' > .gitattributes; git add .gitattributes; git commit -qm Returns")
        self.assertEqual(self.seen("tr -dc '\\r' < notes | wc -c"), "20\n")

    def test_it_can_be_rewound_live_or_ended(self):
        run = self.start(f"rm -r src; echo x > notes; echo ready; {AWAIT_GO}; cat src/deep/b.c; rm README",
                         "--mode", "worktree")
        self.await_output(run, "ready")
        self.paddock("rewind", run)
        self.let_go(run)
        self.wait(run)
        self.assertEqual((self.logs(run), set(self.changed(run))), ("ready\nb\n", {"README"}))
        self.paddock("rewind", run)
        self.assertEqual(self.changed(run), {})

    @once_is_enough
    def test_random_work_arrives_as_it_would_have_been_done(self):
        for seed in seeds(4):
            with self.subTest(seed=seed):
                dice, twin = random.Random(seed), self.outside / f"twin{seed}"
                self.host(random_script(dice, 25) + "\ngit add -A; git commit -q --allow-empty -m Start")
                self.host(f"git clone -q . {twin}; git clean -qfd")
                script = random_script(dice, 40)
                self.host(script, cwd=twin)
                self.paddock("apply", self.change(script, "--bring", "!*"))
                self.host("git clean -qfdX")
                self.assertEqual(as_git_sees(self.work), as_git_sees(twin))
