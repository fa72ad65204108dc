"""Each client's login from its start to its refresh by two runs at once, against a mock issuer."""

import base64
import json
import re
import threading
import time
from urllib.parse import parse_qsl

import model
from clients import AgentCase, Claude, Codex, Copilot, Gemini, OpenCode, Pi
from harness import until
from sites import SitesCase

SCOPES = "user:inference user:profile"
ACCOUNT = {"email": "dev@example.org", "chatgpt_account_id": "a1",
           "https://api.openai.com/auth": {"chatgpt_account_id": "a1", "chatgpt_plan_type": "plus"}}


def token(name, seconds):
    """It passes for a JWT, and pi takes it for a subscription's."""
    claims = json.dumps(ACCOUNT | {"exp": int(time.time() + seconds)}).encode()
    return f"e30sk-ant-oat.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.{name}"


class Issuer:
    """A code gives a token that is about to expire. Each refresh token leads to the next."""

    def __init__(self, is_forgiving):
        self.is_forgiving, self.refreshed, self.lock = is_forgiving, [], threading.Lock()
        self.refreshes = False  # or a client may do so as its login ends

    def __call__(self, heard):
        if "token" not in heard.path:
            return 404, {}
        text = heard.body.decode()
        given = json.loads(text) if text.startswith("{") else dict(parse_qsl(text))
        if "refresh_token" not in given:
            return self.tokens(given.get("code", "none"), 1)
        if not self.refreshes:
            return self.tokens(given["refresh_token"], 1)
        with self.lock:
            is_spent = given["refresh_token"] in self.refreshed and not self.is_forgiving
            self.refreshed.append(given["refresh_token"])
        time.sleep(1)
        if is_spent:
            return 400, {"error": "invalid_grant"}
        return self.tokens("after" + given["refresh_token"], 9999)

    def tokens(self, name, seconds):
        return {"access_token": token(name, seconds), "id_token": token("id", 9999), "refresh_token": name,
                "expires_in": seconds, "scope": SCOPES, "token_type": "Bearer"}


class LoginCase(AgentCase, SitesCase):
    takes_a_lock = True
    run_options = ()

    def setUp(self):
        super().setUp()
        for name in self.key_variable, self.url_variable:
            del self.env[name]
        self.issuer, self.bearers = Issuer(not self.takes_a_lock), []
        self.site(self.issuer_host, self.issuer)
        self.site(self.model_host, self.talk)

    def talk(self, heard):
        speak = next((speak for mark, speak in model.APIS.items() if mark in heard.path), None)
        if not speak or heard.method != "POST" or "ount" in heard.path:
            return 426 if speak else 404, {}
        return self.say(heard, speak(1, model.LAST_WORDS, model.Usage(1, 1, 1), "m"))

    def say(self, heard, events):
        self.bearers.append(heard.headers["Authorization"].split(".")[-1])
        return 200, model.stream(events), {"Content-Type": "text/event-stream"}

    def start_login(self, *flags):
        return self.terminal(" ".join(("paddock login", self.name, *flags)), 900, 40)

    def call_back(self, terminal, address, code):
        state = re.search(r"[?&]state=([\w-]+)", terminal.expect("/oauth/authorize", "state="))[1]
        self.command("curl", "-sSL", f"http://127.0.0.1:{address}?code={code}&state={state}")

    def enter(self, terminal, text, shown):
        terminal.type(text)
        time.sleep(0.4)
        terminal.press("Enter")
        terminal.expect(shown)

    def log_in(self, code, *flags):
        self.issuer.refreshes = False
        terminal = self.start_login(*flags)
        self.sign_in(terminal, code)
        terminal.expect(f"{self.name} is logged in", "[exit 0]")
        self.issuer.refreshes = True

    def ask(self, *flags):
        return self.launch([], *flags, more=self.run_options)


class Checks:
    def test_it_logs_in_and_two_runs_refresh_at_once(self):
        self.log_in("first")
        self.make_repository(self.home / "other")
        time.sleep(1)
        runs = [self.ask(), self.ask("-C", self.home / "other")]
        for run in runs:
            self.finish(run)
        self.assertEqual(set(self.issuer.refreshed), {"first"})
        if self.takes_a_lock:
            self.assertEqual(len(self.issuer.refreshed), 1)
        refreshes = len(self.issuer.refreshed)
        self.finish(self.ask())
        self.assertEqual((set(self.bearers), len(self.issuer.refreshed)), ({"afterfirst"}, refreshes))
        self.assertEqual([self.questions(run["id"]) for run in self.objects("ls", "-a")], [[]] * 3)


