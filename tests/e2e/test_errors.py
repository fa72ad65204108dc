"""Bad input, missing files, wrong states and full disks: each is named, and changes nothing."""

import gzip
import os
import shutil
import socket
from contextlib import contextmanager
from pathlib import Path

from harness import IDLE, Case, once_is_enough
from servers import OwnNetworkCase, Server, free_port
from service import Client, ServiceCase
from workspaces import LINES, WorkspaceCase, snapshot

KEY = "a-key-that-is-long-enough"


class ErrorCase(Case):
    def holdings(self):
        return snapshot(self.home), snapshot(self.outside), sorted(self.state.glob("runs/*"))

    @contextmanager
    def changing_nothing(self, label):
        with self.subTest(str(label)[:200]):
            before = self.holdings()
            yield
            self.assertEqual(self.holdings(), before)

    def fails(self, argv, status, *said, **options):
        with self.changing_nothing(argv):
            done = self.paddock(*argv, status=status, **options)
            self.assert_one_line(done, *said)
            self.assertEqual(done.stdout, "")

    def all_fail(self, table, **options):
        for argv, status, *said in table:
            self.fails(argv, status, *said, **options)

    def ended(self, *flags, script="true"):
        return self.result("run", *flags, "sh", "-ec", script)["id"]

    def small_folder(self, limits="size=64k"):
        """Returns a folder with little room, as commands see it from here on, and as the test does."""
        folder = self.root / "small"
        folder.mkdir()
        holder = self.spawn("unshare", "-Urm", "sh", "-ec",
                            f"mount -t tmpfs -o {limits} none {folder}; echo up; exec {IDLE}")
        self.assertEqual(holder.stdout.readline(), "up\n")
        enter = "nsenter", "-U", "-m", "-t", holder.pid, "--preserve-credentials", "env", "-C", self.work
        self.paddock = lambda *argv, **options: self.command(*enter, "paddock", *argv, **options)
        self.addCleanup(delattr, self, "paddock")
        return folder, Path(f"/proc/{holder.pid}/root{folder}")


class Options(ErrorCase):
    def test_those_that_make_no_sense_are_refused_before_any_run_is_looked_for(self):
        self.all_fail([
            (["audit", "--follow", "--count", "event"], 2, "--count needs an end"),
            (["audit", "--filter", "action:denied"], 2, "allow or deny"),
            (["ls", "--watch", "--summary"], 2, "choose one"),
            (["why", "last", ""], 2, "the path is empty"),
            (["prune", "--older-than", "soon"], 2, "--older-than", "not a duration"),
            (["approve", "abcdef-1", "--pattern", "ls *"], 2, "--pattern is for a grant"),
            (["approve", "abcdef-1", "--everywhere"], 2, "--scope always"),
            (["grants", "revoke"], 2, "usage: paddock grants"),
            (["browse", "--filter", "/(/"], 2, "--filter", "parenthesis"),
            (["replay", "last", "--speed", "fast"], 2, "--speed", "not a number"),
            (["replay", "last", "--speed", "300"], 2, "0.125 to 256"),
            (["replay", "last", "--from", "then"], 2, "--from", "not a duration"),
            (["policy", "explain", "exec"], 2, "needs a kind and what to judge"),
            (["policy", "explain", "net", "*.shop.test"], 2, "one host and port"),
            (["policy", "show", "mine.json"], 2, '"mine.json"', "--policy"),
            (["policy", "show", "--revoke"], 2, 'only "policy trust"'),
            (["policy", "trust", "--mode", "scratch"], 1, "no policy to trust"),
            (["policy", "trust", "--revoke"], 1, "no policy of", "is trusted"),
            (["screen"], 2, "Paddock's own"), (["steward"], 2, "Paddock's own"),
            (["ask"], 2, "say what to ask for"),
            (["ask", "--read", "nowhere"], 1, "only inside a run"),
            (["ask", "--read", "a", "--read", "b"], 2, "just one"),
        ])
        self.assertFalse(self.state.exists())

    def test_a_terminal_gets_no_tar_and_is_no_log(self):
        run = self.ended()
        with self.changing_nothing("terminal"):
            terminal = self.terminal(f"paddock export {run} --format tar; echo \"[export $?]\"; "
                                     "paddock browse -")
            terminal.expect("not for a terminal", "[export 2]", "stdin is the terminal", "[exit 1]")


