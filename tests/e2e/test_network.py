"""Real clients, with no proxy settings, against servers of the test's own."""

import os
import shutil
import socket
import subprocess

from harness import IDLE, PYTHON, in_vm, once_is_enough, until
from servers import NetworkCase, Server, echo, free_port

STATIC_CLIENT = r"""
#include <netdb.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct addrinfo *found, hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM,
                                     .ai_flags = AI_ADDRCONFIG};
    int fd = getaddrinfo(argv[1], argv[2], &hints, &found) ? -1 : socket(AF_INET, SOCK_STREAM, 0);
    char word[6];
    return fd < 0 || connect(fd, found->ai_addr, found->ai_addrlen) || write(fd, "static", 6) != 6 ||
           read(fd, word, 6) != 6 || write(1, word, 6) != 6;
}
"""


class Clients(NetworkCase):
    @in_vm
    def test_curl_reaches_an_allowed_name_and_the_journal_has_its_bytes(self):
        port = self.web().port
        sizes = self.inside(f"curl -sSo page -w '%{{size_request}} %{{size_header}}' shop.test:{port}",
                            *self.allowed(port)).split()
        self.assertEqual((self.work / "page").read_text(), "hello\n")
        decision, = self.decisions("last", "net")
        end, = self.events("last", "net.end")
        self.assertEqual((decision["action"], decision["by"], decision["input"]),
                         ("allow", "rule", {"host": "shop.test", "port": port}))
        self.assertEqual([end[key] for key in ("toolCallId", "address", "bytesSent", "bytesReceived")],
                         [decision["toolCallId"], "127.0.0.1", int(sizes[0]), int(sizes[1]) + 6])

    def test_curl_node_and_python_speak_tls(self):
        port = self.secure_web().port
        url = f"https://shop.test:{port}/"
        script = f"""curl -sS --cacert ca.pem {url}
            NODE_EXTRA_CA_CERTS=ca.pem node -e 'fetch("{url}").then(r => r.text()).then(console.log)'
            SSL_CERT_FILE=ca.pem {PYTHON} -c 'import urllib.request as u; print(u.urlopen("{url}").read())'"""
        self.assertEqual(self.inside(script, "--read", "ca.pem", *self.allowed(port)),
                         "hello\nhello\n\nb'hello\\n'\n")

    def test_a_static_binary_connects(self):
        port = Server(self, echo).port
        self.command("cc", "-static", "-w", "-x", "c", "-o", "client", "-", input=STATIC_CLIENT)
        self.assertEqual(self.inside(f"./client shop.test {port}", *self.allowed(port)), "static")

    def test_git_clones_over_https(self):
        self.make_repository(self.outside / "origin")
        self.git("update-server-info", cwd=self.outside / "origin")
        port = self.secure_web().port
        self.inside(f"GIT_SSL_CAINFO=$PWD/ca.pem git clone -q https://shop.test:{port}/origin/.git copy",
                    *self.allowed(port))
        self.assertEqual((self.work / "copy/README").read_text(), "shop\n")

    def test_git_clones_over_ssh(self):
        self.make_repository(self.outside / "origin")
        self.command("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", "key")
        (self.outside / ".ssh").mkdir(mode=0o700)
        shutil.copy(self.work / "key.pub", self.outside / ".ssh/authorized_keys")
        (self.outside / "passwd").write_text(f"dev:x:1000:1000::{self.outside}:/bin/sh\n")
        self.command("dropbearkey", "-t", "ed25519", "-f", self.outside / "host-key")
        daemon = ["bwrap", "--unshare-user", "--uid", "1000", "--gid", "1000", "--dev-bind", "/", "/",
                  "--ro-bind", self.outside / "passwd", "/etc/passwd",
                  shutil.which("dropbear", path="/usr/sbin:/usr/bin"), "-is", "-r", self.outside / "host-key"]
        port = Server(self, lambda client: subprocess.run(daemon, stdin=client, stdout=client)).port
        self.inside("GIT_SSH_COMMAND='ssh -F none -i key -o StrictHostKeyChecking=no "
                    "-o UserKnownHostsFile=/dev/null' "
                    f"git clone -q ssh://dev@shop.test:{port}{self.outside}/origin copy", "--read", "key",
                    *self.allowed(port))
        self.assertEqual((self.work / "copy/README").read_text(), "shop\n")

    @in_vm
    def test_a_stream_is_exact_both_ways_and_half_closing_passes_through(self):
        port = Server(self, echo).port
        script = f"""if True:
            import os, socket, threading
            data = os.urandom(20_000_000)
            link = socket.create_connection(("shop.test", {port}))
            threading.Thread(target=lambda: (link.sendall(data), link.shutdown(socket.SHUT_WR))).start()
            print(link.makefile("rb").read() == data)"""
        self.assertEqual(self.paddock("run", *self.allowed(port), PYTHON, "-c", script).stdout, "True\n")
        end, = self.events("last", "net.end")
        self.assertEqual((end["bytesSent"], end["bytesReceived"]), (20_000_000, 20_000_000))

    def test_idle_connections_use_up_none_of_the_users_quota_of_pipes(self):
        port = Server(self, lambda client: (client.sendall(bytes(8_000_000)), client.recv(1))).port
        run = self.start(f"""echo ready; until [ -e go ]; do sleep .02; done; exec {PYTHON} -uc 'if True:
            import socket, time
            links = [socket.create_connection(("shop.test", {port})) for _ in range(8)]
            print(sum(len(link.makefile("rb").read(8_000_000)) for link in links))
            time.sleep(600)'""", *self.allowed(port))
        held = f"/proc/{self.show(run)['keeperPid']}/fd"

        def count_pipes():
            return self.command("ls", "-l", held, status=None).stdout.count("pipe:")
        self.await_output(run, "ready")
        before = count_pipes()
        (self.work / "go").touch()
        self.await_output(run, "64000000")
        until(lambda: count_pipes() == before, "the pipes to close")

    def test_what_a_run_sends_with_its_last_breath_arrives(self):
        heard = []
        port = Server(self, lambda client: heard.append(client.makefile().read())).port
        self.paddock("run", *self.allowed(port), "bash", "-c", f"echo bye > /dev/tcp/shop.test/{port}")
        self.assertEqual(until(lambda: heard, "the words"), ["bye\n"])

    def test_many_connections_at_once_from_threads_and_either_family(self):
        server = Server(self, echo)
        script = f"""if True:
            import socket, concurrent.futures as futures
            address = socket.gethostbyname("shop.test")
            def talk(n):
                link = socket.socket(socket.AF_INET6 if n % 2 else socket.AF_INET)
                link.connect(("::ffff:" * (n % 2) + address, {server.port}))
                link.sendall(b"%d" % n)
                return link, int(link.recv(9))
            print([n for _, n in futures.ThreadPoolExecutor(100).map(talk, range(200))] == [*range(200)])"""
        done = self.paddock("run", *self.allowed(server.port), PYTHON, "-c", script)
        self.assertEqual((done.stdout, server.arrivals), ("True\n", 200))

    def test_a_server_that_is_down_is_explained_and_is_no_denial(self):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            port = closed.getsockname()[1]
            self.assertIn("Connection refused\n502", self.inside(
                f"curl -sw '%{{http_code}}' shop.test:{port}", *self.allowed(port)))
        self.assertIn("refused", self.events("last", "net.end")[0]["reason"])
        self.assertEqual(self.show("last")["blocked"], 0)


