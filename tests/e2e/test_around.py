"""Virtual mode, --disk, --rootfs, --device and the outbox."""

import hashlib
import json
import os
import re
import resource
import shutil
import sys
from pathlib import Path

from harness import IDLE, Case, in_vm
from workspaces import AWAIT_GO

MIB = 1 << 20


def listed(name, text):
    return {"path": name, "size": len(text), "sha256": hashlib.sha256(text.encode()).hexdigest()}


class Virtual(Case):
    @in_vm
    def test_its_cap_is_exact_and_shared_by_all_its_folders(self):
        said = self.inside("for f in a /tmp/b ~/c; do head -c 1M /dev/zero > $f; done; "
                           "head -c 2M /dev/zero > /dev/shm/d || stat -c %s /dev/shm/d",
                           "--mode", "virtual", "--disk", "4M")
        self.assertEqual(int(said), MIB)

    def test_it_leaves_nothing_on_disk(self):
        run = self.start(f"for f in a /tmp/b /var/tmp/c ~/d; do echo hunter$((1+1)) > $f; done; "
                         f"echo up; {IDLE}", "--mode", "virtual")
        self.await_output(run, "up")
        self.assertEqual(self.command("grep", "-rlD", "skip", "hunter2", self.root, status=1).stdout, "")
        self.paddock("kill", run)
        self.assertFalse({"work", "home", "tmp"} & set(os.listdir(self.state / "runs" / run)))

    def test_a_cap_that_memory_cannot_hold_is_refused(self):
        self.assert_one_line(self.paddock("run", "--mode", "virtual", "--disk", "1G", "--memory", "1G",
                                          "true",
                                          status=125), "512")


class Disk(Case):
    def test_a_run_that_writes_too_much_is_ended(self):
        (self.work / "old").write_bytes(b"x" * 8 * MIB)
        for mode in "live", "scratch", "review":
            self.assertEqual(self.inside("echo x > small; sleep 0.3; echo ok", "--mode", mode, "--disk",
                                         "4M"),
                             "ok\n")
            run = self.start(f"for f in a b /tmp/c; do head -c 2M /dev/zero > $f; done; {IDLE}",
                             "--mode", mode, "--disk", "4M")
            self.assertEqual(self.wait(run)["endReason"], "disk")
            self.assertEqual(self.events(run, "limit")[0]["limit"], "disk")

    def test_one_file_cannot_pass_it(self):
        done = self.paddock("run", "--disk", "1M", "sh", "-c", "head -c 20M /dev/zero > big", status=None)
        self.assertIn("--disk", done.stderr)
        self.assertEqual((self.work / "big").stat().st_size, MIB)


class Image(Case):
    def setUp(self):
        super().setUp()
        self.image = self.outside / "image"
        for folder in "usr/bin", "etc", "home":
            (self.image / folder).mkdir(parents=True)
        (self.image / "bin").symlink_to("usr/bin")
        (self.image / "etc/os-release").write_text("ID=tiny\n")
        for name in "sh", "cat", "id", "ls":
            program = shutil.which(name)
            shutil.copy(program, self.image / "usr/bin")
            for library in re.findall(r"(/\S+) \(0x", self.command("ldd", program).stdout):
                (self.image / library[1:]).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(library, self.image / library[1:])

    @in_vm
    def test_the_system_is_the_images_and_the_workspace_the_users(self):
        said = self.inside("cat /etc/os-release; ls /usr/bin; id -un >/tmp/name; echo x > made",
                           "--rootfs", self.image)
        self.assertEqual(said.split(), ["ID=tiny", "cat", "id", "ls", "sh"])
        self.assertEqual((self.work / "made").read_text(), "x\n")
        self.assertIn("Read-only", self.refused("echo x > /usr/bin/new", "--rootfs", self.image))
        self.paddock("run", "--rootfs", self.image, "git", status=127)

    def test_host_commands_work_from_inside_it(self):
        flags = self.policy(("host", "echo *", "allow"), files={"rootfs": str(self.image)})
        self.assertEqual(self.inside("paddock host echo out; ls /usr/bin/cat", *flags,
                                     "--env", "ASAN_OPTIONS=detect_leaks=0"), "out\n/usr/bin/cat\n")

    def test_its_links_do_not_bring_the_hosts_files(self):
        (self.outside / "secret").write_text("hunter2")
        (self.image / "peek").symlink_to(self.outside / "secret")
        self.assertIn("No such file", self.refused("cat /peek", "--rootfs", self.image))

    def test_a_folder_that_is_no_image_is_refused(self):
        self.assert_one_line(self.paddock("run", "--rootfs", self.outside, "true", status=125),
                             "no bin or usr")
        self.assert_one_line(self.paddock("run", "--rootfs", "nowhere", "true", status=125), "nowhere")


