"""Walls that explain themselves: a withheld path is listed as blocked, and can be given to the live run."""

import json
import subprocess

from dashboard import DashboardCase
from harness import until
from servers import OwnNetworkCase


class SharingCase(DashboardCase):
    def setUp(self):
        super().setUp()
        self.data = self.home / "data sets"
        self.data.mkdir()
        (self.data / "rows.csv").write_text("1,2\n")

    def paths(self, run="last"):
        return [(each["toolName"], each["input"]["path"]) for each in self.decisions(run, "path")]

    def box(self, *flags):
        """A run that does each line that it is given, and prints how that went."""
        self.shell = self.spawn("paddock", "run", "-T", *flags, "sh", "-c", 'echo $PADDOCK_RUN; '
                                'while read -r line; do eval "$line" 2>&1; echo "[$?]"; done')
        return self.shell.stdout.readline().strip()

    def do(self, line):
        print(line, file=self.shell.stdin, flush=True)
        said = ""
        while not said.endswith("]\n"):
            said += self.shell.stdout.readline() or self.fail(f"the run has ended, after {said}")
        return said.replace("\n", " ").strip()


class Listing(SharingCase):
    def test_a_path_that_the_host_has_is_listed_once_with_the_reason_and_the_run_learns_nothing(self):
        other = self.outside / "notes.txt"
        other.write_text("")
        (self.work / "linked").symlink_to(other)
        done = self.paddock("run", "sh", "-c", f"""cat '{self.data}/rows.csv' ~/absent
            ls '{self.data}/rows.csv'; cat linked missing /etc/absent
            node -e 'fs.readdirSync("{self.data}")' 2>&1 | grep ENOENT
            echo '{self.outside} is only named'""")
        self.assertEqual(sorted(self.paths()), sorted([("read", f"{self.data}/rows.csv"),
                                                       ("read", str(other)), ("read", str(self.data))]))
        reason = next(each["reason"] for each in self.decisions("last", "path")
                      if each["input"]["path"] == str(self.data))
        self.assertRegex(reason, "absent, as .* is a private folder, in place of yours; "
                         f"paddock share \\w+ '{self.data}' gives it")
        self.assertNotIn("share", done.stdout + done.stderr)
        self.assertEqual(self.show("last")["blocked"], 3)

    def test_a_write_is_listed_only_where_the_walls_are_why(self):
        self.make_repository()
        (self.work / "locked").write_text("")
        (self.work / "locked").chmod(0o444)
        self.inside(f"echo 3 >> '{self.data}/rows.csv' || touch .git/hooks/pre-push || touch /proc/none || "
                    "echo 1 > ./locked || true", "--read", self.data)
        self.assertEqual(sorted(self.paths()),
                         [("write", f"{self.data}/rows.csv"), ("write", f"{self.work}/.git/hooks")])
        self.assertEqual(["paddock share --write" in each["reason"]
                          for each in self.decisions("last", "path")].count(True), 1)

    def test_a_burst_is_listed_whole_and_a_script_that_speaks_is_not(self):
        for number in range(45):
            (self.outside / f"{number}.txt").touch()
        (self.data / "make.sh").write_text("echo > /nowhere/file\n")
        self.inside(f"sh '{self.data}/make.sh' || seq -f {self.outside}/%g.txt 0 44 | xargs cat || :",
                    "--read", self.data)
        self.assertEqual(sorted(self.paths()),
                         sorted(("read", str(path)) for path in self.outside.glob("*.txt")))

    def test_a_tools_result_and_a_jobs_output_are_read_too(self):
        result = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "cwd": str(self.work),
                  "tool_response": {"stderr": "cat: '../data sets/rows.csv': No such file or directory"}}
        self.inside("paddock hook --report claude", input=json.dumps(result))
        self.assertEqual(self.paths(), [("read", f"{self.data}/rows.csv")])
        self.paddock("open", "box")
        self.paddock("exec", "box", "ls", self.data, status=2)
        self.assertEqual(until(lambda: self.paths("box"), "a line"), [("read", str(self.data))])

    def test_one_key_shares_it(self):
        self.box()
        self.assertIn("No such file", self.do(f"cat '{self.data}/rows.csv'"))
        screen = self.dashboard()
        screen.expect("Blocked (1)")
        screen.press("4", "Y")
        screen.expect("Share with", "let it read")
        screen.press("y")
        screen.expect("can now be read")
        self.assertEqual(self.do(f"cat '{self.data}/rows.csv'"), "1,2 [0]")


