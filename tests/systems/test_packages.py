"""sudo apt-get install, inside a run."""

import json
import os
import subprocess
from pathlib import Path

from debs import SourceCase, make_deb, program
from harness import PYTHON, Case, in_vm, until
from sites import AGENT

BUILD = "cc main.c $(pkg-config --cflags --libs greet) -o main && ./main"


class Local(Case):
    def names(self):
        return [each["name"] for each in self.objects("packages")]

    @in_vm
    def test_a_file_is_installed_at_once_and_for_later_runs_of_that_workspace_alone(self):
        make_deb(self, "shout", {"usr/bin/shout": program("loud"), "etc/shout.conf": "set\n"})
        said = self.inside("sudo apt-get install -y ./shout.deb >&2; shout; cat /etc/shout.conf", "--no-ask")
        self.assertEqual(said, "loud\nset\n")
        self.assertEqual([event["packages"] for event in self.events("last", "packages")], [["shout"]])
        self.assertEqual(self.inside("shout; apt list --installed shout | grep -c installed"), "loud\n1\n")
        self.assertEqual(self.objects("packages"), [{"name": "shout", "version": "1.0", "system": "host"}])
        self.assertFalse(Path("/usr/bin/shout").exists())
        (self.home / "other").mkdir()
        self.refused("shout", cwd=self.home / "other")
        self.assertIn("Read-only", self.refused("echo > /usr/bin/shout"))

    def test_an_upgrade_drops_old_files_and_a_package_takes_anothers_only_if_it_replaces_that(self):
        install = "sudo apt-get install -y ./*.deb >&2; rm *.deb; "
        make_deb(self, "shout", {"usr/bin/shout": program("one"), "usr/bin/whisper": program("old")})
        self.inside(install)
        make_deb(self, "shout", {"usr/bin/shout": program("two")}, Version="2.0")
        self.assertEqual(self.inside(install + "shout; ! command -v whisper; dpkg -s shout | grep ^Version"),
                         "two\nVersion: 2.0\n")
        make_deb(self, "yell", {"usr/bin/shout": program("three")})
        self.assertIn("overwrite /usr/bin/shout, which is shout's", self.refused(install))
        make_deb(self, "yell", {"usr/bin/shout": program("three")}, Replaces="shout (<< 3)")
        self.assertEqual(self.inside(install + "shout"), "three\n")

    def test_clearing_leaves_a_live_run_its_packages_and_frees_their_room_afterwards(self):
        make_deb(self, "shout", {"usr/bin/shout": program("loud")})
        self.paddock("open", "box")
        self.paddock("exec", "box", "sudo", "dpkg", "-i", "shout.deb")
        self.assertIn("Removed 1 package.", self.paddock("packages", "clear").stdout)
        self.assertEqual((self.names(), self.paddock("exec", "box", "shout").stdout), ([], "loud\n"))
        self.refused("shout")
        self.paddock("stop", "box")
        self.wait("box")
        until(lambda: self.paddock("prune") and not list(self.state.glob("packages/*/*/*")), "the room")

    def test_a_newer_file_replaces_the_older_and_two_runs_lose_nothing_of_each_others(self):
        for name in "one", "two":
            make_deb(self, name, {f"usr/bin/{name}": program(name)})
        for run in [self.start(f"sudo apt install ./{name}.deb", "--home", "run") for name in ("one", "two")]:
            self.assertEqual(self.wait(run)["exitCode"], 0, self.logs(run))
        make_deb(self, "one", {"usr/bin/one": program("newer")}, Version="1.1")
        self.assertEqual(self.inside("one; sudo apt-get install ./one.deb >&2; one; two"),
                         "one\nnewer\ntwo\n")

    def test_a_package_replaces_nothing_and_cannot_enter_every_program(self):
        barred = ("/etc/ld.so.preload", "/etc/claude-code/managed-settings.json", "/usr/local/bin/git",
                  "/srv/x")
        make_deb(self, "bold",
                 {path[1:]: program("bold") for path in (*barred, "/usr/bin/env", "/usr/bin/bold")})
        done = self.paddock("run", "sh", "-ec", "sudo apt-get install ./bold.deb >&2; bold; env echo same; "
                            f"git --version; ls {' '.join(barred)} 2>/dev/null || true")
        self.assertRegex(done.stdout, r"\Abold\nsame\ngit version \S+\n\Z")
        self.assertRegex(done.stderr, "left out: .*/etc/ld.so.preload")

    def test_masks_and_a_workspace_stay_as_they_were(self):
        make_deb(self, "conf", {"etc/added": "added\n", "usr/share/added": "too\n"})
        look = ("cat /etc/os-release /etc/shadow /etc/resolv.conf 2>/dev/null | cksum; "
                "ls /usr/share/doc | wc -l")
        hide = "--hide", "/etc/os-release", "--hide", "/usr/share/doc"
        said = self.inside(f"{look}; sudo apt-get install ./conf.deb >&2; {look}; cat /etc/added", *hide)
        before = "".join(said.splitlines(True)[:2])
        self.assertEqual((said, before.split()[-1]), (f"{before}{before}added\n", "0"))
        self.assertEqual(self.inside(look, *hide), before)

    def test_of_its_scripts_only_the_alternatives_take_effect(self):
        script = (f"#!/bin/sh\nset -e\ntouch /etc/ran {self.work}/ran\n"
                  "update-alternatives --install /usr/bin/shout shout /usr/bin/shout-1 10\n")
        make_deb(self, "shout", {"usr/bin/shout-1": program("loud")}, script)
        self.assertEqual(self.inside("sudo apt-get install ./shout.deb >&2; shout"), "loud\n")
        self.assertFalse((self.work / "ran").exists())

    def test_anything_else_gets_a_line(self):
        for words, advice in ((["ls"], "paddock host"), ([], "apt-get install"),
                              (["sh", "-c", "true"], "no root"),
                              (["apt-get", "-y", "remove", "git"], "paddock packages clear"),
                              (["apt", "upgrade"], "only add"), (["dpkg", "-r", "git"], "only -i")):
            self.assert_one_line(self.paddock("run", "sudo", *words, status=1), advice)
        self.assert_one_line(self.paddock("packages", "add", status=2), "neither list nor clear")
        self.assert_one_line(self.paddock("run", "--package", "a b", "true", status=125), "no package's name")

    def test_a_damaged_file_a_trial_and_a_rule_install_nothing(self):
        deb = make_deb(self, "shout", {"usr/bin/shout": program("loud") * 999})
        self.assertIn("denied", self.refused("sudo apt-get install ./shout.deb",
                                             *self.policy(("exec", "sudo *", "deny"))))
        self.inside("sudo apt-get install -s ./shout.deb", "--net", "none", status=None)
        deb.write_bytes(deb.read_bytes()[:-30])
        self.refused("sudo apt-get install ./shout.deb", "--net", "none")
        self.assertEqual(self.names(), [])

    def test_a_run_that_talks_to_the_keeper_itself_gets_no_file_of_the_hosts(self):
        (self.outside / "secret").write_text("hunter2")
        (self.work / "hand.py").write_text(f"""
import json, os, socket
os.makedirs("/tmp/files/usr/share"); os.symlink("{self.outside}", "/tmp/files/usr/share/out")
os.mkfifo("/tmp/files/usr/share/pipe")
listed = os.memfd_create("list"); os.write(listed, b'{{"packages": {{"x": {{}}}}}}')
gate = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); gate.connect("/paddock/gate")
socket.send_fds(gate, [b'{{"v": 1, "type": "packages"}}'], [os.open("/tmp/files", os.O_RDONLY), listed])
print(json.loads(gate.recv(9999))["leftOut"], os.path.islink("/usr/share/out"),
      os.path.exists("/usr/share/out/secret"))
""")
        self.assertEqual(self.inside(f"{PYTHON} hand.py"), "['/usr/share/pipe'] True False\n")

    def test_a_run_with_no_workspace_has_a_layer_that_goes_with_it(self):
        deb = make_deb(self, "shout", {"usr/bin/shout": program("loud")})
        self.assertEqual(self.inside("sudo apt-get install /paddock/inbox/shout.deb >&2; shout", "--in", deb,
                                     "--mode", "scratch"), "loud\n")
        self.assertEqual(list(self.state.rglob("shout")), [])


