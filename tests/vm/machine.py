"""What only root in a machine of its own can bring about: sleep, a step of the clock, a logout."""

import json
import subprocess
import sys
import termios
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "e2e"))
from harness import until  # noqa: E402


def paddock(*argv, runtime="/run/user/1000"):
    return subprocess.run(["/opt/paddock/paddock", *argv], user=1000, group=1000, extra_groups=[],
                          cwd="/tmp", text=True, stdout=subprocess.PIPE, check=True,
                          env={"HOME": "/home/dev", "USER": "dev", "PATH": "/usr/bin:/bin",
                               "XDG_RUNTIME_DIR": runtime}).stdout


def show(run):
    return json.loads(paddock("show", "--json", run))


def start(script, *flags, **options):
    return paddock("run", "-d", "--mode", "scratch", *flags, "sh", "-c", script, **options).strip()


def test_limits_are_polled_where_no_cgroup_can_be_had():
    assert show(start("true", runtime=""))["limitsBy"] == "polling"


def test_the_end_of_the_session_ends_a_run_in_order():
    assert "runs outlast your last logout" in paddock("doctor")
    run = start("trap 'echo clean; exit 7' TERM; echo up; sleep 300 & wait")
    until(lambda: "up" in paddock("logs", run), "the run")
    assert show(run)["limitsBy"] == "cgroup2"
    Path("/var/lib/systemd/linger/dev").unlink()
    assert "loginctl enable-linger" in paddock("doctor")
    subprocess.run(["systemctl", "stop", "user@1000.service"], check=True)
    ended = until(lambda: show(run).get("endReason"), "the end")
    # systemd signals the command too, which may be over before the keeper's turn comes.
    assert ended in ("stopped", "exit") and show(run)["exitCode"] == 7, show(run)
    assert "clean" in paddock("logs", run)


def test_a_step_of_the_clock_neither_ends_nor_answers_anything():
    run = start("paddock host true && sleep 300", "--ask-timeout", "10m", "--timeout", "10m", "--idle", "10m",
                runtime="")
    request = json.loads(until(lambda: paddock("requests", "--json"), "the request"))
    for step in 86400, -2 * 86400, 86400:
        time.clock_settime(time.CLOCK_REALTIME, time.time() + step)
        time.sleep(1.2)
        assert (show(run)["state"], show(run)["pending"]) == ("running", 1), show(run)
    time.clock_settime(time.CLOCK_REALTIME, time.time() - 3600)
    paddock("approve", request["id"])
    until(lambda: "host.end" in paddock("audit", run), "the host command")
    paddock("kill", run)
    assert 3600 < show(run)["durationMs"] < 600_000, show(run)
    assert json.loads(paddock("verify", "--json", run))["status"] == "intact"
    time.clock_settime(time.CLOCK_REALTIME, time.time() + 3600)


def test_a_request_expires_during_sleep_and_the_timeout_stands_still():
    """Last, and with no program started afterwards: the host's /usr does not survive sleep."""
    paddock("wait", start("paddock host true; true", "--ask-timeout", "1ms", runtime=""))
    run = start("paddock host true; read word", "-t", "--ask-timeout", "10s", "--timeout", "11s",
                runtime="")
    journal = Path(show(run)["dir"]) / "audit.jsonl"
    until(lambda: '"request"' in journal.read_text(), "the request")
    awake, passed = time.monotonic(), time.clock_gettime(time.CLOCK_BOOTTIME)
    Path("/sys/class/rtc/rtc0/wakealarm").write_text("+16")
    Path("/sys/power/state").write_text("mem")
    slept = time.clock_gettime(time.CLOCK_BOOTTIME) - passed - (time.monotonic() - awake)
    assert slept > 11, f"the machine slept for {slept} seconds"
    until(lambda: '"deny"' in journal.read_text(), "the expiry", patience=3)
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    events = [event for event in events if event.get("kind") != "exec"]
    assert [event["event"] for event in events] == ["run.start", "request", "decision"], events
    assert events[-1]["by"] == "timeout"


def main():
    """Takes the numbers passed and failed so far, prints the totals, and turns the machine off."""
    passed, failed = map(int, sys.argv[1:])
    for test in [test for name, test in globals().items() if name.startswith("test_")]:
        try:
            test()
            passed += 1
            print("ok    machine", test.__name__, flush=True)
        except Exception as error:
            failed += 1
            print("FAIL  machine", test.__name__, repr(error), flush=True)
    print(f"{passed} passed, {failed} failed", flush=True)
    termios.tcdrain(sys.stdout)
    Path("/proc/sysrq-trigger").write_text("b")


main()