class Launches(ErrorCase):
    def refuses(self, flags, *said, **options):
        self.fails(["run", *flags, "touch", "ran"], 125, *said, **options)

    def test_what_cannot_be_given_to_a_run_is_named(self):
        (self.outside / "image/usr").mkdir(parents=True)
        (self.outside / "large.json").write_text(" " * (2 << 20))
        for flags, *said in [
            (["--read", "*.txt"], "wildcards are not expanded"),
            (["--read", "/"], "the whole file system"),
            (["--device", self.outside], "no device in /dev"),
            (["--rootfs", self.outside], "no bin or usr folder"),
            (["--rootfs", self.outside / "image", "--isolation", "none"], "the host's folders"),
            (["--policy", self.outside / "large.json"], "large.json", "larger than 1 MiB"),
            (["--policy", self.outside], "cannot read the policy", "Is a directory"),
            (["--isolation", "none", "--net", "none"], "--net", "the host's network"),
            (["--allow-net", "shop.test:web"], "--allow-net", '"web" is not a port'),
            (["--allow-net", "shop test"], "--allow-net", "is not a host"),
            (["--add-host", "shop.test"], "--add-host", "not a name with an address"),
            (["--secret", "KEY=value"], "--secret", "only the name"),
            (["--budget", "$5"], "this run has no agent"),
        ]:
            self.refuses(flags, *said)

    def test_a_policy_that_is_no_policy_is_named(self):
        for text, said in [("[]", "one object"), ("{} /* more", "comment never ends"), ("{}\0", "NUL byte"),
                           ('{"rules\n', "text never ends"), ('{"\\u0000": 1}', "cannot hold")]:
            (self.outside / "mine.json").write_text(text)
            self.refuses(["--policy", self.outside / "mine.json"], "mine.json", said)
        for rule, said in [
            ({}, "does not say what it is for"), ({"match": ""}, "the pattern is empty"),
            ({"match": "ls | wc"}, "joins commands"), ({"match": "ls", "command": "ls"}, 'a rule on "tool"'),
            ({"match": "ls", "fallback": True}, "only ask or deny"),
            ({"match": "ls", "forward": True}, 'only a rule on "host"'),
            ({"on": "host", "match": "./ls", "forward": True}, "a program's plain name"),
        ]:
            self.refuses(self.policy({"on": "exec", "action": "allow"} | rule), "policy.json", said)

    def test_a_login_needs_a_profile_that_says_where_it_lies(self):
        (profiles := self.home / ".config/paddock/agents").mkdir(parents=True)
        (profiles / "mine.json").write_text("{}")
        self.fails(["login", "mine"], 1, "does not say where it keeps a login")

    def test_runs_cannot_be_listed_from_inside_one(self):
        self.assert_one_line(self.paddock("run", "paddock", "ls", status=1), "inside a run")

    def test_a_current_folder_that_has_gone_is_named(self):
        with self.changing_nothing("gone"):
            done = self.command("sh", "-c", "mkdir gone; cd gone; rmdir ../gone; paddock run true",
                                status=125)
            self.assert_one_line(done, "cannot find the current folder")

    def test_keys_that_the_gateway_cannot_hold_are_named_and_never_shown(self):
        def credential(number, **more):
            return {"env": f"KEY{number}", "url": f"http://127.0.0.1:9/{number}", "urlEnv": f"URL{number}",
                    **more}
        keys = {f"KEY{number}": KEY for number in range(33)}
        for credentials, env, *said in [
            ([credential(0)], {"KEY0": f"{KEY}\n"}, "KEY0 holds a line's end"),
            ([{"env": "KEY0"}], {}, 'a credential needs "env"'),
            ([credential(0, urlEnv="KEY0")], {}, "names of two variables"),
            ([credential(0, header="X-Token: 1")], {}, "a header's name alone"),
            ([credential(0)], {"URL0": "ftp://shop.test"}, "URL0", "--secret KEY0"),
            ([credential(0), credential(1, urlEnv="URL0")], {}, "KEY0 and KEY1", 'the same "urlEnv"'),
            ([credential(number) for number in range(33)], {}, "at most 32 credentials"),
        ]:
            flags = self.policy(credentials=credentials)
            with self.changing_nothing(said):
                done = self.paddock("run", *flags, "touch", "ran", env=keys | env, status=125)
                self.assert_one_line(done, *said)
                self.assertNotIn(KEY, done.stderr)

    def test_package_settings_that_cannot_be_copied_stop_the_launch(self):
        (self.home / ".npmrc").write_text("; comment\n" * 500_000)
        self.refuses(["--allow-net", "shop.test"], "cannot copy", ".npmrc", "--hide")

    def test_a_rerun_needs_good_limits_and_its_workspace(self):
        run = self.ended()
        self.all_fail([(["rerun", "--memory", "lots", run], 125, "--memory", "not a size"),
                       (["continue", run], 1, "no agent's run", "paddock rerun")])
        self.work.rmdir()
        self.fails(["rerun", run], 125, "cannot use its workspace", str(self.work), cwd=self.home)


