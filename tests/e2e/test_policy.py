"""Layers, trust, and policies as editors save them."""

import base64
import json
import os
import urllib.parse
from pathlib import Path

from harness import Case

EXAMPLE = """// Ours.
{
  "files": {"hide": [".env"]},  /* not every project has one */
  "env": {"pass": ["CI"], "set": {"THREADS": "2"}},
  "limits": {"memory": "4G", "cpu": 2, "timeout": "2h"},
  "rules": [
    {"on": "net", "match": "*.example.org:443", "action": "allow"},
  ],
}
"""


class PolicyCase(Case):
    def users(self, **keys):
        return self.policy(name=self.home / ".config/paddock/policy.json", **keys)[1]

    def workspaces(self, *rules, **keys):
        return self.policy(*rules, name=self.work / ".paddock.json", **keys)[1]

    def shown(self, key, *flags):
        return [(each["value"], each["source"]) for each in self.objects("policy", "show", *flags)
                if each["key"] == key]

    def explain(self, *words):
        return json.loads(self.paddock("policy", "explain", "--json", *words).stdout)


class Layers(PolicyCase):
    def test_lists_add_up_and_the_latest_single_value_wins_with_its_source(self):
        self.assertEqual(self.shown("limits.pids"), [("4096", "built-in")])
        users = str(self.users(limits={"pids": 900}, env={"set": {"A": "user", "B": "user"}}))
        self.assertEqual(self.shown("limits.pids"), [("900", users)])
        here = str(self.workspaces(limits={"pids": 800}))
        self.assertEqual(self.shown("limits.pids"), [("800", here)])
        named = self.policy(limits={"pids": 1000}, env={"set": {"B": "file"}})
        self.assertEqual(self.shown("limits.pids", *named), [("1000", str(named[1]))])
        self.assertEqual(self.shown("limits.pids", "--pids", "700", *named), [("700", "--pids")])
        self.assertEqual(self.inside("echo $A $B $C", *named, "--env", "C=flag"), "user file flag\n")
        self.assertEqual(self.show("last")["limits"]["pids"], 1000)

    def test_paths_of_a_file_count_from_the_workspace_and_may_be_missing(self):
        (self.work / ".env").write_text("secret")
        (self.work / "sub").mkdir()
        self.make_repository()
        self.users(files={"hide": [".env", "absent"], "read": ["~/absent", str(self.outside)]})
        self.assertEqual(self.inside(f"cat ../.env; ls -d {self.outside}", cwd=self.work / "sub"),
                         f"{self.outside}\n")
        self.assertEqual(self.paddock("policy", "check").stderr.count("is passed over"), 2)

    def test_a_link_that_a_run_planted_cannot_widen_a_files_path(self):
        self.users(files={"write": ["build"]})
        self.inside(f"ln -s {self.outside} build")
        self.assert_one_line(self.paddock("run", "true", status=125), "files.write build",
                             "a run could have made")

    def test_a_run_keeps_the_policy_that_it_started_with(self):
        self.users(rules=[{"on": "exec", "match": "touch *", "action": "deny"}])
        run = self.start("until [ -e go ]; do sleep 0.05; done; touch x")
        self.users()
        (self.work / "go").touch()
        self.assertEqual(self.wait(run)["exitCode"], 126)
        self.assertIn("touch *", Path(self.show(run)["dir"], "run.json").read_text())

    def test_explain_names_the_action_rule_and_file(self):
        flags = self.policy(("exec", "git *", "allow"), ("exec", "git push *", "ask", "publishes"),
                            ("tool", "edit", "deny"), ("net", "example.org", "allow"))
        self.assertEqual(self.explain(*flags, "exec", "git", "-C", "x", "push", "--force"),
                         {"action": "ask", "by": "rule", "rule": "git push *", "reason": "publishes",
                          "source": f"{flags[1]}, rule 2"})
        for words, action in [(("exec", "git push"), "ask"), (("tool", "Replace"), "deny"),
                              (("net", "EXAMPLE.org"), "allow"), (("net", "example.org:22"), "ask"),
                              (("net", "10.0.0.1:80"), "deny"), (("--no-ask", "host", "ls"), "deny")]:
            self.assertEqual(self.explain(*flags, *words)["action"], action, words)
        self.assertRegex(self.paddock("policy", "explain", "host", "ls").stdout, "action +ask\nby +default")
        self.assert_one_line(self.paddock("policy", "explain", "exce", "ls", status=2), '"exec"')

    def test_a_run_without_walls_says_which_rules_cannot_hold(self):
        self.assert_one_line(self.paddock("run", "--isolation", "none", "--policy", "careful", "true"),
                             "rules on exec do not apply")