class Devices(Case):
    def test_one_that_is_named_is_there_and_works(self):
        usual = self.inside("ls /dev").split()
        spare = [path
                 for path in map(Path, ("/dev/fuse", "/dev/net/tun", "/dev/kvm", "/dev/autofs", "/dev/kmsg"))
                 if path.is_char_device() and path.parts[2] not in usual]
        device = spare[0] if spare else Path("/dev/zero")
        said = self.inside(f"stat -c %t:%T {device}", "--device", device)
        self.assertEqual(said, self.command("stat", "-c", "%t:%T", device).stdout)
        self.assertIn("--device", self.paddock("why", "last", device).stdout)
        self.assertEqual(self.inside("head -c 2 /dev/zero", "--device", "/dev/zero"), "\0\0")

    def test_what_is_no_device_or_leads_out_is_refused(self):
        for path, reason in (sys.executable, "no device"), ("/dev", "past its walls"), ("/dev/no", "No such"):
            self.assert_one_line(self.paddock("run", "--device", path, "true", status=125), reason)


class Outbox(Case):
    def test_it_is_listed_however_the_run_ends(self):
        script = "cd /paddock/outbox; mkdir d; printf b > d/b; printf a > a; mkfifo f; ln -s /etc/passwd l"
        expected = [listed("a", "a"), listed("d/b", "b")]
        for ending, flags in ("true", ()), (IDLE, ("--timeout", "1s")):
            done = self.paddock("run", "--json", *flags, "sh", "-c", f"{script}; {ending}", status=None)
            self.assertEqual(json.loads(done.stdout)["outbox"], expected)
        run = self.start(f"{script}; echo up; {IDLE}")
        self.await_output(run, "up")
        self.assertEqual(self.show(run)["outbox"], expected)
        self.paddock("kill", run)
        self.assertEqual(self.wait(run)["outbox"], expected)
        self.assertRegex(self.paddock("show", run).stdout, f"d/b.*{expected[1]['sha256'][:12]}")

    def test_a_line_on_stdout_adds_a_file(self):
        script = ("printf one > /tmp/r; printf two > r; printf 'ARTIFACT_'; sleep 0.1; echo PATH:/tmp/r; "
                  "printf own > /paddock/outbox/r; echo ARTIFACT_PATH:r; echo say ARTIFACT_PATH:/etc/passwd; "
                  "echo ARTIFACT_PATH:/etc/group >&2")
        for flags in ("--mode", "virtual"), ("--isolation", "full"):
            self.assertIn("ARTIFACT_PATH:r\n", self.inside(script, *flags))
            self.assertEqual(self.show("last")["outbox"],
                             [listed("2-r", "one"), listed("3-r", "two"), listed("r", "own")])

    def test_a_copy_that_was_cut_short_leaves_nothing_behind(self):
        (self.work / "long").write_bytes(bytes(MIB))
        run = self.start(f"echo up; {AWAIT_GO}; echo ARTIFACT_PATH:long")
        self.await_output(run, "up")
        shown = self.show(run)
        folder = Path(shown["dir"])
        resource.prlimit(shown["keeperPid"], resource.RLIMIT_FSIZE, (100_000, 100_000))
        (folder / "inbox/go").touch()
        self.assertEqual((self.wait(run).get("outbox", []), list(folder.glob("*.draft"))), ([], []))
        self.assertIn("too large", self.events(run, "artifact")[0]["reason"])

    def test_such_a_line_reaches_only_plain_files_that_the_run_sees(self):
        (self.outside / "secret").write_text("hunter2")
        (self.work / ".env").write_text("hunter2")
        self.inside(f"ln -s {self.outside}/secret link; mkfifo pipe; for p in {self.outside}/secret link "
                    "pipe /dev/zero /proc/self/environ /proc/1/root/etc/passwd .env; "
                    "do echo ARTIFACT_PATH:$p; done", "--hide", ".env")
        self.assertEqual([each for each in self.show("last")["outbox"] if each["size"]], [])
        self.assertGreaterEqual(sum("reason" in each for each in self.events("last", "artifact")), 6)
