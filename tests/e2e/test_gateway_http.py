"""The gateway as an HTTP peer, between a client and a server that both say just what a test tells them."""

import gzip
import hashlib
import queue
import re
from pathlib import Path

from harness import IDLE, PATIENCE, PYTHON, Case, once_is_enough, until
from servers import Server

KEY = "sk-live/0123456789+abcdef"
FINE = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nfine\n"
MIB = 1 << 20

# Joins its stdin and stdout to the gateway, until that hangs up.
CLIENT = """
import os, socket, threading, urllib.parse
gateway = socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(os.environ["SHOP_URL"]).port))
def send():
    while data := os.read(0, 1 << 16):
        gateway.sendall(data)
threading.Thread(target=send, daemon=True).start()
while data := gateway.recv(1 << 16):
    os.write(1, data)
os._exit(0)
"""


def request(*headers, line="GET /v1/a HTTP/1.1"):
    return "\r\n".join([line, "Host: gateway", *headers, "", ""]).encode()


def post(*headers):
    return request(*headers, line="POST /v1/a HTTP/1.1")


def read_head(stream):
    """Its lines, each followed by a bar."""
    return b"".join(iter(lambda: stream.readline().rstrip(b"\r\n") + b"|", b"|"))


class Http(Case):
    def serve(self, talk):
        """Returns the flags of a run whose key is for a server that calls talk(reader, send)."""
        def handle(client):
            with client.makefile("rb") as reader:
                talk(reader, client.sendall)
        self.server = Server(self, handle)
        self.env["SHOP_KEY"] = KEY
        return self.policy(credentials=[{"env": "SHOP_KEY", "urlEnv": "SHOP_URL",
                                         "url": f"http://127.0.0.1:{self.server.port}/v1"}])

    def answering(self, *answers):
        """A server that gives these answers in turn, and then hangs up."""
        self.heard = []

        def talk(reader, send):
            for answer in answers:
                if head := read_head(reader):
                    self.heard.append(head)
                    send(answer)
        return self.serve(talk)

    def say(self, flags, said):
        return self.paddock("run", *flags, PYTHON, "-c", CLIENT, input=said, text=False).stdout

    def client(self, flags):
        return self.spawn("paddock", "run", *flags, PYTHON, "-c", CLIENT, text=False, bufsize=0)

    def complaint(self):
        return self.events("last", "net.end")[0].get("reason")

    def test_what_a_server_might_misread_is_refused(self):
        flags = self.answering(FINE)
        for said in [post("Content-Length: 1", "Transfer-Encoding: chunked"),
                     post("Content-Length: 1", "Content-Length: 2"), post("Content-Length: -1"),
                     post("Transfer-Encoding: gzip"), request("X(Y): 1"), request("X: 1\x012"),
                     request(line="trace /v1 HTTP/1.1"), request(line="GET /v1/\x01 HTTP/1.1"),
                     request("X: " + "x" * MIB)]:
            self.assertRegex(self.say(flags, said), rb"\AHTTP/1.1 (400|431|501) ", said[:99])
            self.assertIn("not sound HTTP", self.complaint(), said[:99])
        self.assertEqual(self.heard, [])

    def test_a_body_with_a_broken_chunk_never_ends_at_the_server(self):
        bodies = queue.Queue()
        flags = self.serve(lambda reader, _: bodies.put(reader.read()))
        said = post("Transfer-Encoding: chunked") + b"2\r\nab\r\nno size\r\n"
        self.assertRegex(self.say(flags, said), rb"\AHTTP/1.1 400 ")
        self.assertRegex(bodies.get(timeout=PATIENCE), rb"\r\nab\r\n\Z")

    def test_requests_sent_ahead_are_each_judged_and_answered_in_turn(self):
        said = b"".join(request(line=f"GET {to} HTTP/1.1") for to in ("/v1/a%20b?c=%2F&d", "/v1/a", "/admin"))
        out = self.say(self.answering(FINE, FINE, FINE), said)
        self.assertEqual(re.findall(rb"HTTP/1.1 (\d+)", out), [b"200", b"200", b"403"])
        self.assertEqual([head.split()[1] for head in self.heard], [b"/v1/a%20b?c=%2F&d", b"/v1/a"])

    def test_nothing_follows_the_head_of_an_answer_that_has_no_body(self):
        for method, status in ("HEAD", 200), ("GET", 204), ("GET", 304):
            for framing in "Transfer-Encoding: chunked\r\n", "Content-Length: 5\r\n", "":
                flags = self.answering(f"HTTP/1.1 {status} Fine\r\n{framing}\r\n".encode())
                head, _, rest = self.say(flags, request(line=f"{method} /v1/a HTTP/1.1")).partition(
                    b"\r\n\r\n")
                self.assertEqual((int(head.split()[1]), rest), (status, b""), framing)

    def test_a_body_is_asked_for_only_if_its_request_passes(self):
        expect = "Expect: 100-continue", "Content-Length: 2", "Connection: close"
        flags = self.serve(lambda reader, send: read_head(reader) and reader.read(2) == b"ab" and send(FINE))
        self.assertRegex(self.say(flags, request(*expect, line="PUT /admin HTTP/1.1")), rb"\AHTTP/1.1 403 ")
        client = self.client(flags)
        client.stdin.write(post(*expect))
        self.assertEqual(read_head(client.stdout), b"HTTP/1.1 100 Continue|")
        client.stdin.write(b"ab")
        self.assertRegex(client.stdout.read(), rb"(?s)\AHTTP/1.1 200 .*fine\n\Z")

    def test_a_request_streams(self):
        lines = queue.Queue()
        client = self.client(self.serve(lambda reader, _: [lines.put(line) for line in reader]))
        client.stdin.write(post("Transfer-Encoding: chunked"))
        for word in b"one\n", b"two\n":
            client.stdin.write(b"4\r\n%s\r\n" % word)
            until(lambda: lines.get(timeout=PATIENCE) == word, word)

    @once_is_enough
    def test_long_bodies_pass_through_little_memory(self):
        def talk(reader, send):
            read_head(reader)
            send(FINE)
            read_head(reader)
            taken = sum(len(reader.read(MIB)) for _ in range(64))
            send(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % taken + bytes(taken))
            reader.read()

        def peak():
            return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{gateway}/status").read_text())[1]) * 1024

        client = self.client(self.serve(talk))
        client.stdin.write(request())
        read_head(client.stdout)
        self.assertEqual(client.stdout.readline(), b"fine\n")
        _, gateway = self.await_processes("last", "paddock-gateway", 2)
        before, left = peak(), 64 * MIB
        client.stdin.write(post(f"Content-Length: {left}") + bytes(left))
        self.assertIn(b"Content-Length: %d|" % left, read_head(client.stdout))
        while left and (piece := client.stdout.read(4096)):
            left -= len(piece)
        self.assertEqual(left, 0)
        self.assertLess(peak() - before, 16 * MIB)

    @once_is_enough
    def test_an_answer_that_unpacks_to_much_arrives_whole(self):
        body = b"".join(b"%d\n" % line * 20_000 for line in range(200)) + bytes(100 * MIB)
        packed = gzip.compress(body)
        head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n"
        flags = self.answering(head + b"Content-Length: %d\r\n\r\n%s" % (len(packed), packed),
                               head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
                               % (len(packed), packed))
        self.assertEqual(self.inside("curl -sS $SHOP_URL $SHOP_URL | sha1sum", *flags).split()[0],
                         hashlib.sha1(body * 2).hexdigest())

    def test_answers_of_every_shape_share_a_connection(self):
        flags = self.answering(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + FINE,
                               b"HTTP/1.1 204 No Content\r\nX-Empty:\r\nX-Folded: a\r\n b\r\n\r\n",
                               b"HTTP/1.1 304 Not Modified\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n\r\n",
                               b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
                               b"HTTP/1.1 200 OK\r\nContent-Length: 77\r\n\r\n",
                               b"HTTP/1.0 200 OK\r\n\r\nto the end")
        out = self.inside("curl -sSi $SHOP_URL/[1-4] --next -sSI $SHOP_URL --next -sSi $SHOP_URL", *flags)
        self.assertEqual(re.findall(r"HTTP/1.1 (\d+)", out), ["200", "204", "304", "200", "200", "200"])
        self.assertRegex(out, r"(?s)fine\n.*X-Empty: *\nX-Folded: a b\n.*a=1\nSet-Cookie: b=2\n"
                              r".*Content-Length: 77\n.*Connection: close\n.*to the end\Z")
        self.assertEqual((self.server.arrivals, self.complaint()), (1, None))

    def test_an_answer_that_comes_before_the_request_has_ended_is_passed_on(self):
        for status in b"413 Too Large", b"200 OK":
            def talk(reader, send):
                read_head(reader)
                send(b"HTTP/1.1 %s\r\nContent-Length: 5\r\n\r\nearly" % status)
                reader.read()
            said = post(f"Content-Length: {16 * MIB}", "Connection: close") + bytes(16 * MIB)
            self.assertRegex(self.say(self.serve(talk), said), rb"(?s)\AHTTP/1.1 %s .*early\Z" % status[:3])

    def test_an_answer_that_is_cut_short_looks_it(self):
        for framing in b"Content-Length: 9\r\n\r\nhalf", b"Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n":
            flags = self.answering(b"HTTP/1.1 200 OK\r\n" + framing)
            self.assertEqual(self.inside("curl -s $SHOP_URL", *flags, status=18), "half")
            self.assertIn(f"127.0.0.1:{self.server.port}: ", self.complaint())

    def test_a_server_that_gives_no_usable_head_is_a_bad_gateway(self):
        too_long = b"HTTP/1.1 200 OK\r\n" + b"X: %s\r\n" % (b"x" * 999) * 200 + b"\r\n"
        for answer in b"", b"SSH-2.0\r\n\r\n", too_long:
            self.assertRegex(self.say(self.answering(answer), request()),
                             rb"(?s)\AHTTP/1.1 502 .*X-Should-Retry: true.*paddock_gateway", answer[:20])

    def test_either_side_hanging_up_ends_the_other_without_complaint(self):
        self.assertRegex(self.say(self.answering(FINE), request()), rb"fine\n\Z")
        self.assertIsNone(self.complaint())

        def talk(reader, send):
            read_head(reader)
            send(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                send(b"more\n" * 1000)
        run = self.start(f"curl -s $SHOP_URL | head -1; {IDLE}", *self.serve(talk))
        self.assertNotIn("reason", until(lambda: self.events(run, "net.end"), "the end")[0])
