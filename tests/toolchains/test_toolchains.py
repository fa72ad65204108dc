"""The real Cargo, Go and Java, through the gateway."""

import hashlib
import json
import os

from sites import AGENT, SitesCase, archive, guarded

CANARY = "canary-7c41f09be2d85a36"
GO = """package main
import "net/http"
func main() { if _, err := http.Get("https://api.test/go"); err != nil { panic(err) } }
"""
JAVA = """class Ask { public static void main(String[] words) throws Exception {
    new java.net.URL("https://api.test/java").openStream().close();
    java.net.http.HttpClient.newHttpClient().send(java.net.http.HttpRequest.newBuilder(java.net.URI.create("http://api.test/plain")).build(),
        java.net.http.HttpResponse.BodyHandlers.discarding());
} }
"""


class Toolchains(SitesCase):
    one_user_is_enough = True

    def setUp(self):
        super().setUp()
        self.env["PATH"] = os.environ["PADDOCK_TEST_TOOLCHAINS"] + ":" + self.env["PATH"]

    def test_cargo_fetches_from_a_private_registry_unasked_and_a_publish_is_held(self):
        crate = archive({"tally-1.0.0/Cargo.toml": '[package]\nname = "tally"\nversion = "1.0.0"\n',
                         "tally-1.0.0/src/lib.rs": ""})
        pages = {"/config.json": {"dl": "https://files.test/crates", "api": "https://api.test",
                                  "auth-required": True},
                 "/ta/ll/tally": json.dumps({"name": "tally", "vers": "1.0.0", "deps": [], "features": {},
                                             "cksum": hashlib.sha256(crate).hexdigest()})}
        self.site("index.test", guarded(CANARY, lambda heard: pages.get(heard.path, (404, ""))))
        self.site("files.test", guarded(CANARY, lambda heard: crate))
        self.site("api.test", guarded(CANARY, lambda heard: {}))
        self.settings(".cargo/config.toml",
                      '[registries.own]\nindex = '
                      '"sparse+https://index.test/"\n[registry]\nglobal-credential-providers = '
                      '["cargo:token"]\n')
        self.settings(".cargo/credentials.toml", f'[registries.own]\ntoken = "{CANARY}"\n')
        (self.work / "src").mkdir()
        (self.work / "src/lib.rs").write_text("")
        (self.work / "Cargo.toml").write_text('[package]\nname = "shop"\nversion = '
                                              '"1.0.0"\n[dependencies]\ntally = '
                                              '{ version = "1", registry = "own" }\n')
        run = self.start("cargo check && cargo publish --registry own --no-verify; env; cat ~/.cargo/c*",
                         *AGENT)
        self.assertEqual(self.answer("deny")["input"]["operations"], ["publish"])
        self.wait(run)
        self.assertIn("Checking tally", self.logs(run))
        self.assertEqual((len(self.questions()), self.lines("api.test")), (1, []))
        self.assertNotIn("*" * len(CANARY), self.logs(run))
        self.assert_nowhere(CANARY)

    def test_cargos_and_gos_own_registries_are_learnt_from_them(self):
        rules = [each["source"] for each in self.objects("policy", "show", *AGENT) if each["key"] == "rules"]
        self.assertLessEqual({"your registry, from cargo", "your registry, from go"}, set(rules))

    def test_go_and_java_trust_the_runs_authority(self):
        self.site("api.test")
        (self.work / "ask.go").write_text(GO)
        (self.work / "Ask.java").write_text(JAVA)
        done = self.paddock("run", *self.policy(("http", "GET api.test/*", "allow")), "sh", "-ec",
                            "CGO_ENABLED=0 go run ask.go; java Ask.java")
        self.assertEqual(self.lines(), ["GET /go", "GET /java", "GET /plain"])
        self.assertNotIn("Picked up", done.stderr)
