"""What the tests of checks, reviews, syncs and merges share."""

from harness import until
from team import TeamCase
from workspaces import WorkspaceCase


class LandingCase(TeamCase):
    mode = "worktree"
    host, change, let_go = WorkspaceCase.host, WorkspaceCase.change, WorkspaceCase.let_go
    changed, read = WorkspaceCase.changed, WorkspaceCase.read

    def setUp(self):
        super().setUp()
        self.host("mkdir src; echo a > src/a.c; echo build > .gitignore; seq -f 'line %g' 30 > notes;"
                  "git add .; git commit -qm More")

    def commit(self, script, subject="Mine"):
        self.host(f"{script}; git add -A; git commit -qm '{subject}'")

    def subjects(self, *revisions, **options):
        return self.git("log", "--format=%s", *revisions, **options).splitlines()

    def work_of(self, run):
        return self.show(run).get("work", {})

    def await_work(self, run, **fields):
        return until(lambda: fields.items() <= (work := self.work_of(run)).items() and work,
                     lambda: f"{fields} in {self.work_of(run)}, after\n{self.logs(run)[-600:]}")

    def within(self, run, script):
        """What a script prints in a live run."""
        return self.paddock("exec", run, "sh", "-ec", script).stdout

    def again(self, run, script):
        """Goes on with an ended run's work, and returns the new run and what the script has printed."""
        done = self.result("rerun", run, "sh", "-ec", script)
        return done["id"], done["stdout"]

    def prompts(self, run):
        return [event["input"]["text"] if "input" in event else event["text"]
                for event in self.events(run, "send")]
