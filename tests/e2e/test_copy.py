"""cp."""

import filecmp
import os

from harness import in_vm, once_is_enough, until
from service import ServiceCase


class Copies(ServiceCase):
    @once_is_enough
    def test_a_file_of_200_mb_goes_in_and_out_unchanged(self):
        self.open("--mode", "scratch", "--memory", "100M")
        block = os.urandom(1_000_000 - 4)
        with open(self.outside / "big", "wb") as big:
            for number in range(200):
                big.write(number.to_bytes(4, "big") + block)
        self.assertEqual(self.objects("cp", self.outside / "big", "box:a/b/big")[0]["size"], 200_000_000)
        self.paddock("cp", "box:a/b/big", self.outside / "back")
        self.assertTrue(filecmp.cmp(self.outside / "big", self.outside / "back", shallow=False))

    @in_vm
    def test_several_go_at_once_with_a_result_for_each(self):
        self.open("--mode", "scratch", key="a:b")
        odd = "a b\n\udcff"
        (self.work / "tree/empty").mkdir(parents=True)
        (self.work / "tree" / odd).write_bytes(b"\0\xff")
        (self.work / "tree/link").symlink_to("/etc/passwd")
        (self.work / "tool").write_text("")
        (self.work / "tool").chmod(0o755)
        results = self.objects("cp", "tool", "none", "tree", "a:b:in", status=1)
        self.assertEqual([(each["source"][:8], each["ok"]) for each in results],
                         [("tool", True), ("none", False), ("tree/a b", True), ("tree/lin", False)])
        self.paddock("cp", "a:b:in/tool", "a:b:in/tree", "back")
        self.assertEqual(sorted(str(path.relative_to(self.work / "back"))
                                for path in self.work.glob("back/**/*")),
                         ["tool", "tree", f"tree/{odd}", "tree/empty"])
        self.assertEqual((self.work / "back/tree" / odd).read_bytes(), b"\0\xff")
        self.assertTrue(os.access(self.work / "back/tool", os.X_OK))
        (self.work / "back/tool").chmod(0o600)
        self.paddock("cp", "a:b:in/tool", "back")
        self.assertEqual((self.work / "back/tool").stat().st_mode & 0o777, 0o600)

    def test_dots_and_links_cannot_leave_the_sandbox(self):
        secret = self.outside / "secret"
        secret.write_text("hunter2")
        (self.work / "new").write_text("new")
        self.open()
        self.shell(f"ln -s {secret} file; ln -s {self.outside} folder; mkfifo pipe")
        for path in "file", "folder/secret", "../../outside/secret", secret, f"/proc/1/root{secret}", "pipe":
            self.paddock("cp", f"box:{path}", self.root / "got", status=1)
            self.paddock("cp", "new", f"box:{path}", status=None)
            self.paddock("exec", "box", "rm", "-f", secret)
            self.assertEqual((secret.read_text(), (self.root / "got").exists()), ("hunter2", False))
        for words in ("file", "box:/tmp/x"), ("box:new", "file"), ("box:new", "folder/x"):
            self.assert_one_line(self.paddock("cp", *words, status=1), "a link that the run could have made")
        self.assertEqual(os.listdir(self.outside), ["secret"])

    def test_pins_and_masks_cannot_be_got_round_by_it(self):
        self.make_repository()
        (self.work / ".env").write_text("hunter2")
        self.open("--hide", ".env")
        self.shell("ln -s .env data; ln -s .git/hooks/pre-commit result; mkdir -p /tmp/out/.git/hooks; "
                   "touch /tmp/out/.git/hooks/pre-commit /tmp/out/fine")
        self.paddock("cp", "data", "box:/tmp/got", status=1)
        self.paddock("cp", "box:/tmp/out/fine", "result", status=1)
        self.assert_one_line(self.paddock("cp", "box:/tmp/out/.", ".", status=1), "git's own")
        self.assertEqual([(self.work / name).exists() for name in ("fine", ".git/hooks/pre-commit")],
                         [True, False])

    def test_a_file_that_becomes_a_link_meanwhile_is_not_followed(self):
        (self.outside / "secret").write_text("hunter2")
        (self.work / "file").touch()
        self.open()
        self.paddock("pause", "box")
        copier = self.spawn("paddock", "cp", "file", "box:/tmp/got")
        self.assertIn("paused", copier.stderr.readline())
        (self.work / "file").unlink()
        (self.work / "file").symlink_to(self.outside / "secret")
        self.paddock("resume", "box")
        self.assertEqual((copier.wait(), self.shell("cat /tmp/got || true")), (1, ""))

    def test_a_file_that_does_not_fit_leaves_the_old_one(self):
        self.open("--mode", "virtual", "--disk", "1M")
        (self.work / "big").write_bytes(bytes(2 << 20))
        self.shell("echo old > big")
        self.assert_one_line(self.paddock("cp", "big", "box:", status=1), "No space")
        until(lambda: self.shell("ls -A; cat big") == "big\nold\n", "the old file alone")

    def test_rules_on_tools_and_paths_hold(self):
        self.open(*self.policy({"on": "tool", "match": "read", "regex": r"\.pem$", "action": "deny"},
                               tools={"write": "workspace"}))
        self.shell("echo x > key.pem; ln -s key.pem alias; ln -s /tmp/new astray")
        self.assert_one_line(self.paddock("cp", "box:alias", "got", status=1), "denied")
        self.assert_one_line(self.paddock("cp", "key.pem", "box:astray", status=1), "outside the workspace")

    def test_misuse_gets_one_line(self):
        self.open()
        self.open("--mode", "scratch", key="box:1")
        for words, status, part in [(("a", "box:1:b"), 1, "could mean"), (("box:a", "-"), 2, "stream"),
                                    (("a", "b"), 2, "one side"), (("box:a", "box:b"), 2, "one side"),
                                    (("a",), 2, "a destination"), (("a", "bix:b"), 1, '"box"'),
                                    (("box:none", "b"), 1, "no such file")]:
            self.assert_one_line(self.paddock("cp", *words, status=status), part)
