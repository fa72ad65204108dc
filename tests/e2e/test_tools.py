"""The tool gate, asked by a shell script in an agent's place."""

import json
import shlex

from dashboard import DashboardCase
from harness import IDLE, is_alive, until


def payload(tool, **given):
    return {"tool_name": tool, "tool_input": given, "toolName": tool, "input": given}


def ask(tool, dialect="claude", **given):
    return f"printf %s {shlex.quote(json.dumps(payload(tool, **given)))} | paddock hook {dialect}"


def report(event, **more):
    return f"echo {shlex.quote(json.dumps({'hook_event_name': event} | more))} | paddock hook claude --report"


def shell_rule(action, **pattern):
    return {"on": "tool", "match": "bash", "action": action} | pattern


class ToolCase(DashboardCase):
    def judge(self, calls, *flags):
        """None for each call that is allowed, and else the reason."""
        answers = [json.loads(line)["hookSpecificOutput"]
                   for line in self.inside("\n".join(calls), "--no-ask", *flags).splitlines()]
        return [None if each["permissionDecision"] == "allow" else each["permissionDecisionReason"]
                for each in answers]

    def assert_verdicts(self, cases, *flags):
        """Each case is a call, and None or a part of the reason for its denial."""
        for (call, wanted), verdict in zip(cases, self.judge([call for call, _ in cases], *flags),
                                           strict=True):
            self.assertTrue(verdict is None if wanted is None else wanted in (verdict or ""), (call, verdict))