class Asking(NetworkCase):
    @in_vm
    def test_a_connection_is_held_and_then_goes_on(self):
        server = self.web()
        run = self.start(f"curl -sS shop.test:{server.port}", *self.named)
        request = self.await_request()
        self.assertEqual([request[key] for key in ("kind", "toolName", "input", "askedBy")],
                         ["net", "shop.test", {"host": "shop.test", "port": server.port}, "sh > curl"])
        self.assertEqual(server.arrivals, 0)
        self.paddock("approve", request["id"])
        self.assertEqual((self.wait(run)["exitCode"], self.logs(run)), (0, "hello\n"))
        self.assertEqual(self.decisions(run, "net")[0]["by"], "human")

    def test_a_held_connection_does_not_stall_an_event_loop(self):
        run = self.start("node -e 'fetch(\"http://shop.test/\").then(r => console.log(r.status)); "
                         "setTimeout(() => fs.watch(\".\", () => console.log(\"alive\")).unref(), 0)'")
        request = self.await_request()
        until(lambda: (self.work / "poke").touch() or "alive" in self.logs(run), "the loop to turn")
        self.paddock("deny", request["id"])
        self.await_output(run, "403")

    def test_a_yes_that_cannot_be_synced_connects_nothing(self):
        server = self.web()
        self.command(*self.without("EIO", "fdatasync"), "paddock", "run", "-d", "--no-checkpoints",
                     *self.named,
                     "curl", "-s", f"shop.test:{server.port}")
        self.answer("approve")
        self.wait("last")
        self.assertIn("cannot sync", self.logs("last"))
        self.assertEqual(server.arrivals, 0)

    def test_identical_requests_merge_and_one_answer_serves_all(self):
        server = self.web()
        fetch = f"curl -s shop.test:{server.port}"
        run = self.start(f"{fetch} & first=$!; until [ -e more ]; do sleep 0.05; done; {fetch} & {fetch} & "
                         f"until [ -e less ]; do sleep 0.05; done; kill $first; wait; {fetch}", *self.named)
        first = self.await_request()["id"]
        for sign, askers in ("more", 3), ("less", 2):
            (self.work / sign).touch()
            until(lambda: [(each["id"], each["askers"]) for each in self.objects("requests")]
                  == [(first, askers)], f"{askers} askers")
        self.paddock("approve", first)
        self.await_output(run, "hello\nhello\n")
        self.assertNotEqual(self.answer("deny")["id"], first)
        self.assertEqual(server.arrivals, 2)

    @once_is_enough
    def test_a_request_ends_with_its_asker_or_its_time(self):
        run = self.start(f"curl -s shop.test; curl -s other.test; {IDLE}", "--ask-timeout", "3s")
        self.await_request()
        os.kill(self.await_processes(run, "curl")[0], 15)
        self.await_output(run, "other.test:80: denied: nobody answered within 3s")
        self.assertEqual([each["by"] for each in self.decisions(run, "net")], ["sandbox", "timeout"])

    def test_a_flood_is_bounded_and_leaves_room_for_other_kinds(self):
        script = ("import socket, os\n"
                  "held = [socket.create_connection((f'h{n}.test', 80)) for n in range(60)]"
                  "; os.system('paddock host true')")
        run = self.paddock("run", "-d", PYTHON, "-c", script).stdout.strip()
        self.assertEqual([each["kind"] for each in self.await_requests(count=17)], ["net"] * 16 + ["host"])
        self.assertEqual(self.show(run)["blocked"], 44)

    def test_a_denial_says_why_in_the_clients_own_protocol(self):
        rules = self.policy(("net", "*.test:*", "deny", "not today"))
        for client in ("curl -s shop.test", "ssh -F none dev@shop.test", "psql -h shop.test -U dev",
                       "redis-cli -h shop.test ping", "bash -c 'cat < /dev/tcp/shop.test/25'",
                       "bash -c 'cat < /dev/tcp/shop.test/3306'"):
            # With no stderr of the client's to write on, only the protocol can have carried it.
            said = self.paddock("run", *rules, "sh", "-c", f"{client} 2>&1 | tr -d '\\0\\377'").stdout
            self.assertRegex(said, r"\A[\s\S]*(paddock: shop.test:\d+: denied: not today)", client)
            self.assertEqual(said.startswith("paddock"), client.startswith("curl"), said)

    def test_where_the_protocol_has_no_room_the_reason_goes_to_stderr(self):
        run = self.start("curl -sS https://shop.test")
        self.answer("deny", "--reason", "use the mirror")
        self.wait(run)
        self.assertRegex(self.logs(run), "shop.test:443: denied: use the mirror\n.*access denied")
        said = self.refused("bash -c 'exec 3<>/dev/tcp/shop.test/99; echo anybody there >&3; cat <&3'",
                            "--no-ask")
        self.assertRegex(said, "shop.test:99: denied.*\n.*reset")

    def test_offline_overrules_every_allow(self):
        server = self.web()
        self.assertIn("offline", self.inside(f"curl -s shop.test:{server.port}", "--policy", "offline",
                                             *self.allowed(server.port)))
        self.assertEqual((server.arrivals, self.show("last")["blocked"]), (0, 1))


