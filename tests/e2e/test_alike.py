"""Calls end in a run as they do outside."""

import errno
import os
import unittest
from collections import Counter
from pathlib import Path

from harness import IDLE, PYTHON, Case, in_vm, once_is_enough, until
from workspaces import AWAIT_GO, WorkspaceCase

TRIES = int(os.environ.get("PADDOCK_TEST_TRIES", "1000"))
OTHER_GROUP = 54321


class Signals(Case):
    def setUp(self):
        super().setUp()
        self.make_repository()
        self.command("cc", "-o", "pestered", Path(__file__).with_name("pestered.c"))

    def failures(self, kind, *flags, before=""):
        return int(self.inside(f"{before} ./pestered {kind} {TRIES}", *flags, timeout=TRIES))

    @in_vm
    @once_is_enough
    def test_no_signal_makes_an_exec_fail(self):
        self.assertEqual([self.failures(kind) for kind in ("exec", "shell")], [0, 0])

    def test_no_signal_makes_a_rename_or_a_connection_fail(self):
        found = [self.failures("rename"), self.failures("rename", "--mode", "review"),
                 self.failures("socket"),
                 self.failures("connect"), self.failures("lookup")]
        self.assertEqual(found, [0] * 5)

    def test_the_storm_does_interrupt_a_program_that_goes_without_the_library(self):
        self.assertGreater(self.failures("exec", before="LD_PRELOAD="), 0)

    def test_the_gates_hold_without_the_library(self):
        rules = self.policy(("exec", "touch *", "deny"))
        self.refused("LD_PRELOAD= sh -c 'touch made'", *rules)
        self.assertFalse((self.work / "made").exists())

    def test_a_program_that_is_given_no_environment_sees_none(self):
        self.assertEqual(self.inside("env -i env; env -i A=b env"), "A=b\n")

    @once_is_enough
    def test_debuggers_and_sanitizers_work(self):
        (self.work / "bug.c").write_text("#include <stdlib.h>\n"
                                         "int main(void) { return ((char *)malloc(1))[1]; }\n")
        said = self.inside("cc -g -fsanitize=address -o checked bug.c; ./checked 2>&1 || true; "
                           "cc -g -o plain bug.c;"
                           "gdb -q -batch -ex 'break main' -ex run ./plain 2>&1; "
                           "strace -fe execve sh -c /bin/true 2>&1")
        for part in "heap-buffer-overflow", "Breakpoint 1, main ()", 'execve("/bin/true"':
            self.assertIn(part, said)