class Trust(PolicyCase):
    def test_a_workspace_only_tightens_until_it_is_trusted_and_then_only_as_it_was(self):
        rules = ("host", "touch *", "allow"), ("exec", "id *", "deny")
        self.workspaces(*rules, files={"write": [str(self.outside)]}, env={"pass": ["TOKEN"]},
                        isolation="none", net={"mode": "host"}, limits={"pids": 99999})
        self.assertIn("not trusted", self.refused(f"touch {self.outside}/x"))
        self.assertIn("denied", self.refused("id"))
        self.assertIn("denied", self.refused("paddock host touch x", "--no-ask"))
        self.assertEqual(self.inside("echo $TOKEN", env={"TOKEN": "t"}), "\n")
        self.assertEqual([self.show("last")[key] for key in ("isolation", "net")], ["full", "policy"])

        self.workspaces(*rules, files={"write": [str(self.outside)]})
        self.assertIn(f"files.write {self.outside}", self.paddock("policy", "trust").stdout)
        self.assert_one_line(self.paddock("run", "sh", "-c", "echo '{\"defaults\": {\"host\": \"allow\"}}' "
                                          f"> .paddock.json; touch {self.outside}/x"), ".paddock.json")
        self.assertRegex(self.refused("paddock host touch y; paddock host id", "--no-ask"),
                         "changed since it was trusted.*\n.*denied")
        self.assertTrue((self.work / "y").exists())
        (self.work / ".paddock.json").write_text("{oops")
        self.assertIn(".paddock.json:1", self.paddock("policy", "check", status=1).stderr)
        self.workspaces(*rules)
        self.paddock("policy", "trust", "--revoke")
        self.assertEqual(self.explain("host", "touch", "y")["action"], "ask")

    def test_a_run_cannot_trust_or_grant_for_itself(self):
        self.workspaces(("host", "*", "allow"))
        self.paddock("run", "--env", "PADDOCK_HOME", "paddock", "policy", "trust", status=None)
        self.assertEqual(self.explain("host", "id")["action"], "ask")

    def test_a_workspaces_file_cannot_hang_a_launch_or_pass_for_a_preset(self):
        (self.work / "careful").write_text("{}")
        self.assertEqual(self.explain("--policy", "careful", "exec", "rm -r x")["action"], "ask")
        os.mkfifo(self.work / ".paddock.json")
        self.assert_one_line(self.paddock("run", "true", status=125), "not a plain file")


