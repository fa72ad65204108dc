"""Rules on HTTP: the gateway ends TLS for the hosts that they name, and each request is judged."""

import base64
import gzip
import hashlib
import json
import threading

from dashboard import DashboardCase
from harness import PYTHON, once_is_enough, until
from sites import AGENT, SitesCase

CURL = "curl -sS"
STATUS = "curl -s --path-as-is -o /dev/null -w '%{http_code} '"
READING = "http", "GET|HEAD api.test/v1/*", "allow"
ANYTHING = "http", "* api.test/*", "allow"

WEBSOCKET = """
import socket, ssl
plain = socket.create_connection(("api.test", 443))
stream = ssl.create_default_context().wrap_socket(plain, server_hostname="api.test")
stream.sendall(b"GET /v1/%s HTTP/1.1\\r\\nHost: api.test\\r\\n"
               b"Connection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n")
reader = stream.makefile("rb")
print(reader.readline().split()[1].decode())
while reader.readline().strip():
    pass
for said in b"DELETE /all HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n", bytes(range(256)) * 400:
    try:
        stream.sendall(said)
        print(reader.read(len(said)) == said)
    except OSError:
        print(False)
"""


class Rules(SitesCase):
    def setUp(self):
        super().setUp()
        self.site("api.test")

    def test_a_rule_opens_its_requests_and_the_others_take_the_default(self):
        flags = self.policy(READING, ("http", "delete https://api.test/*", "deny", "never that"))
        run = self.start(f"{CURL} https://api.test/v1/a?page=2 http://api.test/v1/b; "
                         f"{CURL} -X DELETE https://api.test/v1/a;"
                         f"{CURL} -d '{{\"name\": \"box\"}}' https://api.test/v1/a", *flags)
        request = self.await_request()
        self.assertEqual((request["kind"], request["input"]["size"], request["input"]["body"]),
                         ("http", 15, '{"name": "box"}'))
        for fact in "POST /v1/a", "api.test:443", "15B", '{"name": "box"}':
            self.assertIn(fact, self.paddock("requests").stdout)
        self.assertEqual(self.lines(), ["GET /v1/a?page=2", "GET /v1/b"])
        self.paddock("approve", request["id"])
        self.wait(run)
        self.assertEqual((self.lines()[2:], self.heard[2].body), (["POST /v1/a"], b'{"name": "box"}'))
        self.assertIn("paddock: DELETE api.test/v1/a: denied: never that", self.logs(run))
        self.assertEqual([(each["input"]["method"], each["action"], each["by"])
                          for each in self.decisions(run, "http")],
                         [("GET", "allow", "rule")] * 2
                         + [("DELETE", "deny", "rule"), ("POST", "allow", "human")])
        self.assertGreater(self.events(run, "net.end")[0]["bytesReceived"], 100)

    def test_nothing_leaves_before_a_request_is_allowed(self):
        flags = self.policy(READING, defaults={"net": "deny"})
        self.assertEqual(self.inside(f"{STATUS} -T /bin/ls https://api.test/v1/a", *flags), "403 ")
        self.assertEqual((self.queries, self.secure.arrivals), ([], 0))
        self.assertEqual(self.inside(f"{STATUS} https://api.test/v1/a", *flags), "200 ")

    def test_rules_on_connections_go_on_holding(self):
        script = f"{STATUS} https://api.test/v1/a; {STATUS} -d x https://api.test/v1/a || true"
        for rule, expected in [(("net", "api.test", "allow"), "200 200 "),
                               (("net", "api.test", "ask"), "403 403 ")]:
            self.assertEqual(self.inside(script, "--no-ask", *self.policy(READING, rule)), expected)
        self.assertIn("offline", self.refused(f"{CURL} https://api.test/v1/a", *self.policy(READING),
                                              "--policy", "offline"))

    def test_only_the_hosts_that_are_named_are_read_and_the_authoritys_key_stays_outside(self):
        self.site("other.test")
        flags = self.policy(READING, ("net", "other.test", "allow"))
        out = self.inside("for host in api other; do curl -sv https://$host.test/v1/a 2>&1 | grep issuer:; "
                          "done;"
                          "! grep -rs 'PRIVATE KEY' /paddock/trust /paddock/certificates "
                          "/proc/[0-9]*/environ ~/company.pem", *flags)
        self.assertRegex(out, r"issuer: CN=Paddock, for run-.*\n.*issuer: CN=company\n")
        self.assert_nowhere("BEGIN PRIVATE KEY")

    def test_a_server_that_the_user_would_not_trust_gets_nothing(self):
        self.site("api.test", authority="stranger")
        self.assertEqual(self.inside(f"{STATUS} https://api.test/v1/a", *self.policy(READING)), "502 ")
        self.assertIn("certificate", self.blocked()[0]["reason"])
        self.assertEqual(self.heard, [])

    def test_a_named_host_leads_to_no_private_address(self):
        self.zone["api.test"] = [self.own("10.1.2.3")]
        self.assertEqual(self.inside(f"{STATUS} https://api.test/v1/a", *self.policy(READING)), "403 ")
        self.assertIn("a private address", self.blocked()[0]["reason"])

    @once_is_enough
    def test_clients_trust_it_with_no_set_up_whatever_names_the_users_authorities(self):
        self.make_repository()
        self.settings(".npmrc", f"cafile={self.authority}\n")
        self.git("config", "--global", "http.sslCAInfo", self.authority)
        del self.env["SSL_CERT_FILE"], self.env["NODE_EXTRA_CA_CERTS"]
        self.inside(f"""{CURL} https://api.test/v1/curl; git ls-remote https://api.test/v1/git || true
            node -e "fetch('https://api.test/v1/node')"
            npm ping --registry https://api.test/v1/npm/ --no-update-notifier || true
            {PYTHON} -c "import urllib.request as u; u.urlopen('https://api.test/v1/python')"
            {PYTHON} -c "from pip._vendor import requests; requests.get('https://api.test/v1/requests')" """,
                    *self.policy(READING))
        self.assertEqual({each.path.split("/")[2] for each in self.heard},
                         {"curl", "git", "node", "npm", "python", "requests"})
        self.assertEqual(self.blocked(), [])

    def test_a_client_that_pins_its_certificate_is_told_what_to_do(self):
        pin = base64.b64encode(bytes(32)).decode()
        said = self.refused(f"for i in 1 2; do {CURL} --pinnedpubkey sha256//{pin} https://api.test/v1/a || "
                            "true; done; sleep 0.3; false",
                            *self.policy(READING))
        self.assertIn("pinned public key", said)
        [line] = self.blocked()
        self.assertIn("--allow-net api.test:443", line["reason"])

    def test_a_path_is_judged_as_the_server_would_read_it(self):
        flags = self.policy(READING, ("http", "* api.test/v1/admin/*", "deny"), defaults={"net": "deny"})
        statuses = {"/v1/../secret": 403, "/v1/%2e%2E/secret": 403, "/v1//admin/x": 403, "/v1/%61dmin/x": 403,
                    "/v1/admin%2fx": 403,
                    "/v1/Admin;a=b/x": 403, "/v1/..%2fsecret": 400, "/v1/..;/secret": 400,
                    "/v1/%252e%252e/secret": 400,
                    "/v1/a%5cb": 400, "/v1/a%00": 400, "/v1/%zz": 400, "/x/../v1/./a%2fb//c": 200}
        out = self.inside("; ".join(f"{STATUS} 'https://api.test{path}'" for path in statuses), *flags)
        self.assertEqual(dict(zip(statuses, map(int, out.split()))), statuses)
        self.assertEqual((self.lines(), len(self.blocked())), (["GET /v1/a%2fb/c"], len(statuses) - 1))

    def test_a_request_that_names_another_place_or_method_is_refused(self):
        options = ["-H 'Host: other.test'", "-H 'Host: api.test:8443'", "-H 'X-HTTP-Method-Override: DELETE'",
                   "--request-target https://other.test/v1/a", "-H 'Host: API.test.:443'"]
        out = self.inside("; ".join(f"{STATUS} {each} https://api.test/v1/a" for each in options),
                          *self.policy(READING))
        self.assertEqual((out, len(self.blocked())), ("400 400 400 403 200 ", 4))

    @once_is_enough
    def test_large_bodies_pass_as_they_are_on_one_connection(self):
        big = bytes(range(256)) * 40_000
        packed = gzip.compress(b"packed")
        zipped = 200, packed, {"Content-Encoding": "gzip"}
        self.sites["api.test"] = lambda heard: zipped if "zip" in heard.path else heard.body or big
        (self.work / "big").write_bytes(big)
        out = self.inside(f"{CURL} https://api.test/a --next -T big https://api.test/b --next -T - "
                          "https://api.test/c "
                          "--next -H 'Accept-Encoding: gzip' https://api.test/zip < big | sha256sum",
                          *self.policy(ANYTHING))
        self.assertEqual((out.split()[0], self.secure.arrivals),
                         (hashlib.sha256(big * 3 + packed).hexdigest(), 1))

    def test_an_answer_streams_and_a_server_that_hangs_up_is_dialled_again(self):
        go_on = threading.Event()

        def stream(heard):
            heard.handler.close_connection = True
            head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
            for piece in head + b"6\r\nfirst\n\r\n", b"7\r\nsecond\n\r\n0\r\n\r\n":
                heard.handler.wfile.write(piece)
                heard.handler.wfile.flush()
                go_on.wait(60)
        self.sites["api.test"] = stream
        run = self.start(f"{CURL} -N https://api.test/v1/a --next -d x https://api.test/v1/b",
                         *self.policy(READING))
        self.await_output(run, "first")
        go_on.set()
        self.answer("approve")
        self.wait(run)
        self.assertEqual((self.logs(run).split(), self.secure.arrivals), (["first", "second"] * 2, 2))

    def test_a_websocket_works_and_a_refused_one_is_no_way_round_the_rules(self):
        def upgrade(heard):
            if heard.path != "/v1/chat":
                return "fine"
            heard.handler.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n")
            heard.handler.wfile.flush()
            while said := heard.handler.connection.recv(1 << 16):
                heard.handler.connection.sendall(said)
        self.sites["api.test"] = upgrade
        for path, expected in ("chat", "101 True True"), ("plain", "200 False False"):
            out = self.paddock("run", *self.policy(READING), PYTHON, "-c", WEBSOCKET % path).stdout
            self.assertEqual(out.split(), expected.split())
        self.assertEqual(self.lines(), ["GET /v1/chat", "GET /v1/plain"])

    def test_the_journal_has_each_request_with_its_secrets_masked(self):
        self.env["PIN"] = "a-secret-of-the-run"
        tokens = "tok-5f2c9a71d3e84b60", "pw-8c1d7e42b9f3a605"
        (self.work / "ask").write_text(f"""{CURL} "https://api.test/v1/$PIN?page=2&access_token={tokens[0]}"
            {CURL} -d @body https://api.test/v1/a""")
        (self.work / "body").write_text(json.dumps({"user": "dev", "password": tokens[1]}))
        run = self.start(". ./ask", "--secret", "PIN", "--no-checkpoints", *self.policy(READING))
        self.answer("deny")
        self.wait(run)
        journal = json.dumps([each for each in self.events(run) if each.get("kind") == "http"])
        self.assertIn("page=2&access_token=****", journal)
        for secret in *tokens, self.env["PIN"]:
            self.assertNotIn(secret, journal)
        self.assertEqual(self.lines(), [f"GET /v1/{self.env['PIN']}?page=2&access_token={tokens[0]}"])

    def test_a_question_goes_with_its_asker_and_nothing_is_sent(self):
        run = self.start(f"{CURL} -m 1.5 -d x https://api.test/v1/a; echo gave up; sleep 60",
                         *self.policy(READING))
        self.await_output(run, "gave up")
        self.assertIn("withdrawn", until(lambda: self.blocked(run), "a withdrawal")[0]["reason"])
        self.assertEqual((self.objects("requests"), self.heard), ([], []))

    def test_they_hold_for_an_api_with_a_key_too(self):
        self.env["SHOP_KEY"] = "sk-0123456789abcdef"
        flags = self.policy(("http", "DELETE api.test/*", "deny"),
                            credentials=[{"env": "SHOP_KEY", "url": "https://api.test/v1",
                                          "urlEnv": "SHOP_URL"}])
        out = self.inside(f'{STATUS} -H "X-Api-Key: $SHOP_KEY" $SHOP_URL/a; {STATUS} -X DELETE $SHOP_URL/a',
                          *flags)
        self.assertEqual((out, [each.headers["X-Api-Key"] for each in self.heard]),
                         ("200 403 ", [self.env["SHOP_KEY"]]))

    @once_is_enough
    def test_what_was_allowed_is_learnt_as_narrowly(self):
        run = self.start(f"{CURL} https://api.test/a https://api.test/b; {CURL} -d x https://api.test/c; "
                         f"{CURL} -d x https://api.test/d", *AGENT)
        self.answer("approve", "--downloads")
        self.answer("approve")
        self.answer("deny")
        self.wait(run)
        self.assertEqual([each["match"] for each in self.result("policy", "suggest", run)["rules"]],
                         ["* api.test:443/* download", "POST api.test:443/c"])


