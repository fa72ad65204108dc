"""What the tests of sandboxes that stay share."""

import json
import subprocess

from dashboard import DashboardCase
from harness import descendants, until

HOG = "b = []\nfor _ in range(2000): b.append(b'x' * 1_000_000); __import__('time').sleep(0.002)"


class ServiceCase(DashboardCase):
    def open(self, *flags, key="box", **options):
        return self.paddock("open", key, *flags, **options).stdout.strip()

    def execute(self, *argv, flags=(), **options):
        return self.result("exec", *flags, "box", *argv, **{"status": None, **options})

    def shell(self, text, *flags, **options):
        return self.paddock("exec", "--shell", *flags, "box", text, **options).stdout

    def background(self, text, *flags):
        return self.shell(text, "--background", *flags).strip()

    def code(self, language, text, *flags):
        done = self.paddock("code", "box", "--lang", language, *flags, input=text, status=None)
        self.assertTrue(done.stdout, done.stderr)
        result = json.loads(done.stdout)
        self.assertEqual(done.returncode, 0 if result["ok"] else 1)
        return result

    def value(self, language, text, *flags):
        result = self.code(language, text, *flags)
        self.assertTrue(result["ok"], result)
        return result["result"]

    def count(self, name):
        return list(descendants(self.show("box")["keeperPid"]).values()).count(name)

    def await_count(self, name, count):
        until(lambda: self.count(name) == count, f"{count} of {name}")


class Client:
    """Speaks to `paddock mcp` line by line."""

    def __init__(self, case, *flags, machine=None):
        self.case = case
        self.process = case.spawn("paddock", *(("--on", machine) if machine else ()), "mcp", *flags,
                                  stderr=subprocess.DEVNULL)
        self.serial = 0
        self.notifications = []

    def write(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def send(self, method, params=None, **fields):
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params or {}, **fields}))

    def next(self):
        return json.loads(self.process.stdout.readline())

    def reply(self):
        while "id" not in (message := self.next()):
            self.notifications.append(message)
        return message

    def ask(self, method, params=None):
        self.serial += 1
        self.send(method, params, id=self.serial)
        reply = self.reply()
        self.case.assertEqual(reply["id"], self.serial)
        return reply

    def begin(self, number, tool, **arguments):
        self.send("tools/call", {"name": tool, "arguments": arguments, "_meta": {"progressToken": number}},
                  id=number)

    def call(self, tool, **arguments):
        result = self.ask("tools/call", {"name": tool, "arguments": arguments})["result"]
        self.case.assertFalse(result["isError"], result)
        self.case.assertEqual(json.loads(result["content"][0]["text"]), result["structuredContent"])
        return result["structuredContent"]

    def failure(self, tool, **arguments):
        result = self.ask("tools/call", {"name": tool, "arguments": arguments})["result"]
        self.case.assertTrue(result["isError"], result)
        return result["content"][0]["text"]
