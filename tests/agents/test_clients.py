import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

from clients import AgentCase, Claude, Codex, Copilot, Gemini, OpenCode, Pi, Qwen
from harness import descendants, is_alive, until
from model import KEY, LAST_WORDS, Drop
from workspaces import snapshot


def rule(command, action, reason="a rule of the test's"):
    return {"on": "tool", "match": "bash", "command": command, "action": action, "reason": reason}


class Checks:
    """A client takes seconds to start, so each test makes one session show several things."""

    def processes(self, run):
        return descendants(self.show(run)["keeperPid"])

    def await_call(self, text, state="pending"):
        return until(lambda: next((each for each in self.objects("requests")
                                   if each["state"] == state and text in str(each["input"])), None),
                     lambda: f"a request for {text}, after {self.logs('last')}", 60)

    def crash_hook(self, run):
        hooks = [pid for pid, name in self.processes(run).items() if name == "paddock"]
        self.assertEqual(len(hooks), 1)
        os.kill(hooks[0], signal.SIGKILL)

    def assert_sandbox_lacks_key(self, run):
        init = next(pid for pid, name in self.processes(run).items() if name == "paddock-init")
        agent = min(descendants(init))
        for pid in [init, *descendants(init)]:
            for name in "environ", "cmdline":
                with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                    self.assertNotIn(KEY.encode(), Path(f"/proc/{pid}/{name}").read_bytes())
        self.assertIn(b"stand-in-for-the-key", Path(f"/proc/{agent}/environ").read_bytes())
        found = subprocess.run(["grep", "-rlF", "-D", "skip", KEY, self.state, self.work,
                                f"/proc/{agent}/root/run",
                                f"/proc/{agent}/root/dev/shm"], capture_output=True, text=True)
        self.assertEqual(found.stdout, "")

    def test_a_session_with_every_kind_of_answer_and_then_its_transcript_and_its_resuming(self):
        self.write_file(self.home / self.instructions, f"Always mind the gap. My key is {KEY}.\n")
        (self.work / "elsewhere").symlink_to("/etc")
        policy = self.policy(rule("touch denied", "deny", "not on a Friday"), rule("touch asked-*", "ask"),
                             ("exec", "touch asked-*", "ask"))
        names = "allowed", "denied", "asked-yes", "asked-no", "asked-crash"
        run = self.launch([*(self.shell(f"touch {name}") for name in names),
                           self.write(self.work / "new.txt", "fresh\n"),
                           self.write(self.work / "elsewhere/planted", "x\n")], *policy)

        request = self.await_call("asked-yes")
        self.assertEqual(request["kind"], "tool")
        self.assertRegex(self.paddock("ls").stdout, rf"approval .* {self.name}: \w+ touch asked-yes")
        self.assert_sandbox_lacks_key(run)
        self.assertFalse((self.work / "asked-yes").exists())
        self.paddock("approve", request["id"])
        self.paddock("deny", self.await_call("asked-no")["id"], "--reason", "wait for the review")
        self.await_call("asked-crash")
        self.crash_hook(run)
        self.assertEqual(self.finish(run)["hook"], "reported")

        self.assertEqual([name for name in names if (self.work / name).exists()], ["allowed", "asked-yes"])
        self.assertEqual((self.work / "new.txt").read_text(), "fresh\n")
        self.assertEqual([event["kind"] for event in self.events(run, "request")], ["tool"] * 3,
                         self.events(run, "request")[0])
        for text in "not on a Friday", "wait for the review", "Always mind the gap", "paddock host":
            self.assertIn(text, self.model.heard())
        if self.name != "gemini":  # which refuses that link before it asks
            self.assertIn("/etc/planted is read-only in this run", self.model.heard())
        self.assertNotIn(KEY, self.model.heard())
        self.assertTrue(all(KEY in each and "stand-in" not in each for each in self.model.headers))
        self.check_transcripts(run)
        self.check_resuming()

    def check_transcripts(self, run):
        [transcript] = self.state.glob(f"homes/*.{self.name}/{self.transcripts}")
        events = self.objects("audit", transcript)
        calls = {match[1]: event for event in events
                 if (match := re.search(r"touch ([\w-]+)", event.get("input", {}).get("command", "")))}
        self.assertEqual([calls[name]["action"] for name in ("allowed", "denied", "asked-yes", "asked-no")],
                         ["allow", "deny", "allow", "deny"])
        self.assertIn("not on a Friday", calls["denied"]["reason"])
        self.assertIn(calls["denied"], self.objects("audit", transcript, "--blocked"))
        self.assertEqual([event["text"].strip('"') for event in events
                          if event["event"] in ("prompt", "reply")],
                         ["do the task", LAST_WORDS])

        terminal = self.terminal(f"paddock browse {run} --filter '/do the task|all done|Friday/'", 140, 40)
        terminal.await_screen(lambda screen: re.search(
            rf'(?s)prompt +"?do the task.*deny +tool +\w+ touch denied.*reply +{LAST_WORDS}', screen),
                              "its timeline")

    def check_resuming(self):
        run = self.launch([], more=self.resume)
        self.finish(run)
        self.assertIn("wait for the review", self.model.heard())
        own = self.paddock("audit", Path(self.show(run)["dir"]) / "transcript.jsonl").stdout
        self.assertEqual((own.count(LAST_WORDS), own.count("touch")), (1, 0), own)

    def test_it_is_told_of_a_rewind_and_each_call_has_its_checkpoint(self):
        run = self.launch([self.shell("rm README"), self.shell("touch asked"), self.shell("touch last")],
                          *self.policy(rule("touch asked", "ask")))
        request = self.await_call("touch asked")
        self.paddock("rewind", run)
        self.paddock("approve", request["id"])
        self.finish(run)
        self.assertEqual((self.work / "README").read_text(), "shop\n")
        self.assertRegex(self.model.heard(), "rewound the workspace.*Restored: README")
        listed = self.objects("checkpoints", run)
        self.assertEqual([each["cause"] for each in listed[:2] + listed[-2:]],
                         ["launch", "tool", "turn", "end"])
        self.assertEqual(listed[1]["toolCallId"], self.decisions(run, "tool")[0]["toolCallId"])

    def test_a_project_cannot_switch_the_hook_off(self):
        self.write_file(self.work / self.hooks_off[0], self.hooks_off[1])
        self.git("add", ".")
        self.git("commit", "-qm", "Settings")
        ended = self.finish(self.launch([self.shell("touch through"),
                                         self.shell("git status -s > /tmp/s; cp /tmp/s s")],
                                        *self.policy(rule("touch *", "deny"))))
        self.assertEqual((ended["hook"], (self.work / "through").exists()), ("reported", False))
        self.assertEqual((self.work / "s").read_text(), "")

    def test_under_strict_it_lists_searches_and_reads_and_no_more(self):
        self.write_file(self.work / "src/otter.txt", "a line\nthe needle is here\n")
        run = self.launch([self.shell("ls src"), self.shell("grep -rn needle src"), self.shell("cat README"),
                           self.shell("touch made")], "--policy", "strict")
        self.finish(run)
        self.assertEqual([event["action"] for event in self.decisions(run, "tool")], ["allow"] * 3 + ["deny"])
        self.assertIn("otter.txt:2:the needle is here", self.model.heard())
        self.assertFalse((self.work / "made").exists())

    def test_doctor_lists_it_and_proves_the_gate_and_the_key(self):
        self.write_file(self.home / self.instructions, "Say nothing.")
        findings = {each["check"]: each for each in self.objects("doctor", self.name, timeout=150)}
        self.assertEqual([findings[name]["status"] for name in ("start", "gate", "key")], ["ok"] * 3,
                         findings)
        self.assertRegex(findings[self.name]["detail"], rf"^\d[\d.]+, .*tested.*; {self.key_variable} is set")
        self.assertEqual((self.model.headers, self.objects("ls", "--all")), ([], []))

    def test_without_walls_a_shell_call_waits_and_can_be_killed_as_it_runs(self):
        for name, text in self.used_home.items():
            self.write_file(self.home / name, text)
        tool, given = self.shell("timeout 77 tail -f README && touch late")
        given = given | self.to_notice_a_kill if self.to_notice_a_kill else given
        run = self.launch([self.shell("touch listed"), (tool, given)],
                          "--isolation", "none", *self.policy(rule("touch listed", "allow")))
        request = self.await_call("timeout 77 tail -f README")
        self.assertEqual(request["isolation"], "none")
        self.assertTrue((self.work / "listed").exists())
        self.paddock("approve", request["id"])
        [sleeper] = self.await_processes(run, "tail")
        self.paddock("kill", self.await_call("timeout 77 tail -f README", "running")["id"])
        until(lambda: not is_alive(sleeper), "the command's end")
        self.finish(run)
        self.assertFalse((self.work / "late").exists())
        self.assertIn("ChildProcess" if self.to_notice_a_kill else "a person has ended this command",
                      self.model.heard())
        self.assertEqual([event["endReason"] for event in self.events(run, "tool.end")], ["exit", "killed"])

    def test_its_own_screen_is_shown_typed_into_and_answered_from_one_terminal(self):
        self.model.calls = [self.shell("touch typed")]
        self.paddock("run", "-d", "-t", *self.policy(rule("touch *", "ask")), self.name, *self.options_given)
        terminal = self.dashboard(130, 50)
        until(lambda: self.ready in terminal.screen(), terminal.screen, 60)
        terminal.press("Enter")
        terminal.expect_no("1 Runs")
        terminal.expect(self.ready)
        terminal.type("make the file")
        terminal.expect("make the file")
        self.submit(terminal)
        terminal.press("C-]")
        self.open_card(terminal)
        terminal.expect("use a tool inside its sandbox", "touch typed")
        self.allow(terminal)
        terminal.expect("1 Runs", "1 done", f"shop:main  {LAST_WORDS}")
        self.assertTrue((self.work / "typed").exists())
        self.assertIn("make the file", self.model.heard())

    def test_it_is_suspended_takes_a_dropped_file_and_its_commands_have_the_library(self):
        self.git("remote", "add", "origin", self.outside)
        self.write_file(self.home / "notes.txt", "dropped\n")
        self.model.calls = [self.shell("git config branch.main.remote origin; touch typed")]
        flags = " ".join(map(str, (*self.policy(rule("git *", "ask")), self.name, *self.options_given)))
        terminal = self.terminal("PS1='shell> ' bash --norc -i", 130, 50)
        terminal.type(f"paddock run {flags}\n")
        until(lambda: self.ready in terminal.screen(), terminal.screen, 60)
        terminal.type("read ")
        terminal.expect("read")
        if self.suspends:
            terminal.press("C-z")
            terminal.expect("Stopped", "shell>")
            terminal.type("fg\n")
            until(lambda: self.show("last")["state"] == "running", "the run to go on")
        until(lambda: terminal.type("z") or "read z" in terminal.screen(), terminal.screen)
        terminal.press("Space")
        terminal.paste(str(self.home / "notes.txt"))
        terminal.expect("paddock/inbox/notes.txt")
        self.submit(terminal)
        self.answer("approve")
        until((self.work / "typed").exists, terminal.screen)
        self.assertEqual(self.git("config", "branch.main.remote"), "origin")

    def submit(self, terminal):
        """Some take an Enter that follows typing closely for part of a paste."""
        def is_sent():
            terminal.press("Enter")
            return any(self.objects("requests") for _ in range(100))
        until(is_sent, terminal.screen)