class Judging(ToolCase):
    def test_each_agent_is_answered_in_its_own_way(self):
        calls = [ask(tool, dialect, command="ls") for dialect in ("claude", "codex", "gemini", "pi")
                 for tool in ("Bash", "WebFetch")]
        lines = self.inside("; ".join(f'echo "$({call})"' for call in calls),
                            *self.policy(("tool", "web*", "deny", 'no "web"'))).splitlines()
        reason = 'Paddock denied this call: no "web"'
        allow = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
        deny = allow | {"permissionDecision": "deny", "permissionDecisionReason": reason}
        self.assertEqual([json.loads(line) if line else None for line in lines], [
            {"hookSpecificOutput": allow}, {"hookSpecificOutput": deny}, None, {"hookSpecificOutput": deny},
            {"decision": "allow"}, {"decision": "deny", "reason": reason},
            {"block": False}, {"block": True, "reason": reason}])

    def test_what_is_malformed_or_huge_is_denied_in_every_dialect(self):
        bad = ["", "{", "[]", "null", "\xff\x00", "[" * 9999, "{}", json.dumps(payload("Bash")) + "{}",
               json.dumps(payload("Bash", command=["ls"])), json.dumps(payload("Bash", command="ls\0; rm x")),
               json.dumps(payload("Read", file_path=7)), json.dumps(payload("Read", file_path="a\0/../../x")),
               json.dumps(payload("Write")), json.dumps(payload("Write", path="a", content="a\0b")),
               json.dumps(payload("Read", path="a" * 9999)),
               json.dumps(payload("Bash", command="x" * 200_000)), json.dumps(payload("x", y=["y"] * 99_999)),
               json.dumps(payload("Write", path="a", content="x" * (17 << 20)))]
        for number, text in enumerate(bad):
            (self.work / f"bad-{number}").write_text(text, encoding="latin-1")
        for dialect, mark in [("claude", '"permissionDecision":"deny"'),
                              ("codex", '"permissionDecision":"deny"'),
                              ("gemini", '"decision":"deny"'), ("pi", '"block":true')]:
            lines = self.inside(f"for each in bad-*; do paddock hook {dialect} <$each; done").splitlines()
            self.assertEqual([mark in line and bool(json.loads(line)) for line in lines], [True] * len(bad))
            self.assertEqual(self.show("last")["blocked"], len(bad))

    def test_outside_a_run_it_denies(self):
        done = self.paddock("hook", "gemini", input=json.dumps(payload("read_file", file_path="a")))
        self.assertEqual(json.loads(done.stdout)["decision"], "deny")
        self.assert_one_line(self.paddock("hook", "vim", status=2),
                             "claude, codex, copilot, gemini, opencode, pi or qwen")

    def test_a_large_write_is_allowed_and_journalled_short(self):
        patch = "*** Begin Patch\n*** Add File: a\n" + "+line\n" * 99_999 + "*** Add File: /etc/late\n+x"
        (self.work / "write").write_text(json.dumps(payload("Write", file_path="a", content="é" * 1_000_000)))
        (self.work / "patch").write_text(json.dumps(payload("apply_patch", command=patch)))
        self.assert_verdicts([("paddock hook claude <write", None),
                              ("paddock hook claude <patch", "/etc/late")])
        self.assertRegex(self.decisions("last", "tool")[0]["input"]["content"],
                         r"^é{2048}\[and \d+ more bytes]$")

    def test_names_and_the_shell_are_whitelisted(self):
        policy = self.policy(("tool", "read", "allow"), ("tool", "mcp__docs__*", "allow"),
                             shell_rule("allow", command="git status *"),
                             shell_rule("allow", regex=r"^python3? analyze\.py$"), defaults={"tool": "deny"})
        self.assert_verdicts([
            (ask("read_file", file_path="a"), None), (ask("mcp__docs__find", query="x"), None),
            (ask("mcp__mail__send"), "default"), (ask("Edit", file_path="a"), "default"),
            (ask("run_shell_command", command="git status -s && python analyze.py"), None),
            (ask("Bash", command="git status; rm x"), "default"),
            (ask("Bash", command="git status $(rm x)"), "default"),
            (ask("Bash", command="python analyze.py\nrm x"), "default")], *policy)

    def test_file_tools_are_confined_after_every_way_of_writing_a_path(self):
        self.make_repository()
        (self.work / ".env").write_text("x")
        (self.work / "deep/er").mkdir(parents=True)
        for name, target in ("out", self.outside), ("alias", ".env"), ("down", "deep/er"), ("a b", ".env"):
            (self.work / name).symlink_to(target)
        (self.work / "bin").symlink_to("/usr/bin")
        patch = "*** Begin Patch\n*** Update File: README\n%s\n@@\n-shop\n+x\n*** End Patch"
        self.assert_verdicts([
            (ask("Read", file_path="README"), None), (ask("Read", file_path="/etc/hosts"), None),
            (ask("Write", file_path="new/folder/a"), None), (ask("Write", file_path="/tmp/a"), None),
            (ask("Grep", pattern="x"), None), (ask("Write", file_path="/paddock/outbox/a"), None),
            (ask("Read", file_path="deep/../.env"), "hidden"), (ask("Read", file_path="alias"), "hidden"),
            (ask("read", path="@~/shop/.env"), "hidden"), (ask("read", path="a\u00a0b"), "hidden"),
            (ask("Read", file_path="down/../../.env"), "hidden"),
            (ask("Read", file_path="down/../.env"), "hidden"),
            (ask("Read", file_path="~/.ssh/id_ed25519"), "outside what"),
            (ask("ls", path="/srv"), "outside what"),
            (ask("Glob", pattern="/srv/**"), "outside what"), (ask("Write", file_path="bin/a"), "read-only"),
            (ask("Write", file_path=".git/hooks/pre-commit"), "read-only"),
            (ask("apply_patch", command=patch % ""), None),
            (ask("apply_patch", command=patch % "*** Move to: bin/x"), "/usr/bin/x is read-only"),
            (ask("apply_patch", command=patch % "  *** Delete File: .env \r"), "hidden")], "--hide", ".env")

    def test_a_regex_for_a_file_sees_where_its_path_leads(self):
        (self.work / "notes").symlink_to("id.pem")
        self.assert_verdicts([(ask("Read", file_path="notes"), "a key"), (ask("Read", file_path="a"), None),
                              (ask("Read", file_path="id.pem", resolvedPaths=["/a"]), "a key")],
                             *self.policy({"on": "tool", "regex": r"\.pem$", "action": "deny",
                                           "reason": "a key"}))

    def test_strict(self):
        add = "*** Begin Patch\n*** Add File: a\n+x\n"
        self.assert_verdicts([
            (ask("Read", file_path="a"), None), (ask("grep_search", pattern="a"), None),
            (ask("write", path="a"), None), (ask("apply_patch", command=add), None),
            (ask("Write", file_path="~/a"), "workspace and the outbox"),
            *((ask("Bash", command=text), None) for text in (
                "ls -la; cat a | head -3", "rg -n 'a.*b' src 2>/dev/null", "sed -n '1,9p' a",
                "find . -name '*.c'",
                r'grep -rn "a\|b\.c\w" . 2>&1 | sort; pwd')),
            *((ask("Bash", command=text), "only lists") for text in (
                "touch a", "ls > a", "ls; ./ls", "cat $(id)", "find . -delete", "rg --pre sh a",
                "sed -n '1w b' a",
                "sed -n 1p -i a", "A=1 ls", r"find . -\delete", r"ls \\|sh", "sort -uo a b",
                "ls 2>/dev/nullx")),
            (ask("apply_patch", command=add + "*** Delete File: b"), "not edit"),
            (ask("WebFetch", url="https://example.org"), "default")], "--policy", "strict")


