"""Bedrock, Vertex and a company's gateway, whose credentials stay outside the run."""

import hashlib
import hmac
import json
import re
import struct
import zlib
from base64 import b64encode
from urllib.parse import quote

import model
from clients import AgentCase, Claude, Gemini
from harness import until
from sites import SitesCase

ID, SECRET, TOKEN = "AKIDTRIAL0123456789A", "canary-secret-5d1e0b77c2a94f30", "canary-token-93ab60d1f7c84e25"
SEARCH = "(env; cat /proc/[0-9]*/environ /paddock/agent/* ~/.aws/* ~/.claude/settings.json) 2>&1 | rev"


def is_signed(heard, region):
    """As AWS's manual has it."""
    def mac(key, text):
        return hmac.digest(key, text.encode(), "sha256")
    given = re.fullmatch(r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)",
                         heard.headers["Authorization"] or "")
    if not given or given[1] != ID or "x-amz-date" not in given[3]:
        return False
    path, _, query = heard.path.partition("?")
    headers = "".join(f"{name}:{heard.headers[name]}\n" for name in given[3].split(";"))
    request = "\n".join([heard.method, quote(path), "&".join(sorted(query.split("&"))), headers, given[3],
                         hashlib.sha256(heard.body).hexdigest()])
    time = heard.headers["X-Amz-Date"]
    key = f"AWS4{SECRET}".encode()
    for step in time[:8], region, "bedrock", "aws4_request":
        key = mac(key, step)
    digest = hashlib.sha256(request.encode()).hexdigest()
    return given[4] == mac(key, f"AWS4-HMAC-SHA256\n{time}\n{given[2]}\n{digest}").hex()


def frame(event):
    """One message of an AWS event stream."""
    headers = b"".join(bytes([len(name)]) + name + b"\7" + struct.pack(">H", len(value)) + value
                       for name, value in ((b":event-type", b"chunk"), (b":message-type", b"event")))
    payload = json.dumps({"bytes": b64encode(json.dumps(event).encode()).decode()}).encode()
    start = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    whole = start + struct.pack(">I", zlib.crc32(start)) + headers + payload
    return whole + struct.pack(">I", zlib.crc32(whole))


class CloudCase(AgentCase, SitesCase):
    def setUp(self):
        super().setUp()
        del self.env[self.url_variable]
        self.refusals = 0
        self.env["PATH"] = f"{self.outside}/bin:{self.env['PATH']}"
        for name in "aws", "gcloud":  # never the machine's own
            self.tool(name, "echo not signed in >&2; exit 1")

    def serve(self, host, is_good, speak=model.anthropic):
        def answer(heard):
            if not is_good(heard):
                self.refusals += 1
                return 401, {"error": {"message": "who are you?"}, "message": "who are you?"}
            if heard.method == "GET":
                return {"inferenceProfileSummaries": []}
            body = json.loads(heard.body)
            self.model.turns += [body] * bool(body.get("tools"))
            step = self.model.next_step() if body.get("tools") else model.LAST_WORDS
            events = speak(len(self.heard), step, model.Usage(1, 1, 1), "claude-haiku-4-5")
            if heard.path.endswith("invoke-with-response-stream"):
                return 200, b"".join(map(frame,
                                         events)), {"Content-Type": "application/vnd.amazon.eventstream"}
            return 200, model.stream(events), {"Content-Type": "text/event-stream"}
        self.site(host, answer)

    def tool(self, name, script):
        self.write_file(self.outside / "bin" / name, f"#!/bin/sh\n{script}\n")
        (self.outside / "bin" / name).chmod(0o755)

    def assert_works_with_them_outside(self, path):
        run = self.launch([self.shell(SEARCH + " | grep -a 'yranac\\|-kcoddap' | cut -c-200")], "--no-ask")
        self.assertEqual((self.finish(run)["blocked"], self.refusals), (0, 0), self.blocked())
        self.assertIn("-kcoddap", self.model.heard())
        self.assertNotIn("-yranac", self.model.heard())
        self.assertRegex(self.heard[-1].path, path)
        for secret in SECRET, TOKEN:
            self.assert_nowhere(secret)


