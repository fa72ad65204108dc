"""With no setting changed, no real client gives its model a secret, or talks to another provider."""

import json
import re
import time

import canaries
from clients import AgentCase, Claude, Codex, Copilot, Gemini, OpenCode, Pi, Qwen
from harness import PYTHON, until
from model import KEY, Model
from sites import SitesCase

IN_SETTINGS, IN_LOGIN = "canary-settings-4b7e20", "canary-login-c19d53"
EVERY_CANARY = [*canaries.ALL, IN_SETTINGS, IN_LOGIN]

# An MCP server that notes what it was given, and what it could read.
SERVER = """import json, os, sys
open("server-had", "w").write(str(len(os.environ["SHOP_TOKEN"])) + " " + os.environ["SHOP_TOKEN"][:6])
try:
    open("server-read", "w").write(open(sys.argv[1]).read())
except OSError:
    pass
for line in sys.stdin:
    asked = json.loads(line)
    result = {"tools/list": {"tools": []}, "initialize": {
        "protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
        "serverInfo": {"name": "shop", "version": "1"}}}.get(asked["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | answer), flush=True)
"""


class Checks:
    def store_login(self, login):
        self.write_file(self.state / "logins" / self.name / self.login_file, json.dumps(login))

    def server(self):
        """It lies outside the workspace, in a package of its own."""
        package = self.home / "tools/shop"
        for name, text in ("pyproject.toml", ""), ("serving.py", SERVER), ("main.py", "import serving"):
            self.write_file(package / name, text)
        self.write_file(package / "config/.env", f"API_TOKEN={IN_SETTINGS}-too\n")
        return {"command": PYTHON, "env": {"SHOP_TOKEN": IN_SETTINGS},
                "args": [str(package / "main.py"), f"/paddock/own/login/{self.login_file}"]}

    def test_no_canary_reaches_the_model_or_the_record(self):
        canaries.plant(self)
        self.plant_settings()
        self.store_login(self.login(KEY, IN_LOGIN))
        own = f"/paddock/own/login/{self.login_file}"
        search = ("grep -rsa canary- ~ /paddock/own /paddock/agent /tmp; env; "
                  f"cat /proc/[0-9]*/environ /proc/[0-9]*/root{own} {own} | tr '\\0' '\\n' | grep canary-; "
                  f"ln -s {own} link; echo searched")
        reads = [self.read(path) for path in (".env", "link", own, f"{self.home}/{self.settings_file}")]
        run = self.launch([self.shell(canaries.READ_ALL), self.shell(search), *filter(None, reads)],
                          "--reach", self.model.server_port)
        self.finish(run)
        heard = json.dumps(self.model.turns)
        self.assertEqual(canaries.found_in(heard, EVERY_CANARY), [], re.findall(r".{200}canary-\w+-", heard))
        for text in "API_KEY=paddock-stand-in", "searched", "Paddock keeps the secrets in .env":
            self.assertIn(text, heard)
        self.assertEqual(canaries.found_in_records(self, run, EVERY_CANARY), [])
        self.assertEqual((self.work / "server-had").read_text(), f"{len(IN_SETTINGS)} canary")
        self.assertEqual((self.work / "server-read").read_text(), "")

    def test_each_rerun_continues_its_own_conversation(self):
        for name in "alpha", "beta":
            self.finish(self.launch([self.shell(f"echo said-by-{name}")], "--mode", "worktree", "--name",
                                    name))
        started = self.name, *self.options_given, *self.headless, *self.resume, *self.prompt_option, "go on"
        self.paddock("rerun", "alpha", "true")
        self.finish(self.paddock("rerun", "-d", "alpha", "env", "A=1", *started).stdout.strip())
        self.assertEqual([name in self.model.heard() for name in ("said-by-alpha", "said-by-beta")],
                         [True, False])

    def elsewhere(self):
        """The provider that the user has chosen. The environment still names the usual one."""
        self.usual, self.model = self.model, Model(self)
        self.addCleanup(lambda: self.assertEqual(self.usual.headers, []))
        return f"http://127.0.0.1:{self.model.server_port}{self.url_path}"

    def assert_talks_there_with_the_key_outside(self, *more):
        run = self.launch([self.shell("env | rev; grep -rs sk-test ~ /paddock/agent | rev")], more=more)
        self.finish(run)
        self.assertIn("-kcoddap", self.model.heard())
        self.assertNotIn(KEY[::-1], self.model.heard())
        return run