class Ports(NetworkCase):
    def serve_inside(self, word, *flags, address="127.0.0.1"):
        (self.work / word).mkdir()
        (self.work / word / "index.html").write_text(word)
        run = self.start(f"exec {PYTHON} -u -m http.server -b {address} -d {word} 3000", *flags)
        self.await_output(run, "Serving")
        return run

    def fetch(self, port):
        return self.command("curl", "-s", f"127.0.0.1:{port}").stdout

    @in_vm
    def test_two_runs_each_serve_port_3000_and_the_host_reaches_both(self):
        chosen = free_port()
        self.serve_inside("one", "--publish", f"{chosen}:3000")
        other = self.serve_inside("two", "--publish", "0:3000", "--net", "none", address="::1")
        published, = self.show(other)["published"]
        self.assertEqual((self.fetch(chosen), self.fetch(published["hostPort"])), ("one", "two"))
        with open("/proc/net/tcp") as table:
            bound = {row[1] for row in map(str.split, table) if row[3] == "0A"}
        self.assertEqual({each for each in bound if each.endswith(f":{chosen:04X}")},
                         {f"0100007F:{chosen:04X}"})

    def test_a_port_is_added_to_a_live_run_and_closes_with_it(self):
        run = self.serve_inside("late")
        port = self.objects("publish", run, "0:3000")[0]["hostPort"]
        self.assertEqual(self.fetch(port), "late")
        self.assert_one_line(self.paddock("publish", run, f"{port}:3000", status=1), "in use")
        self.assertIn("refused", self.fetch(self.objects("publish", run, "0:3001")[0]["hostPort"]))
        self.paddock("kill", run)
        self.command("curl", "-s", f"127.0.0.1:{port}", status=7)

    def test_a_port_that_is_taken_stops_the_launch(self):
        done = self.paddock("run", "--publish", self.web().port, "touch", "ran", status=125)
        self.assert_one_line(done, "in use", "HOSTPORT:")
        self.assertEqual((os.listdir(self.work), self.objects("ls", "--all")), ([], []))

    def test_a_database_on_the_host_is_reached_by_flag_or_by_request(self):
        port = free_port()
        # Debian's redis-tools has the server too, under the name of one of its modes.
        (self.outside / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
        self.spawn(self.outside / "redis-server", "--port", port, "--bind", "127.0.0.1", "--save", "")
        until(lambda: self.command("redis-cli", "-p", port, "set", "k", "v", status=None).returncode == 0,
              "the database")
        self.assertEqual(self.inside(f"redis-cli -p {port} get k", "--reach", port, "--no-ask"), "v\n")
        run = self.start(f"redis-cli -p {port} get k")
        self.assertEqual(self.answer("approve")["input"], {"host": "localhost", "port": port})
        self.await_output(run, "v\n")

    @in_vm
    def test_the_hosts_loopback_is_never_open_by_a_wildcard_or_a_default(self):
        server = self.web()
        rules = self.policy(("net", "*:*", "allow"), defaults={"net": "allow"})
        self.inside("for to in localhost 127.0.0.1 0.0.0.0 [::1] [::ffff:127.0.0.1]; do "
                    f"! curl -s $to:{server.port}; done", *rules, "--no-ask")
        self.assertEqual(server.arrivals, 0)
        self.assertGreaterEqual(self.show("last")["blocked"], 5)

    def test_the_runs_own_ports_and_closed_ones_ask_nobody(self):
        server = self.web()
        script = f"""if True:
            import socket
            own = socket.create_server(("127.0.0.1", {server.port}))
            socket.create_connection(("localhost", {server.port})).send(b"!")
            print(own.accept()[0].recv(1), socket.socket().connect_ex(("127.0.0.1", 1)))"""
        self.assertEqual(self.paddock("run", PYTHON, "-c", script).stdout, "b'!' 111\n")
        self.assertEqual((self.decisions("last", "net"), server.arrivals), ([], 0))

    def test_net_none_has_nothing_and_net_host_has_everything(self):
        server = self.web()
        self.refused(f"curl -s 127.0.0.1:{server.port}", "--net", "none")
        self.assertEqual((server.arrivals, self.show("last")["net"], self.show("last")["blocked"]),
                         (0, "none", 0))
        self.assertEqual(self.inside(f"curl -s 127.0.0.1:{server.port}", "--net", "host"), "hello\n")
        self.assert_one_line(self.paddock("run", "--net", "host", "--policy", "offline", "true"),
                             "do not apply")
        self.assert_one_line(self.paddock("run", "--net", "none", "--reach", "80", "true", status=125),
                             "--reach would do nothing")
