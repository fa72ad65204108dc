"""Other machines: commands there, one dashboard for all, work that travels, and links that drop."""

import json
import os
import re
import signal
import urllib.request

from far import CARRIER, FarCase
from forge import Forge
from harness import IDLE, PYTHON, once_is_enough, until
from landlocked import WithoutNamespaces
from service import Client


class LabCase(FarCase):
    def setUp(self):
        super().setUp()
        self.lab = self.add_machine("lab")


class Listing(LabCase):
    def test_each_has_its_state_and_load_and_a_cure(self):
        self.start_there(IDLE)
        self.paddock("machine", "add", "bare", "--program", "absent", "--", "env")
        self.paddock("machine", "add", "old", "--", "sh", "-c",
                     "echo 'paddock: there is no command \"serve\"' >&2")
        self.paddock("machine", "add", "newer", "--", "sh", "-c",
                     "echo paddock-link 7 9 3.0.0; cat > /dev/null")
        self.paddock("machine", "add", "noisy", "--", "sh", "-c",
                     f'echo Welcome; PADDOCK_HOME={self.outside} exec "$@"', "sh")
        found = {each["name"]: each for each in self.objects("machine")}
        self.assertEqual({name: (each["state"], each.get("live")) for name, each in found.items()},
                         {"lab": ("up", 1), "noisy": ("up", 0)} | dict.fromkeys(("bare", "old", "newer"),
                                                                                ("down", None)))
        for name, cure in ("bare", "install Paddock there"), ("old", "upgrade it there"), ("newer", "upgrade "
                                                                                           "Paddock here"):
            self.assertIn(cure, found[name]["problem"])
            self.assert_one_line(self.paddock("machine", "check", name, status=1), cure)
        self.paddock("machine", "add", "mute", "--", "sh", "-c", "exit 3")
        self.assert_one_line(self.paddock("machine", "check", "mute", status=1), "exited with 3")
        self.assertRegex(self.paddock("machine", "check", "lab").stdout, r"ok +sandbox")
        self.assertRegex(self.paddock("machine").stdout, r"lab +up +1 ")

    def test_mistakes_get_a_line(self):
        for words, said in ((("--on", "lap", "ls"), '"lab"'), (("--on",), "name"),
                            (("--on", "lab", "demo"), "--on"), (("ls", "--on", "lab"), "goes first"),
                            (("list",), 'did you mean "ls"'),
                            (("show", "3f2a91"), "paddock --on lab"), (("stop", "x"), "paddock --on lab"),
                            (("machine", "add", "lab", "--", "x"), "already"),
                            (("machine", "add", "../x", "--", "x"), "no name"),
                            (("machine", "add", "x"), "command"), (("machine", "rm", "x"), "no machine")):
            done = self.paddock(*words, status=None)
            self.assert_one_line(done, said)
            self.assertNotEqual(done.returncode, 0)
        self.paddock("machine", "rm", "lab")
        self.assertEqual(self.objects("machine"), [])


