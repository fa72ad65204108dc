"""When checkpoints are taken, what they hold, and what room they take."""

import os
import re
import sqlite3
import tarfile
import threading

from harness import IDLE, once_is_enough, until
from rewinding import Puppet, RewindCase, hook, whole
from service import Client

BLOB = "head -c {} /dev/urandom > {}"


class When(RewindCase):
    def test_at_the_launch_before_calls_that_write_after_a_turn_and_at_the_end(self):
        agent = Puppet(self)
        agent.call("echo one > one")
        agent.call("cat one", tool="Read")
        agent.call("echo two > two; rm -r src")
        agent.do(hook("Stop"))
        agent.end()
        listed = self.checkpoints(agent.id)
        self.assertEqual([(each["n"], each["cause"], each["changed"]) for each in listed],
                         [(0, "launch", 0), (1, "tool", 0), (2, "tool", 1), (3, "destructive", 1),
                          (4, "turn", 2), (5, "end", 0)])
        calls = {each["toolCallId"]: each["input"] for each in self.objects("audit", agent.id)
                 if each["event"] == "decision"}
        self.assertEqual(calls[listed[1]["toolCallId"]], {"command": "echo one > one"})
        self.assertEqual(calls[listed[3]["toolCallId"]]["argv"], ["rm", "-r", "src"])
        self.assertEqual([each["label"] for each in listed[1:4:2]], ["Bash echo one > one", "rm -r src"])
        self.assertEqual(sorted(each["at"] for each in listed), [each["at"] for each in listed])
        self.assertRegex(self.paddock("checkpoints", agent.id).stdout, r"3 .* destructive +1 +\S+ +rm -r src")
        self.assertEqual(self.show(agent.id)["checkpoints"], 6)

    def test_before_a_call_of_mcp_and_before_a_host_command(self):
        client = Client(self, "--allow-shell", "--name", "box", *self.policy(("host", "touch *", "allow")))
        client.call("write_file", path="notes", content="gone\n")
        client.call("read_file", path="notes")
        client.call("exec_shell", command="paddock host -- touch theirs")
        self.assertEqual([each["label"] for each in self.checkpoints("box")][1:],
                         ["write_file notes", "exec_shell paddock host -- touch theirs", "touch theirs"])
        self.assertEqual(self.rewind("box")["removed"], ["theirs"])
        told = client.ask("tools/call", {"name": "read_file", "arguments": {"path": "notes"}})["result"]
        self.assertIn("dirty", told["structuredContent"]["content"])
        self.assertRegex(told["content"][1]["text"], "rewound.*Restored: notes")

    def test_regularly_but_only_while_files_change(self):
        run = self.start(f"echo 1 > one; {IDLE}", *self.settings(every="100ms"))
        until(lambda: self.checkpoints(run)[-1]["cause"] == "timer" and "one" in self.changed(run, "--to", 1),
              "the timer's")
        self.host("sleep 0.5")
        self.assertLessEqual(len(self.checkpoints(run)), 3)
        self.assertRegex(self.paddock("policy", "show").stdout, r"checkpoints.every +1m")

    def test_none_are_taken_if_they_are_switched_off_or_the_run_is_removed(self):
        self.paddock("run", "--rm", "touch", "a")
        self.paddock("run", "--no-checkpoints", "rm", "-r", "src")
        self.assertFalse((self.state / "checkpoints").exists())
        for verb in "checkpoints", "rewind":
            self.assert_one_line(self.paddock(verb, "last", status=1), "--no-checkpoints")
        self.paddock("run", "--mode", "scratch", "true")
        self.assert_one_line(self.paddock("rewind", "last", status=1), "scratch")

    def test_a_project_cannot_switch_them_off_or_shrink_them(self):
        (self.work / ".paddock.json").write_text('{"checkpoints": {"enabled": false, "size": "4K"}}')
        self.assertIn("checkpoints.enabled", self.paddock("run", "true").stderr)
        self.assertEqual(len(self.checkpoints("last")), 2)

    def test_a_secret_is_masked_in_a_label(self):
        self.paddock("run", "--secret", "TOKEN", "sh", "-c", 'rm -rf "$TOKEN"; true',
                     env={"TOKEN": "t0ps3cret!"})
        self.assertEqual(self.checkpoints("last")[1]["label"], "rm -rf '**********'")

    @once_is_enough
    def test_a_first_one_that_takes_long_shows_its_progress(self):
        self.host("for n in $(seq 60); do echo $n > file-$n; done")
        done = self.command("strace", "-f", "-o", "/dev/null", "-e", "trace=openat2", "-e",
                            "inject=openat2:delay_enter=30000", "paddock", "run", "--isolation", "none",
                            "true",
                            env={"ASAN_OPTIONS": "detect_leaks=0"})
        self.assertRegex(done.stderr, r"taking the first checkpoint: \d+% of \d+ files")

    @once_is_enough
    def test_a_first_one_that_only_waits_for_its_turn_shows_none(self):
        self.host("echo 1 > one; echo 2 > two")
        done = self.command("strace", "-f", "-o", "/dev/null", "-e", "trace=flock", "-e",
                            "inject=flock:delay_enter=1100000:when=1", "paddock", "run", "--isolation",
                            "none", "true", env={"ASAN_OPTIONS": "detect_leaks=0"})
        self.assertNotIn("first checkpoint", done.stderr)


