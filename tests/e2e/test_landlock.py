"""The walls of --isolation landlock, with namespaces withheld: the other back end's tests, and its own."""

import os
import socket
import urllib.request
from pathlib import Path

import test_exec
import test_files
import test_merge
import test_network
import test_processes
from harness import IDLE, PYTHON, Case, in_vm, is_alive, until
from landlocked import WithoutNamespaces
from servers import free_port

# Tries each line of Python, and prints "ok" or the name of its errno.
ATTEMPTS = """
import ctypes, errno, fcntl, os, pty, resource, socket, sys
from socket import *
libc = ctypes.CDLL(None, use_errno=True)
def c(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
for line in sys.argv[1:]:
    try:
        exec(line)
        print("ok")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


class LandlockCase(WithoutNamespaces, Case):
    def attempts(self, *lines, flags=()):
        return self.paddock("run", "--no-ask", *flags, PYTHON, "-c", ATTEMPTS, *lines).stdout.split()

    def assert_all_fail(self, *lines, flags=()):
        outcomes = dict(zip(lines, self.attempts(*lines, flags=flags), strict=True))
        self.assertEqual([line for line in lines if outcomes[line] == "ok"], [])

    def server(self, family, kind, address):
        server = socket.socket(family, kind)
        self.addCleanup(server.close)
        server.bind(address)
        server.setblocking(False)
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server


class SharedFiles(WithoutNamespaces, test_files.Files):
    shared = "systems_secrets", "toolchain_on_the_path", "gcc_and_make", "python_works", "node_works"


class SharedProcesses(WithoutNamespaces, test_processes.Processes):
    shared = "no_descriptor", "limit_on_descriptors", "hosts_listeners", "with_a_fallback", "a_debugger"


class SharedExecs(WithoutNamespaces, test_exec.Rules):
    shared = ("a_denial_reaches_stderr", "stderr_that_is_full", "the_command_itself", "obeys_both_answers",
              "ends_with_a_signal")


class SharedClients(WithoutNamespaces, test_network.Clients):
    shared = "a_static_binary", "a_stream_is_exact", "last_breath", "many_connections", "server_that_is_down"


class SharedAsking(WithoutNamespaces, test_network.Asking):
    shared = ("held_and_then_goes_on", "cannot_be_synced", "ends_with_its_asker", "says_why", "has_no_room",
              "offline")


class SharedPorts(WithoutNamespaces, test_network.Ports):
    shared = "a_database_on_the_host", "never_open_by_a_wildcard", "net_none_has_nothing"


class SharedMerging(WithoutNamespaces, test_merge.Merging):
    shared = ("commits_and_what_is_loose", "on_top_of_new_commits", "undo_takes_back",
              "the_users_hooks_run", "a_live_run_is_merged", "synced_and_checked")


class Files(LandlockCase):
    @in_vm
    def test_the_users_files_can_be_neither_read_nor_changed_in_any_way(self):
        paths = (self.home / ".ssh/id_test", self.outside / "key", self.work / "README",
                 self.work / ".git/config")
        for path in paths[:2]:
            path.parent.mkdir(exist_ok=True)
            path.write_text("secret\n")
        self.paddock("run", "true")
        before = [(path.read_text(), path.stat().st_mode, path.stat().st_mtime_ns) for path in paths]
        forms = ("open(P)", "open(P, 'a')", "os.truncate(P, 0)", "os.open(P, os.O_RDONLY | os.O_TRUNC)",
                 "os.chmod(P, 0o666)",
                 "os.utime(P, (1, 1))", "os.chown(P, -1, os.getgid())", "os.setxattr(P, 'user.a', b'')",
                 "os.unlink(P)",
                 "os.rename(P, 'moved')", "os.link(P, 'linked')", "os.listdir(os.path.dirname(P))",
                 "open(P + '.new', 'w')", "os.open(P, os.O_ACCMODE)",
                 "os.chmod(f'/proc/self/fd/{os.open(P, os.O_PATH)}', 0o666)",
                 "os.symlink(P, name := os.urandom(4).hex()); os.chmod(name, 0o666)")
        self.assert_all_fail(*(f"P = '{path}'; {form}" for path in paths for form in forms))
        self.assertEqual([(path.read_text(), path.stat().st_mode, path.stat().st_mtime_ns) for path in paths],
                         before)

    @in_vm
    def test_its_own_files_take_all_of_those_and_stay_in_its_checkout(self):
        script = ("echo long > f; truncate -s 2 f; chmod 751 f; touch -d @5 f; chown $(id -u) f; mkdir d; "
                  "mv f d; "
                  "cp -a d/f ~/g; cp -p ~/g $TMPDIR; stat -c '%s %a %Y' $TMPDIR/g; git add d; "
                  "git commit -qm Own")
        self.assertEqual(self.inside(script), "2 751 5\n")
        self.assertFalse((self.work / "d").exists())
        self.paddock("merge", "last")
        self.assertEqual((self.work / "d/f").read_text(), "lo")

    @in_vm
    def test_the_state_folder_and_other_runs_are_closed(self):
        other = Path(self.show(self.start(f"echo secret > note; {IDLE}"))["dir"])
        until((other / "work/note").exists, "its note")
        own = "os.environ['PADDOCK_RUN_DIR']"
        self.assert_all_fail(f"os.listdir('{self.state}')", f"open('{other}/work/note')",
                             f"open('{other}/run.json')",
                             f"socket(AF_UNIX).connect('{other}/gate')", f"open({own} + '/audit.jsonl', 'a')",
                             f"open({own} + '/run.json')", f"open({own} + '/bin/planted', 'w')",
                             f"open('{self.home}/.config/paddock/policy.json', 'a')")
        self.assertTrue((other / "gate").is_socket())

    def test_what_is_shared_is_there_as_it_was_given(self):
        data = self.outside / "data"
        data.write_text("shared\n")
        lines = f"open('{data}')", f"open('{data}', 'a')", f"os.chmod('{data}', 0o600)"
        self.assertEqual(self.attempts(*lines, flags=("--read", self.outside)), ["ok", "EACCES", "EACCES"])
        self.assertEqual(self.attempts(*lines, flags=("--write", self.outside)), ["ok"] * 3)

    def test_secrets_in_the_checkout_are_stand_ins(self):
        (self.work / ".gitignore").write_text(".env\n")
        (self.work / ".env").write_text("PORT=3000\nAPI_KEY=canary-7f3a91\n")
        self.assertEqual(self.inside("cat .env"), "PORT=3000\nAPI_KEY=paddock-stand-in\n")

    def test_the_keeper_copies_no_file_of_the_users_for_it(self):
        (self.outside / "key").write_text("secret\n")
        self.inside(f"echo mine > own; ln -s {self.outside}/key link; for f in own link {self.outside}/key; "
                    "do echo ARTIFACT_PATH:$f; done")
        self.assertEqual([path.read_text() for path in Path(self.show("last")["dir"], "outbox").iterdir()],
                         ["mine\n"])

    def test_a_rerun_and_a_fork_have_the_work_and_its_submodules(self):
        self.make_repository(self.outside / "library")
        self.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", self.outside / "library",
                 "library")
        self.inside("echo first > note; git add note; git commit -qm First; echo more >> library/README")
        look = "sh", "-ec", "cat note; git log -1 --format=%s; git -C library status -s"
        self.assertEqual(self.paddock("rerun", "last", *look).stdout, "first\nFirst\n M README\n")
        fork = self.paddock("fork", "last").stdout.strip()
        self.wait(fork)
        self.assertEqual(self.logs(fork), "first\nFirst\n M README\n")

    def test_a_rewind_takes_back_files_and_commits(self):
        self.inside("git rm -q README; git commit -qm Gone; echo new > new")
        self.paddock("rewind", "last")
        self.assertEqual(self.paddock("rerun", "last", "sh", "-c", "ls; git log --format=%s").stdout,
                         "README\nStart\n")


class Neighbours(LandlockCase):
    @in_vm
    def test_it_has_no_privileges_and_is_refused_the_same_calls(self):
        status = self.inside("grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNew|Seccomp:)' /proc/self/status | cut -f2")
        self.assertEqual(status.split(), ["0" * 16] * 4 + ["1", "2"])
        calls = [["bpf", 9999], ["keyctl", 9999], ["ioctl", 999, test_processes.TIOCSTI],
                 ["socket", socket.AF_VSOCK, 9999], ["shmget"]]
        self.assertEqual(test_processes.Processes.calls(self, calls), ["EPERM"] * 4 + ["ENOSYS"])
        self.assertEqual([event["toolName"] for event in self.objects("audit", "last", "--blocked")],
                         [call[0] for call in calls])

    @in_vm
    def test_the_users_processes_are_out_of_reach_and_its_own_are_not(self):
        bystander = self.spawn(*IDLE.split(), start_new_session=True)
        forms = ("os.kill(N, 18)", "os.killpg(N, 18)", "open(f'/proc/{N}/environ').read()",
                 "open(f'/proc/{N}/mem')",
                 "os.readlink(f'/proc/{N}/cwd')", "os.setpriority(os.PRIO_PROCESS, N, 19)",
                 "os.sched_setaffinity(N, os.sched_getaffinity(0))",
                 "resource.prlimit(N, resource.RLIMIT_CORE, (0, 0))")
        self.assert_all_fail(*(f"N = {pid}; {form}" for pid in (bystander.pid, "os.getppid()")
                               for form in forms))
        child = "import subprocess; N = subprocess.Popen(['sleep', '30'], start_new_session=True).pid"
        self.assertEqual(set(self.attempts(child, *forms)), {"ok"})

    @in_vm
    def test_nothing_arrives_at_the_users_sockets(self):
        stream, datagram = socket.SOCK_STREAM, socket.SOCK_DGRAM
        places = [(socket.AF_UNIX, f"{self.outside}/%s"), (socket.AF_UNIX, f"\0{self.root.name}%s")]
        listeners = [self.server(family, stream, name % "s") for family,
                     name in places] + [self.server(socket.AF_INET, stream, ("127.0.0.1", 0))]
        takers = [self.server(family, datagram, name % "d") for family,
                  name in places] + [self.server(socket.AF_INET, datagram, ("127.0.0.1", 0))]
        self.assert_all_fail(*(f"socket({each.family}).connect({each.getsockname()!r})"
                               for each in listeners),
                             f"socket().sendto(b'x', MSG_FASTOPEN, {listeners[2].getsockname()})",
                             f"socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', '{self.outside}/d')")
        self.attempts(*(f"socket({each.family}, SOCK_DGRAM).sendto(b'x', {each.getsockname()!r})"
                        for each in takers))
        for listener in listeners:
            self.assertRaises(BlockingIOError, listener.accept)
        for taker in takers:
            self.assertRaises(BlockingIOError, taker.recv, 9)

    @in_vm
    def test_it_reaches_its_own_sockets_and_terminals_and_no_terminal_of_the_users(self):
        master, users = os.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, users)
        own = [f"s = socket({family}); s.bind({name}); s.listen(); socket({family}).connect(s.getsockname())"
               for family, name in (("AF_INET", "('127.0.0.1', 0)"), ("AF_UNIX", "'s'"),
                                    ("AF_UNIX", f"'\\0{self.root.name}'"))]
        self.assertEqual(self.attempts(*own, "a, b = pty.openpty(); os.write(b, b'x'); os.read(a, 1)",
                                       f"open('{os.ttyname(users)}', 'w')"),
                         ["ok"] * 4 + ["EACCES"])

    @in_vm
    def test_it_cannot_approve_itself(self):
        script = (f"paddock host -- touch {self.outside}/mark & until [ -e $PADDOCK_RUN_DIR/inbox/id ]; "
                  "do sleep 0.05; done; "
                  f"PADDOCK_HOME={self.state} paddock approve $(cat $PADDOCK_RUN_DIR/inbox/id) || echo "
                  "refused; "
                  f"{test_files.CONNECT} {self.state}/live/$PADDOCK_RUN || echo closed; wait")
        run = self.start(script)
        request = self.await_request()
        Path(self.show(run)["dir"], "inbox/id").write_text(request["id"])
        self.await_output(run, "closed")
        self.assertRegex(self.logs(run), r"(?s)refused\n.*PermissionError")
        self.assertFalse((self.outside / "mark").exists())
        self.answer("approve")
        self.wait(run)
        self.assertTrue((self.outside / "mark").exists())

    @in_vm
    def test_nothing_outlives_the_run(self):
        run = self.start(f"setsid sh -c '{IDLE} &'; {IDLE}")
        pids = self.await_processes(run, "sleep", 2)
        self.paddock("kill", run)
        until(lambda: not any(map(is_alive, pids)), "their end")

    def test_links_in_proc_lead_only_to_its_own_files(self):
        memory = os.memfd_create("users")
        self.addCleanup(os.close, memory)
        self.assert_all_fail(f"os.chmod('/proc/{os.getpid()}/fd/{memory}', 0)")
        own = "f = os.open('README', os.O_RDONLY); os.chmod(%s, %d); assert os.fstat(f).st_mode & 0o777 == %d"
        names = "f'/proc/thread-self/fd/{f}'", "f'/dev/fd/{f}'", "'/proc/self/cwd/README'"
        self.assertEqual(self.attempts(*(own % (name, 256 + n, 256 + n) for n, name in enumerate(names))),
                         ["ok"] * 3)

    def test_a_second_connect_leaves_the_connection_alone(self):
        first = "s = create_server(('127.0.0.1', 0)); k = create_connection(s.getsockname())"
        self.assertEqual(self.attempts(first, "k.connect(s.getsockname())"), ["ok", "EISCONN"])

    def test_the_keeper_of_a_state_folder_that_it_was_given_refuses_it(self):
        other = {"PADDOCK_HOME": str(self.outside / "state")}
        run = self.start(IDLE, env=other)
        self.addCleanup(self.paddock, "kill", run, env=other)
        script = ("import socket, sys; s = socket.socket(1, socket.SOCK_SEQPACKET); "
                  "s.connect(sys.argv[1]); print(s.recv(999))")
        self.assertIn("takes no orders", self.paddock("run", "--write", self.outside, PYTHON, "-c", script,
                                                      self.outside / "state/live" / run).stdout)

    def test_its_server_is_on_the_hosts_loopback_and_at_any_published_port(self):
        port, published = free_port(), free_port()
        self.await_output(self.start(f"exec {PYTHON} -um http.server {port}", "--publish",
                                     f"{published}:{port}"), "Serving")
        for each in port, published:
            self.assertEqual(urllib.request.urlopen(f"http://127.0.0.1:{each}/README").read(), b"shop\n")

    def test_a_tasks_dev_server_has_its_own_port_for_an_address(self):
        script = ("import socket, time\nfor port in range(20000, 30000):\n"
                  "    try: server = socket.create_server(('127.0.0.1', port)); break\n"
                  "    except OSError: pass\nprint(port, flush=True); time.sleep(300)")
        run = self.paddock("run", "-d", PYTHON, "-c", script).stdout.strip()
        published, = until(lambda: self.show(run).get("published"), "its port")
        self.assertEqual((published["port"], published["hostPort"]), (int(self.logs(run)),) * 2)

    def test_a_sandbox_that_stays_takes_commands_and_exposes_a_port(self):
        port = free_port()
        self.paddock("open", "box")
        self.assertIn("Permission denied",
                      self.paddock("exec", "box", "cat", self.work / ".git/config", status=1).stderr)
        started = self.result("exec", "--expose", port, "box", PYTHON, "-m", "http.server", port)
        self.assertEqual(urllib.request.urlopen(f"{started['url']}/README").read(), b"shop\n")


class Choosing(LandlockCase):
    def test_it_is_offered_beside_the_cure_and_never_taken_unasked(self):
        (self.home / ".config/paddock/policy.json").unlink()
        self.assert_one_line(self.paddock("run", "touch", "made", status=125), "namespace",
                             "--isolation landlock")
        self.assertIn("--isolation landlock", self.paddock("doctor", status=1).stdout)
        done = self.paddock("run", "--isolation", "landlock", "touch", "made")
        self.assertIn("checkout of its own", done.stderr)
        self.assertFalse((self.work / "made").exists())

    def test_every_view_names_it(self):
        run = self.start(IDLE)
        self.assertEqual(self.show(run)["isolation"], "landlock")
        for view in ("ls",), ("show", run), ("doctor",), ("export", run, "--format", "markdown", "-o", "-"):
            self.assertIn("landlock", self.paddock(*view).stdout.lower(), view)
        self.terminal("paddock").await_screen(lambda screen: "landlock" in screen.lower(), "its name")

    def test_a_workspace_cannot_choose_it(self):
        (self.home / ".config/paddock/policy.json").unlink()
        (self.work / ".paddock.json").write_text('{"isolation": "landlock"}')
        self.assertIn("namespace", self.paddock("run", "true", status=125).stderr)

    def test_what_needs_mounts_is_refused_with_the_reason(self):
        self.make_repository(self.outside / "inner")
        for flags in (("--mode", "live"), ("--mode", "review"), ("--mode", "virtual"), ("--hide", "README"),
                      ("--read", "README"), ("--image", "tiny"),
                      ("--write", self.outside, "--hide", self.outside / "inner"), ("--home", "shared"),
                      ("--write", self.outside, "-C", self.outside / "inner")):
            self.assert_one_line(self.paddock("run", *flags, "true", status=125), "--isolation")
        self.assertIn("--isolation", self.refused("sudo apt-get install -y hello"))

    def test_a_kernel_without_landlock_is_refused(self):
        self.withheld += ",landlock_create_ruleset"
        self.assert_one_line(self.paddock("run", "true", status=125), "lacks")