class WithClaude(Claude, Checks, LoginCase):
    issuer_host, model_host = "platform.claude.com", "api.anthropic.com"

    def sign_in(self, terminal, code):
        terminal.expect("oauth/authorize", "Paste")
        self.enter(terminal, f"{code}#state", "successful")

    def test_accounts_are_kept_apart_and_a_workspace_names_its_own(self):
        self.log_in("private")
        self.log_in("work", "--account", "work")
        self.env[self.key_variable] = "dummy-key-of-somebody"
        self.write_file(self.home / ".claude/settings.json", json.dumps(
            {"apiKeyHelper": "echo dummy-key-of-the-helper", "env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}))
        self.finish(self.ask("--account", "work"))
        self.assertEqual(set(self.bearers), {"afterwork"})
        del self.env[self.key_variable]
        (self.home / ".claude/settings.json").unlink()
        self.write_file(self.work / ".paddock.json", '{"account": "work"}')
        self.paddock("policy", "trust")
        for flags, bearer in ((), "afterwork"), (("--account", "default"), "afterprivate"):
            self.bearers.clear()
            self.finish(self.ask(*flags))
            self.assertEqual(set(self.bearers), {bearer})
        self.paddock("login", "--forget", "claude", "--account", "work")
        self.assert_one_line(self.paddock("run", "claude", status=125), "no login for the account work")
        self.finish(self.ask("--account", "default"))


class WithCodex(Codex, Checks, LoginCase):
    issuer_host, model_host, takes_a_lock = "auth.openai.com", "chatgpt.com", False

    def setUp(self):
        super().setUp()
        self.write_file(self.home / ".codex/config.toml", 'cli_auth_credentials_store = "keyring"\n')

    def talk(self, heard):
        account = {"id": "a1", "workspace_backend_origin": "https://chatgpt.com",
                   "account_routing_override": "NO_CONSTRAINT"}
        return {"accounts": [account]} if "accounts/check" in heard.path else super().talk(heard)

    def sign_in(self, terminal, code):
        self.call_back(terminal, "1455/auth/callback", code)


class WithGemini(Gemini, Checks, LoginCase):
    issuer_host, model_host, takes_a_lock = "oauth2.googleapis.com", "cloudcode-pa.googleapis.com", False

    def setUp(self):
        super().setUp()
        self.site("www.googleapis.com", lambda _: ACCOUNT)

    def talk(self, heard):
        if "streamGenerateContent" not in heard.path:
            return {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "shop"}
        return self.say(heard, [{"response": model.google(1, model.LAST_WORDS, model.Usage(1, 1, 1), "")[0]}])

    def sign_in(self, terminal, code):
        terminal.expect("https://accounts.google.com/", "code:")
        self.enter(terminal, code, self.ready)
        self.assertEqual(self.lines("www.googleapis.com"), ["GET /oauth2/v2/userinfo"])
        terminal.type("/quit")
        # While it starts, it takes no Enter.
        until(lambda: terminal.press("Enter") or time.sleep(1) or "is logged in" in terminal.screen(),
              "its end")


class WithPi(Pi, Checks, LoginCase):
    issuer_host, model_host = "platform.claude.com", "api.anthropic.com"

    def sign_in(self, terminal, code):
        terminal.expect("/paddock/work")
        for text, shown in ("/login", "API key"), ("", "Anthropic"), ("Anthropic", "rowser"), ("", "state="):
            self.enter(terminal, text, shown)
        self.call_back(terminal, "53692/callback", code)
        terminal.expect("Logged in")
        self.enter(terminal, "/quit", "is logged in")


class WithPiAndChatGpt(Pi, Checks, LoginCase):
    issuer_host, model_host = "auth.openai.com", "chatgpt.com"
    run_options = "--provider", "openai-codex", "--model", "gpt-5.5"

    def sign_in(self, terminal, code):
        terminal.expect("/paddock/work")
        for text, shown in ("/login", "API key"), ("", "Anthropic"), ("Codex", "rowser"), ("", "state="):
            self.enter(terminal, text, shown)
        self.call_back(terminal, "1455/auth/callback", code)
        terminal.expect("Logged in")
        self.enter(terminal, "/quit", "is logged in")


class WithOpenCode(OpenCode, Checks, LoginCase):
    issuer_host, model_host, takes_a_lock = "auth.openai.com", "chatgpt.com", False
    run_options = "--model", "openai/gpt-5.5"

    def sign_in(self, terminal, code):
        terminal.expect("provider")
        self.enter(terminal, "OpenAI", "browser")
        terminal.press("Enter")
        self.call_back(terminal, "1455/auth/callback", code)


class WithCopilot(Copilot, LoginCase):
    """Its token does not expire."""

    issuer_host, model_host = "github.com", "api.githubcopilot.com"

    def github(self, heard):
        if heard.path.endswith("/device/code"):
            return {"device_code": "d", "user_code": "ABCD-1234", "interval": 1, "expires_in": 99,
                    "verification_uri": "https://github.com/login/device"}
        if heard.path.endswith("/access_token"):
            return {"access_token": "gho_first", "token_type": "bearer", "scope": "repo"}
        return {"login": "dev", "id": 1, "chat_enabled": True, "copilot_plan": "individual",
                "endpoints": {"api": f"https://{self.model_host}"}}

    def talk(self, heard):
        if heard.path != "/models":
            return super().talk(heard)
        limits = {"max_prompt_tokens": 100000, "max_context_window_tokens": 128000, "max_output_tokens": 4096}
        return {"data": [{"id": "gpt-4.1", "name": "GPT-4.1", "model_picker_enabled": True, "capabilities": {
            "type": "chat", "limits": limits, "supports": {"tool_calls": True, "streaming": True}}}]}

    def sign_in(self, terminal, _):
        terminal.expect("ABCD-1234")

    def test_it_logs_in_and_two_runs_use_that_before_a_token_of_ghs(self):
        for host in "github.com", "api.github.com":
            self.site(host, self.github)
        self.log_in(None)
        self.env["GH_TOKEN"] = "ghp_" + "d" * 36
        self.make_repository(self.home / "other")
        self.command("git", "remote", "add", "origin", "https://github.com/dev/shop.git")
        for run in self.ask(), self.ask("-C", self.home / "other"):
            self.finish(run)
            self.assertEqual(self.questions(run), [])
        until(lambda: len(self.bearers) > 1, "both runs' requests")
        self.assertEqual(set(self.bearers), {"Bearer gho_first"})