class Sharing(SharingCase):
    def test_a_path_is_given_to_read_then_to_write_and_taken_back(self):
        run = self.box()
        self.paddock("share", run, self.data)
        self.assertIn("Read-only", self.do(f"cat '{self.data}/rows.csv' && touch '{self.data}/new'"))
        self.assertIn("shared with the live run", self.paddock("why", run, self.data).stdout)
        self.assertIn("already", self.paddock("share", run, self.data / "rows.csv").stdout)
        self.paddock("share", run, "--write", "../data sets")
        self.assertEqual((self.do(f"touch '{self.data}/new'"), (self.data / "new").exists()), ("[0]", True))
        self.assert_one_line(self.paddock("share", run, "--revoke", self.data / "new", status=1),
                             "as part of")
        self.paddock("share", run, "--revoke", self.data)
        self.assertIn("No such file", self.do(f"ls '{self.data}'"))
        self.assertEqual([each["event"] for each in self.events(run) if "share" in each["event"]],
                         ["share", "share", "unshare"])
        self.assertEqual(sorted(each.name for each in self.data.iterdir()), ["new", "rows.csv"])

    def test_it_has_the_checks_of_a_launch(self):
        self.make_repository()
        (self.data / "private").mkdir()
        (self.data / "private/key").write_text("hidden\n")
        run = self.box("--hide", self.data / "private")
        for path, words in [(self.home, "whole home"), (self.state, "Paddock's own"),
                            (self.outside / "absent", "no such path"), ("/", "whole file system"),
                            (self.data / "private/key", "--hide"), (self.work / ".git/hooks", "pinned")]:
            self.assert_one_line(self.paddock("share", run, "--write", path, status=1), "cannot share", words)
        self.paddock("share", run, self.data)
        self.assertEqual(self.do(f"cat '{self.data}/rows.csv'; ls -A '{self.data}/private'"), "1,2 [0]")

    def test_a_repository_is_pinned_and_stays_so_for_a_program_that_is_in_it_when_it_is_taken_back(self):
        self.make_repository(self.data)
        run = self.box()
        self.paddock("share", run, "--write", self.data)
        self.assertEqual(self.do(f"cd '{self.data}'; git commit -qm More --allow-empty"), "[0]")
        self.assertIn("Read-only", self.do("touch .git/hooks/pre-push"))
        self.assertIn("until they exit: sh", self.paddock("share", run, "--revoke", self.data).stdout)
        for path in "new", ".git/hooks/pre-push":
            self.assertIn("Read-only", self.do(f"touch {path}"))
        self.assertIn("No such file", self.do(f"ls -A '{self.data}'"))
        self.assertEqual(self.do("ls -A /paddock/taken"), "[0]")
        self.shell.stdin.close()
        self.wait(run)
        self.assertFalse((self.data / ".git/commondir").exists())

    def test_a_host_command_is_flagged_for_what_the_run_was_given_to_write(self):
        run = self.box()
        self.paddock("share", run, "--write", self.data)
        (self.data / "tool").write_text("#!/bin/sh\n")
        (self.data / "tool").chmod(0o755)
        self.start(f"paddock host -- '{self.data}/tool'", "--mode", "scratch")
        self.assertIn("a run can change the program", self.await_request()["flags"][0])

    def test_a_file_with_stand_ins_gets_its_real_values(self):
        (self.work / ".env").write_text("API_TOKEN=7c41f09be2d85a36aa\n")
        run = self.box("--allow-net", "a.test")
        self.assertEqual(self.do("grep -c 7c41f .env"), "0 [1]")
        self.paddock("share", run, ".env")
        self.assertEqual(self.do("grep -c 7c41f .env"), "1 [0]")
        self.paddock("share", run, "--revoke", ".env")
        self.assertEqual(self.do("grep -c 7c41f .env"), "0 [1]")

    def test_it_is_listed_and_leaves_nothing_in_the_home_of_later_runs(self):
        (self.home / "deep/notes").mkdir(parents=True)
        run = self.box()
        self.inside("true", "--read", self.home / "deep/notes")
        self.paddock("share", run, self.data)
        self.assertRegex(self.paddock("show", run).stdout, f"shared +{self.data}, to read")
        self.shell.stdin.close()
        self.wait(run)
        self.assertEqual(self.inside("ls ~"), "shop\n")

    def test_the_secrets_of_a_file_that_is_shared_are_masked(self):
        (self.data / ".env").write_text("API_TOKEN=7c41f09be2d85a36aa\n")
        run = self.box()
        self.paddock("share", run, self.data / ".env")
        self.do(f"cat '{self.data}/.env'")
        self.assertNotIn("7c41f",
                         until(lambda: "API_TOKEN" in self.logs(run) and self.logs(run), "its output"))

    def test_it_is_taken_back_wherever_the_run_has_moved_it(self):
        (self.data / "inner").mkdir()
        run = self.box()
        for name in "inner", "rows.csv":
            self.paddock("share", run, "--write", self.data / name)
        self.assertEqual(self.do(f"mv '{self.data}' ~/moved; mkdir '{self.data}'"), "[0]")
        for name in "inner", "rows.csv":
            self.paddock("share", run, "--revoke", self.data / name)
        self.assertEqual(self.do("touch ~/moved/inner/after; cat ~/moved/rows.csv"), "[0]")
        self.assertEqual(list((self.data / "inner").iterdir()), [])

    def test_what_the_run_had_there_is_as_before_meanwhile_and_afterwards(self):
        self.make_repository(self.data)
        (self.data / "fixed").mkdir()
        (self.home / "out").mkdir()
        (self.home / "out/file").touch()
        run = self.box("--read", self.data / "fixed")
        self.do(f"echo own > '{self.data}/own'; echo results > ~/out")
        self.assert_one_line(self.paddock("share", run, self.home / "out/file", status=1), "in the way")
        self.paddock("share", run, "--write", self.data)
        self.assertIn("Read-only", self.do(f"touch '{self.data}/fixed/new'"))
        self.paddock("share", run, "--revoke", self.data)
        self.assertEqual(self.do(f"ls '{self.data}'; cat ~/out"), "fixed own results [0]")
        self.paddock("share", run, self.data)
        self.assertEqual((self.do(f"cat '{self.data}/rows.csv'"), self.events(run, "repin")), ("1,2 [0]", []))

    def test_it_counts_for_the_disk_and_as_a_host_commands_folder(self):
        run = self.box("--disk", "1M", *self.policy(("host", "pwd", "allow")))
        self.paddock("share", run, "--write", self.data)
        self.assertEqual(self.do(f"cd '{self.data}'; paddock host pwd"), f"{self.data} [0]")
        print("head -c 3000000 /dev/urandom > large", file=self.shell.stdin, flush=True)
        self.assertEqual(self.wait(run)["endReason"], "disk")