class DownloadsOnly(SitesCase, DashboardCase):
    def setUp(self):
        super().setUp()
        self.site("files.test")

    @once_is_enough
    def test_it_is_the_cards_first_offer_and_allows_no_upload(self):
        run = self.start(f"{CURL} https://files.test/a https://files.test/b; "
                         f"{CURL} -T /bin/ls https://files.test/c", *AGENT)
        self.await_request()
        screen = self.dashboard()
        self.open_card(screen)
        self.assertRegex(screen.screen(), r"d downloads only, for this run.*\n.*y allow once")
        screen.press("d", "Enter")
        until(lambda: [each for each in self.objects("requests") if each["kind"] == "http"],
              "the upload's request")
        self.assertEqual(self.answer("deny")["input"]["method"], "PUT")
        self.wait(run)
        self.assertEqual((self.lines(), self.objects("grants")), (["GET /a", "GET /b"], []))

    @once_is_enough
    def test_for_always_it_holds_in_any_later_run_of_the_workspace(self):
        run = self.start(f"{CURL} https://files.test/a", *AGENT)
        self.answer("approve", "--downloads", "--scope", "always")
        self.wait(run)
        out = self.inside(f"{STATUS} https://files.test/b; {STATUS} -X GET -d x https://files.test/b; "
                          f"{STATUS} -d x https://files.test/b", "--no-ask")
        self.assertEqual(out, "200 403 403 ")

    def test_it_is_not_offered_where_it_could_not_work(self):
        for script, flags in (f"{CURL} https://files.test/a", ()), (f"{CURL} files.test:5432", AGENT):
            run = self.start(script, *flags)
            request = self.await_request()
            self.assert_one_line(self.paddock("approve", request["id"], "--downloads", status=1),
                                 "does not offer downloads only")
            self.paddock("kill", run)