class Files(WorkspaceCase):
    def python(self, code, *flags):
        return self.paddock("run", *flags, PYTHON, "-c", f"import os, tempfile\n{code}").stdout

    def blocked(self):
        return [event["reason"] for event in self.decisions("last", "syscall")]

    @in_vm
    def test_a_temporary_file_can_replace_one_in_the_project(self):
        for mode in "review", "worktree", "live":
            said = self.python("for place in None, os.environ['HOME']:\n"
                               "    file, name = tempfile.mkstemp(dir=place)\n"
                               "    os.write(file, b'new'); os.close(file); os.replace(name, 'notes')\n"
                               "    print(open('notes').read(), os.path.exists(name))", "--mode", mode)
            self.assertEqual(said, "new False\n" * 2, mode)

    def test_in_live_mode_it_is_the_same_file_and_folders_move_in_too(self):
        said = self.python("file, name = tempfile.mkstemp(); os.replace(name, 'open'); "
                           "os.write(file, b'late')\n"
                           "os.rename(tempfile.mkdtemp(), 'folder'); os.rename('src/a.c', '/tmp/a')\n"
                           "print(os.listdir('src'), open('/tmp/a').read())")
        self.assertEqual((said, self.read("open")), ("['deep'] a\n\n", "late"))
        self.assertTrue((self.work / "folder").is_dir())

    def test_where_a_wall_must_show_it_is_listed_with_the_cure(self):
        said = self.python("file, name = tempfile.mkstemp()\ntry: os.replace(name, 'open')\n"
                           "except OSError as error: print(error.errno)", "--mode", "review")
        self.assertEqual(int(said), errno.EXDEV)
        self.assertIn("TMPDIR", self.blocked()[0])

    def test_crossing_mounts_moves_nothing_that_is_pinned_hidden_or_read_only(self):
        (self.outside / "given").write_text("given")
        before = self.read(".git/config")
        said = self.python("open('/tmp/x', 'w').close()\n"
                           "for call, old, new in [(os.rename, '/tmp/x', '.git/config'), (os.rename, "
                           "'.git', '/tmp/git'),"
                           "(os.rename, '/tmp/x', '.git/hooks/pre-commit'), (os.link, '.git/config', "
                           "'/tmp/config'),"
                           "(os.rename, 'src', '/tmp/src'), (os.link, 'src/a.c', '/tmp/a.c'),"
                           f"(os.rename, '{self.outside}/given', 'given'), (os.link, "
                           f"'{self.outside}/given', 'given')]:\n"
                           "    try: call(old, new); print(old, new)\n    except OSError: pass",
                           "--read", self.outside, "--hide", "src/a.c", "--no-ask")
        self.assertEqual((said, self.read(".git/config")), ("", before))

    def test_a_folder_does_not_leave_its_pins_and_stand_ins_behind(self):
        self.make_repository(self.work / "vendor/lib")
        (self.work / "vendor/.env").write_text("API_KEY=dummy-1234567890\n")
        said = self.python("os.rename('vendor', 'other'); os.mkdir('/tmp/x')\n"
                           "for target in '/tmp/y', '.git/y', os.environ['HOME'] + '/y':\n"
                           "    try: os.rename('other', target)\n"
                           "    except OSError as error: print(error.errno)",
                           "--allow-net", "example.org")
        self.assertEqual(said, f"{errno.EXDEV}\n" * 3)

    def test_a_local_clone_works_in_every_mode(self):
        for mode in "review", "worktree", "live":
            self.assertEqual(self.inside("git clone -q --local . copy; git -C copy log --format=%s", "--mode",
                                         mode),
                             "More\nStart\n", mode)

    def test_another_id_is_not_permitted(self):
        said = self.python("for call in (lambda: os.chown('notes', 4321, -1), lambda: os.chown('notes', -1, "
                           "4321),\n"
                           "             lambda: os.setuid(4321), lambda: os.setresgid(4321, 4321, 4321)):\n"
                           "    try: call()\n    except OSError as error: print(error.errno)")
        self.assertEqual(said, f"{errno.EPERM}\n" * 4)
        self.assertIn("only your user and your main group", self.blocked()[0])

    def test_a_file_with_an_access_list_is_copied(self):
        self.host("setfacl -m u:4321:r notes")
        self.inside("cp -a notes copy")
        self.assertEqual(self.read("copy"), self.read("notes"))
        self.assertIn("access list", self.blocked()[0])

    def test_an_apply_and_a_rewind_keep_an_access_list(self):
        before = self.host("chmod 600 notes; setfacl -m u:4321:rw notes; getfacl notes")
        self.paddock("apply", self.change("echo more >> notes"))
        self.assertEqual((self.host("getfacl notes"), self.read("notes")[-5:]), (before, "more\n"))
        run = self.start(f"echo again >> notes; echo up; {IDLE}")
        self.await_output(run, "up")
        self.paddock("rewind", run, "--to", "0")
        self.assertEqual((self.host("getfacl notes"), self.read("notes")[-5:]), (before, "more\n"))

    def test_an_archive_of_another_owner_unpacks(self):
        self.host("tar --owner 4321 --group 4321 -cf ../src.tar src; mv ../src.tar .; rm -r src")
        self.assertEqual(self.inside("tar -xf src.tar; cat src/a.c"), "a\n")

    def test_a_rename_that_fails_leaves_those_who_stand_in_the_folder(self):
        said = self.python("os.makedirs('full/x'); os.chdir('src'); top = os.path.dirname(os.getcwd())\n"
                           "for target in 'full', 'notes', 'absent/x', 'src/deep/x':\n"
                           "    try: os.rename(f'{top}/src', f'{top}/{target}')\n"
                           "    except OSError as error: print(error.errno, open('a.c').read().strip())",
                           "--mode", "review")
        codes = errno.ENOTEMPTY, errno.ENOTDIR, errno.ENOENT, errno.EINVAL
        self.assertEqual(said.splitlines(), [f"{code} a" for code in codes])

    def test_one_who_stands_in_a_folder_of_the_runs_own_moves_with_it(self):
        said = self.python("top = os.getcwd(); os.mkdir('src/new'); os.chdir('src/new')\n"
                           "os.rename(f'{top}/src', f'{top}/lib')\n"
                           "print(os.path.relpath(os.getcwd(), top), open('../a.c').read())", "--mode",
                           "review")
        self.assertEqual(said, "lib/new a\n\n")


class Groups(WorkspaceCase):
    def setUp(self):
        super().setUp()
        self.group = OTHER_GROUP if os.getuid() == 0 else next(
            (group for group in os.getgroups() if group != os.getgid()), None)
        if self.group is None:
            raise unittest.SkipTest("the user is in one group only")

    @in_vm
    def test_files_of_another_group_can_be_changed_and_keep_it(self):
        self.host(f"chgrp -R {self.group} .; chmod 640 notes")
        for flags in (), ("--no-checkpoints",):
            run = self.change("echo more >> notes; chmod +x src/a.c; echo c >> src/deep/c.c; git add .",
                              *flags)
            self.assertEqual(set(self.changed(run)), {"notes", "src/a.c", "src/deep/c.c"})
            self.assertEqual(list((self.state / "runs" / run).glob("**/regrouped")), [])
            self.paddock("apply", run)
            notes = (self.work / "notes").stat()
            self.assertEqual((notes.st_gid, notes.st_mode & 0o777), (self.group, 0o640))
            self.host("git checkout -q HEAD .; git clean -qf; chmod 640 notes")
            self.host(f"chgrp -R {self.group} .")


