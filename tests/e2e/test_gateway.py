"""Credentials: the run has a stand-in, and only the one server gets the key."""

import base64
import gzip
import json
import shutil
import threading
import urllib.parse
from pathlib import Path

from harness import BIN, IDLE, Case, descendants
from servers import Server, tls_context
from sites import Listener

KEY = "sk-live/0123456789+abcdef"
CURL = 'curl -sS -H "Authorization: Bearer $SHOP_KEY"'


class Api(Listener):
    def do_GET(self):
        self.server.heard.append((self.command, self.path, self.headers, self.read_body()))
        path, _, query = self.path.partition("?")
        if path == "/v1/packed":
            body = gzip.compress(f"it is {KEY}".encode())
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s"
                             % (len(body), body))
            return
        pieces = {"/v1/echo": ["it is ", KEY[:9], KEY[9:]], "/v1/stream": ["first\n", None, "second\n"]}
        self.send_response(307 if path == "/v1/away" else 200)
        self.send_header("Location", query)
        self.send_header("X-Seen", self.headers.get("Authorization", ""))
        self.send_header(*("Content-Length", 5) if self.command == "HEAD" else
                         ("Transfer-Encoding", "chunked"))
        self.end_headers()
        for piece in [*pieces.get(path, ["fine\n"]), ""] if self.command != "HEAD" else []:
            if piece is None:
                self.server.go_on.wait(60)
            else:
                self.wfile.write(f"{len(piece):x}\r\n{piece}\r\n".encode())

    do_POST = do_PUT = do_DELETE = do_HEAD = do_GET