class What(RewindCase):
    def test_folders_that_are_plainly_rebuilt_are_left_out_unless_git_tracks_them(self):
        self.host("mkdir -p node_modules/a target vendor/node_modules; touch target/CACHEDIR.TAG; "
                  f"{BLOB.format('2M', 'node_modules/a/big')}; {BLOB.format('2M', 'target/big')}; "
                  "echo kept > vendor/node_modules/lib.js; git add vendor")
        run = self.change("rm -r node_modules target vendor")
        self.assertLess(self.stored_bytes(), 1_500_000)
        result = self.rewind(run)
        self.assertEqual((result["restored"], [line.split(":")[0] for line in result["leftOut"]]),
                         (["vendor/node_modules/lib.js"], ["node_modules", "target"]))

    def test_what_git_tracks_is_known_from_an_index_of_any_kind(self):
        for n, (init, then) in enumerate([("--object-format=sha256", "--index-version 2"),
                                          ("", "--split-index"),
                                          ("--object-format=sha256", "--index-version 4")]):
            folder = self.home / str(n)
            self.host(f"git init -q {init} {folder}; cd {folder}; mkdir -p a/node_modules b/node_modules; "
                      f"touch a/node_modules/x b/node_modules/y a/w; git add a; git update-index {then}")
            self.assertEqual(self.rewind(self.change("rm -r a b", cwd=folder))["restored"],
                             ["a/node_modules/x", "a/w", "b/"])

    def test_a_tag_that_the_run_plants_hides_nothing(self):
        before = self.files()
        run = self.change("touch src/CACHEDIR.TAG; rm -rf /tmp/none; echo new > src/a.c; rm -r src/deep")
        self.paddock("rewind", run)
        self.assertEqual(self.files(), before)

    def test_an_edit_that_keeps_the_size_and_the_time_is_seen(self):
        self.change("true")
        run = self.change("cp -p loose /tmp/old; echo IDEA > loose; touch -r /tmp/old loose")
        self.assertEqual(self.rewind(run)["restored"], ["loose"])

    def test_nothing_is_added_to_the_repository_shown_to_the_run_or_exported(self):
        before = whole(self.work)
        self.assertEqual(self.inside(f"ls {self.state}/checkpoints 2>/dev/null || echo absent"), "absent\n")
        self.assertEqual(whole(self.work), before)
        self.paddock("export", "last", "-o", self.outside / "run.tar")
        self.assertNotIn(b"KEY=1", (self.outside / "run.tar").read_bytes())
        with tarfile.open(self.outside / "run.tar") as archive:
            self.assertEqual([name for name in archive.getnames() if "store" in name], [])

    def test_a_state_folder_inside_the_workspace_is_not_copied_into_itself(self):
        self.env["PADDOCK_HOME"] = str(self.work / "state")
        self.assertEqual(list(self.changed(self.change("touch new"))), ["new"])


