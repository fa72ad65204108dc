"""A real sshd, podman and Slurm, each with folders and a network namespace of its own. They need root."""

import contextlib
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from far import FarCase
from harness import BIN, until
from images import keep_stores_apart, make_image

RECIPES = Path(os.environ.get("PADDOCK_TEST_SOURCE", "")) / "doc/examples/machines"


def delay(port, seconds):
    """Returns a port that leads to that one, and holds each byte so long either way."""
    def start(work, *arguments):
        threading.Thread(target=work, args=arguments, daemon=True).start()

    def take(source, held):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                held.put((time.monotonic() + seconds, data))
        held.put((0, b""))

    def give(sink, held):
        with contextlib.suppress(OSError):
            while (piece := held.get())[1]:
                time.sleep(max(piece[0] - time.monotonic(), 0))
                sink.sendall(piece[1])
            sink.shutdown(socket.SHUT_WR)

    def accept():
        while True:
            near = listener.accept()[0]
            with contextlib.suppress(OSError):
                far = socket.create_connection(("127.0.0.1", port))
                for source, sink in (near, far), (far, near):
                    start(take, source, held := queue.Queue())
                    start(give, sink, held)
            near = None

    listener = socket.create_server(("127.0.0.1", 0))
    start(accept)
    return listener.getsockname()[1]


