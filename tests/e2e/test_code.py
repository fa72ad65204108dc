"""Code mode, and the host's functions in it."""

import json
import os
import re
import shutil
import time
import zipfile
from pathlib import Path

from harness import once_is_enough, until
from servers import NetworkCase
from service import HOG, ServiceCase

SOURCE = Path(os.environ.get("PADDOCK_TEST_SOURCE", ""))


class Code(ServiceCase, NetworkCase):
    def test_state_lasts_and_the_last_expression_is_the_result(self):
        self.open()
        first = self.code("python", "```python\nimport asyncio\nx = 20\nprint('é😀')\n```\n")
        self.assertEqual([first[key] for key in ("ok", "result", "error", "logs", "stateLost")],
                         [True, None, None, "é😀\n", False])
        self.assertEqual(self.value("python", "await asyncio.sleep(0)\nreturn {'x': x + 1}"), {"x": 21})
        self.value("js", "~~~js\nconst a = 2; let b = 3;\n~~~")
        self.assertEqual(self.value("javascript", "b += await Promise.resolve(a); [b, '\\0']"), [5, "\0"])
        failed = self.code("python", "print('so far')\n1 / 0")
        self.assertEqual((failed["logs"], failed["stateLost"]), ("so far\n", False))
        self.assertIn("ZeroDivisionError", failed["error"])
        self.assertEqual(len(self.value("python", "'x' * 3_000_000")), 3_000_000)
        crowded = self.code("python", "[{}] * 400_000")
        self.assertEqual(("too many values" in crowded["error"], crowded["stateLost"]), (True, False))
        self.assertTrue(self.code("python", "print('x' * 99)", "--max-output", "10")["truncated"])

    @once_is_enough
    def test_a_huge_power_a_hog_and_an_endless_loop_each_end_and_the_sandbox_goes_on(self):
        run = self.open("--memory", "300M")
        self.value("python", "x = 1")
        for language, text, reason, words, lost in [
                ("python", "9**9**9", "timeout", "timed out after 1s", False),
                ("python", "while True: pass", "timeout", "timed out after 1s", False),
                ("python", "import os; os.system('sleep 60'); 'done'", "timeout", "timed out", False),
                ("js", "for (let n = 0; n < 600; n++) await new Promise((go) => setTimeout(go, 100))",
                 "timeout", "timed out after 1s", False),
                ("js", "await 1; for (const end = Date.now() + 60000; Date.now() < end;);", "timeout",
                 "state is lost", True)]:
            self.value(language, "1")
            result = self.code(language, text, "--timeout", "1s")
            self.assertEqual((result["ok"], result["endReason"], result["stateLost"]), (False, reason, lost))
            self.assertIn(words, result["error"])
        self.assertEqual(self.value("python", "x"), 1)
        hog = self.code("python", HOG)
        self.assertEqual((hog["endReason"], hog["stateLost"]), ("oom", True))
        self.assertIn("out of memory", hog["error"])
        after = self.code("python", "'x' in globals()")
        self.assertEqual((after["result"], after["stateLost"]), (False, True))
        self.assertEqual((self.value("js", "2"), self.show("box")["id"]), (2, run))

    def test_an_interpreter_that_dies_or_lies_is_restarted(self):
        self.open()
        self.value("python", "import os; x = 1")
        self.shell("kill -9 $(grep -l '^python' /proc/[0-9]*/comm | cut -d/ -f3)")
        self.await_count("python3", 0)
        after = self.code("python", "import os; 'x' in globals()")
        self.assertEqual((after["result"], after["stateLost"]), (False, True))
        for text in "os._exit(7)", "import os, time; os.write(3, b'nonsense\\n'); time.sleep(9)":
            self.assertIn("state is lost", self.code("python", text)["error"])
        self.assertEqual(self.value("python", "2"), 2)

    def test_code_that_times_out_in_an_await_stops_there_and_the_rest_goes_on(self):
        self.open()
        self.value("js", """const nap = (ms) => new Promise((go) => setTimeout(go, ms));
            let [mine, theirs] = [0, 0];
            async function count() { for (;;) { await nap(20) // each time
                .then(() => 1); mine++; } }
            void (async () => { for (;;)
                theirs += await Promise.all([nap(20)]).then((all) => all.length); })()""")
        self.assertEqual(self.code("js", "await count()", "--timeout", "300ms")["endReason"], "timeout")
        self.assertEqual(self.value("js", "const was = [mine, theirs]; await nap(200); "
                                          "[mine > 0, mine - was[0], theirs > was[1], -await 2 + await `3`]"),
                         [True, 0, True, "-23"])
        self.code("js", "for await (const _ of require('timers/promises').setInterval(20)) mine++",
                  "--timeout", "300ms")
        self.assertEqual(self.value("js", "const now = mine; await nap(200); [now > was[0], mine - now]"),
                         [True, 0])

    def test_a_timeout_ends_what_that_code_started_and_spares_earlier_servers(self):
        self.open()
        for language, server, stuck, is_alive in [
                ("python", "import subprocess as s; server = s.Popen(['sleep', '200']); 0",
                 "s.Popen(['tail', '-f', '/dev/null']); s.run(['tail', '-f', '/dev/null'])",
                 "server.poll() is None"),
                ("js", "const s = require('child_process'), server = s.spawn('sleep', ['200']); 0",
                 "await new Promise((go) => s.execFile('tail', ['-f', '/dev/null'], go))",
                 "server.signalCode === null")]:
            self.value(language, server)
            self.assertFalse(self.code(language, stuck, "--timeout", "500ms")["stateLost"])
            until(lambda: "tail" not in self.shell("cat /proc/[0-9]*/stat 2>&1 | grep -v ' Z '"), "their end")
            self.assertTrue(self.value(language, is_alive))

    def test_an_earlier_version_of_a_requirement_is_installed_again(self):
        for version in 1, 2:
            with zipfile.ZipFile(self.work / f"pony-{version}-py3-none-any.whl", "w") as wheel:
                wheel.writestr("pony.py", f"age = {version}")
                for name, text in [("METADATA", f"Metadata-Version: 2.1\nName: pony\nVersion: {version}\n"),
                                   ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"), ("RECORD", "")]:
                    wheel.writestr(f"pony-{version}.dist-info/{name}", text)
        self.open("--env", "PIP_NO_INDEX=1", "--env", "PIP_FIND_LINKS=.")
        for version in 1, 2, 1:
            self.assertEqual(self.value("python", "import pony; open(pony.__file__).read()",
                                        "--require", f"pony=={version}"), f"age = {version}")

    def test_a_missing_interpreter_and_misuse_are_explained(self):
        self.open("--env", "PATH=/nowhere")
        self.assertIn("has no node", self.code("js", "1")["error"])
        for flags, text, status, part in [((), "", 2, "--lang"), (("--lang", "c"), "", 2, "python or"),
                                          (("--lang", "js"), "1" * 300_000, 1, "too long")]:
            self.assert_one_line(self.paddock("code", "box", *flags, input=text, status=status), part)

    def test_requirements_come_under_the_network_policy(self):
        with zipfile.ZipFile(self.outside / "pony-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr("pony.py", "sound = 'neigh'")
            wheel.writestr("pony-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: pony\nVersion: 1\n")
            wheel.writestr("pony-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr("pony-1.dist-info/RECORD", "")
        port = self.web().port
        self.open("--env", "PIP_RETRIES=0", "--env", "PIP_NO_INDEX=1")
        for verb in "deny", "approve":
            caller = self.spawn("paddock", "code", "box", "--lang", "python", "--require",
                                f"http://127.0.0.1:{port}/pony-1-py3-none-any.whl")
            caller.stdin.write("import pony; pony.sound")
            caller.stdin.close()
            self.assertEqual(self.answer(verb, *["--scope", "run"] * (verb == "approve"))["kind"], "net")
            self.assertEqual(json.load(caller.stdout)["result"], "neigh" if verb == "approve" else None)

    def test_the_policy_can_list_imports(self):
        self.open(*self.policy(code={"imports": ["json"]}))
        self.assertEqual(self.value("python", "import json; json.dumps(1)"), "1")
        self.assertIn("code.imports", self.code("python", "import socket")["error"])
        self.paddock("stop", "box")
        self.open(*self.policy(code={"imports": []}))
        self.assertIn("code.imports", self.code("python", "import json")["error"])


class Functions(ServiceCase):
    def offer(self, *rules, code=None, **commands):
        listed = [{"name": name, "description": "", **(each if isinstance(each, dict) else {"command": each})}
                  for name, each in commands.items()]
        return self.open(*self.policy(*rules, functions=listed, code=code or {}))

    def test_each_runs_on_the_host_with_json_both_ways(self):
        (self.outside / "data").write_text('{"only": "outside"}')
        self.offer(("host", "date", "deny"), echo="cat", data=["cat", "data"], quiet="true", when="date",
                   fails="sh -c 'echo because >&2; exit 3'", babbles="echo NaN", absent="nope")
        self.assertEqual(self.value("python", "[echo(1, 'é', n=None), data(), quiet()]", "--trace-id", "t"),
                         [[1, "é", {"n": None}], {"only": "outside"}, None])
        self.assertEqual(self.value("js", "await Promise.all([...Array(20).keys()].map((n) => echo(n)))"),
                         [[n] for n in range(20)])
        for name, words in [("fails", "status 3: because"), ("babbles", "not JSON"), ("absent", "not found"),
                            ("when", "denied"), ("unlisted", "not defined")]:
            self.assertIn(words, self.code("python", f"{name}()")["error"])
        first = self.decisions("box", "host")[0]
        self.assertEqual((first["toolName"], first["by"], first["traceId"], first["input"]["arguments"]),
                         ("echo", "rule", "t", [1, "é", {"n": None}]))
        self.assertEqual(self.objects("requests"), [])

    def test_listing_one_does_not_allow_its_command_to_anything_else(self):
        self.open("--no-ask", *self.policy(functions=[{"name": "echo", "command": "cat"}]))
        self.paddock("exec", "box", "paddock", "host", "cat", status=126)

    def test_one_that_asks_shows_its_arguments_and_holds_the_timeout(self):
        self.offer(refund={"command": "cat", "action": "ask"})
        self.value("python", "1")
        caller = self.spawn("paddock", "code", "box", "--lang", "python", "--timeout", "2s")
        caller.stdin.write("refund('ch_1', 49)")
        caller.stdin.close()
        terminal = self.dashboard()
        self.open_card(terminal)
        terminal.expect("OUTSIDE THE SANDBOX", "refund", '["ch_1",49]')
        time.sleep(2)
        self.answer("approve")
        self.assertEqual(json.load(caller.stdout)["result"], ["ch_1", 49])

    def test_a_grant_covers_one_function_and_not_its_command(self):
        self.offer(one={"command": "cat", "action": "ask"}, other={"command": "cat", "action": "ask"})
        caller = self.spawn("paddock", "code", "box", "--lang", "python")
        caller.stdin.write("one(); one(); other()")
        caller.stdin.close()
        self.assertEqual(self.answer("approve", "--scope", "run")["pattern"], "one(): cat")
        self.assertEqual(self.answer("deny")["toolName"], "other")

    def test_a_script_that_the_run_can_change_is_put_to_a_person(self):
        (self.work / "script.py").write_text("print(1)")
        self.offer(mine=["python3", str(self.work / "script.py")])
        caller = self.spawn("paddock", "code", "box", "--lang", "python")
        caller.stdin.write("mine()")
        caller.stdin.close()
        self.assertIn("a run can change", self.answer("deny", "--reason", "no")["flags"][0])
        self.assertIn("mine: denied: no", json.load(caller.stdout)["error"])

    def test_calls_have_a_cap_and_end_with_the_code(self):
        self.offer(code={"calls": 3}, one="echo 1", slow="sleep 300")
        self.assertIn("code.calls", self.code("python", "for n in range(9): one()")["error"])
        self.assertEqual(self.value("python", "n, one()"), [3, 1])
        self.assertEqual(self.code("python", "slow()", "--timeout", "1s")["endReason"], "timeout")
        until(lambda: self.objects("requests") == [], "the host command's end")

    def test_a_workspace_gets_none_until_it_is_trusted_and_mistakes_are_named(self):
        (self.work / ".paddock.json").write_text(json.dumps({"functions": [{"name": "f",
                                                                            "command": "echo 1"}]}))
        self.assertIn("the function f", self.paddock("open", "box").stderr)
        self.assertIn("not defined", self.code("python", "f()")["error"])
        for entry, part in [({"name": "a-b", "command": "x"}, "functions[0].name"),
                            ({"name": "f"}, "command"),
                            ({"name": "f", "command": "a | b"}, "no shell"), ({"nmae": "f"}, '"name"'),
                            ({"name": "f", "command": "x", "action": "maybe"}, "choose")]:
            self.assert_one_line(self.paddock("open", "other", *self.policy(functions=[entry]), status=1),
                                 part)


class Example(ServiceCase):
    one_user_is_enough = True

    def test_the_worked_example_does_what_the_manual_shows(self):
        shutil.copytree(SOURCE / "doc/examples/refund", self.outside / "refund")
        shown = re.search(r"(?s)```console\n(.*?)```",
                          (SOURCE / "doc/service.md").read_text())[1].splitlines()
        script = "\n".join(line[2:] for line in shown if line.startswith("$ "))
        said = self.command("sh", "-ec", script, cwd=self.outside / "refund").stdout
        self.assertEqual(said.splitlines(), [line for line in shown if not line.startswith("$ ")])
        self.assertIn('"refund":49', said)
        self.assertEqual(sorted(each["toolName"] for each in self.decisions("support", "host")),
                         ["getCharges", "searchKnowledgeBase"])
