"""The interpreters of code mode, driven over their channel as the supervisor drives them."""

import io
import json
import os
import select
import signal
import socket
import subprocess
import tarfile
import tempfile
import time
import unittest
import zipfile
from pathlib import Path

from harness import PATIENCE, PYTHON

SOURCE = Path(os.environ.get("PADDOCK_TEST_SOURCE", Path(__file__).parent / "../.."))
FUNCTIONS = [{"name": name, "description": f"About {name}."} for name in ("echo", "fail", "hang")]


class Fails:
    """Stands in a table for an error that holds these texts."""

    def __init__(self, *texts):
        self.texts = texts


class Driven:
    """What both languages must do. A subclass gives the snippets."""

    # The source folder may be closed to the other user.
    one_user_is_enough = True

    # No C is run here.
    once_is_enough = True

    def start(self, **setup):
        folder = tempfile.TemporaryDirectory(prefix="paddock-case-")
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name)
        self.work = self.home / "shop"
        self.work.mkdir()
        for name, text in self.FILES.items():
            (self.work / name).write_text(text)
        self.launch(**setup)

    def launch(self, **setup):
        self.channel, theirs = socket.socketpair()
        environment = {"HOME": str(self.home), "PATH": os.environ["PATH"], "LC_ALL": "POSIX",
                       "PYTHONUTF8": "0", "PIP_NO_INDEX": "1", "npm_config_offline": "true"}
        with theirs, open(SOURCE / "src/steward" / self.DRIVER) as source:
            self.process = subprocess.Popen(
                self.COMMAND, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=self.work,
                env=environment, close_fds=False, preexec_fn=lambda: os.dup2(os.dup(theirs.fileno()), 3))
        for step in self.channel.close, self.process.stdout.close, self.process.wait, self.process.kill:
            self.addCleanup(step)
        os.set_blocking(self.process.stdout.fileno(), False)
        self.unread = self.logs = b""
        self.send(type="setup", functions=FUNCTIONS, **setup)

    def send(self, **message):
        self.channel.sendall(json.dumps(message).encode() + b"\n")

    def pump(self):
        ready = select.select([self.channel, self.process.stdout], [], [], PATIENCE)[0]
        self.assertTrue(ready, f"the driver is silent after {self.logs[-500:]}")
        if self.channel in ready:
            data = self.channel.recv(1 << 20)
            if not data:
                self.fail(f"the driver ended: {self.logs[-500:]} {self.process.stdout.read()}")
            self.unread += data
        self.logs += self.process.stdout.read() or b""

    def receive(self):
        while b"\n" not in self.unread:
            self.pump()
        line, self.unread = self.unread.split(b"\n", 1)
        return json.loads(line.decode(), parse_constant=self.fail)

    def begin(self, code, **fields):
        self.logs, self.heard = b"", []
        self.send(type="run", code=code, **fields)

    def finish(self):
        while (message := self.receive())["type"] != "done":
            self.heard.append(message)
            if message.get("name") == "echo":
                self.send(type="return", id=message["id"], value=message["args"])
            elif message.get("name") == "fail":
                self.send(type="return", id=message["id"], error="out of stock")
        self.assertIsInstance(message.pop("lastPid", 0), int)
        return message

    def interrupt(self):
        """Python misses a signal that comes just as it starts to wait. A keeper would replace it then."""
        for _ in range(int(PATIENCE / 5)):
            self.process.send_signal(signal.SIGINT)
            deadline = time.monotonic() + 5
            while b'"done"' not in self.unread and (left := deadline - time.monotonic()) > 0:
                if select.select([self.channel, self.process.stdout], [], [], left)[0]:
                    self.pump()
            if b'"done"' in self.unread:
                return

    def check(self, code, expected, **fields):
        self.begin(code, **fields)
        done = self.finish()
        with self.subTest(code=code):
            if not isinstance(expected, Fails):
                return self.assertEqual(done, {"type": "done", "ok": True, "result": expected})
            self.assertFalse(done["ok"], done)
            for text in expected.texts:
                self.assertIn(text, done["error"])
            self.assertNotRegex(done["error"], r"stdin|node:internal|base_events|paddock:")

    def test_snippets_share_state_and_give_results_errors_and_logs(self):
        self.start()
        for code, expected in self.SNIPPETS:
            self.check(code, expected)
        self.check(self.PRINT, None)
        self.assertEqual(self.logs.decode(), "é" * 200_000 + "\nend\n")
        self.channel.close()
        self.assertEqual(self.process.wait(PATIENCE), 0)

    def test_calls_are_limited_and_interrupts_keep_state(self):
        self.start()
        self.begin(self.TWENTY_CALLS)
        calls = [self.receive() for _ in range(8)]
        for number in range(20):
            self.assertFalse(self.unread)
            self.send(type="return", id=calls[number]["id"], value=calls[number]["args"][0])
            if len(calls) < 20:
                calls.append(self.receive())
        self.assertEqual(self.finish()["result"], list(range(20)))

        self.check("kept = 7; kept", 7)
        for code in self.ENDLESS:
            self.begin(code)
            while b"started" not in self.logs and not self.unread:
                self.pump()
            self.interrupt()
            self.assertIn("Interrupt", self.finish()["error"], code)
            for call in self.heard:
                self.send(type="return", id=call["id"], value="late")
            self.check("echo(kept)", [7])

    def test_requirements_outlast_a_restart_and_imports_can_be_limited(self):
        self.start()
        package = self.make_package()
        self.check(self.USE_PACKAGE, Fails("pony"))
        self.check("1", Fails("refused"), requirements=["--help"])
        self.check("1", Fails("could not install", "missing"), requirements=[f"./missing{package.suffix}"])
        self.assertEqual(self.heard, [])
        for _ in range(2):
            self.check(self.USE_PACKAGE, "neigh", requirements=[str(package)])
            self.assertEqual(self.heard, [{"type": "installed"}])
            package.unlink(missing_ok=True)

        self.launch(imports=["pony", "datetime", "path"])
        self.check(self.USE_PACKAGE, "neigh")
        for code, expected in self.GUARDED:
            self.check(code, expected)


