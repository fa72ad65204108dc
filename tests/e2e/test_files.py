import os
import socket
from pathlib import Path

from harness import PYTHON, Case, in_vm

CONNECT = f"{PYTHON} -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'"


class Files(Case):
    def secret(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("secret\n")
        return path

    def test_the_workspace_is_writable_at_its_own_path_by_the_same_user(self):
        self.assertEqual(self.inside("pwd; id -u; echo made > new"), f"{self.work}\n{os.geteuid()}\n")
        self.assertEqual((self.work / "new").read_text(), "made\n")

    @in_vm
    def test_the_home_and_other_folders_are_absent(self):
        for path in self.secret(self.home / ".ssh/id_test"), self.secret(self.outside / "key"):
            (self.work / "link").symlink_to(path)
            self.refused(f"cat {path} || cat link || cat /proc/1/root{path} || cat ../../..{path}")
            self.inside(f"mkdir -p {path.parent}; echo changed > {path}")
            self.assertEqual(path.read_text(), "secret\n")
            (self.work / "link").unlink()

    @in_vm
    def test_the_system_is_mounted_read_only(self):
        script = ("import os, sys; print([p for p in sys.argv[1:] "
                  "if not os.statvfs(p).f_flag & os.ST_RDONLY])")
        paths = ["/", "/usr", "/etc", "/sys", "/dev", "/dev/null", "/paddock/bin/paddock",
                 "/paddock/inbox", "/tmp"] + ["/proc/sys"] * (os.geteuid() == 0)
        self.assertEqual(self.paddock("run", PYTHON, "-c", script, *paths).stdout, "['/tmp']\n")

    def test_the_systems_secrets_cannot_be_read(self):
        self.assertEqual(self.inside("cat /etc/shadow /etc/gshadow 2>/dev/null | wc -c"), "0\n")

    def test_only_harmless_devices_are_there(self):
        self.assertEqual(self.inside("ls /dev").split(),
                         "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero".split())
        self.assertEqual(self.inside("echo x > /dev/null; echo out > /dev/stdout"), "out\n")

    @in_vm
    def test_temporary_files_work_and_are_private(self):
        name = f"/tmp/{self.root.name}-literal"
        script = "cat > $(mktemp) <<END\nx\nEND\nfor d in /var/tmp /dev/shm /run; do touch $d/f; done"
        self.inside(f"{script}; echo x > {name}")
        self.assertFalse(Path(name).exists())
        self.inside(f"test ! -e {name} -a ! -e /dev/shm/f -a ! -e /var/tmp/f")
        self.assertEqual(list(self.state.glob("runs/*/tmp")), [])

    def test_the_private_home_is_kept_for_each_workspace(self):
        self.inside("echo kept > ~/note")
        self.assertEqual(self.inside("echo $HOME; cat ~/note"), f"{self.home}\nkept\n")
        self.refused("cat ~/note", "-C", self.outside)
        self.assertFalse((self.home / "note").exists())

    def test_a_link_left_in_the_private_home_does_not_lead_a_later_mount_astray(self):
        self.secret(self.home / "data/deep/file")
        self.inside(f"ln -s {self.outside} ~/data")
        self.assertEqual(self.inside("cat ~/data/deep/file", "--read", "~/data/deep"), "secret\n")
        self.assertEqual(list(self.outside.iterdir()), [])

    def test_scratch_mode_starts_empty_and_is_kept(self):
        self.secret(self.work / "file")
        script = f"ls -A; test ! -e {self.work}/file; echo kept > result; touch ~/note"
        self.assertEqual(self.inside(script, "--mode", "scratch"), "")
        self.assertEqual((Path(self.show("last")["workspace"]) / "result").read_text(), "kept\n")
        self.refused("cat ~/note", "--mode", "scratch")

    def test_read_and_write_share_a_path(self):
        path = self.secret(self.outside / "data")
        self.assertEqual(self.inside(f"cat {path}", "--read", self.outside), "secret\n")
        self.assertIn("Read-only", self.refused(f"echo x > {path}", "--read", self.outside))
        self.inside(f"echo changed > {path}", "--write", path)
        self.assertEqual(path.read_text(), "changed\n")

    def test_a_share_is_reached_by_the_link_that_named_it(self):
        self.secret(self.outside / "data")
        (self.home / "link").symlink_to("../outside")
        self.assertEqual(self.inside("cat ~/link/data", "--read", self.home / "link"), "secret\n")

    def test_read_makes_part_of_the_workspace_read_only(self):
        self.secret(self.work / "vendor/file")
        self.refused("echo x > vendor/file", "--read", "vendor")

    @in_vm
    def test_hide_empties_files_and_folders_and_they_stay_put(self):
        hidden = [self.secret(self.work / name) for name in (".env", "conf/keys/a", "conf/token")]
        flags = ["--hide", ".env", "--hide", "conf/keys", "--hide", "conf/token"]
        self.assertEqual(self.inside("cat .env conf/token; ls -A conf/keys", *flags), "")
        for attempt in ("echo x > .env", "rm .env", "mv .env moved", "ln .env moved",
                        "touch conf/keys/b", "mv conf moved"):
            self.refused(attempt, *flags)
        self.assertEqual([path.read_text() for path in hidden], ["secret\n"] * 3)

    def test_the_inbox_is_a_read_only_copy_and_the_outbox_is_kept(self):
        self.secret(self.outside / "task.txt")
        self.secret(self.outside / "folder/nested")
        flags = ["--in", self.outside / "task.txt", "--in", self.outside / "folder"]
        self.refused("echo x > /paddock/inbox/task.txt", *flags)
        self.inside("cd /paddock; cat inbox/task.txt inbox/folder/nested > outbox/answer", *flags)
        folder = Path(self.show("last")["dir"])
        self.assertEqual((folder / "outbox/answer").read_text(), "secret\n" * 2)

    def test_paddocks_own_files_are_absent_even_inside_the_workspace(self):
        self.state = self.work / "deep/state"
        self.env.update(PADDOCK_HOME=str(self.state), XDG_CONFIG_HOME=str(self.work / "config"))
        self.secret(self.work / "config/paddock/themes/mine.json")
        self.assertEqual(self.inside("find deep/state config/paddock -mindepth 1"), "")
        self.refused("mv deep moved || touch deep/state/x || touch config/paddock/x")
        self.assert_one_line(self.paddock("run", "--read", self.state / "runs", "true", status=125),
                             "Paddock's own")

    def listen(self, path):
        listener = socket.socket(socket.AF_UNIX)
        self.addCleanup(listener.close)
        listener.bind(str(path))
        listener.listen()
        listener.setblocking(False)
        return listener

    @in_vm
    def test_no_connection_arrives_at_a_socket_that_the_run_must_not_see(self):
        (self.work / "hidden").mkdir()
        paths = [self.outside / "s", self.home / "s", self.work / "hidden/s", self.work / "agent"]
        for path in paths:
            listener = self.listen(path)
            self.refused(f"{CONNECT} {path}", "--hide", "hidden", env={"SSH_AUTH_SOCK": str(paths[3])})
            self.assertRaises(BlockingIOError, listener.accept)
        listener = self.listen(self.work / "open")
        self.inside(f"{CONNECT} open")
        listener.accept()[0].close()

    def test_a_folder_that_holds_a_container_engines_socket_is_not_shared(self):
        self.listen(self.outside / "docker.sock")
        env = {"XDG_RUNTIME_DIR": str(self.outside)}
        done = self.paddock("run", "--read", self.outside, "true", env=env, status=125)
        self.assert_one_line(done, "docker.sock")
        self.inside(f"{CONNECT} {self.outside}/docker.sock", "--read", self.outside / "docker.sock",
                    env=env)

    def test_a_toolchain_on_the_path_comes_along_read_only_without_its_settings(self):
        prefix = self.home / "tools/v1"
        self.secret(prefix / "etc/npmrc")
        self.secret(prefix / "lib/data")
        (prefix / "bin").mkdir()
        (prefix / "bin/tool").write_text('#!/bin/sh\ncat "${0%/*}/../lib/data"\n')
        (prefix / "bin/tool").chmod(0o755)
        env = {"PATH": f"{prefix}/bin:{self.home}:{self.env['PATH']}"}
        self.secret(self.home / "diary")
        self.assertEqual(self.paddock("run", "tool", env=env).stdout, "secret\n")
        self.refused(f"cat {prefix}/etc/npmrc || cat ~/diary || touch {prefix}/bin/new", env=env)

    def test_gcc_and_make_work(self):
        (self.work / "hello.c").write_text('#include <stdio.h>\nint main(void) { puts("hi"); }\n')
        self.assertEqual(self.inside("make -s hello CC=gcc; ./hello"), "hi\n")

    def test_python_works_with_threads_and_processes(self):
        script = ("import concurrent.futures as f, multiprocessing as m; "
                  "print(m.Pool(2).map(abs, [-1]), f.ThreadPoolExecutor().submit(abs, -2).result())")
        self.assertEqual(self.paddock("run", "python3", "-c", script).stdout, "[1] 2\n")
        self.assertEqual(self.show("last")["blocked"], 0)

    def test_node_works(self):
        script = ("require('fs').promises.writeFile('f', 'hi').then(() => "
                  "console.log(require('child_process').execSync('cat f').toString()))")
        self.assertEqual(self.paddock("run", "node", "-e", script).stdout, "hi\n")
        self.assertEqual(self.show("last")["blocked"], 0)
