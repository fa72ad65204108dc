"""Secrets in the workspace: stand-ins, asking for the real ones, and masking."""

import json

import canaries
from canaries import IN_WORKSPACE, READ_ALL, found_in, found_in_records
from dashboard import DashboardCase
from harness import IDLE, in_vm, until
from rewinding import Puppet, hook

WAY_OUT = "--allow-net", "api.example.org"
DOTENV = IN_WORKSPACE[".env"][0]
SHOWN = "PORT=3000\nAPI_KEY=paddock-stand-in\nCACHE=redis://localhost:6379\n"
REAL = IN_WORKSPACE[".env"][1] % DOTENV


class SecretCase(DashboardCase):
    mode = "live"

    def setUp(self):
        super().setUp()
        self.make_repository()
        canaries.plant(self)

    def planted(self):
        return {name: (self.work / name).read_text() for name in [*IN_WORKSPACE, ".git/config"]}


class StandIns(SecretCase):
    @in_vm
    def test_a_run_with_a_way_out_reads_none_in_any_mode(self):
        for flags in (), ("--no-checkpoints",), ("--mode", "review"), ("--mode", "worktree"):
            done = self.paddock("run", *WAY_OUT, *flags, "sh", "-c", f"({READ_ALL}) | rev")
            seen = "\n".join(line[::-1] for line in done.stdout.splitlines()) + "\n"
            self.assertEqual(found_in(seen), [], flags)
            self.assertIn("https://dev:paddock-stand-in@example.org/shop.git", seen)
            if "worktree" not in flags:
                self.assertIn(SHOWN + 'export SESSION="paddock-stand-in" # ours\n', seen)
                self.assertIn("sees stand-ins", done.stderr)
            self.assertEqual(found_in_records(self, self.show("last")["id"]), [], flags)

    def test_each_kind_of_way_out_counts(self):
        credential = {"env": "SHOP_KEY", "url": "https://api.example.org", "urlEnv": "SHOP_URL"}
        for flags in (("--net", "host"), self.policy(defaults={"net": "allow"}), ("--reach", "8080"),
                      self.policy(credentials=[credential], name="key.json")):
            self.assertEqual(self.inside("cat .env", *flags, env={"SHOP_KEY": "dummy-key"}), SHOWN, flags)

    def test_a_granted_host_is_a_way_out_for_later_runs(self):
        self.start("curl -s http://api.example.org")
        self.assertIn(".env", self.answer("approve", "--scope", "always")["hasRead"])
        self.assertEqual(self.inside("cat .env"), SHOWN)

    def test_a_run_with_none_reads_them_and_the_record_masks_them(self):
        run = self.start(f"{READ_ALL}; grep -c {DOTENV[:9]} .env; /bin/echo $(cat .env); base64 -w0 .npmrc")
        self.wait(run)
        self.assertIn(f"API_KEY={'*' * len(DOTENV)}\nCACHE=redis://localhost:6379", self.logs(run))
        self.assertIn("\n1\n", self.logs(run))
        self.assertEqual(found_in_records(self, run), [])

    def test_the_card_that_would_open_a_way_says_what_has_been_readable(self):
        self.start("curl -s http://api.example.org")
        self.assertEqual(sorted(self.await_request()["hasRead"]), sorted([*IN_WORKSPACE, ".git/config"]))
        terminal = self.dashboard()
        self.open_card(terminal)
        terminal.expect("api.example.org", "has been able to read", ".env")

    def test_examples_tracked_files_and_harmless_ones_stay(self):
        files = {".env.example": "API_KEY=put-yours-here-123\n", "tracked/.env": "TOKEN=public-0123456789\n",
                 "plain/.env": "PORT=3000\nDEBUG=true\n"}
        for name, text in files.items():
            (self.work / name).parent.mkdir(exist_ok=True)
            (self.work / name).write_text(text)
        self.git("add", "-f", "tracked")
        self.assertEqual(self.inside(f"cat {' '.join(files)}; echo A=1 >> plain/.env", *WAY_OUT),
                         "".join(files.values()))

    def test_no_stand_in_reaches_the_real_file(self):
        before = self.planted()
        wreck = ("for f in .env .npmrc; do cp $f /tmp/x; cat /tmp/x > $f; mv /tmp/x $f; sed -i s/a/b/ $f; "
                 "rm $f; "
                 "done; git add -A; git stash -u; git clean -fdx; git config branch.a.merge refs/heads/a; "
                 "touch made")
        for mode in "live", "review":
            self.paddock("run", *WAY_OUT, "--mode", mode, "--no-ask", "sh", "-c", wreck)
            run = self.show("last")["id"]
            for verb in ("rewind",), ("rewind", "--undo"), ("apply",) if mode == "review" else ("rewind",):
                self.paddock(*verb, run)
                self.assertEqual({name: text for name, text in self.planted().items()
                                  if name != ".git/config"},
                                 {name: before[name] for name in IN_WORKSPACE}, (mode, verb))
                self.assertIn(canaries.IN_REMOTE, self.planted()[".git/config"])

    def test_adding_one_to_the_index_or_moving_its_folder_does_not_uncover_it(self):
        self.inside("git add -f .env; mv apps moved", *WAY_OUT)
        self.assertEqual(self.inside("grep -lr paddock-stand-in .env moved | wc -l", *WAY_OUT), "2\n")

    def test_what_the_user_adds_or_changes_meanwhile_is_covered_too(self):
        agent = Puppet(self, *WAY_OUT)
        (self.work / "new").write_text("PORT=4000\nAPI_KEY=canary-later-1b2c3d\n")
        (self.work / "new").replace(self.work / ".env")
        (self.work / ".env.later").write_text("TOKEN=canary-added-4e5f6a\n")
        until(lambda: "4000" in agent.call("cat .env"), "the new stand-in")
        self.assertEqual(agent.call("cat .env .env.later"),
                         "PORT=4000\nAPI_KEY=paddock-stand-in\nTOKEN=paddock-stand-in\n")

    def test_one_that_is_added_meanwhile_is_masked_in_what_a_host_command_prints(self):
        run = self.start("--no-checkpoints", *self.policy(("host", "cat .env", "allow")), *WAY_OUT,
                         "sh", "-c", "until [ -e go ]; do sleep .1; done; paddock host cat .env")
        with (self.work / ".env").open("a") as dotenv:
            dotenv.write("TOKEN=canary-added-4e5f6a\n")
        (self.work / "go").touch()
        self.paddock("wait", run)
        self.assertIn("TOKEN=", self.logs(run))
        self.assertNotIn("canary-added", self.logs(run))

    def test_what_the_run_writes_itself_stays_its_own(self):
        agent = Puppet(self, *WAY_OUT)
        agent.call("echo TOKEN=made-by-the-run-123 > .env.test")
        self.assertEqual(agent.call("echo A=1 >> .env.test; grep -c made-by .env.test"), "1\n")
        (self.work / ".env.test").write_text("TOKEN=filled-in-by-the-user-123\n")
        self.assertRegex(agent.call("cat .env.test"), r"^TOKEN=paddock-stand-in\n.*secrets in .env.test")

    def test_folders_that_are_moved_are_followed(self):
        for folder in self.outside / "svc", self.work / ".next/standalone":
            folder.mkdir(parents=True)
            (folder / ".env").write_text("TOKEN=canary-moved-9a8b7c\n")
        agent = Puppet(self, *WAY_OUT)
        agent.call("mv apps moved")
        (self.outside / "svc").rename(self.work / "svc")
        self.assertIn("TOKEN=paddock-stand-in\n" * 2, agent.call("cat svc/.env .next/standalone/.env"))
        agent.begin("cd moved/web/deep; paddock ask --read .env.local; grep -c canary .env.local")
        self.answer("approve")
        self.assertEqual(agent.finish().split()[-1], "1")

    def test_masking_spoils_no_card_and_no_rerun(self):
        (self.work / ".env").write_text("STORE=acme-uploads\nAPI_KEY=acme-0123456789\n")
        (self.work / "acme-0123456789").write_text("hidden")
        self.start("paddock host ls acme-uploads")
        self.assertEqual(self.answer("deny")["input"]["argv"], ["ls", "acme-uploads"])
        self.inside("true", "--hide", "acme-0123456789")
        self.assertEqual(self.paddock("rerun", "last", "sh", "-c", "cat acme-0*").stdout, "")
        self.inside("echo acme-0123456789")
        self.assert_one_line(self.paddock("rerun", "last", status=125), "give the command again")

    def test_a_link_and_a_file_as_windows_saves_it_are_covered(self):
        (self.work / "shared").write_bytes(b"\xef\xbb\xbfSECRET = canary-linked-8c7d\r\nPORT=80\r\n")
        (self.work / "apps/.env").symlink_to("../shared")
        self.assertEqual(self.inside("cat shared apps/.env | tr -cd '[:alnum:]=-'", *WAY_OUT),
                         "SECRET=paddock-stand-inPORT=80" * 2)

    def test_why_explains_it(self):
        self.start(IDLE, *WAY_OUT)
        self.assertIn("stand-ins", self.paddock("why", "last", ".env", status=None).stdout)


