"""The MCP server, line by line. tests/agents has it with real clients."""

import base64
import json

from harness import until
from service import Client, ServiceCase


class Protocol(ServiceCase):
    def test_its_sandbox_is_made_at_first_use_and_stopped_at_the_end(self):
        client = Client(self)
        self.assertEqual(client.ask("server/discover")["result"]["supportedVersions"][0], "2026-07-28")
        later = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}}
        self.assertEqual(client.ask("tools/list", later)["error"]["code"], -32022)
        for asked, given in ("2025-06-18", "2025-06-18"), ("2099-01-01", "2025-11-25"):
            self.assertEqual(client.ask("initialize",
                                        {"protocolVersion": asked})["result"]["protocolVersion"],
                             given)
        tools = client.ask("tools/list")["result"]["tools"]
        self.assertNotIn('"@', json.dumps(tools))
        self.assertNotIn("exec_shell", [tool["name"] for tool in tools])
        self.assertIn("--allow-shell", client.ask("tools/call", {"name": "exec_shell"})["error"]["message"])
        self.assertIn("no argument", client.failure("start_process", command="true"))
        self.assertEqual(self.objects("ls", "--all"), [])
        client.begin(0, "exec", argv=["echo", "last"])
        client.process.stdin.close()
        result = client.reply()["result"]["structuredContent"]
        self.assertEqual((result["stdout"], client.process.wait()), ("last\n", 0))
        self.assertEqual(self.wait(result["run"])["endReason"], "stopped")

    def test_one_that_is_removed_when_idle_is_made_anew(self):
        client = Client(self, "--rm", "--idle", "1s")
        client.call("exec", argv=["true"])
        until(lambda: not self.objects("ls", "--all"), "it to go")
        result = client.call("exec", argv=["echo", "again"])
        self.assertEqual((result["stdout"], result["rebuilt"]), ("again\n", True))

    def test_broken_oversized_and_unknown_messages_get_an_error_and_it_goes_on(self):
        client = Client(self)
        ping = '{"jsonrpc": "2.0", "method": "ping", "id": '
        for line, code, number in [
                ("{", -32700, None), ("{'a': 1}", -32700, None), ("[" * 9999, -32700, None),
                ("\0", -32700, None),
                ("[]", -32600, None), ("7", -32600, None), ("null", -32600, None),
                (ping + "{}}", -32600, None),
                (ping + "null}", -32600, None), ('{"id": 5, "method": "ping"}', -32600, 5),
                (ping + '"' + "x" * (17 << 20) + '"}', -32600, None), (ping + '0, "params": 3}', -32602, 0),
                ('{"jsonrpc": "2.0", "id": "a", "method": "nope"}', -32601, "a"),
                ('{"jsonrpc": "2.0", "id": 1, "method": "tools/call"}', -32602, 1)]:
            client.write(line)
            reply = client.reply()
            self.assertEqual((reply["error"]["code"], reply["id"]), (code, number), line[:60])
        client.write('\r\n{"jsonrpc": "2.0", "id": 9, "result": {}}')
        client.send("notifications/nope")
        client.send("notifications/cancelled", {"requestId": None})
        for arguments, words in [({}, "argv is missing"), ({"argv": []}, "empty"),
                                 ({"argv": "ls"}, "an array"),
                                 ({"argv": [1]}, "a string"), ({"argv": ["a\0"]}, "NUL"),
                                 ({"argv": ["ls"], "timeoutMs": 0}, "from 1"),
                                 ({"argv": ["ls"], "env": {"A=": "b"}}, "name"),
                                 ({"args": []}, "takes argv")]:
            self.assertIn(words, client.failure("exec", **arguments))
        self.assertEqual(client.call("exec", argv=["cat"], stdin="on", cwd=None)["stdout"], "on")

    def test_calls_run_side_by_side_and_can_be_cancelled(self):
        client = Client(self, "--key", "box")
        client.call("exists", path=".")
        client.begin("slow", "exec", argv=["sleep", "300"])
        client.begin("host", "host_exec", argv=["touch", str(self.outside / "ran")], reason="why not")
        progress = client.next()["params"]
        request = self.await_request()
        self.assertEqual(request["words"], "why not")
        self.assertIn(request["id"], json.dumps([progress, *client.notifications]))
        self.assertEqual(client.call("run_code", language="python", code="1 + 1")["result"], 2)
        self.await_count("sleep", 1)
        for number in "slow", "host":
            client.send("notifications/cancelled", {"requestId": number})
        until(lambda: self.objects("requests") == [], "both to be gone")
        self.assertEqual((client.ask("ping")["result"], self.count("sleep")), ({}, 0))
        client.process.stdin.close()
        client.process.wait()
        self.assertEqual((self.show("box")["state"], (self.outside / "ran").exists()), ("running", False))

    def test_a_host_command_waits_for_a_person(self):
        client = Client(self)
        client.begin(1, "host_exec", argv=["sh", "-c", "pwd; cat"], stdin="in")
        self.answer("approve")
        self.assertEqual(client.reply()["result"]["structuredContent"]["stdout"], f"{self.work}\nin")
        client.begin(2, "host_exec", argv=["id"])
        self.answer("deny", "--reason", "not today")
        self.assertEqual(client.reply()["result"]["content"][0]["text"], "denied: not today")

    def test_a_person_who_stops_the_sandbox_is_not_overruled(self):
        client = Client(self, "--key", "box")
        client.call("exists", path=".")
        self.paddock("kill", "box")
        for _ in range(2):
            self.assertIn("has ended (killed)", client.failure("exec", argv=["true"]))
        self.open()
        client.call("exec", argv=["true"])

    def test_nor_if_it_leaves_no_record(self):
        client = Client(self, "--rm")
        self.paddock("kill", client.call("exec", argv=["true"])["run"])
        for _ in range(2):
            self.assertIn("has ended", client.failure("exec", argv=["true"]))

    def test_a_large_value_is_cut(self):
        result = Client(self).call("run_code", language="python", code="list(range(99999))")
        self.assertTrue(result["truncated"])
        self.assertRegex(result["result"], r"\A\[0,1,2.{32700,32800}more bytes\]\Z")

    def test_a_bad_option_is_told_at_once(self):
        self.assert_one_line(self.paddock("mcp", "--policy", "carefull", status=1), "careful")


