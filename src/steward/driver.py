"""The Python interpreter of code mode: runs the supervisor's snippets in one lasting namespace.

It starts as `python3 -u -`. Descriptor 3 carries JSON lines; 1 and 2 are the current snippet's logs.
"""
# flake8: noqa: E402

from __future__ import annotations

import sys

# A json.py or token.py in the workspace must not stand in for the modules below.
sys.path[:] = filter(None, sys.path)

import ast
import base64
import builtins
import contextlib
import dataclasses
import datetime
import decimal
import importlib.util
import inspect
import itertools
import json
import linecache
import math
import numbers
import os
import queue
import re
import signal
import socket
import subprocess
import threading
import traceback
import types
from collections import abc, deque
from typing import Any, Callable, Coroutine, Iterator, Sequence

MAX_LINE_BYTES = 4 << 20
MAX_DEPTH = 50
MAX_CALLS = 8
MAX_ERROR_CHARACTERS = 32_000
PACKAGES = os.path.expanduser("~/.paddock/python")
TOO_LARGE = "the value is too large to send (over 4 MiB of JSON); send a part, or write it to a file"


class PaddockError(Exception):
    """A host function failed, or the driver cannot do what was asked."""


def encode(message: dict[str, Any]) -> bytes:
    """One line of strict JSON, whatever the message holds."""
    parents: list[int] = []
    room = MAX_LINE_BYTES

    def plain(value: Any) -> Any:
        nonlocal room
        # Counting on the way stops a small value with many shared parts from filling the memory.
        room -= 1 + (len(value) if isinstance(value, (str, bytes, bytearray)) else 0)
        if room < 0:
            raise PaddockError(TOO_LARGE)
        if value is None or isinstance(value, (bool, str)):
            return value
        if isinstance(value, (int, numbers.Integral)):
            # Decimal has no limit on digits, and str(int) has.
            return int(value) if abs(int(value)) <= 2 ** 53 else str(decimal.Decimal(int(value)))
        if isinstance(value, float):
            return value if math.isfinite(value) else json.dumps(value)
        if isinstance(value, (bytes, bytearray)):
            try:
                return value.decode()
            except UnicodeDecodeError:
                return "base64:" + base64.b64encode(value).decode()
        if isinstance(value, (datetime.date, datetime.time)):
            return value.isoformat()
        if isinstance(value, (os.PathLike, decimal.Decimal)):
            return str(value)
        if isinstance(value, (abc.Mapping, abc.Set, abc.ValuesView, list, tuple, deque)):
            return nested(value, value)
        if dataclasses.is_dataclass(type(value)):
            return nested(value, {each.name: getattr(value, each.name) for each in dataclasses.fields(value)})
        return plain(repr(value))

    def nested(owner: object, parts: Any) -> Any:
        if id(owner) in parents:
            return "[Circular]"
        if len(parents) == MAX_DEPTH:
            raise PaddockError(f"the value is nested too deeply to send (over {MAX_DEPTH} levels)")
        parents.append(id(owner))
        try:
            if isinstance(parts, abc.Mapping):
                return {str(plain(key)): plain(part) for key, part in parts.items()}
            if isinstance(parts, (set, frozenset)):
                with contextlib.suppress(TypeError):
                    parts = sorted(parts)
            return [plain(part) for part in parts]
        finally:
            parents.pop()

    text = json.dumps(nested(message, message), ensure_ascii=False, separators=(",", ":"))
    line = text.encode(errors="replace") + b"\n"
    if len(line) > MAX_LINE_BYTES:
        raise PaddockError(TOO_LARGE)
    return line


def describe(error: BaseException) -> str:
    """The traceback, less the frames of the driver and of whatever it used to reach the snippet."""
    report = traceback.TracebackException.from_exception(error)
    reports = [report]
    for each in reports:
        frames = itertools.dropwhile(lambda frame: not frame.filename.startswith("<snippet"), each.stack)
        each.stack[:] = [frame for frame in frames if frame.filename != describe.__code__.co_filename]
        reports += filter(None, [each.__cause__, each.__context__])
        reports += getattr(each, "exceptions", None) or []
    text = "".join(report.format()).rstrip()
    half = MAX_ERROR_CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n[...]\n{text[-half:]}"


def statement(source: str, place: ast.AST) -> Any:
    """Parses a statement that tracebacks will attribute to `place`."""
    parsed = ast.parse(source).body[0]
    for node in ast.walk(parsed):
        ast.copy_location(node, place)
    return parsed


class ForFunctionBody(ast.NodeTransformer):
    """Rewrites the two statements that a module may hold, and a function with only global names may not."""

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.simple = 0 if node.value else node.simple
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        if node.names[0].name != "*" and node.module != "__future__":
            return node
        return statement(f"exec('from {node.module} import {node.names[0].name}', globals())", node)