class Large(RewindCase):
    def setUp(self):
        super().setUp()
        self.host(BLOB.format("3M", "data"))
        self.data = (self.work / "data").read_bytes()

    def test_a_file_past_the_budget_survives_deleting_and_replacing(self):
        for script in "rm data", "echo new > other; mv other data":
            run = self.change(f"{script}; echo in place > loose", *self.settings(size="1M"))
            self.assertLess(next((self.state / "checkpoints").glob("*/store.db")).stat().st_size, 1_000_000)
            self.paddock("rewind", run)
            self.assertEqual(((self.work / "data").read_bytes(), self.read("loose")), (self.data, "idea\n"))

    def test_its_mode_comes_back_and_no_draft_stays(self):
        mode, names = (self.work / "data").stat().st_mode, sorted(self.work.iterdir())
        self.paddock("rewind", self.change("chmod 700 data", *self.settings(size="1M")))
        self.assertEqual(((self.work / "data").stat().st_mode, sorted(self.work.iterdir())), (mode, names))

    def test_one_that_is_changed_in_place_is_never_put_back_wrongly(self):
        run = self.change("echo x >> data; rm loose", *self.settings(size="1M"))
        self.assertTrue(self.changed(run)["data"]["binary"])
        result = self.rewind(run)
        self.assertEqual(self.read("loose"), "idea\n")
        if (self.work / "data").read_bytes() != self.data:  # as it would be, had it been kept by a reflink
            self.assertRegex(result["leftOut"][0], "data: .*changed in place")

    def test_what_cannot_be_kept_at_all_is_read_only_unless_it_is_named(self):
        self.use_small_disk()
        small = self.settings(size="200K")
        done = self.paddock("run", *small, "sh", "-c", "rm data; echo x >> data; touch new", status=0)
        self.assertIn("data is too large", done.stderr)
        self.assertEqual((self.work / "data").read_bytes(), self.data)
        self.assertIn("checkpoint", self.objects("why", "last", "data")[0]["reason"])
        self.paddock("run", *small, "--write", "data", "truncate", "-s", "2M", "data")
        self.assertRegex(self.rewind("last")["leftOut"][0], "data: it could not be kept")


class Failing(RewindCase):
    def test_a_lock_that_is_held_for_a_moment_is_waited_for(self):
        self.change("true")
        other = sqlite3.connect(next(self.state.glob("checkpoints/*/store.db")), check_same_thread=False)
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(1, other.close).start()
        self.assertEqual(self.paddock("run", "touch", "new").stderr, "")
        self.paddock("rewind", "last")
        self.assertFalse((self.work / "new").exists())

    def test_a_call_waits_and_a_person_is_asked(self):
        disk = self.use_small_disk()
        run = self.start(f"{BLOB.format('2M', 'data')}; rm -r src; echo refused $?; rm -r src; echo gone $?; "
                         f"rm data; {IDLE}")
        request = self.await_request()
        self.assertEqual((request["kind"], request["input"]["before"]), ("checkpoint", "rm -r src"))
        self.assertRegex(self.paddock("requests").stdout, "(?s)WITHOUT A CHECKPOINT.*No space left")
        self.assertTrue((self.work / "src").exists())
        self.assertGreater(os.statvfs(disk).f_bavail * os.statvfs(disk).f_frsize, 300_000)
        self.paddock("deny", request["id"])
        self.await_output(run, "refused 126")
        self.answer("approve")
        self.await_output(run, "gone 0")
        until(lambda: not (self.work / "data").exists(), "its removal")
        self.paddock("rewind", run)
        self.assertEqual(self.read("src/a.c"), "a\n")

    def test_with_nobody_to_ask_the_call_is_denied(self):
        self.use_small_disk()
        done = self.paddock("run", "--no-ask", "sh", "-c", f"{BLOB.format('2M', 'data')}; rm -r src; rm data")
        self.assertIn("no checkpoint could be taken", done.stderr)
        self.assertTrue((self.work / "src").exists())

    def test_a_run_that_writes_without_end_is_paused_while_there_is_room(self):
        disk = self.outside / "disk"
        disk.mkdir()
        holder = self.spawn("unshare", "-Urm", "sh", "-ec",
                            f"mount -t tmpfs -o size=200m none {disk}; cd {disk}; "
                            "paddock run -d --name writer sh -c 'for n in $(seq 300); do "
                            f"head -c 1M /dev/zero >> log; done'; exec {IDLE}")
        holder.stdout.readline()
        until(lambda: self.show("writer").get("pausedFor") == "disk", lambda: self.show("writer"))
        room = os.statvfs(f"/proc/{holder.pid}/root{disk}")
        self.assertGreater(room.f_bavail * room.f_frsize, 30 << 20)
        self.assertIn(str(disk), self.events("writer", "limit")[0]["reason"])

    def test_a_launch_that_fails_leaves_no_store(self):
        self.paddock("run", "no-such-program", status=127)
        self.assertEqual(list((self.state / "checkpoints").iterdir()), [])


