"""Registries, git and a forge in a network of the test's own, under an authority that its user trusts."""

import base64
import hashlib
import io
import json
import re
import subprocess
import tarfile
import zipfile
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler

from forge import Pulls
from servers import OwnNetworkCase, Server, tls_context

PUBLIC = "11.0.0.7"
AGENT = "--agent", "claude"


@dataclass
class Heard:
    host: str
    method: str
    path: str
    headers: Message
    body: bytes


class Listener(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def read_body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while "Transfer-Encoding" in self.headers and (size := int(self.rfile.readline(), 16) + 2):
            body += self.rfile.read(size)[:-2]
            if size == 2:
                break
        return body


class Handler(Listener):
    wbufsize = 1 << 16

    def do_GET(self):
        """A site returns a body, or a status, a body and headers; or None once it has answered by itself."""
        heard = Heard(self.headers["Host"], self.command, self.path, self.headers, self.read_body())
        self.server.heard.append(heard)
        heard.handler = self
        answer = self.server.sites[heard.host.lower().rstrip(".")](heard)
        if answer is None:
            return
        status, body, *headers = answer if isinstance(answer, tuple) else (200, answer)
        body = body if isinstance(body, bytes) else (body if isinstance(body, str)
                                                     else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers[0] if headers else {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body if self.command != "HEAD" else b"")

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET


class SitesCase(OwnNetworkCase):
    def setUp(self):
        super().setUp()
        self.heard, self.sites, self.contexts = [], {}, {}
        self.authority = self.home / "company.pem"
        first = self.contexts[None] = tls_context(self, "nameless.test", self.outside / "company.pem")
        first.sni_callback = lambda stream, name, _: setattr(stream, "context",
                                                             self.contexts.get(name, first))
        self.authority.write_text(self.command("openssl", "x509", "-in", self.outside / "company.pem").stdout)
        self.env |= {"SSL_CERT_FILE": str(self.authority), "NODE_EXTRA_CA_CERTS": str(self.authority)}

        def serve(client):
            with first.wrap_socket(client, server_side=True) as stream:
                Handler(stream, ("", 0), self)
        self.secure = Server(self, serve, self.own(PUBLIC), 443)
        self.plain = Server(self, lambda client: Handler(client, ("", 0), self), PUBLIC, 80)

    def paddock(self, *argv, **options):
        """With AGENT, the shell is started as that agent would be."""
        if argv[0] == "run" and AGENT[0] in argv:
            agent = self.outside / "agent/bin/claude"
            agent.parent.mkdir(parents=True, exist_ok=True)
            if not agent.exists():
                agent.write_text('#!/bin/sh\nwhile [ $# -gt 2 ]; do shift; done\nexec sh "$@"\n')
                agent.chmod(0o755)
            argv = [agent if word == "sh" else word for word in argv]
        return super().paddock(*argv, **options)

    def site(self, name, answer=lambda heard: "fine\n", authority="company"):
        self.zone[name] = [PUBLIC]
        self.contexts[name] = tls_context(self, name, self.outside / f"{authority}.pem")
        self.sites[name] = answer

    def settings(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def lines(self, host=None):
        return [f"{each.method} {each.path}" for each in self.heard if host in (None, each.host)]

    def blocked(self, run="last"):
        return self.objects("audit", run, "--filter", "event:decision action:deny")

    def questions(self, run="last"):
        return self.events(run, "request")

    def assert_nowhere(self, secret, *texts):
        """Neither in those, nor in anything that Paddock keeps."""
        kept = [path.read_bytes() for path in self.state.rglob("*") if path.is_file()
                and not path.is_symlink()]
        for text in *kept, *(each.encode() for each in texts):
            self.assertNotIn(secret.encode(), text)


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


def guarded(login, site):
    """A site that wants that Authorization header."""
    def answer(heard):
        if heard.headers["Authorization"] == login:
            return site(heard)
        return 401, {"error": "who are you?"}, {"WWW-Authenticate": 'Basic realm="shop"'}
    return answer


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def npm_registry(host, name):
    manifest = {"name": name, "version": "1.0.0"}
    tarball = archive({"package/package.json": json.dumps(manifest),
                       "package/index.js": "console.log('installed')"})
    dist = {"tarball": f"https://{host}/{name}/-/it-1.0.0.tgz", "shasum": hashlib.sha1(tarball).hexdigest()}

    def answer(heard):
        if heard.path.endswith(".tgz"):
            return tarball
        if heard.method == "GET" and heard.path.replace("%2f", "/") == f"/{name}":
            return {"name": name, "dist-tags": {"latest": "1.0.0"},
                    "versions": {"1.0.0": manifest | {"dist": dist}}}
        return {} if heard.method != "GET" else (404, {})
    return answer


def python_files(heard):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as packed:
        packed.writestr("tally.py", "print('installed')")
        packed.writestr("tally-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tally\nVersion: 1.0\n")
        packed.writestr("tally-1.0.dist-info/WHEEL",
                        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        packed.writestr("tally-1.0.dist-info/RECORD", "")
    return wheel.getvalue()


def python_index(files):
    def answer(heard):
        if not heard.path.endswith("/simple/tally/"):
            return 404, ""
        link = f'<a href="https://{files}/f/tally-1.0-py3-none-any.whl">tally</a>'
        return 200, link, {"Content-Type": "text/html"}
    return answer


def git_server(folder):
    """Git's own, for the bare repositories in that folder."""
    def answer(heard):
        path, _, query = heard.path.partition("?")
        said = subprocess.run(["git", "http-backend"], input=heard.body, capture_output=True, env={
            "PATH": "/usr/bin:/bin", "GIT_PROJECT_ROOT": folder, "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "dev",
            "REQUEST_METHOD": heard.method, "PATH_INFO": path, "QUERY_STRING": query,
            "CONTENT_TYPE": heard.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": heard.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": heard.headers.get("Git-Protocol", "")}).stdout
        head, _, body = said.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), body, headers
    return answer


class ForgeApi(Pulls):
    def __call__(self, heard):
        if not heard.path.endswith("/graphql"):
            return []
        asked = json.loads(heard.body)
        named = re.search(r"(?:query|mutation) (\w+)", asked["query"])
        return {"data": self.query(named and named[1], asked.get("variables") or {})}