class Gateway(Case):
    def setUp(self):
        super().setUp()
        self.heard, self.go_on = [], threading.Event()
        self.env |= {"SHOP_KEY": KEY, "SSL_CERT_FILE": str(self.outside / "ca.pem")}

    def serve(self, name="api.shop.test", authority="ca"):
        context = tls_context(self, name, self.outside / f"{authority}.pem")

        def handle(client):
            with context.wrap_socket(client, server_side=True) as stream:
                Api(stream, ("", 0), self)
        return Server(self, handle)

    def flags(self, server, **more):
        credential = {"env": "SHOP_KEY", "url": f"https://api.shop.test:{server.port}/v1",
                      "urlEnv": "SHOP_URL"}
        return self.policy(credentials=[credential | more], net={"hosts": {"api.shop.test": "127.0.0.1"}})

    def test_requests_of_every_shape_arrive_with_the_key_on_one_connection(self):
        server = self.serve()
        (self.work / "big").write_bytes(big := bytes(range(256)) * 20_000)
        shapes = ["$SHOP_URL/a?b=c", "-d x=1 $SHOP_URL/a", "-I -o /dev/null $SHOP_URL/a",
                  "-T big $SHOP_URL/a",
                  "-H 'Transfer-Encoding: chunked' -d y $SHOP_URL/a", "-X DELETE $SHOP_URL/a"]
        out = self.inside(f"{CURL} " + f" --next {CURL[5:]} ".join(shapes), *self.flags(server))
        self.assertEqual((out, server.arrivals), ("fine\n" * 5, 1))
        self.assertEqual([(method, path, body) for method, path, _, body in self.heard], [
            ("GET", "/v1/a?b=c", b""), ("POST", "/v1/a", b"x=1"), ("HEAD", "/v1/a", b""), ("PUT", "/v1/a",
                                                                                           big),
            ("POST", "/v1/a", b"y"), ("DELETE", "/v1/a", b"")])
        self.assertEqual({(headers["Authorization"], headers["Host"]) for _, _, headers, _ in self.heard},
                         {(f"Bearer {KEY}", f"api.shop.test:{server.port}")})
        self.assertGreater(self.events("last", "net.end")[0]["bytesSent"], len(big))

    def test_an_answer_streams(self):
        run = self.start(f"{CURL} -N $SHOP_URL/stream", *self.flags(self.serve()))
        self.await_output(run, "first")
        self.go_on.set()
        self.await_output(run, "second")

    def test_the_key_goes_only_in_its_header_and_never_comes_back(self):
        flags = self.flags(self.serve(), header="X-Token")
        out = self.inside(f'{CURL} -i -H "X-Token: $SHOP_KEY" -d $SHOP_KEY $SHOP_URL/echo?$SHOP_KEY', *flags)
        [(_, path, headers, body)] = self.heard
        self.assertEqual((headers["X-Token"], str((path, str(headers), body)).count(KEY)), (KEY, 1))
        self.assertIn("it is " + "*" * len(KEY), out)
        self.assertIn("X-Seen: Bearer ****", self.inside(f"{CURL} -i $SHOP_URL", *self.flags(self.serve())))

    def test_nor_in_an_answer_that_is_compressed_unasked(self):
        self.assertEqual(self.inside(f"{CURL} --compressed $SHOP_URL/packed $SHOP_URL/packed | rev",
                                     *self.flags(self.serve())).strip(), ("*" * len(KEY) + " si ti") * 2)

    def test_it_is_confined(self):
        run = self.start(f"{CURL} -N $SHOP_URL/stream", *self.flags(self.serve()))
        self.await_output(run, "first")
        status = Path(f"/proc/{self.await_processes(run, 'paddock-gateway', 2)[1]}/status").read_text()
        self.assertRegex(status, r"(?s)NoNewPrivs:\s1.*Seccomp:\s2")
        self.go_on.set()

    def test_a_wrong_certificate_is_refused(self):
        for server in self.serve("other.test"), self.serve(authority="stranger"):
            answer = json.loads(self.inside(f"{CURL} $SHOP_URL/a", *self.flags(server)))
            self.assertIn("the key was not sent", answer["error"]["message"])
            self.assertIn("certificate", self.events("last", "net.end")[0]["reason"])
            self.assertIn("X-Should-Retry: false", self.inside(f"{CURL} -i $SHOP_URL/a", *self.flags(server)))
        self.assertEqual(self.heard, [])

    def test_authorities_that_an_agent_would_add_count_beside_the_others(self):
        usual, company, stranger = (self.serve(authority=name) for name in ("ca", "company", "stranger"))
        self.env |= {"NODE_EXTRA_CA_CERTS": str(self.outside / "company.pem"),
                     "CODEX_CA_CERTIFICATE": "/absent"}
        for server in usual, company, stranger:
            self.inside(f"{CURL} $SHOP_URL/{server.port}", *self.flags(server))
        self.assertEqual([path for _, path, _, _ in self.heard], [f"/v1/{usual.port}", f"/v1/{company.port}"])

    def test_a_redirect_never_carries_the_key_elsewhere(self):
        elsewhere = Server(self, lambda client: Api(client, ("", 0), self))
        self.inside(f"{CURL} --location-trusted $SHOP_URL/away?http://127.0.0.1:{elsewhere.port}/there",
                    *self.flags(self.serve()), "--reach", elsewhere.port)
        self.assertEqual([(path[:6], KEY in str(headers)) for _, path, headers, _ in self.heard],
                         [("/v1/aw", True), ("/there", False)])

    def test_it_cannot_be_steered(self):
        flags = self.flags(self.serve())
        for trick in ["--path-as-is $SHOP_URL/../admin", "$SHOP_URL/%2E%2e/admin", "${SHOP_URL}x",
                      "-X TRACE $SHOP_URL",
                      "--request-target @other.test/v1 $SHOP_URL",
                      "--request-target http://other.test/v1 $SHOP_URL",
                      "-H 'Connection: upgrade' -H 'Upgrade: websocket' $SHOP_URL"]:
            self.assertIn("paddock_gateway", self.inside(f"{CURL} {trick}", *flags), trick)
        self.inside(f"{CURL} -H 'Host: other.test' $SHOP_URL", *flags)
        self.assertEqual([headers["Host"][:13] for _, _, headers, _ in self.heard], ["api.shop.test"])
        self.assertIn("offline", self.inside(f"{CURL} $SHOP_URL", *flags, "--policy", "offline"))

    def test_no_process_of_the_run_holds_it_with_any_network(self):
        for more in (), ("--net", "host"), ("--isolation", "none"):
            run = self.start(f"{CURL} $SHOP_URL; {IDLE}", *self.flags(self.serve()), *more)
            self.await_output(run, "fine")
            self.assertIn(KEY, self.heard.pop()[2]["Authorization"])
            [init] = self.await_processes(run, "paddock-init")
            for pid in [init, *descendants(init)]:
                environment = Path(f"/proc/{pid}/environ")
                if pid != init or environment.owner() == self.root.owner():
                    self.assertNotIn(KEY.encode(), environment.read_bytes())

    def test_a_key_that_gets_in_anyway_is_masked_in_all_that_is_kept(self):
        forms = [KEY, KEY.encode().hex(), urllib.parse.quote(KEY, safe=""),
                 *(base64.b64encode(b"x" * shift + KEY.encode()).decode()[4:-4] for shift in range(3))]
        (self.work / "found").write_text("\n".join([*forms[:3], *(
            base64.b64encode(b"x" * shift + KEY.encode()).decode() for shift in range(3))]))
        run = self.start("dd if=found bs=1 status=none; paddock host echo $(cat found)",
                         *self.flags(self.serve()))
        kept = json.dumps(self.answer("deny"))
        folder = Path(self.wait(run)["dir"])
        kept += "".join(path.read_text(errors="replace") for path in folder.iterdir() if path.is_file())
        kept += "".join(self.paddock("export", run, "--format", each).stdout for each in ("cast", "markdown"))
        self.assertEqual([form for form in forms if form in kept], [])
        self.assertGreater(kept.count("*" * len(KEY)), 12)

    def test_the_users_own_url_is_used_and_what_is_unsafe_is_refused(self):
        flags = self.flags(self.serve())
        plain = Server(self, lambda client: Api(client, ("", 0), self))
        self.inside(f"{CURL} $SHOP_URL/a", *flags, env={"SHOP_URL": f"http://localhost:{plain.port}/own/"})
        self.assertEqual([(path, KEY in str(headers)) for _, path, headers, _ in self.heard],
                         [("/own/a", True)])
        for env, part in [({"SHOP_URL": "http://shop.test"}, "unencrypted"),
                          ({"SHOP_KEY": "short"}, "under 8 bytes"),
                          ({"SHOP_URL": "https://me:password@shop.test"}, "no login")]:
            self.assert_one_line(self.paddock("run", *flags, "true", env=env, status=125), part)
        self.assertEqual(self.inside("echo $SHOP_KEY", *flags, "--env", "SHOP_KEY"), KEY + "\n")
        self.assertNotIn(KEY, self.logs("last"))

    def test_a_run_that_can_write_the_gateway_cannot_make_it_its_own(self):
        for name in "paddock", "paddock-gateway":
            shutil.copy(Path(BIN) / name, self.work)
        done = self.command("./paddock", "run", *self.flags(self.serve()), "sh", "-ec",
                            f"cat /bin/false >paddock-gateway; {CURL} $SHOP_URL")
        self.assertEqual(done.stdout, "fine\n")

    def test_one_that_lacks_a_library_says_so(self):
        shutil.copy(Path(BIN) / "paddock", self.work)
        gateway = (Path(BIN) / "paddock-gateway").read_bytes()
        (self.work / "paddock-gateway").write_bytes(gateway.replace(b"libcurl", b"libgone"))
        (self.work / "paddock-gateway").chmod(0o755)
        self.command("./paddock", "run", *self.flags(self.serve()), "sh", "-c",
                     f"{CURL} $SHOP_URL; true")
        self.assertRegex(self.paddock("audit", "--json", "last").stdout, "net.end.*libgone")

    def test_a_host_command_cannot_print_it_into_the_run(self):
        self.assertNotIn(KEY, self.inside("paddock host env", *self.flags(self.serve()),
                                          *self.policy(("host", "env", "allow"), name="more.json")))

    def test_a_workspace_cannot_send_a_key_anywhere(self):
        (self.work / ".paddock.json").write_text(self.flags(self.serve())[1].read_text())
        self.assertEqual(self.inside('echo "[$SHOP_KEY$SHOP_URL]"'), "[]\n")