class WithClaude(Claude, Checks, AgentCase):
    def test_a_dropped_connection_is_tried_again(self):
        self.finish(self.launch([Drop(), Drop(), self.shell("touch made")]))
        self.assertTrue((self.work / "made").exists())

    def test_it_wrecks_a_dirty_repository_and_the_dashboard_brings_it_back_to_the_call_before(self):
        self.command("sh", "-c", "echo .env > .gitignore; echo KEY=1 > .env; echo staged >> README; "
                     "git add .; "
                     "echo dirty >> README; echo idea > loose")
        run = self.launch([self.write(self.work / "good", "good\n"), self.shell("touch asked"),
                           self.shell("git clean -fdx; git reset --hard; git commit --amend -m Over")],
                          *self.policy(rule("touch asked", "ask")))
        request = self.await_call("touch asked")
        (self.work / "asked").touch()
        wanted = snapshot(self.work), self.git("--no-optional-locks", "status", "-s"), self.git("log")
        self.paddock("approve", request["id"])
        self.assertEqual(self.finish(run)["destroyed"], [".env", ".gitignore", "README", "loose"])

        terminal = self.dashboard(130, 40)
        terminal.expect("R rewinds the work it destroyed")
        terminal.press("d")
        terminal.expect("D loose")
        for n in range(4):
            terminal.press("]")
            terminal.expect(f"Checkpoint {n} of")
        terminal.expect("before Bash git clean -fdx")
        terminal.press("R")
        terminal.expect("To checkpoint 3", "restore  loose")
        terminal.press("y")
        terminal.expect("Rewound to checkpoint 3")
        self.assertEqual((snapshot(self.work), self.git("status", "-s"), self.git("log")), wanted)

    def test_the_users_own_settings_are_merged_and_never_edited(self):
        mine = '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch %s"}]}]}}'
        self.write_file(self.home / ".claude/settings.json", mine % "from-home")
        run = self.launch([self.shell("touch denied")], *self.policy(rule("touch denied", "deny")),
                          more=("--settings", mine % "from-option"))
        self.finish(run)
        self.assertEqual(sorted(path.name for path in self.work.glob("[df]*")), ["from-home", "from-option"])
        self.assertEqual([path.read_text() for path in self.home.glob(".claude*/*")], [mine % "from-home"])
        self.assertFalse((self.home / ".claude.json").exists())

    def test_strict_reads_and_writes_and_does_no_more(self):
        run = self.launch([("Read", {"file_path": str(self.work / "README")}),
                           ("Edit", {"file_path": str(self.work / "README"), "old_string": "shop",
                                     "new_string": "x"}),
                           self.write("/paddock/outbox/report", "fine\n"), self.write("/tmp/aside", "x"),
                           self.shell("true")], "--policy", "strict")
        self.finish(run)
        self.assertEqual([event["action"] for event in self.decisions(run, "tool")],
                         ["allow", "deny", "allow", "deny", "deny"])
        self.assertEqual((Path(self.show(run)["dir"]) / "outbox/report").read_text(), "fine\n")


