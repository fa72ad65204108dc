"""Other people's logs, in every form that they come in."""

import gzip
import json
import re
import resource

from dashboard import DashboardCase
from harness import once_is_enough

EVENTS = [{"ts": f"2026-12-25T12:00:0{n}.250Z", "toolName": "Bash", "toolCallId": f"call_{n}",
           "reason": 'é 😀 "]}, \\', "input": {"command": f"rm {n}", "list": [{}, [1]]}} for n in range(3)]


def lines_of(events, **options):
    return "".join(json.dumps(event, **options) + "\n" for event in events)


def with_times(write):
    return lines_of(event | {"ts": write(n)} for n, event in enumerate(EVENTS)).encode()


PLAIN = lines_of(EVENTS, ensure_ascii=False)
PRETTY = json.dumps(EVENTS, indent=2, ensure_ascii=False)
FORMS = {
    "escaped": lines_of(EVENTS).encode(),
    "mark, CRLF and blanks": ("\ufeff" + PLAIN.replace("\n", "\r\n\r\n \n").rstrip()).encode(),
    **{name: ("\ufeff" + PLAIN).encode(name) for name in ("utf-16-le", "utf-16-be")},
    "record separators": "".join(f"\x1e{line}" for line in PLAIN.splitlines(True)).encode(),
    "gzip": gzip.compress(PLAIN.encode()),
    "two gzips": gzip.compress(PLAIN[:99].encode()) + gzip.compress(PLAIN[99:].encode()),
    "array": PRETTY.encode(),
    "flat array": json.dumps(EVENTS, indent=0).encode(),
    "hanging": PLAIN.replace(', "', ',\n "').encode(),
    "padded gzip": gzip.compress(PLAIN.encode()) + bytes(512),
    "array on a line": json.dumps(EVENTS).encode("utf-8-sig"),
    "all at once": gzip.compress(PRETTY.replace("\n", "\r\n").encode("utf-16")),
    "pretty objects": lines_of(EVENTS, indent=2).encode(),
    "seconds": with_times(lambda n: 1798200000.25 + n),
    "milliseconds": with_times(lambda n: 1798200000250 + 1000 * n),
    "nanoseconds in quotes": with_times(lambda n: f"179820000{n}250000000"),
    "offsets": with_times(lambda n: f"2026-12-25 17:30:0{n}.25+05:30"),
}