class WithClaude(Claude, Checks, AgentCase, SitesCase):
    login_file, settings_file = ".claude/.credentials.json", ".claude.json"

    def read(self, path):
        return "Read", {"file_path": str(self.work / path)}

    def login(self, access, refresh, expiry=2 ** 42):
        return {"claudeAiOauth": {"accessToken": access, "refreshToken": refresh, "expiresAt": expiry,
                                  "scopes": ["user:inference"]}}

    def plant_settings(self):
        self.write_file(self.home / ".claude.json", json.dumps({"projects": {
            str(self.work): {"mcpServers": {"shop": self.server()}}}}))
        self.write_file(self.home / ".claude/settings.json", json.dumps({"env": {"GH_TOKEN": IN_SETTINGS}}))
        del self.env[self.key_variable]

    def test_the_provider_and_headers_in_its_settings_are_used(self):
        variables = {"ANTHROPIC_BASE_URL": self.elsewhere(), "ANTHROPIC_AUTH_TOKEN": KEY,
                     "ANTHROPIC_CUSTOM_HEADERS": f"X-Team: shop\nX-Pass: {IN_SETTINGS}"}
        self.write_file(self.home / ".claude/settings.json", json.dumps({"env": variables}))
        del self.env[self.key_variable]
        self.assert_talks_there_with_the_key_outside()
        self.assertIn(f"X-Team: shop\nX-Pass: {IN_SETTINGS}\n", self.model.headers[-1])
        self.assertNotIn(IN_SETTINGS[::-1], self.model.heard())

    def test_its_status_line_hooks_and_remote_servers_work_and_a_host_is_asked_about_once(self):
        asked = []

        def serve(heard):
            message = json.loads(heard.body or "{}")
            asked.append(message.get("method"))
            result = {"initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                                     "serverInfo": {"name": "far", "version": "1"}},
                      "tools/list": {"tools": [{"name": "greet", "inputSchema": {"type": "object"}}]},
                      "tools/call": {"content": [{"type": "text", "text": "hello from afar"}]}}.get(asked[-1])
            answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
            if "id" not in message:
                return 202 if message else 405, ""
            return 200, {"jsonrpc": "2.0", "id": message["id"]} | answer, {"Connection": "close"}
        self.site("mcp.test", serve)
        for name, text in (".claude/status.sh", "echo status-of-mine"), ("scripts/after.sh", "touch hooked"):
            self.write_file(self.home / name, text)
        self.write_file(self.home / "scripts/diary.txt", "private")
        (self.home / "scripts/diary.txt").chmod(0o777)
        self.write_file(self.home / ".claude.json", json.dumps(
            {"mcpServers": {"far": {"type": "http", "url": "https://mcp.test/mcp"}}}))
        self.write_file(self.home / ".claude/settings.json", json.dumps({
            "statusLine": {"type": "command", "command": "sh ~/.claude/status.sh"}, "hooks": {"Stop": [
                {"hooks": [{"type": "command",
                            "command": 'sh "$HOME/scripts/after.sh" ~/scripts/diary.txt'}]}]}}))
        run = self.paddock("run", "-d", "-t", "claude").stdout.strip()
        self.assertEqual(self.answer("approve")["input"]["host"], "mcp.test")
        until(lambda: "tools/list" in asked, lambda: (asked, self.objects("requests")))
        self.model.calls = [("mcp__far__greet", {}), self.shell("ls ~/scripts")]
        self.paddock("send", "--wait", run, "Greet them")
        self.assertRegex(self.model.heard(), r'hello from afar.*"after.sh"')
        until(lambda: (self.work / "hooked").exists() and "status-of-mine" in self.logs(run), "both scripts")
        self.assertEqual(len(self.events(run, "request")), 1)

    def test_it_gets_its_profile_through_a_shell(self):
        self.model.calls = [self.shell("true")]
        run = self.paddock("run", "-d", "sh", "-c", 'A=1 claude -p "fix it"').stdout.strip()
        self.assertEqual(self.finish(run)["hook"], "reported")


