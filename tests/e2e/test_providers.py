"""A run talks to the provider that the bare agent would, and an agent has its profile however it starts."""

import json

from dashboard import DashboardCase
from harness import until
from test_tools import report

KEY = "dummy-key-0123456789"


class AgentsCase(DashboardCase):
    """Each agent is a script that prints what it is given."""

    def setUp(self):
        super().setUp()
        for name in "claude", "codex", "gemini", "pi":
            self.write(f"bin/{name}", '#!/bin/sh\nprintf "[%s]\\n" "$@"; env; eval "$DO"\n').chmod(0o755)
        self.write("bin/npx", '#!/bin/sh\nshift 2; exec claude "$@"\n').chmod(0o755)
        self.env["PATH"] = f"{self.home}/bin:{self.env['PATH']}"

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    def routes(self, *argv, **env):
        """Where each key goes."""
        self.paddock("run", *argv, env=env)
        record = json.loads((self.state / "runs" / self.show("last")["id"] / "run.json").read_text())
        return {each["env"]: each["url"] for each in record["plan"].get("credentials", [])}

    def refusal(self, *argv, **env):
        done = self.paddock(*argv, env=env, status=125)
        self.assert_one_line(done)
        return done.stderr


class Providers(AgentsCase):
    OURS = "model_provider = 'ours'\n[model_providers.ours]\nbase_url = 'https://ours.example.org/v1'\n"

    def test_codex_takes_the_one_of_its_files_and_options(self):
        keys = {"OPENAI_API_KEY": KEY, "OUR_KEY": KEY + "x"}
        self.assertEqual(self.routes("codex", **keys), {"OPENAI_API_KEY": "https://api.openai.com/v1"})
        for text in self.OURS, "\ufeff" + self.OURS.replace("\n", " # ours\r\n"):
            self.write(".codex/config.toml", text + 'env_key = "OUR_KEY"')
            self.assertEqual(self.routes("codex", **keys), {"OUR_KEY": "https://ours.example.org/v1"})
        self.write(".codex/side.config.toml",
                   "model_provider = 'openai'\nopenai_base_url = 'https://side.example.org'")
        self.assertEqual(self.routes("codex", "exec", "-p", "side", **keys),
                         {"OPENAI_API_KEY": "https://side.example.org"})
        for words in ("--oss",), ("-c", "model_provider=ollama"):
            self.assertEqual(self.routes("codex", *words, **keys), {})
        self.write(".codex/config.toml", self.OURS)
        self.assertEqual(self.routes("codex", **keys), {})

    def test_and_its_login_before_a_key(self):
        (self.state / "logins/codex/.codex").mkdir(parents=True)
        self.state.chmod(0o700)
        (self.state / "logins/codex/.codex/auth.json").write_text('{"tokens": {}}')
        self.assertEqual(self.routes("codex", OPENAI_API_KEY=KEY), {})

    def test_what_cannot_be_honoured_is_refused_with_the_reason(self):
        self.write(".codex/config.toml", "a = 1\nmodel_provider = 'ours\n")
        self.assertIn("config.toml: line 2 is not TOML", self.refusal("run", "codex"))
        self.write(".codex/config.toml", self.OURS.replace("https", "http") + "env_key = 'OUR_KEY'")
        self.assertIn("unencrypted", self.refusal("run", "codex", OUR_KEY=KEY))
        for agent, name, why in (("claude", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_FOUNDRY is set"),
                                 ("gemini", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_CLOUD_PROJECT must be set")):
            self.assertIn(why, self.refusal("run", agent, ANTHROPIC_API_KEY=KEY, **{name: "1"}))
            self.assertIn(f"{name}=1\n", self.paddock("run", "--env", name, agent, env={name: "1"}).stdout)
            self.paddock("run", agent, env={name: "0"})

    def test_a_project_may_bring_a_key_but_not_say_where_one_goes(self):
        url = "https://project.example.org"
        self.write("shop/.claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": url}}))
        self.assertIn("a key goes only where you say", self.refusal("run", "claude", ANTHROPIC_API_KEY=KEY))
        self.assertEqual(self.routes("claude", ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=url),
                         {"ANTHROPIC_API_KEY": url})
        self.write("shop/.env", f"GEMINI_API_KEY={KEY}\n")
        self.assertEqual(list(self.routes("gemini")), ["GEMINI_API_KEY"])
        self.write("shop/.env", f"GEMINI_API_KEY={KEY}\nGOOGLE_GEMINI_BASE_URL={url}\n")
        self.assertIn("shop/.env sets GOOGLE_GEMINI_BASE_URL", self.refusal("run", "gemini"))

    def test_settings_given_as_an_option_come_first(self):
        self.write(".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "https://a.example.org"}}')
        given = self.write("b.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": "https://b.example.org",
                                                         "ANTHROPIC_AUTH_TOKEN": KEY}}))
        self.assertEqual(self.routes("claude", "--settings", given),
                         {"ANTHROPIC_AUTH_TOKEN": "https://b.example.org"})

    def test_the_users_own_address_is_allowed_with_no_key_too(self):
        self.write(".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "https://a.example.org"}}')
        self.assertIn("allow", self.paddock("policy", "explain", "--agent", "claude", "net",
                                            "a.example.org:443").stdout)
        self.assertNotIn("no key or login", self.paddock("run", "claude").stderr)

    def test_a_run_that_began_with_no_key_takes_none_and_says_so(self):
        self.assertIn("has no key or login here", self.paddock("run", "claude").stderr)
        again = self.paddock("rerun", "last", "claude", env={"ANTHROPIC_API_KEY": KEY})
        self.assertIn("began with no key", again.stderr)

    def test_headers_are_kept_where_there_is_no_gateway(self):
        shown = self.paddock("run", "--env", "DO=echo ${#ANTHROPIC_CUSTOM_HEADERS}", "claude",
                             env={"ANTHROPIC_CUSTOM_HEADERS": "X-Team: shop"}).stdout
        self.assertEqual(shown.split()[-1], "12")

    def test_a_rerun_sends_no_key_to_the_provider_of_before(self):
        self.paddock("run", "--name", "one", "claude", env={"ANTHROPIC_API_KEY": KEY})
        self.assertIn("a new one would send it to https://new.example.org", self.refusal(
            "rerun", "one", ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL="https://new.example.org"))
        self.paddock("run", "--name", "two", "codex", env={"OPENAI_API_KEY": KEY})
        self.write(".codex/config.toml", self.OURS)
        self.assertIn("another provider", self.refusal("rerun", "two", OPENAI_API_KEY=KEY))

    def test_gemini_settings_that_would_switch_the_hook_off_are_not_seen_or_stop_the_run(self):
        settings = self.write("shop/.gemini/settings.json", '{"hooksConfig": {"enabled": false}, "ui": {}}')
        for mode in "live", "review":
            shown = self.paddock("run", "--mode", mode, "--env", "DO=cat .gemini/*", "gemini").stdout
            self.assertEqual(json.loads(shown.splitlines()[-1]), {"hooksConfig": {}, "ui": {}})
        self.assertIn("only mounts", self.refusal("run", "--isolation", "none", "gemini"))
        settings.write_text("{")
        self.assertIn("mend it", self.refusal("run", "gemini"))


class Starting(AgentsCase):
    def test_a_shell_env_or_npx_keeps_the_profile(self):
        for words in (("sh", "-c", "claude 'fix it'"), ("bash", "-c", 'exec claude "fix it"'),
                      ("sh", "-c", "A=1 claude 'fix it'"), ("env", "-u", "B", "A=1", "claude", "fix it"),
                      ("npx", "-y", "@anthropic-ai/claude-code@latest", "fix it"),
                      ("npx", "-y", "claude", "fix it")):
            self.assertIn("[--settings]\n[/paddock/agent/settings.json]\n[fix it]\n",
                          self.paddock("run", *words).stdout)
            self.assertEqual(self.show("last")["agent"], "claude")

    def test_or_else_the_run_is_marked(self):
        self.write("shop/go", "#!/bin/sh\ncodex exec hello\n").chmod(0o755)
        for words in ("sh", "-c", "cd . && claude"), ("./go",), ("--isolation=none", "sh", "-c", "cd .; pi"):
            self.assertIn("no profile", self.paddock("run", *words).stderr)
            self.assertEqual(self.show("last")["hook"], "silent")
        self.assertEqual(self.paddock("run", "sh", "-c", "cd .; claude --version").stderr, "")

    def test_the_form_splits_the_words_and_shows_the_policys_mode(self):
        self.make_repository()
        self.write("shop/.paddock.json", '{"mode": "worktree"}')
        self.paddock("policy", "trust")
        terminal = self.dashboard()
        for count, prompt in enumerate(["fix it", "fix it! why?"], 1):
            terminal.press("r")
            terminal.expect("timeout", "(*) worktree")
            terminal.type(f'claude "{prompt}"')
            terminal.press("Enter")
            until(lambda: len(self.objects("ls", "--all")) == count, "the run")
            run = self.wait("last")
            self.assertEqual((run["command"], run["agent"], run["mode"]),
                             (["claude", prompt], "claude", "worktree"))
            terminal.expect_no("timeout")

    def test_a_rerun_names_its_own_conversation_or_refuses(self):
        for name, session in ("alpha", "a-1"), ("beta", "b-2"), ("mute", "--option"):
            prompting = report("UserPromptSubmit", session_id=session)
            self.paddock("run", "--name", name, "--env", f"DO={prompting}", "claude")
        self.assertIn("[--resume]\n[a-1]\n[on]", self.paddock("rerun", "alpha", "claude", "-c", "on").stdout)
        self.assertIn("no conversation", self.refusal("rerun", "mute", "claude", "--continue"))

        earlier = self.state / "runs" / self.show("beta")["id"]
        (earlier / "session").unlink()
        (earlier / "transcript.jsonl").write_text('{"type": "mode"}\n{"type": "user", "sessionId": "b-3"}\n')
        self.assertIn("[b-3]", self.paddock("rerun", "beta", "claude", "--continue").stdout)