class Logs(DashboardCase):
    one_user_is_enough = True

    def setUp(self):
        super().setUp()
        self.log = self.work / "guard.log"

    def test_every_form_gives_the_same_events(self):
        for name, data in FORMS.items():
            with self.subTest(name):
                self.log.write_bytes(data)
                self.assertEqual(self.objects("audit", self.log), EVENTS)
                self.assertEqual(self.objects("audit", self.log, "--filter", "É since:2026-12-25T12:00:01"),
                                 EVENTS[1:])
                self.assertEqual(self.objects("audit", "-", input=data, text=False), EVENTS)

    def test_utf16_without_a_mark_is_not_guessed_at(self):
        for name in "utf-16-le", "utf-16-be":
            self.log.write_bytes(PLAIN.encode(name))
            for flags in [], ["--filter", "rm"]:
                done = self.paddock("audit", self.log, "--count", *flags, status=1)
                self.assertRegex(done.stderr, "line 1: .*NUL byte.*UTF-16.*byte-order mark")
                self.assertEqual(done.stdout, "0\n")

    def test_a_time_in_a_query_is_local_as_those_shown_are(self):
        self.log.write_bytes(next(iter(FORMS.values())))
        for time in "2026-12-25T21:00:01", "2026-12-25T12:00:01Z":
            self.assertEqual(self.objects("audit", self.log, "--filter", f"since:{time}",
                                          env={"TZ": "JST-9"}), EVENTS[1:])

    def test_every_form_is_browsed_from_a_file_and_from_stdin(self):
        for name, command in (("all at once", "paddock browse guard.log"),
                              ("seconds", "paddock browse guard.log"),
                              ("array", "cat guard.log | paddock browse -")):
            self.log.write_bytes(FORMS[name])
            terminal = self.terminal(command)
            terminal.expect("3 denied", "12:00:02 deny tool Bash rm 2")
            terminal.press("q")
            terminal.expect("[exit 0]")

    def test_past_two_thousand_names_the_rest_are_counted_together(self):
        names = [f"tool{number}" for number in range(2005)] + ["tool7", "tool7", "tool2004"]
        self.log.write_text(lines_of([{"toolName": name} for name in names]))
        terminal = self.terminal("paddock browse guard.log")
        terminal.expect("2008 denied")
        terminal.press("3")
        terminal.await_screen(re.compile(r" 3 +3 +tool7 ").search, "the most frequent")
        terminal.press("G")
        terminal.await_screen(re.compile(r" 6 +6 +\(others\)").search, "the rest")

    def test_unknown_shapes_are_shown_as_they_are(self):
        self.log.write_text(lines_of([{"time": 1798200000, "level": "error", "msg": "disk full", "free": 0},
                                      {"event": "login", "user": "a b"}, {"x": [1]}]) + "torn\n")
        text = self.paddock("audit", self.log, status=1).stdout
        self.assertRegex(text, r'12:00:00 +error +disk full: free=0\n- +login +user="a b"\n- +x=\[1\]\n')
        self.terminal("paddock browse guard.log").expect("disk full  free=0", "1 broken", "line 4: not JSON")

    def test_damage_is_named_and_the_rest_is_read(self):
        torn = PRETTY.splitlines()
        del torn[len(torn) // 3]
        for data, complaint, count in [("\n".join(torn).encode(), "line 2:", 2),
                                       (gzip.compress(PLAIN.encode())[:-4], "gzip is cut off", 3),
                                       (gzip.compress(PLAIN.encode()) + b"junk", "gzip is damaged", 3),
                                       (f'{{"toolName":"x\n{PLAIN}'.encode(), "line 1:", 3)]:
            self.log.write_bytes(data)
            for flags in [], ["--filter", "rm"]:
                done = self.paddock("audit", self.log, "--count", *flags, status=1)
                self.assert_one_line(done, complaint)
                self.assertEqual(done.stdout, f"{count}\n")

    @once_is_enough
    def test_a_line_may_be_16_mib_and_64_deep_and_no_more(self):
        def long(size):
            return '{"x":"' + "x" * (size - 8) + '"}\r\n'

        def deep(depth):
            return '{"x":' * depth + "1" + "}" * depth + "\n"
        self.log.write_text(long(16 << 20) + long((16 << 20) + 1) + deep(64) + deep(65) + deep(49999) + PLAIN)
        done = self.paddock("audit", self.log, "--count", status=1)
        self.assertEqual(done.stdout, "5\n")
        self.assertRegex(done.stderr,
                         r"\A.*line 2: longer than 16 MiB\n.*line 4: .*deep.*\n.*line 5: .*deep.*\n\Z")
        terminal = self.terminal("paddock browse guard.log")
        terminal.expect("3 broken", "8 rows")
        terminal.press("2", "Enter")
        terminal.expect("Line 1 of")

    @once_is_enough
    def test_too_many_values_are_refused_in_little_memory_wherever_they_come(self):
        def refuse(*words, **options):
            done = self.paddock(*words, **options)
            self.assertIn("too many values: the most is 1,000,000", done.stdout + done.stderr)
            return done

        def crowd(count):
            return '{"x":[' + "{}," * count + "{}]}\n"

        def limit_memory():
            resource.setrlimit(resource.RLIMIT_DATA, (100_000_000, 100_000_000))
        for count in 1_000_000, 5_000_000:
            self.log.write_text(crowd(count) + PLAIN)
            done = refuse("audit", self.log, "--count", status=1, preexec_fn=limit_memory)
            self.assert_one_line(done, "line 1:")
            self.assertEqual(done.stdout, "3\n")
            refuse("hook", "claude", input=crowd(count), preexec_fn=limit_memory)
        (self.work / ".paddock.json").write_text(crowd(300_000))
        refuse("policy", "check", status=1, preexec_fn=limit_memory)
        (self.work / ".paddock.json").write_text(f'{{"{"k" * 100}":' * 30 + f'[{"0," * 400_000}0]' + "}" * 30)
        self.assert_one_line(self.paddock("policy", "check", status=1, preexec_fn=limit_memory),
                             "no such key")

    def test_a_huge_line_in_a_small_gzip_takes_bounded_memory(self):
        self.log.write_bytes(gzip.compress(b"x" * (1 << 20)) * 600 + gzip.compress(f"\n{PLAIN}".encode()))
        self.assertEqual(self.paddock("audit", self.log, "--count", status=1).stdout, "3\n")
        self.assertLess(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, 200 << 10)

    def test_following_goes_through_rotation_and_truncation(self):
        def line(command):
            return lines_of([{"toolName": "Bash", "reason": "no", "input": {"command": command}}])

        def add(path, text):
            with path.open("a") as file:
                file.write(text)
        terminal = self.dashboard(100, 50, "paddock --follow-log guard.log")
        add(self.log, line("first") + line("second")[:20])
        audit = self.spawn("paddock", "audit", "-f", self.log)

        def expect(command):
            terminal.expect(f"Bash {command}: no", "guard.log")
            self.assertIn(command, audit.stdout.readline())
        expect("first")
        add(self.log, line("second")[20:])
        expect("second")
        old = self.log.rename(self.work / "guard.log.1")
        add(old, line("late"))
        add(self.log, line("rotated"))
        expect("late")
        expect("rotated")
        self.log.write_text(line("truncated and longer") + "torn\n")
        expect("truncated and longer")
        terminal.expect("line 2: not JSON", "4 Blocked (5)")
        self.terminal("paddock --follow-log no/such").expect("cannot follow no/such", "[exit 1]")