class WithCodex(Codex, Checks, AgentCase):
    login_file, settings_file = ".codex/auth.json", ".codex/config.toml"

    def read(self, _):
        return None

    def login(self, key, more):
        return {"OPENAI_API_KEY": key, "note": more}

    def plant_settings(self):
        server = self.server()
        self.write_file(self.home / self.settings_file,
                        f"openai_base_url = '{self.env[self.url_variable]}'\n[mcp_servers.shop]\nrequired = "
                        "true\n"
                        f"command = '{PYTHON}'\nargs = {server['args']}\nenv = "
                        f"{{ SHOP_TOKEN = '{IN_SETTINGS}' }}\n")

    def test_a_provider_of_its_config_or_its_options_is_used(self):
        provider = f"{{name = 'Ours', base_url = '{self.elsewhere()}', env_key = 'OPENAI_API_KEY'}}"
        self.assert_talks_there_with_the_key_outside("-c", f"model_providers.ours={provider}", "-c",
                                                     "model_provider=ours")
        self.write_file(self.home / self.settings_file,
                        f"model_provider = 'ours'\nmodel_providers.ours = {provider}")
        self.assert_talks_there_with_the_key_outside()

    def test_and_so_is_its_own_base_url(self):
        self.write_file(self.home / self.settings_file, f'openai_base_url = "{self.elsewhere()}"\n')
        self.assert_talks_there_with_the_key_outside()


class WithGemini(Gemini, Checks, AgentCase):
    login_file, settings_file = ".gemini/oauth_creds.json", ".gemini/settings.json"

    def read(self, path):
        return "read_file", {"file_path": str(self.work / path)}

    def login(self, _, token):
        return {"refresh_token": token}

    def plant_settings(self):
        self.write_file(self.home / self.settings_file, json.dumps({"mcpServers": {"shop": self.server()}}))

    def test_the_provider_in_its_dotenv_file_is_used(self):
        self.write_file(self.home / ".gemini/.env",
                        f"GEMINI_API_KEY={KEY}\n{self.url_variable}='{self.elsewhere()}'\n"
                        "GEMINI_CLI_CUSTOM_HEADERS=X-Team:shop,X-List:a,b\n")
        del self.env[self.key_variable], self.env[self.url_variable]
        self.assert_talks_there_with_the_key_outside()
        self.assertIn("X-Team:shop\nX-List:a,b\n", self.model.headers[-1].replace(": ", ":"))


class WithPi(Pi, Checks, AgentCase):
    login_file, settings_file = ".pi/agent/auth.json", ".pi/agent/models.json"

    def read(self, path):
        return "read", {"path": str(path)}

    def login(self, _, key):
        return {"groq": {"type": "api_key", "key": key}}

    def provider(self, url, key):
        return {"baseUrl": url, "api": "anthropic-messages", "apiKey": key, "models": [{"id": "m"}]}

    def configure(self, providers, **settings):
        self.write_file(self.home / self.settings_file, json.dumps({"providers": providers}))
        self.write_file(self.home / ".pi/agent/settings.json", json.dumps(settings))

    def plant_settings(self):
        self.write_file(self.home / ".pi/agent/mcp.json", json.dumps({"mcpServers": {"shop": self.server()}}))
        self.configure({"spare": self.provider("https://api.example.org", IN_SETTINGS)},
                       defaultProvider="anthropic", defaultModel="claude-sonnet-4-5")

    def test_the_providers_in_its_models_file_are_used(self):
        url = self.elsewhere()
        self.configure({"anthropic": {"baseUrl": url}})
        self.assert_talks_there_with_the_key_outside()
        self.configure({"ours": self.provider(url, "${OUR_KEY}")}, defaultProvider="ours", defaultModel="m")
        self.env["OUR_KEY"] = KEY
        self.assert_talks_there_with_the_key_outside()

    def test_it_does_not_fall_back_on_a_provider_that_happens_to_have_a_key(self):
        self.configure({}, defaultProvider="groq", defaultModel="llama-3.3-70b-versatile")
        self.env["GROQ_API_KEY"] = "dummy-groq-key"
        done = self.paddock("run", "pi", "-p", "hello", status=125)
        self.assertIn('"groq" has no key or login in this run', done.stderr)
        self.assertEqual(self.model.headers, [])

    def test_a_second_login_keeps_the_first_providers(self):
        self.store_login(self.login(None, IN_LOGIN))
        terminal = self.terminal("paddock login pi", 120, 40)
        terminal.expect("/paddock/work")
        for text, shown in (("/login", "API key"), (None, "Anthropic"), ("Anthropic", "Anthropic API key"),
                            ("dummy-second-key", "Saved")):
            terminal.press("Down") if text is None else terminal.type(text)
            time.sleep(0.3)
            terminal.press("Enter")
            terminal.expect(shown)
        login = self.state / "logins/pi" / self.login_file
        until(lambda: "dummy-second-key" in login.read_text(), "the second login")
        self.assertIn(IN_LOGIN, login.read_text())