class Records(ErrorCase):
    def test_what_cannot_be_read_or_written_is_named(self):
        run = self.ended()
        self.paddock("export", run, "-o", "run.tar")
        (self.work / "cut.tgz").write_bytes(gzip.compress((self.work / "run.tar").read_bytes())[:-30])
        (self.work / "text.tgz").write_bytes(gzip.compress(b"text"))
        self.all_fail([
            (["verify", "./cut.tgz"], 1, "cannot unpack ./cut.tgz", "cut short"),
            (["verify", "./text.tgz"], 1, "holds no tar"),
            (["verify", "./none.tar"], 1, "cannot open ./none.tar", "No such file"),
            (["export", run, "-o", "none/run.tar"], 1, "cannot create none/run.tar", "No such file"),
            (["replay", run], 1, "takes a terminal"), (["browse", run], 1, "takes a terminal"),
            (["logs", f"{run[-6:]}-9"], 1, "no output of"),
        ], env={"TMPDIR": str(self.outside)})
        self.fails(["verify", "./run.tar"], 1, "cannot create", "none/paddock-run",
                   env={"TMPDIR": f"{self.outside}/none"})
        self.fails(["audit", "--follow", "-", run], 1, "stdin is a pipe", "alone", input="")
        (self.outside / "paddock").symlink_to(self.command("which", "paddock").stdout.strip())
        self.fails(["export", run, "-o", "new.tar"], 1, "tar", "not installed",
                   env={"PATH": str(self.outside)})
        (self.state / "runs" / run / "audit.jsonl").unlink()
        self.fails(["verify", run], 1, "cannot open the journal of", run)

    def test_a_full_disk_gets_no_part_of_an_export_or_of_what_is_unpacked(self):
        run = self.ended(script="seq 40000 > /dev/stderr")
        self.paddock("export", run, "-o", "run.tar")
        small, seen = self.small_folder()
        self.all_fail([(["export", run, "-o", small / "run.cast"], 1, "cannot write", "No space"),
                       (["verify", "./run.tar"], 1, "cannot write a copy", "No space")],
                      env={"TMPDIR": str(small)})
        self.assertEqual(os.listdir(seen), [])


