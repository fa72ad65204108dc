"""Cases with other machines, each of which is another home and state folder."""

import json
import shutil
from pathlib import Path

from harness import PYTHON, until
from landing import LandingCase

CARRIER = Path(__file__).with_name("carrier.py")


class FarCase(LandingCase):
    def clear_up(self):
        until(lambda: not list(self.state.glob("mirrors/*")), "the couriers to leave")
        super().clear_up()

    def add_machine(self, name):
        """Returns its home. It has the agent, and no identity for git."""
        home = self.root / name
        shutil.copytree(self.home / ".config", home / ".config", ignore=shutil.ignore_patterns("machines"))
        shutil.copytree(self.home / "bin", home / "bin")
        path = self.env["PATH"].replace(str(self.home), str(home))
        self.paddock("machine", "add", name, "--", PYTHON, CARRIER, home, "env", f"HOME={home}",
                     f"PADDOCK_HOME={home}-state", f"PATH={path}")
        self.addCleanup(self.end_runs, name)
        return home

    def there(self, name, *argv, **options):
        """Does a command as somebody who sits at that machine."""
        return self.paddock(*argv, env={"HOME": str(self.root / name),
                                        "PADDOCK_HOME": f"{self.root / name}-state"}, **options).stdout

    def end_runs(self, name):
        for line in self.there(name, "ls", "--json").splitlines():
            self.there(name, "kill", json.loads(line)["id"], status=None)

    def on(self, *argv, machine="lab", **options):
        return self.paddock("--on", machine, *argv, **options)

    def start_there(self, script, *flags, machine="lab"):
        return self.on("run", "-d", "--mode", "scratch", *flags, "sh", "-c", script,
                       machine=machine).stdout.strip()

    def finished_there(self, prompt, *flags):
        run = self.on("new", *flags, prompt).stdout.strip()
        self.on("wait", "--until", "done", run)
        return run
