"""Runs the unit tests and the end-to-end tests, and ends with one line that counts them all.

Started by root, it runs the end-to-end tests twice: as root and as an ordinary user.
"""

import argparse
import compileall
import concurrent.futures
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
TEST_TIMEOUT = 600
PASSED_ON = ("PADDOCK_TEST_PATIENCE", "PADDOCK_TEST_RUNTIME", "PADDOCK_TEST_LIMITS_BY", "PADDOCK_TEST_AGENTS",
             "PADDOCK_TEST_SEEDS")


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


def wants_the_vm(test):
    method = getattr(test, test.id().rsplit(".", 1)[1])
    return getattr(test, "in_vm", getattr(method, "in_vm", False))


def make_stage(stage, paddock, suite):
    """Copies the program and the tests to where any user can read them."""
    shutil.copytree(SOURCE / "tests/e2e", stage / "e2e")
    shutil.copytree(SOURCE / "tests" / suite, stage / "e2e", dirs_exist_ok=True)
    compileall.compile_dir(stage / "e2e", quiet=1)
    for folder in "tests/fixtures", "src/packaging":
        if (SOURCE / folder).is_dir():
            shutil.copytree(SOURCE / folder, stage / Path(folder).name, symlinks=True)
    (stage / "bin").mkdir()
    if Path("tools").is_dir():
        shutil.copytree("tools", stage / "tools", symlinks=True)
    for program in Path(paddock).parent.glob("paddock*"):
        if program.name in ("paddock", "paddock-gateway"):
            shutil.copy(program, stage / "bin")
    (stage / "reports").mkdir()
    subprocess.run(["chmod", "-R", "a+rX", stage], check=True)
    (stage / "reports").chmod(0o1777)


def run_end_to_end_test(stage, name, user):
    # A keeper has no stderr, so the sanitizers write their reports to files.
    log = f"log_path={stage}/reports/{user.pw_name}.{name}"
    environment = {"PADDOCK_TEST_BIN": str(stage / "bin"), "PADDOCK_TEST_SOURCE": str(SOURCE),
                   "PADDOCK_TEST_CGROUP": os.environ.get("PADDOCK_CGROUP", ""),
                   **{name: value for name, value in os.environ.items() if name in PASSED_ON},
                   "PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8",
                   "ASAN_OPTIONS": log, "UBSAN_OPTIONS": log}
    switch = {} if user.pw_uid == os.geteuid() else {
        "user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    try:
        done = subprocess.run([sys.executable, "-B", "-m", "unittest", name], cwd=stage / "e2e",
                              env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, errors="replace",
                              timeout=TEST_TIMEOUT, start_new_session=True, **switch)
        failure = done.stdout if done.returncode != 0 else None
    except subprocess.TimeoutExpired:
        failure = f"no end after {TEST_TIMEOUT} seconds"
    return f"{name} [{user.pw_name}]", failure


def run_end_to_end_tests(paddock, words, in_vm, suite, turn):
    users = [pwd.getpwuid(os.geteuid())]
    if os.geteuid() == 0:
        users.append(pwd.getpwnam("nobody"))
    sys.path.append(str(SOURCE / "tests/e2e"))
    sys.dont_write_bytecode = True
    tests = [test for test in flatten(unittest.defaultTestLoader.discover(SOURCE / "tests" / suite))
             if (not words or any(word in test.id() for word in words))
             and (not in_vm or wants_the_vm(test))]
    if not tests:
        yield "end-to-end", "no test matches"
    with tempfile.TemporaryDirectory(prefix="paddock-tests-") as folder:
        stage = Path(folder)
        make_stage(stage, paddock, suite)
        with concurrent.futures.ThreadPoolExecutor(min(2 * os.cpu_count(), 8)) as pool:
            jobs = [pool.submit(run_end_to_end_test, stage, test.id(), user)
                    for number, test in enumerate(tests)
                    for user in (users[:1] if getattr(test, "one_user_is_enough", False) else
                                 users if turn is None else [users[(number + turn) % len(users)]])]
            for job in jobs:
                yield job.result()
        for report in (stage / "reports").iterdir():
            yield f"sanitizer report {report.name}", report.read_text(errors="replace")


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