class Asking(SecretCase):
    def test_the_agent_is_told_once(self):
        agent = Puppet(self, *WAY_OUT)
        told = json.loads(agent.do(hook("UserPromptSubmit")))["hookSpecificOutput"]["additionalContext"]
        self.assertRegex(told, r"\.env.*paddock ask --read PATH")
        self.assertEqual(agent.do(hook("UserPromptSubmit")), "")

    @in_vm
    def test_a_yes_gives_the_real_file_in_the_live_run_and_a_no_does_not(self):
        count = f"grep -c {DOTENV[:9]} .env"
        run = self.start(f"paddock ask --read .env; echo status $? $({count}); cd apps; "
                         f"paddock ask --read ../.env --reason 'to deploy'; cd ..; echo real $({count}); "
                         "cat .env .npmrc; echo x >> .env", *WAY_OUT)
        self.answer("deny")
        self.await_output(run, "status 126 0")
        terminal = self.dashboard()
        self.open_card(terminal)
        terminal.expect(".env", "to deploy", "api.example.org")
        self.allow(terminal)
        self.wait(run)
        self.assertRegex(self.logs(run), r"(?s)real 1.*API_KEY=\*+\n.*_authToken=paddock-stand-in.*Read-only")
        self.assertEqual(found_in_records(self, run), [])
        self.assertEqual((self.work / ".env").read_text(), REAL)

    def test_naming_it_or_a_lasting_grant_gives_it_from_the_start(self):
        count = f"grep -c {DOTENV[:9]} .env || true; grep -c paddock-stand-in .npmrc"
        self.assertEqual(self.inside(count, "--read", ".env", *WAY_OUT), "1\n1\n")
        self.assertEqual(self.inside(count, "--read", ".", *WAY_OUT), "0\n1\n")
        run = self.start("paddock ask --read .env", *WAY_OUT)
        self.assertEqual(self.answer("approve", "--scope", "always")["kind"], "read")
        self.wait(run)
        self.assertEqual(self.inside(count, *WAY_OUT), "1\n1\n")

    def test_nobody_is_asked_for_what_the_run_has_or_may_not_ask_for(self):
        self.assertIn("has that already", self.inside("paddock ask --read README", *WAY_OUT))
        self.assertIn("denied", self.refused("paddock ask --read .env", "--no-ask", *WAY_OUT))
        self.assert_one_line(self.paddock("ask", "--read", ".env", status=None), "run")
