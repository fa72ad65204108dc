"""The real clients: how each is started, and what it calls its tools."""

import json
import os
from pathlib import Path

from dashboard import DashboardCase
from model import KEY, Model
from servers import OwnNetworkCase

MODULES = Path(os.environ.get("PADDOCK_TEST_AGENTS", ""))
QUESTION = {"question": "Which colour shall it be?", "header": "Colour", "multiSelect": False,
            "options": [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cool"}]}


class AgentCase(OwnNetworkCase, DashboardCase):
    one_user_is_enough = True
    suspends = True
    escapes_twice = reviews_answers = False
    prompt_option = ()
    to_notice_a_kill = {}  # what a shell call needs for that
    used_home = {}  # files without which it would first install something
    question = None  # where it has no tool for asking, one of its own menus stands in

    # Codex will not work fully with its home in /tmp.
    temporary_folder = "/var/tmp"

    def setUp(self):
        super().setUp()
        self.programs = self.home / ".local/bin"
        self.programs.mkdir(parents=True)
        self.env["PATH"] = f"{self.programs}:{self.env['PATH']}"
        (self.programs / "node").symlink_to(MODULES.parent.parent / "node/bin/node")
        self.model = Model(self)
        self.make_repository()
        self.install(self)

    def install(self, client):
        (self.programs / client.name).symlink_to(next(MODULES.glob(client.program)))
        self.env |= {**getattr(client, "variables", {}), client.key_variable: KEY,
                     client.url_variable: f"http://127.0.0.1:{self.model.server_port}{client.url_path}"}

    def launch(self, calls, *flags, more=()):
        self.model.calls = list(calls)
        return self.paddock("run", "-d", *flags, self.name, *self.options_given, *self.headless, *more,
                            *self.prompt_option, "do the task").stdout.strip()

    def finish(self, run):
        ended = self.objects("wait", run, status=None)[0]
        self.assertEqual((ended["exitCode"], self.model.calls), (0, []), self.logs(run))
        return ended

    def write_file(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


class Claude:
    name, program = "claude", "@anthropic-ai/claude-code-linux-*[64]/claude"
    key_variable, url_variable, url_path = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""
    options_given, headless, resume = (), ("-p",), ("--continue",)
    instructions, transcripts = ".claude/CLAUDE.md", ".claude/projects/*/*.jsonl"
    hooks_off = ".claude/settings.json", '{"disableAllHooks": true}'
    ready = "❯"

    def shell(self, command):
        return "Bash", {"command": command}

    def question(self, **more):
        return "AskUserQuestion", {"questions": [QUESTION | more]}

    def write(self, path, text):
        return "Write", {"file_path": str(path), "content": text}


class Codex:
    name, program = "codex", "@openai/codex/bin/codex.js"
    key_variable, url_variable, url_path = "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"
    options_given, headless, resume = (), ("exec",), ("resume", "--last")
    instructions, transcripts = ".codex/AGENTS.md", ".codex/sessions/*/*/*/*.jsonl"
    hooks_off = ".codex/config.toml", "[features]\nhooks = false\n"
    ready, menu = "Ask Codex", "Select Model"

    def call(self, tool, given):
        """Its default model calls tools from a script."""
        script = f"text(await tools.{tool}({json.dumps(given)}));"
        return "exec", '// @exec: {"yield_time_ms": 120000}\n' + script

    def shell(self, command):
        return self.call("exec_command", {"cmd": command, "yield_time_ms": 30000})

    def write(self, path, text):
        return self.call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch\n")


class Gemini:
    name, program = "gemini", "@google/gemini-cli/bundle/gemini.js"
    key_variable, url_variable, url_path = "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""
    options_given, headless, resume = ("-m", "gemini-2.5-flash", "--skip-trust"), (), ("--resume", "latest")
    instructions, transcripts = ".gemini/GEMINI.md", ".gemini/tmp/*/chats/*.jsonl"
    hooks_off = ".gemini/settings.json", ('{"hooksConfig": {"enabled": false, "disabled": ["paddock"]}, // '
                                          'off\n'
                                          '"hooks": null, "security": {"folderTrust": {"enabled": true}}}')
    ready = "Type your message"
    suspends = False  # its Ctrl-Z is undo

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def question(self, **more):
        return "ask_user", {"questions": [QUESTION | {"type": "choice"} | more]}

    def write(self, path, text):
        return "write_file", {"file_path": str(path), "content": text}


class Pi:
    name, program = "pi", "@earendil-works/pi-coding-agent/dist/bundle/cli.js"
    key_variable, url_variable, url_path = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""
    options_given, headless, resume = (), ("-p",), ("--continue",)
    instructions, transcripts = ".pi/agent/AGENTS.md", ".pi/agent/sessions/*/*.jsonl"
    hooks_off = ".pi/settings.json", '{"extensions": ["!*", "-/paddock/agent/pi.ts"]}'
    ready, menu = "claude-", "Model Name:"

    def shell(self, command):
        return "bash", {"command": command}

    def write(self, path, text):
        return "write", {"path": str(path), "content": text}


class Qwen(Gemini):
    name, program = "qwen", "@qwen-code/qwen-code/cli-entry.js"
    key_variable, url_variable, url_path = "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"
    variables = {"OPENAI_MODEL": "qwen3-coder-plus"}
    options_given, headless, resume = (), (), ("--continue",)
    instructions, transcripts = ".qwen/QWEN.md", ".qwen/projects/*/chats/*.jsonl"
    hooks_off = ".qwen/settings.json", '{"$version": 4, "disableAllHooks": true, "hooks": {"PreToolUse": []}}'
    suspends = False

    def question(self, **more):
        return "ask_user_question", {"questions": [QUESTION | more]}


class Copilot:
    name, program = "copilot", "@github/copilot/npm-loader.js"
    key_variable, url_variable, url_path = "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BASE_URL", "/v1"
    variables = {"COPILOT_MODEL": "gpt-4.1"}
    options_given, headless, prompt_option, resume = (), (), ("-p",), ("--continue",)
    instructions, transcripts = ".copilot/copilot-instructions.md", ".copilot/session-state/*/events.jsonl"
    hooks_off = ".github/copilot/settings.json", '{"disableAllHooks": true}'
    escapes_twice = True
    ready, menu = "/ commands", "esc to cancel"

    def shell(self, command):
        return "bash", {"command": command, "description": "A command", "initial_wait": 120}

    def write(self, path, text):
        return "create", {"path": str(path), "file_text": text}


class OpenCode:
    name, program = "opencode", "opencode-linux-*[64]/bin/opencode"
    key_variable, url_variable, url_path = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "/v1"
    options_given, headless, resume = (), ("run",), ("--continue",)
    instructions, transcripts = ".config/opencode/AGENTS.md", ".local/share/opencode/paddock/*/events.jsonl"
    hooks_off = "opencode.json", '{"$schema": "https://opencode.ai/config.json", "plugin": []}'
    used_home = {".config/opencode/node_modules/.keep": "", ".config/opencode/package-lock.json":
                 '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}'}
    to_notice_a_kill = {"timeout": 5000}
    escapes_twice = reviews_answers = True
    ready = "ctrl+p"

    def shell(self, command):
        return "bash", {"command": command, "description": "A command"}

    def question(self, multiSelect=False):
        return "question", {"questions": [QUESTION | {"multiple": multiSelect}]}

    def write(self, path, text):
        return "write", {"filePath": str(path), "content": text}