class Borrowed(WorkspaceCase):
    def clone(self, *flags):
        self.git("clone", "-q", *flags, self.work, self.home / "clone")
        self.origin, self.work = self.work, self.home / "clone"

    def check_every_mode(self):
        for mode in "review", "worktree", "live":
            self.mode = mode
            run = self.change(f"git log --format=%s; echo {mode} >> notes; git commit -qam {mode}")
            self.assertEqual(self.logs(run), "More\nStart\n", mode)
            self.assertIn(f"+{mode}", self.paddock("diff", run).stdout)
            if mode == "review":
                self.paddock("apply", run)
                self.assertIn("review", self.git("log", "--format=%s", "--branches"))
                self.git("checkout", "-q", ".")

    def test_objects_that_are_borrowed_come_along_read_only(self):
        self.clone("--shared")
        self.check_every_mode()
        self.refused(f"touch {self.origin}/.git/objects/x || cat {self.origin}/notes")
        self.assertIn("depends on it", self.paddock("why", "last", self.origin / ".git/objects").stdout)

    def test_so_do_those_that_are_borrowed_in_turn_by_a_relative_path(self):
        self.git("clone", "-q", "--shared", self.work, self.home / "middle")
        self.work = self.home / "middle"
        self.clone("--shared")
        (self.work / ".git/objects/info/alternates").write_text("../../../middle/.git/objects\n")
        self.check_every_mode()

    def test_hooks_and_settings_that_lie_elsewhere_come_along(self):
        self.host("mkdir ~/hooks; printf '#!/bin/sh\\necho hooked' > ~/hooks/pre-commit; chmod +x ~/hooks/*;"
                  "printf '[user]\\nname=Included\\n[github]\\ntoken=dummy-secret' > ~/more; "
                  "git config include.path ~/more")
        for setting in ("git config core.hooksPath ~/hooks",
                        "git config --unset core.hooksPath; rm -r .git/hooks; ln -s ~/hooks .git"):
            self.host(setting)
            for mode in "review", "worktree", "live":
                said = self.inside("git commit -q --allow-empty -m x 2>&1; git log -1 --format=%an; "
                                   "git config github.token || true", "--mode", mode)
                self.assertEqual(said, "hooked\nIncluded\n", (setting, mode))

    def test_a_run_cannot_have_another_repository_brought_to_the_next(self):
        private = self.home / "private"
        self.make_repository(private)
        look = f"ls {private}/.git/objects || ls {private}/.git/refs"
        plant = (f"echo {private}/.git/objects > .git/objects/info/alternates;"
                 f"ln -s {private}/.git/refs .git/rr-cache")
        run = self.start(f"{plant}; echo up; {AWAIT_GO}")
        self.await_output(run, "up")
        self.assertIn("another run could have made", self.refused(look))
        self.let_go(run)
        self.wait(run)
        self.refused(look)
        self.inside("mkdir -p store/pack store/info; echo $PWD/store > .git/objects/info/alternates")
        for plant in (f"echo {private}/.git/objects > store/info/alternates",
                      f"rm -r store; ln -s {private}/.git/objects store"):
            self.inside(plant)
            self.refused(look)

    def test_nor_a_file_that_its_settings_include(self):
        (self.home / "notes").write_text("[dear]\n\tdiary = private\n")
        self.host("rm -rf .git")
        run = self.start(f"git init -q; git config include.path {self.home}/notes; echo up; {AWAIT_GO}")
        self.await_output(run, "up")
        self.assertIn("another run could have written", self.refused("git config dear.diary"))


class Input(Case):
    def test_each_byte_of_a_pipe_goes_to_one_of_two_commands(self):
        self.paddock("open", "box")
        said = self.command("sh", "-c", "seq 100000 | { exec 3<&0; paddock exec box cat <&3 > one & "
                            "paddock exec box cat > two; wait; }; cat one two").stdout
        self.assertEqual(Counter(said), Counter("".join(f"{n}\n" for n in range(1, 100001))))

    def test_one_that_does_not_read_keeps_nothing_from_the_other(self):
        self.paddock("open", "box")
        read, write = os.pipe()
        os.write(write, b"all\n")
        os.close(write)
        self.addCleanup(os.close, read)
        self.spawn("paddock", "exec", "box", "sh", "-c", f"touch up; {IDLE}", stdin=read)
        until((self.work / "up").exists, "the first")
        self.assertEqual(self.paddock("exec", "box", "cat", stdin=read).stdout, "all\n")