class Files(PolicyCase):
    def outcome(self, data):
        (self.outside / "p.json").write_bytes(data)
        flags = "--policy", self.outside / "p.json"
        said = self.inside("echo $THREADS $CI", *flags, env={"CI": "yes"})
        return said, self.show("last")["limits"], self.explain(*flags, "net", "a.example.org:443")

    def test_another_editors_copy_gives_the_same_result(self):
        expected = self.outcome(EXAMPLE.encode())
        self.assertEqual((expected[0], expected[1]["memory"], expected[2]["action"]),
                         ("2 yes\n", 4 << 30, "allow"))
        for data in [EXAMPLE.encode(encoding) for encoding in ("utf-8-sig", "utf-16")] + [
                EXAMPLE.replace(*change).encode()
                for change in [("\n", "\r\n"), ("  ", "\t"), ("4G", "4g"), ("4G", "4 GiB"),
                               ('"4G"', "4294967296"),
                               ('"allow"', '"Allow"'), ('"net"', '"NET"'), ("2,", '"2.0",'), ("2h", "120m")]]:
            self.assertEqual(self.outcome(data), expected, data)

    def test_a_wrong_one_names_file_place_and_cure_and_nothing_runs(self):
        path = self.outside / "p.json"
        for change, parts in [
                (("limits", "limts"), [":5: limts", 'did you mean "limits"']),
                (('"action"', '"acton"'), [":7: rules[0].acton", '"action"']),
                (('"allow"', '"alow"'), [":7: rules[0].action", "allow, ask or deny"]),
                (('"cpu": 2', '"memory": 2'), [":5: limits.memory", "also on line 5"]),
                (('"cpu": 2', '"m\\u0065mory": 2'), ["also on line 5"]),
                (("4G", "4X"), [":5: limits.memory", "512M"]),
                (('[".env"]', '".env"'), [":3: files.hide", "write a list"]),
                (('"2"}', "2}"), [":4: env.set.THREADS", "in quotes"]),
                (('"2h"},', '"2h"}'), [":6:3", "missing comma"]),
                (("*.example.org:443", "https://example.org"), [":7: rules[0].match", "only its host"]),
                (('"on": "net", ', ""), [":7: rules[0]", 'no "on"']),
                (('"match"', '"regex"'), [":7: rules[0].regex"]),
                (('"CI"', "'CI'"), [":4", "single quotes"]),
                (("],\n}", "],\n"), ["ends too soon"]),
                (("],\n}", "]}{}"), [":8"]),
                (('["CI"]', "[" * 40 + "]" * 40), ["32 deep"]),
                ((EXAMPLE, ""), ["empty"]),
                (("Ours.", "x" * (1 << 20)), ["1 MiB"])]:
            path.write_text(EXAMPLE.replace(*change))
            self.assert_one_line(self.paddock("run", "--policy", path, "touch", "x", status=125), str(path),
                                 *parts)
            self.assert_one_line(self.paddock("policy", "check", path, status=1), *parts)
        self.assert_one_line(self.paddock("run", "--policy", "carefull", "true", status=125), '"careful"')
        self.assertEqual((os.listdir(self.work), self.objects("ls", "--all")), ([], []))


class Secrets(PolicyCase):
    def test_a_secret_reaches_the_run_and_no_record_in_any_encoding(self):
        secret = "tok/" + "9f+Q=a b" * 12
        script = ("echo \"$KEY\"; for n in '' x xx; do printf %s \"$n$KEY!\" | base64; done; "
                  "printf %s \"$KEY\" | od -v -An -tx1 | tr -d ' '; printf %.30s \"$KEY\"; sleep 0.2; "
                  f"echo \"${{KEY#{'?' * 30}}}\"; /bin/echo {urllib.parse.quote(secret, safe='')}; "
                  "paddock host echo \"$KEY\"; true")
        run = self.spawn("paddock", "run", *self.policy(env={"secret": ["KEY"]}), "sh", "-c", script,
                         env={"KEY": secret})
        self.assertEqual(self.answer("deny")["input"]["argv"], ["echo", "*" * len(secret)])
        self.assertEqual(run.stdout.read().count(secret), 2)
        run.wait()
        kept = b"".join(path.read_bytes() for path in Path(self.show("last")["dir"]).iterdir()
                        if path.is_file())
        raw = secret.encode()
        for form in (raw[:12], raw[-12:], raw.hex()[:24].encode(), b"9f%2BQ",
                     *(base64.b64encode(b"x" * n + raw)[4:20] for n in range(3))):
            self.assertNotIn(form, kept)
        self.assertEqual(self.logs("last").splitlines()[0], "*" * len(secret))

    def test_one_whose_value_is_given_is_refused(self):
        done = self.paddock("run", "--env", "KEY=123456789", "--secret", "KEY", "true", status=125)
        self.assert_one_line(done, "your environment")

    def test_one_too_short_to_mask_is_refused(self):
        self.assert_one_line(self.paddock("run", "--secret", "KEY", "true", env={"KEY": "1234567"},
                                          status=125),
                             "under 8 bytes")