class Room(RewindCase):
    def test_runs_share_one_copy_and_removing_them_frees_it(self):
        self.host(BLOB.format("4M", "data"))
        first = self.change("true")
        second = self.change("cp data copy; printf changed | dd of=data bs=1 seek=2000000 conv=notrunc 2>&1")
        self.assertLess(self.stored_bytes(), 6_000_000)
        third = self.change(f"{BLOB.format('4M', 'more')}; rm -r more")
        self.assertGreater(self.stored_bytes(), 8_000_000)
        self.paddock("rm", third, first)
        self.assertLess(self.stored_bytes(), 6_000_000)
        self.assertEqual(self.rewind(second)["restored"], ["data"])
        self.paddock("prune")
        self.assertEqual(list((self.state / "checkpoints").iterdir()), [])

    @once_is_enough
    def test_old_ones_thin_out_and_all_that_stay_are_whole(self):
        run = self.change("for n in $(seq 400); do echo $n > count; rm -rf /tmp/none; done")
        numbers = [each["n"] for each in self.checkpoints(run)]
        self.assertEqual((numbers[:3], numbers[-140:]), ([0, 4, 8], list(range(262, 402))))
        self.assert_one_line(self.paddock("rewind", run, "--to", "5", status=1), "thinned out", "4 and 8")
        for n in 300, 8:
            self.paddock("rewind", run, "--to", n)
            self.assertEqual(self.read("count"), f"{n}\n")

    def test_a_store_past_its_bound_thins_out_sooner_and_keeps_the_first_and_the_last(self):
        run = self.change(f"for n in $(seq 40); do {BLOB.format('100K', 'loose')}; rm -rf /tmp/none; done",
                          *self.settings(size="1M"))
        numbers = [each["n"] for each in self.checkpoints(run)]
        self.assertEqual((numbers[0], numbers[-1]), (0, 41))
        self.assertLess(self.stored_bytes(), 3_500_000)
        self.paddock("rewind", run)
        self.assertEqual(self.read("loose"), "idea\n")


class Findings(RewindCase):
    def destroyed(self, script):
        run = self.change(script)
        found = self.show(run).get("destroyed", [])
        self.paddock("rewind", run, "--exact")
        return found

    def test_a_run_that_destroys_uncommitted_work_says_how_to_bring_it_back(self):
        done = self.paddock("run", "sh", "-c", "git clean -fdxq; git reset -q --hard")
        self.assert_one_line(done, "destroyed uncommitted work (.env, README, loose, notes)")
        self.command("sh", "-c", re.search('"(paddock rewind .*)"', done.stderr)[1])
        self.assertEqual(self.read("loose"), "idea\n")

    def test_prune_keeps_the_only_copy_of_what_was_destroyed(self):
        run, given_up, _ = self.change("rm loose"), self.change("rm .env"), self.change("true")
        self.assertEqual(self.paddock("prune").stderr.count("destroyed uncommitted work"), 2)
        self.paddock("rewind", run)
        self.assertEqual(self.read("loose"), "idea\n")
        self.assertEqual([each["id"] for each in self.objects("prune")], [run])
        self.assertEqual([each["id"] for each in self.objects("prune", "--force")], [given_up])

    def test_only_what_is_lost_is_called_destroyed(self):
        self.host("mkdir build; echo x > build/program; echo x > main.o")
        for script, lost in [("echo more >> notes; mv loose moved; rm -r src build main.o", []),
                             ("git stash -qu", []), ("git add .; git commit -qm All; rm loose", []),
                             (": > loose", ["loose"]), ("git checkout -q notes", ["notes"]),
                             ("rm -rf .git || true", [".git"])]:
            self.assertEqual(self.destroyed(script), lost, script)
        self.git("stash")
        self.assertEqual(self.destroyed("git stash clear"), [".git/refs/stash"])
        self.assertIn(".git/refs/stash", self.paddock("run", "git", "stash", "clear").stderr)

    def test_a_risky_change_is_named_among_many_packages_even_if_the_keeper_is_killed(self):
        self.host("for n in $(seq 400); do mkdir -p packages/$n/deep/er/still; done")
        self.assertEqual(self.show(self.change("echo x > packages/399/deep/er/still/.envrc"))["riskyChanges"],
                         ["packages/399/deep/er/still/.envrc"])
        run = self.start(f"echo x > packages/7/.envrc; echo up; {IDLE}")
        self.await_output(run, "up")
        self.lose(run)
        self.assertEqual(self.show(run)["riskyChanges"], ["packages/7/.envrc"])

    def test_what_a_hook_links_to_counts_as_the_hook(self):
        self.host("ln -s ../../src/a.c .git/hooks/pre-push")
        self.assertEqual(self.show(self.change("echo x >> src/a.c"))["riskyChanges"], [".git/hooks/pre-push"])