class FromASource(SourceCase):
    def setUp(self):
        super().setUp()
        self.offer_library()
        (self.work / "main.c").write_text("#include <greet.h>\n#include <stdio.h>\nint main() "
                                          "{ puts(greet()); }\n")

    def test_an_agent_builds_a_project_with_a_dev_package_and_nobody_is_asked(self):
        self.refused(BUILD)
        said = self.inside(f"(sudo apt-get update && sudo apt-get install -y libgreet-dev) >&2; {BUILD}",
                           *AGENT)
        self.assertEqual((said, self.questions()), ("hello from the layer\n", []))
        self.assertEqual({line.split()[0] for line in self.lines()}, {"GET"})
        self.assertEqual(self.inside(BUILD, "--net", "none"), "hello from the layer\n")

    def test_a_plain_run_asks_for_the_source_as_for_any_host(self):
        self.assertIn("debs.test:80: denied", self.refused("sudo apt-get install libgreet-dev", "--no-ask"))
        self.assertEqual(self.lines(), [])

    def test_a_policys_packages_are_there_from_the_start_and_fetched_once(self):
        flags = self.policy(packages=["libgreet-dev", "git"])
        self.assertEqual(self.inside(BUILD, *flags), "hello from the layer\n")
        self.heard.clear()
        done = self.paddock("run", *flags, "sh", "-c", BUILD)
        self.assertEqual((done.stdout, done.stderr, self.lines()), ("hello from the layer\n", "", []))

    def test_a_sandboxs_first_job_waits_for_them(self):
        self.paddock("open", "box", "--package", "libgreet-dev")
        self.assertEqual(self.paddock("exec", "box", "sh", "-c", BUILD).stdout, "hello from the layer\n")

    def test_one_that_no_source_has_stops_the_run_before_its_command(self):
        done = self.paddock("run", "--package", "nosuch", "touch", "ran", status=None)
        self.assertRegex(done.stderr, "(?s)Unable to locate package nosuch.*could not be installed")
        self.assertEqual((done.returncode > 0, (self.work / "ran").exists()), (True, False))

    def test_a_system_folder_may_hold_mounts_and_the_workspace(self):
        self.offer("both", {"opt/both/tool": program("tool"), "usr/src/shop/README": "the package's\n",
                            "usr/bin/both": program("both"), "etc/both": "set\n"})
        for folder in "/usr/src", "/opt":
            subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)
        os.mkdir("/usr/src/shop")
        Path("/usr/src/shop/README").write_text("mine\n")
        use = "both; /opt/both/tool; cat /etc/both README; echo x > /usr/src/shop/made"
        for script in f"sudo apt-get install both >&2; {use}", use:
            self.assertEqual(self.inside(script, "--allow-net", "debs.test", cwd="/usr/src/shop"),
                             "both\ntool\nset\nmine\n")
        self.assertEqual(json.loads(self.paddock("packages", "--json", "-C", "/usr/src/shop").stdout)["name"],
                         "both")
