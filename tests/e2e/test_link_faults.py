"""Cuts the link to another machine after a seeded number of bytes, and then checks both sides."""

import json
import random

from far import FarCase
from harness import once_is_enough, until
from workspaces import seeds, snapshot


class Cuts(FarCase):
    def setUp(self):
        super().setUp()
        self.lab = self.add_machine("lab")
        self.failures = 0

    def carried_by(self, *argv):
        """Does the command there, and returns how many bytes that took."""
        carried = self.lab / "carried"
        before = carried.stat().st_size if carried.exists() else 0
        self.on(*argv)
        return carried.stat().st_size - before

    def cut_during(self, seed, length, *argv):
        """Returns whether the command says that it has worked."""
        (self.lab / "lasts").write_text(str(random.Random(seed).randrange(length)))
        done = self.on(*argv, status=None)
        self.assertFalse((self.lab / "lasts").exists())
        self.assertGreaterEqual(done.returncode, 0, done.stderr)
        if done.returncode:
            self.failures += 1
            self.assertRegex(done.stderr, "paddock: .*lab")
        return done.returncode == 0

    def each_seed(self, count):
        yield from seeds(count)
        self.assertGreater(self.failures, 0)

    def here(self):
        return snapshot(self.work), self.subjects(), self.git("status", "--porcelain")

    def runs_there(self):
        return [json.loads(line)["id"] for line in self.there("lab", "ls", "--json").splitlines()]

    @once_is_enough
    def test_a_merge_lands_whole_or_not_at_all(self):
        run = self.finished_there("run seq 9000 > made && git add made && git commit -qm Own && rm README")
        start = self.here()
        length = self.carried_by("merge", "-m", "Rest", run)
        end = self.here()
        for seed in self.each_seed(4):
            self.on("merge", "--undo", run)
            self.assertEqual(self.here(), start)
            has_worked = self.cut_during(seed, length, "merge", "-m", "Rest", run)
            self.assertIn(self.here(), [end] if has_worked else [start, end])
            self.on("merge", "-m", "Rest", run)
            self.assertEqual(self.here(), end)
        self.git("fsck", "--no-dangling")

    @once_is_enough
    def test_a_task_starts_with_all_its_files_or_not_at_all(self):
        def edit(seed):
            (self.work / "draft").write_text(random.Random(seed).randbytes(2000).hex())
        self.on("new", "say hi")
        edit(-1)
        length = self.carried_by("new", "say hi")
        for seed in self.each_seed(4):
            for run in self.runs_there():
                self.there("lab", "kill", run)
                self.there("lab", "wait", run, status=None)
            edit(seed)
            start = self.here()
            if not self.cut_during(seed, length, "new", "say hi"):
                self.on("new", "say hi")
            self.assertEqual(self.here(), start)
            self.assertIn(len(runs := self.runs_there()), (1, 2))
            for run in runs:
                self.there("lab", "wait", "--until", "done", run)
                self.assertEqual(self.there("lab", "exec", run, "cat", "draft"),
                                 (self.work / "draft").read_text())

    @once_is_enough
    def test_a_decision_that_is_sent_again_acts_once(self):
        marks = self.outside / "marks"
        self.start_there(f"for n in $(seq 5000); do paddock host -- sh -c \"echo $n >> {marks}\"; done")

        def waiting(n):
            lines = self.there("lab", "requests", "--json").splitlines()
            return [each["id"] for each in map(json.loads, lines)
                    if each["state"] == "pending" and each["input"]["argv"][-1].startswith(f"echo {n} ")]
        length = self.carried_by("approve", *until(lambda: waiting(1), "the first request"))
        for n, seed in enumerate(self.each_seed(4), 2):
            [request] = until(lambda: waiting(n), f"request {n}")
            self.cut_during(seed, length, "approve", request)
            self.on("approve", request, status=None)
            until(lambda: waiting(n + 1), f"request {n + 1}")
            self.assertEqual(marks.read_text().split(), [str(each + 1) for each in range(n)])
