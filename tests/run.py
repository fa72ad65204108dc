"""Runs the unit tests and the end-to-end tests, and ends with one line that counts them all.

Started by root, it runs the end-to-end tests twice: as root and as an ordinary user.
"""

import argparse
import compileall
import ctypes
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
TEST_TIMEOUT = 1200
PR_SET_DUMPABLE = 4
OTHER_GROUP = 54321  # most users are in more than one
PASSED_ON = ("PADDOCK_TEST_PATIENCE", "PADDOCK_TEST_RUNTIME", "PADDOCK_TEST_LIMITS_BY", "PADDOCK_TEST_AGENTS",
             "PADDOCK_TEST_SEED", "PADDOCK_TEST_SEEDS", "PADDOCK_TEST_GIT", "PADDOCK_TEST_TRIES",
             "PADDOCK_TEST_EVENTS", "PADDOCK_TEST_DELAYS", "PADDOCK_TEST_TOOLCHAINS", "PADDOCK_TEST_RELEASE")


def run_unit_tests(program):
    """Yields (name, failure or None) from cmocka's TAP output."""
    done = subprocess.run([os.path.abspath(program)], text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    lines = done.stdout.splitlines()
    verdicts = [line for line in lines if line.startswith(("ok ", "not ok "))]
    notes = "\n".join(line for line in lines if not line.startswith(("ok ", "1..", "# ok")))
    for line in verdicts:
        yield "unit " + line.split(" - ")[-1], None if line.startswith("ok") else notes
    if not verdicts or (done.returncode != 0 and all(v.startswith("ok") for v in verdicts)):
        yield "unit", f"exit status {done.returncode}\n{notes}"


def flatten(suite):
    for item in suite:
        if isinstance(item, unittest.TestSuite):
            yield from flatten(item)
        else:
            yield item


def has_mark(test, mark):
    method = getattr(test, test.id().rsplit(".", 1)[1], None)
    return getattr(test, mark, getattr(method, mark, False))


def make_stage(stage, paddock, suite):
    """Copies the program and the tests to where any user can read them."""
    shutil.copytree(SOURCE / "tests/e2e", stage / "e2e")
    shutil.copytree(SOURCE / "tests" / suite, stage / "e2e", dirs_exist_ok=True)
    compileall.compile_dir(stage / "e2e", quiet=1)
    for folder in "tests/fixtures", "src/packaging":
        if (SOURCE / folder).is_dir():
            shutil.copytree(SOURCE / folder, stage / Path(folder).name, symlinks=True)
    for name in "bootstrap", "configure.ac":
        if (SOURCE / name).exists():
            shutil.copy(SOURCE / name, stage)
    (stage / "bin").mkdir()
    if Path("tools").is_dir():
        shutil.copytree("tools", stage / "tools", symlinks=True)
    if suite == "reftable":  # Paddock uses no git that lies in a repository, as the build's does
        shutil.copytree("git", stage / "git", symlinks=True)
    for program in Path(paddock).parent.glob("paddock*"):
        if program.name in ("paddock", "paddock-gateway"):
            shutil.copy(program, stage / "bin")
    (stage / "reports").mkdir()
    subprocess.run(["chmod", "-R", "a+rX", stage], check=True)
    (stage / "reports").chmod(0o1777)


def become_test(stage, test, user, output):
    """A copy of this process, since starting Python afresh would take a quarter of all the time."""
    os.setsid()
    # Whatever started the tests, nohup for one, must not change what they see.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.umask(0o022)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for stream in 1, 2:
        os.dup2(output.fileno(), stream)
    if user.pw_uid != os.geteuid():
        os.setgroups([OTHER_GROUP])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
    # A keeper has no stderr, so the sanitizers write their reports to files.
    log = f"log_path={stage}/reports/{user.pw_name}.{test.id()}"
    os.environ.update(ASAN_OPTIONS=log, UBSAN_OPTIONS=log)
    signal.alarm(TEST_TIMEOUT)
    return unittest.TextTestRunner().run(test).wasSuccessful()


def start_test(stage, test, user):
    output = tempfile.TemporaryFile("w+", errors="replace")
    if pid := os.fork():
        return pid, output
    status = 1
    try:
        status = not become_test(stage, test, user, output)
    finally:
        sys.stdout.flush()
        os._exit(status)


def run_side_by_side(stage, jobs):
    running = {}
    while jobs or running:
        while jobs and len(running) < min(2 * os.cpu_count(), 8):
            test, user = jobs.pop(0)
            pid, output = start_test(stage, test, user)
            running[pid] = f"{test.id()} [{user.pw_name}]", output
        pid, status = os.wait()
        name, output = running.pop(pid)
        with output:
            output.seek(0)
            late = f"no end after {TEST_TIMEOUT} seconds" if status == signal.SIGALRM else ""
            yield name, output.read() + late if status else None


def enter(stage):
    """The tests see only this environment, and their own copies."""
    environment = {"PADDOCK_TEST_BIN": str(stage / "bin"), "PADDOCK_TEST_SOURCE": str(SOURCE),
                   "PADDOCK_TEST_CGROUP": os.environ.get("PADDOCK_CGROUP", ""),
                   **{name: value for name, value in os.environ.items() if name in PASSED_ON},
                   "PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    os.chdir(stage / "e2e")


def choose_users(test, number, turn):
    users = [pwd.getpwuid(os.geteuid())] + [pwd.getpwnam("nobody")] * (os.geteuid() == 0)
    if turn == 1 and has_mark(test, "once_is_enough"):
        return []
    if has_mark(test, "one_user_is_enough"):
        return users[:1]
    return users if turn is None else [users[(number + turn) % len(users)]]


def run_end_to_end_tests(paddock, words, in_vm, suite, turn):
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory(prefix="paddock-tests-") as folder:
        stage = Path(folder)
        make_stage(stage, paddock, suite)
        enter(stage)
        found = [test for path in sorted((SOURCE / "tests" / suite).glob("test_*.py"))
                 for test in flatten(unittest.defaultTestLoader.discover(stage / "e2e", path.name))]
        tests = [test for test in found if (not words or any(word in test.id() for word in words))
                 and (not in_vm or has_mark(test, "in_vm"))]
        if not tests:
            yield "end-to-end", "no test matches"
        jobs = [(test, user) for number, test in enumerate(tests)
                for user in choose_users(test, number, turn)]
        # The longest goes first.
        yield from run_side_by_side(stage,
                                    sorted(jobs, key=lambda job: not has_mark(job[0], "once_is_enough")))
        for report in (stage / "reports").iterdir():
            text = report.read_text(errors="replace")
            # That line alone comes from a process that was killed during its search for leaks.
            if not re.fullmatch(r"(==\d+==Unable to get registers from thread \d+\.\n)+", text):
                yield f"sanitizer report {report.name}", text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unit", help="the unit tests' program")
    parser.add_argument("--paddock", help="the program to test from end to end")
    parser.add_argument("--in-vm", action="store_true", help="run only the tests marked for the guest")
    parser.add_argument("--suite", default="e2e", help="the folder of the end-to-end tests")
    parser.add_argument("--turn", type=int, choices=(0, 1),
                        help="run each test as one user only, and in the other turn as the other")
    parser.add_argument("words", nargs="*", help="run only tests whose names hold one of these")
    arguments = parser.parse_args()
    sources = []
    if arguments.unit and not arguments.words:
        sources.append(run_unit_tests(arguments.unit))
    if arguments.paddock:
        sources.append(run_end_to_end_tests(arguments.paddock, arguments.words, arguments.in_vm,
                                            arguments.suite, arguments.turn))

    passed = failed = 0
    for source in sources:
        for name, failure in source:
            print(f"ok    {name}" if failure is None else f"FAIL  {name}\n{failure}", flush=True)
            passed += failure is None
            failed += failure is not None
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
