"""Runs the commands of the guide and the README's first task, and compares what they print.

The agent is the stand-in, and "ssh lab" leads to another home on this machine.
"""

import os
import re
from pathlib import Path

from far import FarCase
from harness import once_is_enough
from team import PROFILE

SOURCE = Path(os.environ.get("PADDOCK_TEST_SOURCE", ""))
SCRIPTS = {
    "Refuse an empty password":
        "run sed -i '1a\\  if (!password) return false' login.js; say The form now refuses an empty password."
        "; then sed -i 's/!password/!password.trim()/' login.js",
    "Add a search": "run echo 'search()' > search.js; say There is a search now.",
    "Update the README": "run echo 'It has a search.' >> README; say The README is up to date.",
    "Which file has it?": "say search.js",
    "Say which kernel the host runs": "run paddock host --reason 'to see its kernel' -- uname -s; say Linux",
    "Ask again": "run paddock host -- uname -s",
    "Tidy up": "run rm -r drafts; say I have deleted the drafts.",
    "Port it to ARM": "run echo arm > PORTS; say It builds on ARM now.",
}
ID = r"(?:run-\d{8}-\d{6}-)?\b([0-9a-f]{6})\b"
FIGURE = (r"(?<![\w-])(?:(?:\d{4}-)?\d\d-\d\d \d\d:\d\d(?::\d\d)?|\d+:\d\d:\d\d|"
          r"[\d.]+(?:ms|s|%|K|M|G)|[0-9a-f]{7,64}|g-[0-9a-f]+)(?![\w-])")


def sessions(page):
    """Yields each command of a page's console blocks, with the lines that follow it."""
    for block in re.findall(r"(?s)```console\n(.*?)```", (SOURCE / page).read_text()):
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block):
            yield command, shown


def plain(text):
    """Without what differs from one time to the next."""
    return [" ".join(re.sub(ID, "ID", re.sub(FIGURE, "N", line)).split())
            for line in text.splitlines() if line.strip()]


class Guide(FarCase):
    def setUp(self):
        super().setUp()
        source = Path(__file__).with_name("standin.py").read_text()
        source = source.replace("SCRIPTS = {}", f"SCRIPTS = {SCRIPTS!r}")
        self.install("bot", f"#!/usr/bin/python3\n{source}", PROFILE)
        self.host("printf 'function login(password) {\\n  return check(password)\\n}\\n' > login.js;"
                  "echo .env >> .gitignore; git add .; git commit -qm 'Add the form'")

    def follow(self, page):
        ids = {}
        for command, shown in sessions(page):
            typed = re.sub(ID, lambda found: ids[found[1]], command)
            said = self.command("bash", "-c", f"exec 2>&1; {typed}").stdout
            said = said.replace(str(self.home), "/home/dev")
            pattern = "".join("(?:.*\n)*" if line == "…" else re.escape(line).replace("…", ".*") + "\n"
                              for line in plain(shown))
            self.assertRegex("".join(line + "\n" for line in plain(said)), rf"\A{pattern}\Z",
                             f"{command}\n{said}")
            ids = dict(zip(re.findall(ID, shown), re.findall(ID, said))) | ids

    def test_the_readmes_first_task(self):
        self.follow("README.md")
        self.assertEqual(self.subjects("-1"), ["Refuse an empty password"])

    @once_is_enough
    def test_the_guide(self):
        home = self.add_machine("lab")
        self.paddock("machine", "rm", "lab")
        (self.home / "bin/ssh").write_text(
            f'#!/bin/sh\nshift; cd {home}\n'
            f'HOME={home} PADDOCK_HOME={home}-state PATH={home}/bin:$PATH exec "$@"\n')
        (self.home / "bin/ssh").chmod(0o755)
        self.env["PATH"] = f"{self.home}/bin:{self.env['PATH']}"
        self.follow("doc/guide.md")

    def test_every_link_between_pages_leads_somewhere(self):
        for page in SOURCE / "README.md", *SOURCE.glob("doc/**/*.md"):
            for target, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
                path = page.parent / target if target else page
                self.assertTrue(path.exists(), f"{page.name}: {target}")
                if heading:
                    headings = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-")
                                for each in re.findall(r"(?m)^#+ (.*)", path.read_text())]
                    self.assertIn(heading, headings, page.name)