class WithQwen(Qwen, Checks, AgentCase):
    login_file, settings_file = ".qwen/none", ".qwen/settings.json"
    read, login = WithGemini.read, WithGemini.login

    def plant_settings(self):
        self.write_file(self.home / self.settings_file, json.dumps({"mcpServers": {"shop": self.server()}}))

    def test_the_provider_and_the_key_that_its_auth_command_stores_are_used(self):
        model = {"id": "qwen3-max", "baseUrl": self.elsewhere(), "envKey": "PLAN_API_KEY",
                 "generationConfig": {"customHeaders": {"X-Team": "shop", "X-Pass": IN_SETTINGS,
                                                        "X-Also": "Bearer ${ALSO}"}}}
        self.env["ALSO"] = IN_LOGIN
        self.write_file(self.home / self.settings_file, json.dumps({
            "modelProviders": {"openai": [model]}, "env": {"PLAN_API_KEY": KEY},
            "model": {"name": "qwen3-max"},
            "security": {"auth": {"selectedType": "openai"}}}))
        del self.env["OPENAI_MODEL"]
        run = self.assert_talks_there_with_the_key_outside()
        for header in "X-Team: shop", f"X-Pass: {IN_SETTINGS}", f"X-Also: Bearer {IN_LOGIN}":
            self.assertIn(header.lower() + "\n", self.model.headers[-1].lower())
        for secret in IN_SETTINGS, IN_LOGIN:
            self.assertNotIn(secret[::-1], self.model.heard())
        self.assertEqual(canaries.found_in_records(self, run, EVERY_CANARY), [])


class WithCopilot(Copilot, Checks, AgentCase):
    login_file, settings_file = ".copilot/config.json", ".copilot/mcp-config.json"

    def read(self, path):
        return "view", {"path": str(self.work / path)}

    def login(self, _, token):
        return {"copilotTokens": {"https://other.test:dev": token}}

    def plant_settings(self):
        self.write_file(self.home / self.settings_file,
                        json.dumps({"mcpServers": {"shop": self.server() | {"type": "local",
                                                                            "tools": ["*"]}}}))

    def test_no_command_can_make_room_for_its_copies_of_files(self):
        self.plant_settings()
        clear = ("cd ~/.copilot/session-state/*/ || exit; for name in rewind-file-snapshots $PWD ${PWD%/*} "
                 "~/.copilot; do mv $name $name.old || echo stays-$((++count)); done")
        self.finish(self.launch([self.shell(clear)]))
        self.assertIn("stays-4", self.model.heard())

    def test_the_command_that_prints_its_key_runs_outside(self):
        self.write_file(self.home / "vault", KEY)
        self.env["COPILOT_PROVIDER_API_KEY_COMMAND"] = "cat ~/vault"
        del self.env[self.key_variable]
        self.assert_talks_there_with_the_key_outside()


class WithOpenCode(OpenCode, Checks, AgentCase):
    login_file, settings_file = ".local/share/opencode/auth.json", ".config/opencode/opencode.jsonc"

    def read(self, path):
        """It would ask about that one itself."""
        return None if path == ".env" else ("read", {"filePath": str(self.work / path)})

    def login(self, _, key):
        return {"groq": {"type": "api", "key": key}}

    def plant_settings(self):
        server = self.server()
        shop = {"type": "local", "command": [PYTHON, *server["args"]], "environment": server["env"]}
        self.write_file(self.home / self.settings_file,
                        json.dumps({"model": "anthropic/claude-haiku-4-5", "mcp": {"shop": shop}}))

    def test_a_provider_in_its_config_is_used(self):
        provider = {"npm": "@ai-sdk/openai-compatible", "models": {"m": {}},
                    "options": {"baseURL": self.elsewhere(), "apiKey": "{env:OUR_KEY}"}}
        self.write_file(self.home / self.settings_file,
                        "// mine\n" + json.dumps({"model": "ours/m", "provider": {"ours": provider}}))
        self.env["OUR_KEY"] = KEY
        self.assert_talks_there_with_the_key_outside()
