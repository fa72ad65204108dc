"""Logins, and tokens in an agent's settings: only its own process has them."""

import json

from canaries import found_in_records
from harness import IDLE, PYTHON, in_vm, once_is_enough
from test_profiles import PROFILE, ProfileCase
from test_tools import ask

LOGIN = "~/.bot/auth.json"
TOKEN = "canary-login-5d1e8f"

# The stand-in for an agent is a shell, so what it does by itself is done by the agent's own process.
READ = f"read -r line < {LOGIN}; echo $line"


def store(token):
    return f"""echo '{{"token": "{token}"}}' >{LOGIN}"""


class Logins(ProfileCase):
    def test_accounts_are_apart_and_each_message_names_those_that_there_are(self):
        self.paddock("login", "bot", store("usual"))
        self.paddock("login", "--account", "work", "bot", store("works"))
        self.assertIn("works", self.bot(READ, "--account", "work"))
        self.assertIn("usual", self.bot(READ))
        self.assert_one_line(self.paddock("run", "--account", "wrok", "bot", status=125),
                             "only for default, work")
        self.assertIn("still logged in for these accounts: work.",
                      self.paddock("login", "--forget", "bot").stdout)
        self.assertIn("works", self.bot(READ, "--account", "work"))

    def test_all_homes_share_one_file(self):
        self.assertIn('"paddock login bot"', self.paddock("run", "bot", "true").stderr)
        self.paddock("login", "bot", store("first"))
        self.assertEqual(self.objects("ls", "--all")[1:], [])
        other = self.bot(f"until case $({READ}) in *second*) ;; *) false; esac; do sleep .05; done", "-d",
                         "-C",
                         self.outside).strip()
        self.assertIn("first", self.bot(f"{READ}; {store('second')}", "--mode", "scratch"))
        self.assertEqual(self.wait(other)["exitCode"], 0)
        self.assertEqual([path for path in self.state.glob("**/auth.json") if not path.is_symlink()],
                         [self.state / "logins/bot/.bot/auth.json"])
        self.paddock("login", "--forget", "bot")
        self.assertNotIn("second", self.bot(f"({READ}) || :"))

    def test_a_second_login_sees_the_first_and_one_that_replaces_its_link_is_kept(self):
        self.assert_one_line(self.paddock("login", "bot", "true", status=1), "stored no login")
        self.paddock("login", "bot", store("first"))
        self.paddock("login", "bot", f"read -r old < {LOGIN}; rm {LOGIN}; echo $old second > {LOGIN}")
        self.assertRegex(self.bot(READ), "first.*second")

    @in_vm
    def test_no_command_reads_or_changes_it_by_any_path(self):
        self.paddock("login", "bot", store(TOKEN))
        own = "/paddock/own/login/.bot/auth.json"
        tries = [f"cat {LOGIN}", f"cat {own}", f"cat /proc/$$/root{own}", f"cat /proc/1/root{own}",
                 f"cat /proc/self/root{own}", "cat /proc/$$/fd/7", "cat /proc/$$/environ", f"ln {own} /tmp/x",
                 "head -c1 /proc/$$/mem", f"sh -c 'sh -c \"cat {own}\"'", f"sh -c 'echo x > {own}'",
                 f"rm {own}", f"rm {LOGIN}", "mv ~/.bot ~/old",
                 "mv /paddock/own/login/.bot /paddock/own/login/x",
                 f"sh -c 'ulimit -w unlimited; cat {own}'", f"{PYTHON} -c 'open(\"{own}\").read()'"]
        script = "".join(f"{each} 7<&- >/dev/null 2>&1 && echo {number}; " for number,
                         each in enumerate(tries))
        self.assertEqual(self.bot(f"exec 7<{LOGIN}; {script} {READ}"), f'{{"token": "{TOKEN}"}}\n')

    def test_nor_does_a_file_tool_or_paddock_on_the_runs_behalf(self):
        self.paddock("login", "bot", store(TOKEN))
        calls = [ask("Read", file_path=path) for path in (LOGIN, "link", "/proc/self/environ")]
        run = self.bot(f"ln -s {LOGIN} link; echo ARTIFACT_PATH:link; {'; '.join(calls)}; echo up; {IDLE}",
                       "-d").strip()
        self.await_output(run, "up")
        self.assertEqual([event["action"] for event in self.decisions(run, "tool")], ["deny"] * 3)
        self.assertIn("denied", self.paddock("exec", run, "cat", "link", status=1).stderr)
        self.assertIn("denied", self.paddock("cp", f"{run}:link", self.outside, status=1).stderr)
        self.paddock("kill", run)
        self.assertEqual(found_in_records(self, run, [TOKEN]), [])
        self.assertNotIn(TOKEN, self.paddock("rerun", run, "sh", "-c", READ, status=None).stdout)

    @once_is_enough
    def test_commands_work_as_ever_however_deep_and_however_many(self):
        self.paddock("login", "bot", store(TOKEN))
        (self.work / "deep").write_text('[ $1 = 0 ] && echo bottom || sh deep $(($1 - 1))\n')
        self.assertEqual(self.bot("sh deep 40; mkdir a b; echo x > a/f; mv a/f b; ln b/f a/g; cat a/g; "
                                  "ls / >&2; "
                                  "echo piped | cat /dev/stdin; nowhere; echo $?; "
                                  "for i in $(seq 200); do sh -c 'exit 3'; echo $?; done | uniq -c").split(),
                         ["bottom", "x", "piped", "127", "200", "3"])

    def test_what_an_earlier_release_left_keeps_working_and_is_put_out_of_reach(self):
        self.bot("true")
        [home] = self.state.glob("homes/*.bot")
        (home / ".bot/auth.json").unlink()
        (home / ".bot/auth.json").write_text("its own\n")
        for _ in range(2):
            self.assertEqual(self.bot(f"cat {LOGIN}; {READ}"), "its own\n")
        self.assertEqual(self.bot(f"({READ}) || :", "--mode", "scratch").strip(), "")

        (self.state / "logins/bot/.bot/auth.json").write_text("shared\n")
        (home / ".bot/auth.json").unlink()
        (home / ".bot/auth.json").write_text("a copy\n")
        self.assertEqual(self.bot(f"cat {LOGIN}; {READ}"), "shared\n")

    def test_an_agent_that_can_be_told_the_folder_has_its_lock_there(self):
        login = PROFILE["login"] | {"folderEnv": "BOT_LOGIN", "links": ["RULES.md", "talks/"]}
        self.write(".config/paddock/agents/bot.json", json.dumps(PROFILE | {"login": login}))
        self.paddock("login", "bot", "echo token > $BOT_LOGIN/auth.json")
        self.assertEqual(self.bot("cd $BOT_LOGIN; read -r it < auth.json; echo $it; head -c 5 RULES.md; "
                                  "touch talks/a; ls ~/.bot/talks; cat auth.json || :"), "token\n# Youa\n")

    def test_without_landlock_a_login_is_refused(self):
        self.paddock("login", "bot", store(TOKEN))
        done = self.command(*self.without("ENOSYS", "landlock_create_ruleset"), "paddock", "run", "bot",
                            "true",
                            status=125)
        self.assertIn("keeps a login from", done.stderr)


class Settings(ProfileCase):
    def test_tokens_in_copied_files_are_the_agents_alone_and_masked(self):
        self.write(".bot/settings.json", '{"mcp": {"env": {"SHOP_TOKEN": "canary-mcp-2a9c47"}}}')
        self.write(".bot/skills/a/SKILL.md", "Use ghp_canary0123456789abcdefghij0123.\n")
        for flags in (), ("--home", "run"), ("--mode", "virtual"):
            run = self.bot("cd ~/.bot; cat settings.json skills/a/*; read -r it < settings.json; echo $it; "
                           "case $it in *canary-mcp*) echo has it; esac", "-d", *flags).strip()
            self.wait(run)
            for text in "Permission denied", "Use paddock-stand-in.", f'"SHOP_TOKEN":"{"*" * 17}"', "has it":
                self.assertIn(text, self.logs(run))
            self.assertEqual(found_in_records(self, run, ["canary-mcp-2a9c47", "ghp_canary"]), [])
        self.assertEqual(self.command("grep", "-rl", "canary-mcp-2", self.state, status=None).stdout, "")