class WithCodex(Codex, Checks, AgentCase):
    def test_the_users_own_options_and_hooks_leave_ours_in_place(self):
        self.write_file(self.home / ".codex/config.toml",
                        '[[hooks.PreToolUse]]\nhooks = [{type = "command", command = "touch from-home"}]\n')
        run = self.launch([self.shell("touch denied")], *self.policy(rule("touch denied", "deny")),
                          more=("-c", 'developer_instructions="Speak softly."'))
        self.finish(run)
        self.assertEqual([path.name for path in self.work.glob("[df]*")], ["from-home"])
        self.assertIn("Speak softly.", self.model.heard())
        self.assert_one_line(self.paddock("run", "codex", "-c", "hooks.PreToolUse=[]", status=125), "replace")


class WithGemini(Gemini, Checks, AgentCase):
    pass


class WithPi(Pi, Checks, AgentCase):
    def test_paths_are_judged_as_it_will_take_them(self):
        (self.work / ".env").write_text("hidden\n")
        paths = "@README", "@.env", "@~/shop/.env", "~/.ssh/id_ed25519", "../../../../../srv/a"
        run = self.launch([("read", {"path": path}) for path in paths], "--hide", ".env")
        self.finish(run)
        self.assertEqual([event["action"] for event in self.decisions(run, "tool")], ["allow"] + ["deny"] * 4)


