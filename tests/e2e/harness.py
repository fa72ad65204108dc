"""What every end-to-end test starts from: a home, a state folder and a workspace of its own."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

BIN = os.environ.get("PADDOCK_TEST_BIN", "")
PATIENCE = float(os.environ.get("PADDOCK_TEST_PATIENCE", "120"))
PYTHON = sys.executable
WITHOUT = Path(__file__).with_name("without.py")

# Long enough for any test, and yet it ends by itself.
IDLE = "sleep 300"


def in_vm(test):
    """Marks a test to be run in the emulated machine too, where each takes seconds."""
    test.in_vm = True
    return test


def once_is_enough(test):
    """Marks a long test that the second of two turns leaves out."""
    test.once_is_enough = True
    return test


def until(condition, what, patience=PATIENCE):
    """Returns the first true value of condition(). `what` may be a function, for a late look."""
    started = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - started) > patience:
            raise AssertionError(f"gave up waiting for {what() if callable(what) else what}")
        time.sleep(min(0.02 + waited / 8, 0.25))
    return value


def process_state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
    except OSError:
        return None


def is_alive(pid):
    return process_state(pid) not in (None, "Z", "X")


def descendants(root):
    """The pids below a process, by name."""
    parents = {}
    for entry in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, tail = entry.read_text().rsplit(")", 1)
        except (OSError, ValueError):
            continue
        parents[int(entry.parent.name)] = (int(tail.split()[1]), head.split("(", 1)[1])
    found = {root: None}
    while more := {pid: name for pid, (parent, name) in parents.items()
                   if parent in found and pid not in found}:
        found.update(more)
    del found[root]
    return found


class Case(unittest.TestCase):
    maxDiff = None
    temporary_folder = None

    def setUp(self):
        self.root = Path(tempfile.mkdtemp(prefix="paddock-case-", dir=self.temporary_folder)).resolve()
        self.home = self.root / "home"
        self.work = self.home / "shop"
        self.state = self.root / "state"
        self.outside = self.root / "outside"
        self.work.mkdir(parents=True)
        self.outside.mkdir()
        self.env = {"HOME": str(self.home), "PADDOCK_HOME": str(self.state), "LANG": "C.UTF-8",
                    "PATH": f"{BIN}:/usr/local/bin:/usr/bin:/bin", "SHELL": "/bin/sh", "TZ": "UTC"}
        for name, source in [("ASAN_OPTIONS",) * 2, ("UBSAN_OPTIONS",) * 2,
                             ("PADDOCK_CGROUP", "PADDOCK_TEST_CGROUP"),
                             ("XDG_RUNTIME_DIR", "PADDOCK_TEST_RUNTIME")]:
            if os.environ.get(source):
                self.env[name] = os.environ[source]
        self.addCleanup(self.clear_up)

    def clear_up(self):
        for line in self.paddock("ls", "--json", status=None, cwd="/").stdout.splitlines():
            self.paddock("kill", json.loads(line)["id"], status=None, cwd="/")
        subprocess.run(["chmod", "-R", "u+rwX", self.root], stderr=subprocess.DEVNULL)
        shutil.rmtree(self.root)

    def options(self, given):
        return {"cwd": self.work, **given, "env": {**self.env, **given.get("env", {})}}

    def command(self, *argv, status=0, **options):
        """Runs a program on the host. A `status` of None takes any."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("text", True)
        options.setdefault("timeout", 2 * PATIENCE)
        done = subprocess.run(list(map(str, argv)), capture_output=True, **self.options(options))
        if status is not None:
            self.assertEqual(done.returncode, status, f"{argv}\n{done.stdout}\n{done.stderr}")
        return done

    def paddock(self, *argv, **options):
        return self.command("paddock", *argv, **options)

    def without(self, error, calls):
        """The words that run a command on a kernel that seems to refuse those calls."""
        return PYTHON, WITHOUT, error, calls

    def spawn(self, *argv, **options):
        """Starts a program on the host, to be ended with the test."""
        for stream in "stdin", "stdout", "stderr":
            options.setdefault(stream, subprocess.PIPE)
        options.setdefault("text", True)
        process = subprocess.Popen(list(map(str, argv)), **self.options(options))
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def inside(self, script, *flags, **options):
        """Runs a shell script in a sandbox, and returns what it printed."""
        return self.paddock("run", *flags, "sh", "-ec", script, **options).stdout

    def refused(self, script, *flags, **options):
        """Runs a shell script that must start, and must fail."""
        done = self.paddock("run", *flags, "sh", "-ec", f"echo started; {script}", status=None,
                            **options)
        self.assertTrue(done.stdout.startswith("started"), done.stderr)
        self.assertNotEqual(done.returncode, 0, script)
        return done.stderr

    def start(self, script, *flags, **options):
        """Starts a detached run of a shell script, and returns its id."""
        return self.paddock("run", "-d", *flags, "sh", "-c", script, **options).stdout.strip()

    def objects(self, *argv, **options):
        return [json.loads(line)
                for line in self.paddock(*argv, "--json", **options).stdout.splitlines()]

    def result(self, verb, *argv, **options):
        """The one object of a command whose options have to come first."""
        return json.loads(self.paddock(verb, "--json", *argv, **options).stdout)

    def show(self, run):
        return self.objects("show", run)[0]

    def wait(self, run):
        return self.objects("wait", run, status=None)[0]

    def await_attention(self, run, *words, **fields):
        """Returns the run once it is one of those, and has those fields."""
        def found():
            now = self.show(run)
            return now if now.get("attention") in words and fields.items() <= now.items() else None
        return until(found, lambda: f"{words} {fields} in {self.show(run)}, after\n{self.logs(run)[-600:]}")

    def made(self):
        """The names of the files that the latest run has made in a workspace that was empty."""
        return os.listdir(self.work)

    def logs(self, run):
        return self.paddock("logs", run).stdout

    def await_output(self, run, text):
        until(lambda: text in self.logs(run), lambda: f"{text!r} in {self.logs(run)!r}")

    def events(self, run, name=None):
        """The journal, less the execs that went through as a matter of course, and their ends."""
        return [event for event in self.objects("audit", run)
                if name in (None, event["event"]) and (name or event["event"] != "exec.end")
                and (event.get("kind"), event.get("action"), event.get("by")) != ("exec", "allow", "default")]

    def decisions(self, run, kind):
        return self.objects("audit", run, "--filter", f"event:decision kind:{kind}")

    def policy(self, *rules, name="policy.json", **keys):
        """Writes a policy of rules such as ("exec", "rm *", "ask"), and returns the flags that add it."""
        rules = [dict(zip(("on", "match", "action", "reason"), rule)) if isinstance(rule, tuple) else rule
                 for rule in rules]
        path = self.outside / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"rules": rules} | keys))
        return "--policy", path

    def answer(self, verb, *flags):
        """Approves or denies the request that waits, and returns it."""
        request = self.await_request()
        self.paddock(verb, request["id"], *flags)
        return request

    def await_requests(self, state="pending", count=1):
        def found():
            requests = [each for each in self.objects("requests") if each["state"] == state]
            return requests if len(requests) >= count else None
        return until(found, f"{count} {state} request(s)")

    def await_request(self, state="pending"):
        return self.await_requests(state)[0]

    def await_processes(self, run, name, count=1):
        """The host's pids of the processes below a run's keeper that are called `name`."""
        keeper = self.show(run)["keeperPid"]

        def found():
            pids = [pid for pid, called in descendants(keeper).items() if called == name]
            return pids if len(pids) >= count else None
        return until(found, f"{count} of {name}")

    def use_small_disk(self):
        """From here on, commands run in a mount namespace where the state folder has 1 MiB."""
        self.state.mkdir()
        holder = self.spawn("unshare", "-Urm", "sh", "-ec",
                            f"mount -t tmpfs -o size=1m none {self.state}; echo up; exec {IDLE}")
        holder.stdout.readline()
        enter = "nsenter", "-U", "-m", "-t", holder.pid, "--preserve-credentials", "env", "-C", self.work
        self.paddock = lambda *argv, **options: self.command(*enter, "paddock", *argv, **options)
        self.addCleanup(delattr, self, "paddock")
        self.addCleanup(self.paddock, "kill", "last", status=None)
        return Path(f"/proc/{holder.pid}/root{self.state}")

    def fill(self, disk):
        self.command("sh", "-c", f"head -c 2000000 /dev/zero > {disk}/filler", status=1)

    def cgroups_of(self, run):
        record = json.loads((self.state / "runs" / run / "run.json").read_text())
        return [path for folder in record["cgroupFolders"] for path in Path(folder).glob(f"*{run}*")]

    def assert_one_line(self, done, *parts):
        self.assertRegex(done.stderr, r"\Apaddock: [^\n]+\n\Z")
        for part in parts:
            self.assertIn(part, done.stderr)

    def git(self, *argv, **options):
        return self.command("git", *argv, **options).stdout.strip()

    def make_repository(self, folder=None):
        folder = folder or self.work
        folder.mkdir(parents=True, exist_ok=True)
        settings = self.home / ".gitconfig"
        if not settings.exists():
            settings.write_text("[user]\n\tname = Test\n\temail = test@example.org\n")
        self.git("init", "-q", "-b", "main", cwd=folder)
        (folder / "README").write_text("shop\n")
        self.git("add", ".", cwd=folder)
        self.git("commit", "-qm", "Start", cwd=folder)

    def terminal(self, command, columns=100, rows=30, **env):
        return Terminal(self, command, columns, rows, env)


class Terminal:
    """A shell command in a tmux server of its own. When it ends, its status is printed."""

    count = 0

    def __init__(self, case, command, columns, rows, env):
        Terminal.count += 1
        self.case = case
        self.socket = case.root / f"tmux-{Terminal.count}"
        settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in env.items())
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", columns, "-y", rows,
                  f"export TERM=tmux-256color {settings}; {command}; echo \"[exit $?]\"; {IDLE}")
        case.addCleanup(self.hang_up)

    def tmux(self, *argv, **options):
        return self.case.command("tmux", "-u", "-S", self.socket, *argv, **options).stdout

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def value(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def paste(self, text):
        self.tmux("load-buffer", "-", input=text)
        self.tmux("paste-buffer", "-p")

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def await_screen(self, condition, what):
        def look():
            screen = self.screen()
            return screen if condition(screen) else None
        return until(look, lambda: f"{what} on\n{self.screen()}")

    def expect(self, *texts):
        return self.await_screen(lambda screen: all(text in screen for text in texts), texts)

    def expect_no(self, text):
        return self.await_screen(lambda screen: text not in screen, f"no {text!r}")

    def hang_up(self):
        self.tmux("kill-server", status=None)