class Asking(SharingCase):
    def test_a_yes_gives_it_and_a_no_does_not(self):
        run = self.start("cd; paddock ask --read 'data sets' --reason 'for the test'; echo $?; "
                         "paddock ask --write 'data sets' && echo 3 >> 'data sets/rows.csv'")
        self.await_request()
        self.assertRegex(self.paddock("requests").stdout, f"(?s)READ OUTSIDE.*{self.data}.*for the test")
        self.answer("deny")
        self.await_output(run, "126")
        self.assertTrue(self.answer("approve")["input"]["write"])
        self.assertEqual((self.wait(run)["exitCode"], (self.data / "rows.csv").read_text()), (0, "1,2\n3\n"))

    def test_the_run_cannot_tell_what_the_host_has_by_asking(self):
        said = {self.refused(f"paddock ask --read '{path}'", "--no-ask")
                for path in (self.data, self.home / "absent", self.state)}
        self.assertEqual(len(said), 1)
        self.start("paddock ask --read ~/absent")
        self.assertIn("no such path", self.await_request()["input"]["problem"])

    def test_a_link_that_is_changed_after_the_card_is_not_followed(self):
        (self.outside / "link").symlink_to(self.data)
        run = self.start(f"paddock ask --read {self.outside}/link")
        request = self.await_request()
        self.assertEqual(request["input"]["leadsTo"], str(self.data))
        (self.outside / "link").unlink()
        (self.outside / "link").symlink_to(self.outside)
        self.paddock("approve", request["id"])
        self.assertNotEqual(self.wait(run)["exitCode"], 0)
        self.assertIn("has changed since", self.logs(run))


class BeyondTheHome(SharingCase, OwnNetworkCase):
    """In mounts of its own, where it can have folders that no rule of Landlock's covers."""

    def test_a_folder_elsewhere_can_be_written_too(self):
        for top in "/srv", "/opt":
            subprocess.run(["mount", "-t", "tmpfs", "none", top], check=True)
            subprocess.run(["mkdir", f"{top}/data"], check=True)
        run = self.box()
        self.paddock("share", run, "--write", "/srv/data")
        self.assertIn("as /paddock/shared/opt/data",
                      self.paddock("share", run, "--write", "/opt/data").stdout)
        self.assertEqual(self.do("touch /srv/data/one /paddock/shared/opt/data/two; "
                                 "ls /srv/data/ /opt/data/"), "/opt/data/: two  /srv/data/: one [0]")
        subprocess.run(["mkdir", "/srv/other", "/srv/other/inner"], check=True)
        self.paddock("share", run, "/srv/other")
        self.paddock("share", run, "--write", "/srv/other/inner")
        self.assertEqual(self.do("ls /srv/other/"), "inner [0]")
        self.paddock("share", run, "--revoke", "/srv/other")
        self.paddock("share", run, "--revoke", "/srv/data")
        self.assertEqual(self.do("ls -A /srv"), "[0]")