class Commands(LabCase):
    def test_one_has_its_streams_whole_and_its_status(self):
        data = os.urandom(3 << 20)
        done = self.on("run", "--mode", "scratch", "sh", "-c", "cat; echo oops >&2; exit 7", input=data,
                       text=False, status=7)
        self.assertTrue(done.stdout == data)
        self.assertIn(b"oops\n", done.stderr)
        self.assertEqual(self.objects("ls", "-a"), [])
        self.assertEqual(len(self.on("ls", "-a", "--json").stdout.splitlines()), 1)

    def test_a_signal_reaches_it_and_a_cut_is_said(self):
        script = f"trap 'exit 9' INT; echo up; {IDLE} & wait"
        process = self.spawn("paddock", "--on", "lab", "run", "--mode", "scratch", "sh", "-c", script)
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), 9)
        run = self.start_there(f"echo up; {IDLE}")
        process = self.spawn("paddock", "--on", "lab", "logs", "-f", run)
        process.stdout.readline()
        (self.lab / "cut").touch()
        self.assertEqual((process.wait(), process.stderr.read()),
                         (1, "paddock: the link to lab has dropped; its runs go on\n"))
        self.assertEqual(json.loads(self.there("lab", "show", "--json", run))["state"], "running")

    def test_a_run_there_takes_this_terminal_and_one_is_attached_to(self):
        terminal = self.terminal("paddock --on lab run --mode scratch sh -c 'stty size; read x; echo got $x; "
                                 "exit 3'")
        terminal.expect("30 100")
        terminal.type("it\n")
        terminal.expect("got it", "[exit 3]")
        run = self.start_there("echo earlier; read x; echo got $x", "-t")
        terminal = self.terminal(f"paddock --on lab attach {run}")
        terminal.expect("earlier")
        terminal.type("more\n")
        terminal.expect("got more", "[exit 0]")

    def test_what_its_paddock_prints_cannot_act_on_this_terminal(self):
        (self.lab / ".config/paddock/policy.json").write_text("{}")
        run = self.start_there(r"printf '\033]2;taken\007plain\n'")
        self.on("wait", run)
        terminal = self.terminal(f"paddock --on lab export {run} --format tar -o /dev/stdout; "
                                 f"paddock --on lab logs {run}")
        terminal.expect("plain", "[exit 0]")
        self.assertNotEqual(terminal.value("pane_title"), "taken")

    def test_a_port_is_published_here(self):
        run = self.start_there(f"echo hello > page; {PYTHON} -um http.server 8000")
        until(lambda: "Serving" in self.on("logs", run).stdout, "its server")
        address = self.spawn("paddock", "--on", "lab", "publish", run, "0:8000").stdout.readline().strip()
        self.assertEqual(urllib.request.urlopen(f"http://{address}/page").read(), b"hello\n")
        self.assertNotIn(address.split(":")[1], self.on("show", "--json", run).stdout)

    def test_mcp_is_served_from_there(self):
        client = Client(self, "--mode", "scratch", machine="lab")
        self.assertEqual(client.call("exec", argv=["echo", "far"])["stdout"], "far\n")
        self.assertEqual((self.objects("ls"), len(self.there("lab", "ls", "--json").splitlines())), ([], 1))

    def test_a_dropped_file_reaches_an_attached_agent(self):
        shot = self.outside / "a shot.png"
        shot.write_bytes(b"\x89PNG\0\xff")
        run = self.finished_there("say first")
        terminal = self.terminal(f"paddock --on lab attach {run}")
        terminal.expect("first")
        terminal.paste(str(shot))
        terminal.expect("/paddock/inbox/a_shot.png")
        self.assertEqual(self.on("exec", run, "cat", "/paddock/inbox/a_shot.png", text=False).stdout,
                         shot.read_bytes())
        (self.home / ".config/paddock/policy.json").write_text(json.dumps({"files": {"hide": [str(shot)]}}))
        terminal.paste(str(shot))
        terminal.expect("a shot.png")
        self.assertEqual(self.on("exec", run, "ls", "/paddock/inbox").stdout, "a_shot.png\n")