class Boxes(ErrorCase, ServiceCase):
    def test_bad_options_of_a_job_start_none(self):
        run = self.open()
        self.all_fail([
            (["exec", "--timeout", "soon", "box", "touch", "ran"], 125, "--timeout", "not a duration"),
            (["exec", "--max-output", "5M", "box", "touch", "ran"], 125, "out of range", "4M"),
            (["exec", "--trace-id", "t" * 999, "box", "touch", "ran"], 125, "--trace-id has at most"),
            (["exec", "--env", "=x", "box", "touch", "ran"], 125, "--env", "not a variable's name"),
            (["exec", "--expose", "http", "box", "touch", "ran"], 125, "--expose", "port"),
            (["exec", "--idle", "1m", "box", "touch", "ran"], 125, "needs --expose"),
            (["code", "box"], 2, "--lang python"),
            (["open", "other", "--agent", "claude"], 2, "--agent is for an agent that runs inside"),
            (["wait", f"{run[-6:]}-9"], 125, "no background process"),
        ])
        self.fails(["code", "box", "--lang", "python"], 1, "NUL byte", input="open('ran', 'w')#\0")
        folder = os.open(self.work, os.O_RDONLY)
        self.addCleanup(os.close, folder)
        self.fails(["code", "box", "--lang", "python"], 1, "cannot read the code", stdin=folder)
        self.assertEqual(self.events(run, "job.start"), [])

    def test_a_copy_that_cannot_be_made_leaves_both_sides_as_they_were(self):
        (self.work / "folder").mkdir()
        (self.outside / "taken/file").mkdir(parents=True)
        os.mkfifo(self.outside / "pipe")
        (self.work / "loop").symlink_to("loop")
        for path in self.work / "file", self.outside / "file":
            path.write_text(str(path))
        self.open()
        self.all_fail([
            (["cp", "box:folder", self.outside / "file"], 1, "cannot make the folder", "Not a directory"),
            (["cp", "box:file", self.outside / "no/such"], 1, "cannot use the folder", "No such file"),
            (["cp", "box:file", self.outside / "taken"], 1, "no plain file is in its place"),
            (["cp", self.outside / "pipe", "box:"], 1, "a special file", "left out"),
            (["cp", "box:loop", self.outside], 1, "cannot look at", "symbolic links"),
            (["cp", self.outside / "file", "box:/dev/null"], 1, "not a plain file"),
            (["cp", self.outside / "file", "box:/etc/passwd"], 1, "cannot write /etc/passwd"),
        ])

    def test_a_copy_to_a_full_disk_keeps_the_file_that_was_there(self):
        (self.work / "large").write_bytes(bytes(200_000))
        small, seen = self.small_folder()
        (seen / "kept").write_text("old")
        self.open("--write", small)
        self.fails(["cp", "large", f"box:{small}/kept"], 1, "cannot write", "kept: No space")
        client = Client(self, "--key", "box")
        self.assertRegex(client.failure("edit_file", path=f"{small}/kept", old_string="old",
                                        new_string="x" * 100_000), "cannot write .*kept: No space")
        self.assertEqual({path.name: path.read_text() for path in seen.iterdir()}, {"kept": "old"})

    def test_tools_name_what_is_wrong_with_their_files_and_arguments(self):
        (self.work / "file").write_text("text")
        with (self.work / "large").open("w") as large:
            large.truncate(17 << 20)
        self.open()
        client = Client(self, "--key", "box", "--allow-shell")
        for tool, arguments, said in [
            ("write_file", {"path": "new/", "content": ""}, "names a folder"),
            ("read_file", {"path": "none"}, "cannot read .*none: No such file"),
            ("edit_file", {"path": "file", "old_string": "", "new_string": "x"}, "empty"),
            ("edit_file", {"path": "large", "old_string": "a", "new_string": "b"}, "cannot edit .*large"),
            ("write_file", {"path": "new", "content": "", "encoding": "hex"}, "encoding must be .*base64"),
            ("host_exec", {"argv": ["no-such-program"]}, "on the host.*no-such-program"),
            ("start_process", {}, "either argv or command"),
            ("start_process", {"argv": ["touch", "ran"], "command": "touch ran"}, "either argv or command"),
            ("read_process", {"id": "none"}, 'no process "none"'),
            ("start_process", {"argv": ["no-such-program"]}, "no-such-program"),
        ]:
            with self.changing_nothing((tool, arguments)):
                self.assertRegex(client.failure(tool, **arguments), said)

    def test_a_key_waits_for_the_rerun_that_has_its_files(self):
        self.open("--mode", "scratch")
        self.paddock("stop", "box")
        rerun = self.paddock("rerun", "-d", "box", "sh", "-c", IDLE).stdout.strip()
        self.fails(["open", "box"], 1, "in use by its rerun", rerun[-6:])

    def test_ports_are_published_only_from_a_network_of_the_runs_own_and_not_without_end(self):
        self.open("--net", "host", key="shared")
        self.fails(["publish", "shared", "0:3000"], 1, "shares the host's loopback")
        self.open(*(word for port in range(3000, 3016) for word in ("--publish", f"0:{port}")))
        self.fails(["publish", "box", "0:4000"], 1, "can publish 16 ports")
        self.assertEqual(len(self.events("box", "publish")), 16)