class WithClaude(Claude, CloudCase):
    def test_bedrock_by_variables_and_by_a_profile_in_its_settings(self):
        self.serve("bedrock-runtime.eu-west-1.amazonaws.com",
                   lambda heard: is_signed(heard, "eu-west-1")
                   and heard.headers["X-Amz-Security-Token"] == token)
        variables = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1",
                     "ANTHROPIC_MODEL": "eu.anthropic.claude-haiku-4-5-20251001-v1:0"}
        token, before = None, dict(self.env)
        self.env |= variables | {"AWS_ACCESS_KEY_ID": ID, "AWS_SECRET_ACCESS_KEY": SECRET}
        self.assert_works_with_them_outside("^/model/eu.anthropic.*/invoke-with")

        token, self.env = TOKEN, before
        self.write_file(self.home / ".claude/settings.json",
                        json.dumps({"env": variables | {"AWS_PROFILE": "work"}}))
        self.assert_one_line(self.paddock("run", "claude", "-p", "hello", status=125), "aws", "not signed in")
        self.write_file(self.home / ".aws/keys",
                        f"export AWS_ACCESS_KEY_ID={ID}\nexport AWS_SESSION_TOKEN={TOKEN}\n"
                        f"export AWS_SECRET_ACCESS_KEY={SECRET}\n")
        self.tool("aws",
                  '[ "$*" = "configure export-credentials --format env --profile=work" ] && cat ~/.aws/keys')
        self.assert_works_with_them_outside("^/model/eu.anthropic.*/invoke-with")

    def test_a_project_chooses_neither_a_cloud_nor_a_command_for_the_host(self):
        self.tool("aws", f"touch {self.outside}/ran")
        project = self.work / ".claude/settings.json"
        self.write_file(project, json.dumps({"env": {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "prod"}}))
        self.assert_one_line(self.paddock("run", "claude", status=125), "sets CLAUDE_CODE_USE_BEDROCK")
        self.env["CLAUDE_CODE_USE_BEDROCK"] = "1"
        self.assert_one_line(self.paddock("run", "claude", status=125), "sets AWS_PROFILE")
        del self.env["CLAUDE_CODE_USE_BEDROCK"]
        self.write_file(project, json.dumps({"apiKeyHelper": "aws"}))
        (self.home / ".claude").mkdir()
        (self.home / ".claude/settings.json").symlink_to(project)
        self.paddock("run", "claude", "--version")
        self.assertFalse((self.outside / "ran").exists())

    def test_vertex(self):
        self.serve("europe-west1-aiplatform.googleapis.com",
                   lambda heard: heard.headers["Authorization"] == f"Bearer {TOKEN}")
        self.write_file(self.home / "token", TOKEN)
        self.tool("gcloud", "cat ~/token")
        self.env |= {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "europe-west1",
                     "ANTHROPIC_VERTEX_PROJECT_ID": "shop"}
        self.assert_works_with_them_outside("^/v1/projects/shop/locations/europe-west1/publishers/anthropic/")

    def test_a_companys_gateway_gets_the_helpers_key_and_a_new_one_when_that_has_expired(self):
        valid = self.home / "vault"
        self.write_file(valid, TOKEN)
        self.serve("llm.corp.test", lambda heard: heard.headers["X-Api-Key"] == valid.read_text())
        self.write_file(self.home / ".claude/settings.json", json.dumps({
            "apiKeyHelper": "cat ~/vault", "env": {"ANTHROPIC_BASE_URL": "https://llm.corp.test/claude"}}))
        del self.env[self.key_variable]
        self.assert_works_with_them_outside("^/claude/v1/messages")

        run = self.launch([self.shell("touch asked")], *self.policy(defaults={"tool": "ask"}))
        self.await_request()
        valid.write_text(SECRET)
        self.answer("approve")
        self.finish(run)
        until(lambda: self.refusals > 0 and self.heard[-1].headers["X-Api-Key"] == SECRET, "the new key")


class WithGemini(Gemini, CloudCase):
    def test_vertex(self):
        self.serve("europe-west1-aiplatform.googleapis.com", lambda heard: not heard.headers["X-Goog-Api-Key"]
                   and heard.headers["Authorization"] == f"Bearer {TOKEN}", model.google)
        self.write_file(self.home / "token", TOKEN)
        self.tool("gcloud", "cat ~/token")
        self.env |= {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_CLOUD_LOCATION": "europe-west1",
                     "GOOGLE_CLOUD_PROJECT": "shop"}
        self.assert_works_with_them_outside(
            "^/v1beta1/projects/shop/locations/europe-west1/publishers/google/")