class Asking(ToolCase):
    def test_one_action_prompts_once(self):
        text = "cd . && rm -r ./old-* 'a b'"
        for name in "old-1", "old-2", "a b", "other":
            (self.work / name).mkdir()
        run = self.start(f"{ask('Bash', command=text)}; sh -c {shlex.quote(text)}; rm -r other; "
                         f"{report('Stop')}; rm -r ./old-1 'a b'",
                         "--policy", "careful", *self.policy(shell_rule("ask", command="rm *")))
        self.assertEqual(self.answer("approve")["kind"], "tool")
        for wanted in ["rm", "-r", "other"], ["rm", "-r", "./old-1", "a b"]:
            self.assertEqual(self.answer("deny")["input"]["argv"], wanted)
        self.assertEqual([path.name for path in self.work.iterdir()], ["other"])
        self.assertRegex(self.paddock("audit", run).stdout, r"allow +exec +rm -r ./old-1 .*as part of")

    def test_a_grant_is_for_a_command_and_not_for_the_shell(self):
        calls = [ask("Bash", command=text) for text in ("cd a && git log -1", "git log -2", "git gc")]
        self.start("\n".join(calls), *self.policy(shell_rule("ask", command="git *")))
        self.assertEqual(self.answer("approve", "--scope", "run")["pattern"], "bash: git log *")
        self.assertEqual(self.await_request()["input"]["command"], "git gc")

    def test_two_writes_to_one_file_are_two_requests(self):
        for end in "xy":
            (self.work / end).write_text(json.dumps(payload("Write", file_path="a",
                                                            content="z" * 99_999 + end)))
        self.start("for each in x y y; do paddock hook claude <$each & done; wait",
                   *self.policy(("tool", "write", "ask")))
        until(lambda: sorted(each["askers"] for each in self.objects("requests")) == [1, 2], "both")

    def test_a_card_for_an_edit_shows_the_change(self):
        patch = "*** Begin Patch\n*** Update File: b.c\n@@\n-gone\n+come\n*** End Patch"
        self.start("\n".join([ask("Edit", file_path="a.c", old_string="top\nold\nend",
                                  new_string="top\n\x1b[2J\nend"),
                              ask("edit", path="a.c", edits=[{"oldText": "one", "newText": "two"}]),
                              ask("apply_patch", command=patch)]), *self.policy(("tool", "edit", "ask")))
        terminal = self.dashboard()
        for texts in [("shop/a.c", "  top", "- old", "+ \\e[2J"), ("- one", "+ two"),
                      ("shop/b.c", "-gone", "+come")]:
            self.open_card(terminal)
            terminal.expect(*texts)
            asked = self.await_request()["id"]
            terminal.press("n")
            terminal.expect(f"Denied {asked}")

    def test_without_walls_files_elsewhere_and_the_shell_need_a_person(self):
        self.assert_verdicts([
            (ask("Write", file_path="a"), None), (ask("Bash", command="ls"), None),
            (ask("Bash", command="ls >a"), "asks nobody"),
            (ask("Read", file_path="~/.ssh/id"), "asks nobody"),
            (ask("Write", file_path=".git/hooks/x"), "asks nobody")],
            "--isolation", "none",
            *self.policy(shell_rule("allow", command="ls *"), ("tool", "read", "allow")))

    def test_without_walls_a_shell_call_is_a_row_that_can_be_killed(self):
        text = "sleep 200 | sleep 201"
        run = self.start(f"{ask('Bash', command=text)}; sh -c '{text}'; echo went on; {IDLE}", "--isolation",
                         "none")
        terminal = self.dashboard()
        self.open_card(terminal)
        terminal.expect("UNSANDBOXED", text)
        self.allow(terminal)
        sleepers = self.await_processes(run, "sleep", 2)
        terminal.expect("└ tool")
        terminal.press("j", "x")
        terminal.expect("Kill this")
        terminal.press("y")
        terminal.expect("went on")
        terminal.expect_no("└ tool")
        until(lambda: not any(map(is_alive, sleepers)), "their end")