class Files(ServiceCase):
    def test_they_are_written_and_read_in_pieces_and_as_base64(self):
        client = Client(self)
        client.call("write_file", path="a/b/text", content="é" * 50_000)
        first = client.call("read_file", path="a/b/text", length=5)
        self.assertEqual((first["content"], first["nextOffset"], first["size"]), ("éé", 4, 100_000))
        self.assertFalse(client.call("read_file", path="a/b/text", offset=99_000)["truncated"])
        every = base64.b64encode(bytes(range(256))).decode()
        client.call("write_file", path="a/bytes", content=every, encoding="base64")
        self.assertEqual((self.work / "a/bytes").read_bytes(), bytes(range(256)))
        self.assertEqual(client.call("read_file", path="a/bytes")["content"], every)
        self.assertEqual([(each["name"], each["type"])
                          for each in client.call("list_dir", path="a")["entries"]],
                         [("b", "directory"), ("bytes", "file")])
        self.assertFalse(client.call("exists", path=str(self.outside))["exists"])
        for tool, arguments, words in [("read_file", {"path": "a"}, "a folder"),
                                       ("write_file", {"path": "/usr/x", "content": ""}, "Read-only"),
                                       ("write_file", {"path": "a/bytes/x", "content": ""},
                                        "Not a directory"),
                                       ("write_file", {"path": "x", "content": "!", "encoding": "base64"},
                                        "base64"),
                                       ("list_dir", {"path": "none"}, "No such")]:
            self.assertIn(words, client.failure(tool, **arguments))

    def test_an_edit_needs_one_match_and_keeps_sound_syntax_sound(self):
        client = Client(self)
        for name, text in [("a.py", "x = [1]\n"), ("a.js", "import 'fs'; let x = [1];\n"),
                           ("b.js", "if (x) return [1];\n"), ("a.json", '{"x":\r\n[1]}')]:
            path = self.work / name
            path.write_bytes(text.encode())
            path.chmod(0o750)
            self.assertRegex(client.failure("edit_file", path=name, old_string="[1]", new_string="[1,,(]"),
                             r"would break .* left as it was: .*line \d")
            self.assertEqual(path.read_bytes(), text.encode())
            client.call("edit_file", path=name, old_string="1", new_string="2")
            self.assertEqual((path.read_bytes(), path.stat().st_mode & 0o777),
                             (text.replace("1", "2").encode(), 0o750))
        (self.work / "bad.py").write_text("def (\naaa\n")
        for old, words in ("aa", "2 times"), ("z", "is not in"), ("", "empty"):
            self.assertIn(words, client.failure("edit_file", path="bad.py", old_string=old, new_string=""))
        self.assertEqual(client.call("edit_file", path="bad.py", old_string="aaa", new_string="b")["line"], 2)