class HostCommands(ErrorCase):
    def test_one_that_cannot_be_shown_never_runs(self):
        for script, status, said in [
            ("paddock host touch ran $(seq 20000)", 125, "the command is too long to show"),
            ("paddock host touch ran $(seq 90000)", 125, "it is too long to show"),
            ("paddock host ''", 125, "names no command"),
        ]:
            with self.subTest(script):
                done = self.paddock("run", "--ask-timeout", "1s", "sh", "-c", script, status=status)
                self.assert_one_line(done, said)
                self.assertEqual(os.listdir(self.work), [])


class Changes(ErrorCase, WorkspaceCase):
    def test_bad_operands_leave_the_work_to_be_applied(self):
        run = self.change("echo new > new")
        self.all_fail([(["diff", run, self.outside], 1, "not in the run's workspace"),
                       (["diff", run, "--from", "first"], 2, "a checkpoint's number"),
                       (["apply", run, "--undo", "new"], 2, "--undo"),
                       (["apply", run, "--commits", "new"], 2, "takes only a run")])
        self.paddock("apply", run)
        self.assertEqual(self.read("new"), "new\n")

    def test_a_virtual_run_has_nothing_to_compare(self):
        self.fails(["diff", self.ended("--mode", "virtual")], 1, "keeps no files but its outbox")

    def test_only_what_was_disarmed_can_be_armed(self):
        self.fails(["arm", self.ended(), "notes"], 1, "nothing that is disarmed lies in", "notes")

    def test_a_diff_of_a_live_workspace_needs_a_temporary_folder(self):
        run = self.ended(script="echo new > new")
        self.fails(["diff", run], 1, "cannot create", "none/paddock-diff",
                   env={"TMPDIR": f"{self.outside}/none"})

    def test_a_commit_that_lacks_a_file_cannot_be_checked_out(self):
        blob = self.git("rev-parse", "HEAD:notes")
        (self.work / ".git/objects" / blob[:2] / blob[2:]).unlink()
        self.fails(["run", "--mode", "worktree", "true"], 125, "cannot check out",
                   self.git("rev-parse", "--short=12", "HEAD"))

    def test_an_apply_that_cannot_make_its_branch_can_be_undone_and_done_later(self):
        run = self.change("echo new > new; git add new; git commit -qm New")
        self.git("branch", f"paddock/{run}/mine")
        refs = self.git("for-each-ref")
        with self.changing_nothing("undone"):
            self.assert_one_line(self.paddock("apply", run, status=1),
                                 f"cannot write refs/heads/paddock/{run}", "half done", "--undo")
            self.paddock("apply", "--undo", run)
        self.assertEqual(self.git("for-each-ref"), refs)
        self.git("branch", "-D", f"paddock/{run}/mine")
        self.paddock("apply", run)
        self.assertEqual(self.git("show", f"paddock/{run}:new"), "new")

    def test_a_commit_that_has_lost_its_files_is_not_applied(self):
        run = self.change("echo new > new; git add new; git commit -qm New; "
                          "rm -f .git/objects/$(git rev-parse HEAD^{tree} | sed 's,..,&/,')")
        refs = self.git("for-each-ref")
        self.fails(["apply", run], 1, "cannot bring the run's commits")
        self.assert_one_line(self.paddock("diff", run), "cannot read the run's commits")
        self.assertEqual(self.git("for-each-ref"), refs)