def compile_as_function(body: list[ast.stmt], filename: str) -> types.CodeType:
    """Makes `return` legal. Every name is declared global, so that it outlasts the call."""
    def build(keyword: str, names: Sequence[str] = ()) -> types.CodeType:
        function = statement(f"{keyword} snippet(): global {', '.join(['__name__', *names])}", body[0])
        function.body += body
        module = compile(ast.Module([function], []), filename, "exec", dont_inherit=True)
        return next(each for each in module.co_consts if isinstance(each, types.CodeType))

    body = [ForFunctionBody().visit(each) for each in body]
    # Only a snippet that awaits gets an event loop, which leaves the others free to call asyncio.run().
    try:
        keyword, draft = "def", build("def")
    except SyntaxError:
        keyword, draft = "async def", build("async def")
    return build(keyword, [name for name in draft.co_varnames + draft.co_cellvars if name.isidentifier()])


def compile_snippet(source: str, filename: str, functions: set[str]) -> types.CodeType:
    """The code gives its result by `return`, or else leaves it in `__result__`."""
    linecache.cache[filename] = (len(source), None, [line + "\n" for line in source.split("\n")], filename)
    tree = ast.parse(source, filename)
    for node in ast.walk(tree) if "await" in source else ():
        if isinstance(node, ast.Await) and isinstance(node.value, ast.Call):
            if isinstance(node.value.func, ast.Name) and node.value.func.id in functions:
                wrapper = statement("__settle__()", node).value
                wrapper.args, node.value = [node.value], wrapper
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        result = ast.copy_location(ast.Name("__result__", ast.Store()), last)
        tree.body[-1] = ast.copy_location(ast.Assign([result], last.value), last)
    try:
        code: types.CodeType = compile(tree, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
        return code
    except SyntaxError as error:
        if "'return'" not in error.msg:
            raise
    return compile_as_function(tree.body, filename).replace(co_name="<module>")


async def settle(value: Any) -> Any:
    """Lets a snippet await a host function, although the call blocks."""
    return await value if inspect.isawaitable(value) else value


def guarded_import(allowed: list[str]) -> Callable[..., types.ModuleType]:
    def guarded(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (),
                level: int = 0) -> types.ModuleType:
        top = name.partition(".")[0]
        # C code imports through its caller's hook, as strptime() does. Only it passes an empty list.
        if top not in (*allowed, "__future__") and fromlist != []:
            raise ImportError(f"the policy's code.imports does not allow {top!r}; "
                              f"it allows: {', '.join(allowed) or 'nothing'}")
        return builtins.__import__(name, globals, locals, fromlist, level)
    return guarded


def package_of(requirement: str) -> str:
    return re.sub(r"\s*[<>=!~;@\[].*", "", requirement).lower()


class Driver:
    """The main thread runs the snippets. Another reads the channel, so that any thread can call the host."""

    def __init__(self) -> None:
        self.channel = socket.socket(fileno=3)
        self.channel.setblocking(True)
        self.channel.set_inheritable(False)
        self.pid = os.getpid()
        self.orders: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self.waiting: dict[int, queue.SimpleQueue[dict[str, Any]]] = {}
        self.slots = threading.Semaphore(MAX_CALLS)
        self.sending = threading.RLock()
        self.call_ids = itertools.count(1)
        self.snippet_ids = itertools.count(1)
        self.running = self.shielded = False
        self.functions: set[str] = set()
        self.installed: dict[str, str] = {}
        self.loop: Any = None
        # Pickle and dataclasses look a snippet's definitions up in this module.
        sys.modules["__main__"] = main = types.ModuleType("__main__")
        self.namespace = vars(main)
        self.namespace.update(__builtins__=builtins, __settle__=settle, PaddockError=PaddockError)

    def serve(self) -> None:
        signal.signal(signal.SIGINT, self.interrupt)
        threading.Thread(target=self.listen, daemon=True).start()
        os.register_at_fork(after_in_child=self.leave_channel)
        while True:
            order = self.orders.get()
            if order["type"] == "setup":
                self.set_up(order)
            elif order["type"] == "run":
                self.run(order)

    def listen(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            for line in open(self.channel.fileno(), "rb", closefd=False):
                message = json.loads(line.decode(errors="replace"))
                if message["type"] != "return":
                    self.orders.put(message)
                elif answers := self.waiting.get(message["id"]):
                    answers.put(message)
            os._exit(0)
        finally:
            os._exit(1)

    def leave_channel(self) -> None:
        self.running = False
        self.channel.close()

    def interrupt(self, number: int, frame: object) -> None:
        if self.running:
            self.end_calls()
            if not self.shielded:
                raise KeyboardInterrupt

    def end_calls(self) -> None:
        self.running = False
        for answers in list(self.waiting.values()):
            answers.put({"error": "the snippet has ended"})

    @contextlib.contextmanager
    def shield(self) -> Iterator[None]:
        """Holds an interrupt back, as half a line on the channel could not be repaired."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        self.shielded = True
        try:
            yield
        finally:
            self.shielded = False
        if not self.running:
            raise KeyboardInterrupt

    def send(self, message: dict[str, Any]) -> None:
        line = encode(message)
        with self.shield(), self.sending:
            if self.running:
                self.channel.sendall(line)

    def set_up(self, order: dict[str, Any]) -> None:
        for each in order.get("functions", ()):
            self.functions.add(each["name"])
            self.namespace[each["name"]] = self.host_function(each["name"], each.get("description"))
        if order.get("imports") is not None:
            guard = guarded_import(order["imports"])
            self.namespace["__builtins__"] = {**vars(builtins), "__import__": guard}

    def host_function(self, name: str, description: str | None) -> Callable[..., Any]:
        def function(*args: Any, **keywords: Any) -> Any:
            return self.call(name, [*args, keywords] if keywords else [*args])

        function.__name__ = function.__qualname__ = name
        function.__doc__ = description
        return function

    def call(self, name: str, args: list[Any]) -> Any:
        with self.slots:
            number = next(self.call_ids)
            answers = self.waiting[number] = queue.SimpleQueue()
            try:
                if not self.running:
                    raise PaddockError(f"{name}: host functions work only in a running snippet's own process")
                self.send({"type": "call", "id": number, "name": name, "args": args})
                answer = answers.get()
            finally:
                del self.waiting[number]
        if "error" in answer:
            raise PaddockError(f"{name}: {answer['error']}")
        return answer.get("value")

    def install(self, specs: list[str]) -> None:
        wanted = [spec for spec in specs if self.installed.get(package_of(spec)) != spec]
        if not wanted:
            return
        for spec in wanted:
            if spec.lstrip().startswith("-"):
                raise PaddockError(f"the requirement {spec!r} is refused: it starts with '-'")
        if not importlib.util.find_spec("pip"):
            raise PaddockError(f"cannot install requirements: {sys.executable} has no pip")
        pip = subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-input", "--upgrade",
                              "--disable-pip-version-check", "--target", PACKAGES, *wanted],
                             stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if pip.returncode != 0:
            last_lines = pip.stdout.decode(errors="replace").splitlines()[-20:]
            raise PaddockError("\n".join([f"pip could not install {', '.join(wanted)}:", *last_lines]))
        self.installed.update({package_of(spec): spec for spec in wanted})
        importlib.invalidate_caches()

    def complete(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Runs it on the one event loop, to which the tasks and connections of earlier snippets belong."""
        import asyncio  # It would double the time to start.

        if self.loop is None or self.loop.is_closed():
            self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        task = self.loop.create_task(coroutine)
        try:
            return self.loop.run_until_complete(task)
        finally:
            # An interrupted snippet must not resume during a later one.
            if task.cancel():
                with contextlib.suppress(BaseException):
                    self.loop.run_until_complete(task)

    def evaluate(self, source: str) -> Any:
        filename = f"<snippet {next(self.snippet_ids)}>"
        try:
            code = compile_snippet(source, filename, self.functions)
        except SyntaxError as error:
            error.text = error.text or linecache.getline(filename, error.lineno or 0)
            raise error from None
        try:
            value = eval(code, self.namespace)
            if code.co_flags & inspect.CO_COROUTINE:
                value = self.complete(value)
        except SystemExit as request:
            if request.code:
                raise
            value = None
        finally:
            last = self.namespace.pop("__result__", None)
        return last if value is None else value

    def run(self, order: dict[str, Any]) -> None:
        # An earlier snippet may have replaced the handler, or been interrupted while it held a slot.
        signal.signal(signal.SIGINT, self.interrupt)
        self.slots = threading.Semaphore(MAX_CALLS)
        try:
            try:
                self.running = True
                if order.get("requirements"):
                    self.install(order["requirements"])
                    self.send({"type": "installed"})
                line = encode({"type": "done", "ok": True, "result": self.evaluate(order["code"])})
            finally:
                self.end_calls()
        except BaseException as error:
            try:
                line = encode({"type": "done", "ok": False, "error": describe(error)})
            except Exception:
                line = encode({"type": "done", "ok": False, "error": type(error).__name__})
        for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
            with contextlib.suppress(Exception):
                if stream:
                    stream.flush()
        if os.getpid() != self.pid:
            os._exit(0)
        # A later timeout spares the processes that there are by now.
        with contextlib.suppress(OSError), open("/proc/loadavg", "rb") as loads:
            line = line.rstrip()[:-1] + b', "lastPid": %s}\n' % loads.read().split()[-1]
        with self.sending:
            self.channel.sendall(line)


if __name__ == "__main__":
    for output in sys.stdout, sys.stderr:
        getattr(output, "reconfigure")(encoding="utf-8", errors="backslashreplace")
    sys.path[:0] = ["", PACKAGES]
    Driver().serve()