class Dashboard(LabCase):
    def test_it_has_all_machines_runs_output_requests_and_blocked_calls(self):
        self.start(IDLE, "--name", "nearby")
        self.start_there("echo said there; unshare -U true; paddock host -- sh -c 'echo $HOME > "
                         f"{self.outside}/ran'; {IDLE}", "--name", "distant")
        terminal = self.dashboard(130)
        terminal.expect("MACHINE", "lab: distant", "unshare()")
        terminal.await_screen(lambda screen: re.search(r"lab +distant", screen) and "nearby" in screen,
                              "both rows")
        self.open_card(terminal)
        terminal.expect("on lab from distant")
        self.allow(terminal)
        terminal.expect("Allowed")
        until(lambda: (self.outside / "ran").exists()
              and (self.outside / "ran").read_text() == f"{self.lab}\n", "its command there")
        terminal.press("1", "/")
        terminal.type("machine:lab")
        terminal.press("Enter")
        terminal.expect("said there")
        terminal.press("q", "q")
        terminal.expect("[exit 0]")
        until(lambda: not list(self.state.glob("mirrors/*")), "its mirror to go")

    def test_a_cut_greys_its_rows_and_a_request_waits_for_the_next_link(self):
        self.start_there(f"until [ -e {self.outside}/go ]; do sleep 0.05; done; paddock host true; "
                         f"echo status $?; {IDLE}", "--name", "distant", "--read", self.outside)
        terminal = self.dashboard(130)
        terminal.expect("distant")
        (self.lab / "cut").touch()
        terminal.expect("lab down", " ago")
        (self.outside / "go").touch()
        request = json.loads(until(lambda: self.there("lab", "requests", "--json"), "its request"))
        (self.lab / "cut").unlink()
        self.open_card(terminal)
        self.allow(terminal)
        terminal.expect("status 0")
        terminal.expect_no("lab down")
        self.assert_one_line(self.on("approve", request["id"], status=1), request["id"])

    def test_a_machine_that_hangs_delays_no_key_and_no_other(self):
        self.add_machine("rack")
        self.start_there(IDLE, "--name", "distant")
        terminal = self.dashboard(130)
        terminal.expect("distant")
        (self.lab / "hold").touch()
        terminal.press("p")
        terminal.expect("Telling lab")
        self.start_there("paddock host true", "--name", "other", machine="rack")
        self.open_card(terminal)
        terminal.expect("on rack from other")

    def test_a_task_there_is_replied_to_read_back_and_merged_here(self):
        run = self.finished_there("run echo far > made; say first")
        terminal = self.dashboard(130, 40)
        terminal.expect("first")
        terminal.press("m")
        terminal.type("say second")
        terminal.press("Enter")
        until(lambda: json.loads(self.on("show", "--json", run).stdout)["lastMessage"] == "second",
              "its reply")
        terminal.press("Escape")
        terminal.expect_no("Reply")
        terminal.press("d")
        terminal.expect("made", "+far")
        terminal.press("q", "t")
        terminal.expect("echo far > made")
        terminal.press("q", "i")
        terminal.expect("bot")
        terminal.press("q", "M")
        terminal.expect("Merge")

    def test_what_is_typed_for_a_machine_that_hangs_goes_there_later_and_in_order(self):
        run = self.finished_there("run echo far > made; say first")
        terminal = self.dashboard(130, 40)
        terminal.expect("first")
        terminal.press("d")
        terminal.expect("+far")
        (self.lab / "hold").touch()
        for key, text in ("c", "Rename it"), ("c", "And test it"):
            terminal.press(key)
            terminal.type(text)
            terminal.press("Enter")
        terminal.press("q")
        for text in "say second", "say third":
            terminal.press("m")
            terminal.type(text)
            terminal.press("Enter")
        terminal.press("t")
        terminal.expect("Fetching its records from lab")
        terminal.press("?")
        terminal.expect("Help")
        self.assertEqual(self.there("lab", "comment", run), "")
        (self.lab / "hold").unlink()
        until(lambda: json.loads(self.on("show", "--json", run).stdout)["lastMessage"] == "third", "both")
        self.assertRegex(self.on("comment", run).stdout, r"(?s)Rename it.*And test it")

    def test_a_hunk_that_is_left_out_after_a_preview_does_not_land(self):
        run = self.finished_there("run echo far > made; run echo also > other; say first")
        terminal = self.dashboard(130, 40)
        terminal.expect("1 done")
        terminal.press("M")
        terminal.expect("y merge", "other")
        terminal.press("q", "d")
        terminal.expect("+far")
        terminal.press("x")
        terminal.expect("Left out")
        self.on("merge", run)
        self.assertEqual(self.git("ls-files", "made", "other"), "other")

    def test_what_cannot_be_sent_by_the_time_of_leaving_is_printed(self):
        self.finished_there("say first")
        terminal = self.dashboard(130, 40)
        terminal.expect("1 done")
        (self.lab / "hold").touch()
        terminal.press("m")
        terminal.type("my only copy")
        terminal.press("Enter", "M")
        terminal.expect("One moment")
        terminal.press("q")
        terminal.await_screen(lambda screen: "Runs" not in screen, "the shell")
        (self.lab / "cut").touch()
        terminal.expect("your text was: my only copy")

    def test_a_reply_that_a_cut_stops_is_kept(self):
        self.finished_there("say first")
        terminal = self.dashboard(130, 40)
        terminal.expect("1 done")
        (self.lab / "cut").touch()
        terminal.expect("lab down", "1 done")
        terminal.press("m")
        terminal.type("say second")
        terminal.press("Enter")
        terminal.expect("your text is kept")
        terminal.press("m")
        terminal.expect("> say second")

    @once_is_enough
    def test_a_task_there_is_edited_forked_continued_and_rewound(self):
        run = self.finished_there(r"run printf 'caf\351\n' > made; say first", "--name", "errand")
        terminal = self.dashboard(130, 40, EDITOR="sed -i s/caf/CAF/ --")
        terminal.expect("first")
        terminal.press("i")
        terminal.expect("Processes", "/python3 ")
        terminal.press("q", "d")
        terminal.expect("+caf")
        terminal.press("e")
        terminal.expect("+CAF")
        self.assertEqual(self.on("exec", run, "cat", "made", text=False).stdout, b"CAF\351\n")
        terminal.press("U")
        terminal.expect("Would undo")
        self.assertEqual(self.on("exec", run, "head", "-c3", "made").stdout, "CAF")
        terminal.press("y")
        terminal.expect("Undid", "+caf")
        terminal.press("q")
        self.on("stop", run)
        terminal.expect("stopped")
        terminal.press("C")
        terminal.expect("It goes on")
        terminal.await_screen(lambda screen: re.search(r"> \w{6} lab .* (idle|done) ", screen), "the new run")
        terminal.press("B")
        terminal.type("say forked")
        terminal.press("Enter")
        terminal.expect("Forked")
        until(lambda: "forked" in self.there("lab", "ls"), "the fork's reply")

    def test_the_users_notice_command_runs_here(self):
        (self.home / ".config/paddock/settings.json").write_text(
            json.dumps({"noticeCommand": ["sh", "-c", 'printf %s "$0" > ~/noticed']}))
        self.start_there(f"until [ -e {self.outside}/go ]; do sleep 0.05; done; paddock host true",
                         "--name", "distant", "--read", self.outside)
        self.dashboard(130).expect("distant", "%")
        (self.outside / "go").touch()
        until(lambda: (self.home / "noticed").exists()
              and (self.home / "noticed").read_text() == "paddock: lab: distant asks: true", "the command")