class NoRoomForFiles(ErrorCase, WorkspaceCase):
    """The disk has room for one more file each time, so that each step fails in its turn."""

    def setUp(self):
        super().setUp()
        small, self.disk = self.small_folder("size=16m,nr_inodes=300")
        self.env["PADDOCK_HOME"] = str(small / "state")
        shutil.rmtree(self.work / ".git/hooks", ignore_errors=True)  # each sample would be a step

    def use_up_files(self):
        fillers = []
        with self.assertRaisesRegex(OSError, "No space"):
            while True:
                (filler := self.disk / str(len(fillers))).touch()
                fillers.append(filler)
        return fillers

    def test_an_apply_changes_nothing_until_it_can_keep_its_record(self):
        run = self.change("echo more >> notes; echo new > new")
        before, fillers = self.holdings(), self.use_up_files()
        while (done := self.paddock("apply", run, status=None)).returncode != 0:
            self.assertEqual(done.returncode, 1)
            self.assert_one_line(done, "cannot")
            self.assertEqual(self.holdings(), before, done.stderr)
            fillers.pop().unlink()
        self.assertEqual((self.read("notes"), self.read("new")), (LINES + "more\n", "new\n"))
        self.paddock("apply", "--undo", run)
        self.assertEqual(self.holdings(), before)

    def launch_with_ever_more_room(self, mode):
        self.paddock("run", "--rm", "true")
        before, fillers = self.holdings(), self.use_up_files()
        while (done := self.paddock("run", "--mode", mode, "echo", "ran", status=None)).stdout != "ran\n":
            with self.subTest(done.stderr):
                self.assertEqual(done.returncode, 125)
                self.assert_one_line(done, "cannot")
                self.assertEqual(os.listdir(self.disk / "state/runs"), [])
            fillers.pop().unlink()
        self.assertEqual(self.holdings(), before)

    def test_a_review_run_fails_in_one_line_and_leaves_nothing(self):
        self.launch_with_ever_more_room("review")

    @once_is_enough
    def test_a_worktree_run_fails_in_one_line_and_leaves_nothing(self):
        self.launch_with_ever_more_room("worktree")


class Proxies(ErrorCase, OwnNetworkCase):
    def proxy(self, *answers):
        """Each answer follows a message. It then hangs up, but reads on so as to reset nothing."""
        def serve(client):
            for answer in answers:
                client.recv(4096)
                client.sendall(answer)
            client.shutdown(socket.SHUT_WR)
            while client.recv(4096):
                pass
        return f"dev:hidden@127.0.0.1:{Server(self, serve).port}"

    def test_the_run_is_told_what_is_wrong_with_the_users_proxy_and_never_goes_round_it(self):
        for url, said in [
            ("http://127.0.0.1:port", "its port is no number"),
            (f"http://127.0.0.1:{free_port()}", "cannot connect to it"),
            ("http://" + self.proxy(b""), "it hung up"),
            ("http://" + self.proxy(b"x" * 20_000), "its answer is not HTTP"),
            ("socks5://" + self.proxy(b"\5\2", b"\1\1"), "does not accept the login"),
            ("socks5://" + self.proxy(b"\5\0", b"\5\2\0\1" + bytes(6)), "refused, with code 2"),
        ]:
            with self.subTest(said):
                done = self.paddock("run", "--allow-net", "far.test", "curl", "-s", "-w", "%{http_code}",
                                    "far.test", env={"ALL_PROXY": url})
                self.assertRegex(done.stdout, f"(?s)far.test through your proxy: .*{said}.*502$")
                self.assertNotIn("hidden", done.stdout + done.stderr)
        self.assertEqual(self.queries, [])
