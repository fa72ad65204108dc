"""Servers for a test to reach, on loopback, and a case that has a network all of its own."""

import fcntl
import http.server
import os
import socket
import ssl
import struct
import subprocess
import sys
import threading

from harness import Case

SIOCSIFFLAGS, SIOCSIFADDR = 0x8914, 0x8916


class Server:
    """Hands each connection to `serve` on a thread, and counts them."""

    def __init__(self, case, serve, address="127.0.0.1", port=0):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.socket = socket.create_server((address, port), family=family, backlog=512)
        self.port = self.socket.getsockname()[1]
        self.arrivals = 0
        self.serve = serve
        case.addCleanup(self.socket.close)
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            try:
                client, _ = self.socket.accept()
            except OSError:
                return
            self.arrivals += 1
            threading.Thread(target=self.handle, args=(client,), daemon=True).start()

    def handle(self, client):
        with client:
            try:
                self.serve(client)
            except OSError:
                pass


def echo(client):
    while data := client.recv(1 << 16):
        client.sendall(data)


def web(folder, context=None):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    def serve(client):
        with context.wrap_socket(client, server_side=True) if context else client as stream:
            Quiet(stream, ("", 0), None, directory=folder)
    return serve


def tls_context(case, name, authority):
    """A server's, for that name. The authority's file is made if it is missing."""
    def make(path, subject, *signing):
        case.command("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                     "-nodes", "-subj", f"/CN={subject}", *signing, "-keyout", path, "-out", path)
    if not authority.exists():
        make(authority, authority.stem, "-addext", "keyUsage=keyCertSign")
    own = case.outside / f"{name}.pem"
    make(own, name, "-CA", authority, "-addext", f"subjectAltName=DNS:{name}",
         "-addext", "basicConstraints=CA:false")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own)
    return context


def free_port():
    """A server can still ask for it by number, but while this test lives the kernel hands it to nobody."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    holder.detach()
    return port


class NetworkCase(Case):
    def setUp(self):
        super().setUp()
        (self.outside / "index.html").write_text("hello\n")

    def web(self, **where):
        return Server(self, web(self.outside), **where)

    def secure_web(self):
        """For shop.test, whose authority is ca.pem in the workspace."""
        return Server(self, web(self.outside, tls_context(self, "shop.test", self.work / "ca.pem")))

    named = "--add-host", "shop.test:127.0.0.1"

    def allowed(self, port):
        return *self.named, "--allow-net", f"shop.test:{port}"


class OwnNetworkCase(NetworkCase):
    """Runs again in new namespaces, where any address can be the test's and none leads anywhere else."""

    def run(self, result=None):
        if "PADDOCK_TEST_HAS_NETWORK" in os.environ:
            return super().run(result)
        os.environ["PADDOCK_TEST_HAS_NETWORK"] = "1"
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", "--mount",
                              sys.executable, "-B", "-m", "unittest", self.id()])

    def setUp(self):
        super().setUp()
        self.env["PADDOCK_CGROUP"] = "none"
        self.aliases = 0
        self.ask_interface(SIOCSIFFLAGS, struct.pack("16sh", b"lo", 0x49))
        self.zone = {}
        self.queries = []
        for name, text in ("resolv.conf", "nameserver 127.0.0.1\n"), ("nsswitch.conf", "hosts: files dns\n"):
            (self.root / name).write_text(text)
            subprocess.run(["mount", "--bind", self.root / name, f"/etc/{name}"], check=True)
        dns = socket.socket(type=socket.SOCK_DGRAM)
        dns.bind(("127.0.0.1", 53))
        self.addCleanup(dns.close)
        threading.Thread(target=self.serve_names, args=(dns,), daemon=True).start()

    def ask_interface(self, request, fields):
        with socket.socket() as probe:
            fcntl.ioctl(probe, request, fields.ljust(40, b"\0"))

    def own(self, address):
        self.aliases += 1
        self.ask_interface(SIOCSIFADDR, struct.pack("16sHH4s", f"lo:{self.aliases}".encode(),
                                                    socket.AF_INET, 0, socket.inet_aton(address)))
        return address

    def serve_names(self, dns):
        """A name whose entry is None is never answered. Records but addresses are given as bytes."""
        while True:
            try:
                query, asker = dns.recvfrom(512)
            except OSError:
                return
            labels, at = [], 12
            while query[at]:
                labels.append(query[at + 1:at + 1 + query[at]].decode())
                at += 1 + query[at]
            name, kind = ".".join(labels), query[at + 2]
            self.queries.append(name)
            if self.zone.get(name, ()) is None:
                continue
            found = self.zone.get(name, ()) if kind not in (1, 28) else [
                socket.inet_pton(socket.AF_INET if kind == 1 else socket.AF_INET6, address)
                for address in self.zone.get(name, ()) if (":" in address) == (kind == 28)]
            header = struct.pack("!5H", 0x8180 if name in self.zone else 0x8183, 1, len(found), 0, 0)
            records = (struct.pack("!3HIH", 0xc00c, kind, 1, 0, len(data)) + data for data in found)
            dns.sendto(query[:2] + header + query[12:at + 5] + b"".join(records), asker)