class Travel(LabCase):
    def test_a_task_gets_what_is_uncommitted_less_secrets_and_lands_as_the_users(self):
        self.host("echo edited >> README; echo new > draft; git rm -q src/a.c; "
                  "echo API_KEY=canary-7f3a91 > .env")
        before = self.git("status", "--porcelain")
        done = self.on("new", "run cat README draft > seen && ls -A src .env >> seen 2>&1 || true")
        self.assertIn(".env has a secret", done.stderr)
        run = done.stdout.strip()
        self.on("wait", "--until", "done", run)
        self.assertEqual(self.git("status", "--porcelain"), before)
        self.command("grep", "-r", "-D", "skip", "canary-7f3a91", self.lab, f"{self.lab}-state", status=1)
        self.on("merge", run)
        self.assertRegex((self.work / "seen").read_text(), r"\Ashop\nedited\nnew\n.*src.*\n.*\.env.*No such")
        self.assertEqual(self.git("log", "-1", "--format=%an %cn"), "Test Test")
        self.assertEqual(self.git("status", "--porcelain"), "?? .env")

    def test_a_file_with_a_committed_secret_travels_under_its_new_name(self):
        self.commit("echo API_KEY=canary-7f3a91 > old.env")
        self.host("git mv old.env new.env")
        self.on("merge", self.finished_there("run ls *.env > seen"))
        self.assertEqual((self.work / "seen").read_text(), "new.env\n")

    def test_only_what_the_machine_lacks_is_sent(self):
        (self.work / "large").write_bytes(os.urandom(1 << 20))
        self.commit("true")
        self.on("new", "say hi")
        first = (self.lab / "carried").stat().st_size
        self.commit("echo more >> notes")
        self.on("new", "say hi")
        self.assertGreater(first, 1 << 20)
        self.assertLess((self.lab / "carried").stat().st_size - first, 50000)

    def test_it_is_synced_and_merged_again_and_that_is_taken_back(self):
        run = self.finished_there("run echo one > made && git add made && git commit -qm Own")
        self.on("merge", run)
        self.commit("echo mine > mine")
        self.on("send", "--wait", run, "run echo two > made")
        self.on("merge", run)
        self.assertEqual(((self.work / "made").read_text(), self.subjects()[1:3]), ("two\n", ["Mine", "Own"]))
        self.on("sync", run)
        self.on("send", "--wait", run, "run cat mine >> made")
        said = self.on("merge", run).stdout
        self.assertEqual((self.work / "made").read_text(), "two\nmine\n")
        self.command(*said.split('"')[1].split())
        self.assertEqual((self.work / "made").read_text(), "two\n")

    def test_a_conflict_changes_nothing_and_names_the_sync(self):
        run = self.finished_there("run echo theirs > README")
        self.commit("echo mine > README")
        self.assertIn(f"paddock --on lab sync {run[-6:]}", self.on("merge", run, status=1).stderr)
        self.assertEqual((self.work / "README").read_text(), "mine\n")

    def test_it_lands_on_its_own_branch_and_is_checked_there(self):
        run = self.finished_there("run echo far > made", "--check", "test ! -e made")
        self.git("checkout", "-qb", "other")
        self.assertIn("check fails", self.on("merge", run, status=1).stderr)
        self.on("merge", "--force", run)
        self.assertEqual((self.git("show", "main:made"), (self.work / "made").exists()), ("far", False))

    def test_apply_brings_files_and_names_the_risky(self):
        run = self.finished_there("run echo far > made && echo x > .envrc")
        self.assertIn(".envrc", self.on("merge", "--dry-run", run).stdout
                      + self.on("merge", "--dry-run", run).stderr)
        self.on("apply", run, "made")
        self.assertEqual(self.git("status", "--porcelain"), "?? made")

    def test_it_is_published_from_here_and_its_comments_go_to_the_agent_there(self):
        forge = Forge(self)
        run = self.finished_there("run echo far > made", "--name", "errand")
        self.assertIn("Opened #1", self.on("pr", run).stdout)
        self.assertEqual(self.git("--git-dir", forge.bare, "show", f"{forge.pulls[0]['headRefName']}:made"),
                         "far")
        self.assertEqual(forge.pulls[0]["headRefName"], "paddock/errand-lab")
        forge.comments = [{"id": 5, "path": "made", "line": 1, "body": "Rename it",
                           "user": {"login": "reviewer"}}]
        self.assertIn("Sent 1 comment", self.on("comment", "--fetch", "--send", run).stdout)
        until(lambda: "Rename it" in self.on("logs", run).stdout, "the prompt")
        self.assertEqual(self.on("comment", "--fetch", "--json", run).stdout, "")

    def test_a_stash_is_brought_along_here_too(self):
        self.host("echo stashed >> README; git stash -q")
        self.assertEqual(self.inside("git status -s", "--mode", "worktree", "--with", "stash"), " M README\n")