class EngineCase(FarCase):
    one_user_is_enough = True

    def run(self, result=None):
        if "PADDOCK_TEST_HAS_NETWORK" in os.environ:
            return super().run(result)
        os.environ["PADDOCK_TEST_HAS_NETWORK"] = "1"
        os.execvp("unshare",
                  ["unshare", "--net", "--mount", "--uts", sys.executable, "-B", "-m", "unittest", self.id()])

    def setUp(self):
        super().setUp()
        self.env |= {"PATH": self.env["PATH"] + ":/usr/sbin", "PADDOCK_CGROUP": "none"}
        self.command("ip", "link", "set", "lo", "up")
        self.command("mount", "-t", "tmpfs", "none", "/run")

    def serve(self, *argv):
        with open(self.outside / "servers.log", "a") as log:
            server = self.spawn(*argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.addCleanup(lambda: (server.terminate(), server.wait()))

    def assert_carries_a_task(self, recipe):
        """Returns what starting it has said."""
        done = self.on("new", "run echo far > made", machine=recipe)
        run = done.stdout.strip()
        self.on("wait", "--until", "done", run, machine=recipe)
        self.on("merge", run, machine=recipe)
        self.assertEqual((self.work / "made").read_text(), "far\n")
        self.on("stop", run, machine=recipe)
        until(lambda: [each["name"] for each in self.objects("machine")] == [recipe],
              lambda: self.objects("machine"))
        self.assertTrue(next(self.state.glob(f"returned/*/{run}.tar")).stat().st_size)
        return done.stderr


class Ssh(EngineCase):
    def setUp(self):
        super().setUp()
        home = self.add_machine("lab")
        self.paddock("machine", "rm", "lab")
        for key in "host", "user":
            self.command("ssh-keygen", "-qN", "", "-t", "ed25519", "-f", self.outside / key)
        (self.outside / "known").write_text("lab " + (self.outside / "host.pub").read_text())
        path = f"{BIN}:/usr/bin:/bin:{home}/bin"
        (self.outside / "sshd").write_text(f"""
            ListenAddress 127.0.0.1
            HostKey {self.outside}/host
            AuthorizedKeysFile {self.outside}/user.pub
            StrictModes no
            PermitUserRC no
            PidFile none
            SetEnv HOME={home} PADDOCK_HOME={home}-state PADDOCK_CGROUP=none PATH={path}""")
        os.mkdir("/run/sshd")
        self.serve("/usr/sbin/sshd", "-Def", self.outside / "sshd")
        self.paddock("machine", "add", "lab", "--", "ssh", "-F", "none", "-i", self.outside / "user", "-o",
                     f"UserKnownHostsFile={self.outside}/known", "-o", "ConnectTimeout=3", "-o",
                     "HostKeyAlias=lab", "-p", delay(22, 0.025), "root@127.0.0.1")
        until(lambda: self.objects("machine")[0]["state"] == "up", lambda: self.objects("machine"))

    def test_a_task_outlasts_a_cut_in_a_slow_network_and_is_merged(self):
        self.assertGreaterEqual(self.objects("machine")[0]["roundTripMs"], 50)
        step, flags, let_go = self.gate()
        run = self.on("new", *flags, "--name", "distant",
                      f"{step}; run paddock host true && echo far > made").stdout.strip()
        terminal = self.dashboard(130)
        terminal.expect("distant")
        self.command("ip", "link", "set", "lo", "down")
        terminal.expect("lab down", " ago")
        let_go()
        until(lambda: self.there("lab", "requests", "--json"), "its request")
        self.command("ip", "link", "set", "lo", "up")
        self.open_card(terminal)
        self.allow(terminal)
        self.on("wait", "--until", "done", run)
        self.on("merge", run)
        self.assertEqual((self.work / "made").read_text(), "far\n")


class Podman(EngineCase):
    def test_its_recipe_carries_a_task(self):
        tree = self.outside / "tree"
        for name in "usr", "etc", "tmp", "root":
            (tree / name).mkdir(parents=True)
        for name in "bin", "lib", "lib64", "sbin":
            (tree / name).symlink_to(f"usr/{name}")
        (tree / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        self.command("cp", "-a", self.home / "bin", self.home / ".config", tree / "root")
        self.command("cp", "-a", BIN, tree / "opt")
        layout = make_image(self, "box", "--config.env", "PATH=/opt:/usr/bin:/root/bin", "--config.cmd",
                            "sleep", "--config.cmd", "300", tree=tree)
        keep_stores_apart(self)
        with open(self.env["CONTAINERS_CONF"], "a") as settings:
            settings.write('[containers]\ndefault_ulimits = ["nofile=4096:4096", "nproc=1024:1024"]\n')
        # It uses no cgroup, and yet crun does not start where it sees both versions.
        if os.path.ismount("/sys/fs/cgroup/unified"):
            self.command("mount", "-t", "tmpfs", "none", "/sys/fs/cgroup/unified")
        image = self.command("podman", "pull", "-q", f"oci:{layout.name}", cwd=layout.parent).stdout.strip()
        self.command("sh", RECIPES / "podman.sh", "--cgroups=disabled", "--network=none",
                     "-v", "/usr:/usr:ro", env={"IMAGE": image})
        self.assertIn("--isolation landlock", self.assert_carries_a_task("podman"))
        self.assertEqual(self.command("podman", "ps", "-aq").stdout, "")
        until(lambda: self.command("pgrep", "-f", f"{self.root}/graph|paddock-podman-",
                                   status=None).returncode, "podman's own clearing up")


class Slurm(EngineCase):
    def test_its_recipe_waits_in_the_queue_and_carries_a_task(self):
        socket.sethostname("localhost")
        self.command("ip", "address", "add", "192.0.2.1/32", "dev", "lo")
        folder = self.outside
        (folder / "slurm.conf").write_text(f"""ClusterName=test
            SlurmctldHost=localhost(127.0.0.1)
            SlurmUser=root
            AuthInfo=socket=/run/munge.socket
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            JobAcctGatherType=jobacct_gather/none
            MpiDefault=none
            StateSaveLocation={folder}
            SlurmdSpoolDir={folder}
            NodeName=localhost NodeAddr=127.0.0.1 CPUs=1
            PartitionName=all Nodes=ALL Default=YES
            """)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        self.env["SLURM_CONF"] = str(folder / "slurm.conf")
        self.command("mungekey", "-ck", folder / "munge.key")
        self.serve("munged", "-Ff", "--key-file", folder / "munge.key", "-S", "/run/munge.socket",
                   "--pid-file", "/run/munge.pid", "--seed-file", "/run/munge.seed")
        until(Path("/run/munge.socket").exists, "munge")
        self.serve("slurmctld", "-Di")
        self.serve("slurmd", "-D")
        until(lambda: "idle" in self.command("sinfo", "-h", status=None).stdout,
              (folder / "servers.log").read_text)
        self.command("sbatch", "--output", "/dev/null", "--wrap", "sleep 4")
        self.command("sh", RECIPES / "slurm.sh", "--time", "5")
        self.assertIn("it is queued", self.assert_carries_a_task("slurm"))
        until(lambda: not self.command("squeue", "-h").stdout, "its job to end")