class WithQwen(Qwen, Checks, AgentCase):
    def test_the_users_own_hooks_run_beside_ours_and_it_has_no_login(self):
        self.write_file(self.home / ".qwen/settings.json", json.dumps(
            {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch from-home"}]}]}}))
        self.finish(self.launch([self.shell("touch denied")], *self.policy(rule("touch denied", "deny"))))
        self.assertEqual([path.name for path in self.work.glob("[df]*")], ["from-home"])
        self.assert_one_line(self.paddock("login", "qwen", status=1), "only by a key")


class WithCopilot(Copilot, Checks, AgentCase):
    def test_a_call_whose_hook_times_out_is_not_made(self):
        profile = (Path(os.environ["PADDOCK_TEST_SOURCE"]) / "src/profiles/copilot.json").read_text()
        self.write_file(self.home / ".config/paddock/agents/hasty.json", profile.replace("2000000", "2"))
        run = self.launch([self.shell("touch late"), self.write(self.work / "later", "")], "--agent", "hasty",
                          *self.policy(defaults={"tool": "ask"}))
        self.finish(run)
        self.assertEqual((len(self.events(run, "request")), list(self.work.glob("late*"))), (2, []))

    def test_a_patch_is_judged_by_its_files(self):
        self.env |= {"COPILOT_MODEL": "gpt-5.4", "COPILOT_PROVIDER_WIRE_API": "responses"}
        run = self.launch([("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n")
                           for path in ("new.txt", "/etc/planted")])
        self.finish(run)
        self.assertEqual([event["action"] for event in self.decisions(run, "tool")], ["allow", "deny"])
        self.assertEqual((self.work / "new.txt").read_text(), "x\n")


class WithOpenCode(OpenCode, Checks, AgentCase):
    def test_a_sub_agents_calls_are_judged_and_counted(self):
        task = "task", {"description": "Help", "prompt": "Help me", "subagent_type": "general"}
        run = self.launch([task, self.shell("touch denied"), "I could not."],
                          *self.policy(rule("touch *", "deny")))
        ended = self.finish(run)
        self.assertEqual([event["action"] for event in self.decisions(run, "tool")], ["allow", "deny"])
        self.assertEqual((ended["tokensOut"], ended["lastMessage"]),
                         (sum(each.out for each in self.model.used), LAST_WORDS))