class OnDemand(FarCase):
    """The engine is a shell, and each machine that it makes is a folder."""

    def add_recipe(self, start="true", withheld=()):
        self.add_machine("model")
        self.paddock("machine", "rm", "model")
        self.yard = self.outside / "yard"
        self.yard.mkdir()
        home = f"{self.yard}/{{name}}"
        self.paddock("machine", "add", "box", "--start", f"cp -a {self.root}/model {home} && {start}",
                     "--remove", f"chmod -R u+rwX {home}; rm -r {home}",
                     "--", PYTHON, CARRIER, home, "env", f"HOME={home}", f"PADDOCK_HOME={home}/state",
                     f"PATH={self.env['PATH'].replace(str(self.home), home)}", *withheld)

    def await_removal(self):
        until(lambda: not os.listdir(self.yard) and len(self.objects("machine")) == 1,
              lambda: f"its removal, with {self.objects('machine')}")

    def test_a_task_gets_one_whose_record_and_work_are_fetched_before_it_goes(self):
        self.add_recipe(f"touch {self.outside}/yard/{{name}}/cut")
        terminal = self.dashboard(130)
        process = self.spawn("paddock", "--on", "box", "new", "--name", "errand", "run echo far > made")
        self.assertIn("starting box-", process.stderr.readline())
        self.assertRegex(process.stderr.readline(), "waiting for box-.*no route")
        next(self.yard.glob("*/cut")).unlink()
        self.assertIn("with --isolation full", process.stderr.readline())
        run = process.stdout.readline().strip()
        self.on("wait", "--until", "done", run, machine="box")
        terminal.await_screen(lambda screen: re.search(r"box-\w+ +errand", screen), "its row")
        self.on("stop", run, machine="box")
        self.await_removal()
        terminal.expect_no("MACHINE")
        self.assertIn("echo far > made",
                      self.paddock("audit", next(self.state.glob(f"returned/*/{run}.tar"))).stdout)
        self.paddock("merge", self.show("last")["name"])
        self.assertEqual(((self.work / "made").read_text(), self.subjects()[0]),
                         ("far\n", "Run echo far > made"))

    def test_a_sandbox_has_the_strongest_walls_that_are_allowed_and_takes_many_files_at_once(self):
        self.add_recipe(withheld=self.without("EPERM", WithoutNamespaces.withheld))
        self.assertIn("with --isolation landlock",
                      self.on("open", "key", "--mode", "scratch", machine="box").stderr)
        self.host("mkdir many; cd many; seq 300 | xargs touch; echo text > 7; chmod 755 7")
        sent = self.on("cp", "--json", "many", "README", "key:in/", machine="box").stdout.splitlines()
        self.assertEqual([json.loads(sent[at])["source"] for at in (0, -1)], ["many/1", "README"])
        self.assertIn('"source":"in/README"',
                      self.on("cp", "--json", "key:in/README", self.outside, machine="box").stdout)
        self.assertEqual(self.on("exec", "key", "sh", "-c", "ls in/many | wc -l; cat in/README",
                                 machine="box").stdout, "300\nshop\n")
        self.assertIn("absent", self.on("cp", "key:in/many", "key:absent", self.outside, machine="box",
                                        status=1).stderr)
        self.command("diff", "-r", "many", self.outside / "many")
        self.assertTrue(os.access(self.outside / "many/7", os.X_OK))
        self.on("stop", "key", machine="box")
        self.await_removal()
        self.assertIn("work/in/README",
                      self.command("tar", "-tf", next(self.state.glob("returned/*/*-files.tar"))).stdout)

    def test_one_that_fails_to_start_is_removed(self):
        self.add_recipe("exit 4")
        self.assertIn("status 4", self.on("new", "say hi", machine="box", status=125).stderr)
        self.await_removal()

    def test_one_whose_work_cannot_be_fetched_stays(self):
        self.add_recipe()
        run = self.on("new", "run git init -q inner && touch inner/file", machine="box").stdout.strip()
        self.on("wait", "--until", "done", run, machine="box")
        name = self.objects("machine")[1]["name"]
        self.assert_one_line(self.paddock("machine", "rm", name, status=1), "is live there")
        self.on("stop", run, machine="box")
        self.assertIn("inner", until(lambda: self.objects("machine")[1].get("problem"), "its trouble"))
        self.assertEqual(len(os.listdir(self.yard)), 1)
        self.paddock("machine", "rm", "--force", name)
        self.await_removal()