NOT_ALLOWED = Fails("code.imports", "pony, datetime, path")


class Python(Driven, unittest.TestCase):
    DRIVER = "driver.py"
    COMMAND = [PYTHON, "-u", "-"]
    FILES = {"local.py": "value = 5", "queue.py": "raise SystemExit"}
    PRINT = "print('é' * 200_000); print('end', file=sys.stderr)"
    TWENTY_CALLS = ("from concurrent.futures import ThreadPoolExecutor\n"
                    "list(ThreadPoolExecutor(20).map(hang, range(20)))")
    ENDLESS = ["print('started')\nwhile True: pass", "import time; print('started'); time.sleep(300)",
               "import asyncio; print('started'); await asyncio.sleep(300)", "hang()",
               "with ThreadPoolExecutor(9) as pool: list(pool.map(hang, range(30)))"]
    USE_PACKAGE = "import pony; pony.sound"
    GUARDED = [("import os.path", NOT_ALLOWED), ("from json import loads", NOT_ALLOWED),
               ("__import__('os')", NOT_ALLOWED),
               ("import datetime; datetime.datetime.strptime('2020', '%Y').year", 2020)]
    SNIPPETS = [
        ("", None),
        ("import asyncio, dataclasses, datetime, os, pickle, sys, local\nx = local.value", None),
        ("x + 1", 6),
        ("y: int = 2\nfrom math import *\ndef f(): return y\nif x: return floor(2.5)\n9", 2),
        ("y = 3\nf()", 3),
        ("if not x: return 1\n9", 9),
        ("try:\n    return 1\nexcept BaseException:\n    return 2", 1),
        ("z = await asyncio.sleep(0, 4)\nz", 4),
        ("w = await asyncio.sleep(0, z)\nreturn w", 4),
        ("return asyncio.run(asyncio.sleep(0, w))", 4),
        ("@dataclasses.dataclass\nclass P:\n    a: int\nreturn pickle.loads(pickle.dumps(P(1)))", {"a": 1}),
        ("{2, 1}, b'a', b'\\xff', datetime.date(2020, 1, 2), {1: range(2)}",
         [[1, 2], "a", "base64:/w==", "2020-01-02", {"1": "range(0, 2)"}]),
        ("2 ** 64, float('nan'), '\\ud800'", [str(2 ** 64), "NaN", "?"]),
        ("c = []; c.append(c); c", ["[Circular]"]),
        ("'é' * 3_000_000", Fails("too large")),
        ("for _ in range(50): c = [c]\nc", Fails("too deeply")),
        ("def g():\n    1 / 0\ng()", Fails("line 2, in g", "1 / 0", "ZeroDivisionError")),
        ("await asyncio.sleep(0)\nabsent()", Fails("line 2", "NameError")),
        ("1\nx = = 2", Fails("line 2", "x = = 2", "SyntaxError")),
        ("return 1\nbreak", Fails("line 2", "    break", "SyntaxError")),
        ("sys.exit(3)", Fails("SystemExit: 3")),
        ("sys.exit()", None),
        ("bytearray(1 << 60)", Fails("MemoryError")),
        ("echo(1, a=2), await echo(), echo.__doc__", [[1, {"a": 2}], [], "About echo."]),
        ("fail()", Fails("fail: out of stock")),
        ("os.system('test -e /proc/self/fd/3') != 0", True),
        ("if pid := os.fork(): os.waitpid(pid, 0)\npid > 0", True),
    ]

    def make_package(self):
        path = self.home / "pony-1-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr("pony.py", "import os\nsound = 'neigh'")
            wheel.writestr("pony-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: pony\nVersion: 1\n")
            wheel.writestr("pony-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr("pony-1.dist-info/RECORD", "")
        return path


class JavaScript(Driven, unittest.TestCase):
    DRIVER = "driver.js"
    COMMAND = ["node", "-"]
    FILES = {"local.cjs": "exports.value = 5", "local.mjs": "export default 1; export const a = 2"}
    PRINT = "console.log('é'.repeat(200_000)); console.error('end')"
    TWENTY_CALLS = "await Promise.all(Array.from({ length: 20 }, (_, n) => hang(n)))"
    ENDLESS = ["for (;;) console.log('started')", "console.log('started'); for (;;); await 1", "await hang()"]
    USE_PACKAGE = "import { sound } from 'pony'; require('pony').sound === sound && sound"
    GUARDED = [("require('os')", NOT_ALLOWED), ("import fs from 'node:fs'", NOT_ALLOWED),
               ("import('fs/promises')", NOT_ALLOWED), ("typeof fs", "undefined"),
               ("require('node:path').sep", "/")]
    SNIPPETS = [
        ("", None),
        ("const x = require('./local.cjs').value; let y = 1; class A {} function f() { return x }", None),
        ("let x = 6; const A = 1; class y { n = 2 } [f(), A, new y().n]", [6, 1, 2]),
        ("const f = 1; let q, y; [f, y]", [1, None]),
        ("{ const x = 0 } for (const x of [1]); x", 6),
        ("const z = await Promise.resolve(4); z", 4),
        ("const w = await z; async function g() { return w }\nif (w) return g(); else return 0\n9", 4),
        ("g()", 4),
        ("if (!w) return\n9", 9),
        ("try { for (;;) return 1 } catch { return 2 }", 1),
        ("// const a\nreturn ['return 1', `\nconst b; import('c')`, /let d/.source, { return: 1 }.return]",
         ["return 1", "\nconst b; import('c')", "let d", 1]),
        ("import one, {\n a as two } from './local.mjs'\nimport * as p from 'path';[one, two, p.sep]",
         [1, 2, "/"]),
        ("export const { a } = await import('./local.mjs'); a", 2),
        ("const crypto = 1, channel = 2, JSON = 3; crypto + channel + JSON", 6),
        ("{ a: 1, b: undefined }", {"a": 1}),
        ("[new Set([1]), new Map([[1, /a/]]), Buffer.from('a'), Buffer.from([255]), new Date(0)]",
         [[1], {"1": "/a/"}, "a", "base64:/w==", "1970-01-01T00:00:00.000Z"]),
        ("[2n ** 64n, NaN, '\\ud800']", [str(2 ** 64), "NaN", "\ufffd"]),
        ("await 2n", 2),
        ("let c = []; c.push(c); c", ["[Circular]"]),
        ("'é'.repeat(3_000_000)", Fails("too large")),
        ("for (let n = 0; n < 50; n++) c = [c]; c", Fails("too deeply")),
        ("function h() {\n  null.a\n}\nh()", Fails("TypeError", "at h (snippet-", ":2:")),
        ("await 1\nabsent()", Fails("ReferenceError", ":2:")),
        ("1\nx = = 2", Fails("SyntaxError", "x = = 2")),
        ("f(", Fails("Unexpected end of input", "f(")),
        ("await 1; throw null", Fails("Uncaught null")),
        ("process.exit(3)", Fails("process.exit(3)")),
        ("process.exit()", None),
        ("Promise.reject(1); await new Promise((go) => setTimeout(() => { go(8); throw 2 }))", 8),
        ("[await echo(1, { a: 2 }), echo.description]", [[1, {"a": 2}], "About echo."]),
        ("await fail()", Fails("fail: out of stock", "snippet-")),
        ("let late; echo(1).then(echo).then((value) => (late = value)); 0", 0),
        ("late", [[1]]),
        ("require('child_process').spawnSync('test', ['-S', '/proc/self/fd/3']).status", 1),
    ]

    def make_package(self):
        path = self.home / "pony.tgz"
        files = {"package.json": json.dumps({"name": "pony", "version": "1.0.0", "exports": "./pony.js"}),
                 "pony.js": "require('os'); exports.sound = 'neigh'"}
        with tarfile.open(path, "w:gz") as archive:
            for name, text in files.items():
                member = tarfile.TarInfo(f"package/{name}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        return path
