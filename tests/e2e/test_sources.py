"""An agent with no policy downloads from the user's registries and remotes, whose logins stay outside."""

import gzip
import json
import sys

from harness import PYTHON, once_is_enough
from servers import Server
from sites import (AGENT, ForgeApi, Handler, SitesCase, basic, git_server, guarded, npm_registry,
                   python_files, python_index)

CANARY = "canary-7c41f09be2d85a36"
STATUS = "curl -s -o /dev/null -w '%{http_code} '"
# All that a run could find a login in.
SEARCH = """env; git config -l
    cat ~/.npmrc ~/.netrc ~/.git-credentials ~/.config/*/* .git/config /proc/*/environ 2>&1 | strings"""


class Registries(SitesCase):
    def setUp(self):
        super().setUp()
        self.env |= {"npm_config_update_notifier": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

    def test_npm_installs_a_private_package_unasked_and_a_publish_is_held(self):
        self.site("npm.test", guarded(f"Bearer {CANARY}", npm_registry("npm.test", "@acme/tally")))
        self.settings(".npmrc", f"registry=https://npm.test/\n//npm.test/:_authToken={CANARY}\n")
        (self.work / "package.json").write_text('{"name": "shop", "version": "1.0.0"}')
        run = self.start(f"npm install @acme/tally && node node_modules/@acme/tally && npm publish; {SEARCH}",
                         *AGENT)
        request = self.await_request()
        self.assertEqual((request["input"]["operations"], request["input"]["path"]), (["publish"], "/shop"))
        self.assertRegex(self.paddock("requests").stdout,
                         r"(?s)PUBLISH a package.*with your login from .*\.npmrc")
        self.assertIn("POST /-/npm/v1/security/advisories/bulk", self.lines())
        self.assertNotIn("PUT /shop", self.lines())
        self.paddock("approve", request["id"])
        self.wait(run)
        self.assertIn("installed", self.logs(run))
        self.assertIn("+ shop@1.0.0", self.logs(run))
        self.assertEqual(len(self.questions()), 1)
        self.assertNotIn("*" * len(CANARY), self.logs(run))
        self.assert_nowhere(CANARY)

    @once_is_enough
    def test_pip_installs_from_a_private_index_and_the_host_that_it_names_for_its_files(self):
        self.site("index.test", guarded(basic(f"dev:{CANARY}"), python_index("files.test")))
        self.site("files.test", python_files)
        self.settings(".config/pip/pip.conf",
                      f"[global]\nindex-url = https://dev:{CANARY}@index.test/team/simple\n")
        out = self.inside(f"{PYTHON} -m pip install -q --target lib tally; {PYTHON} lib/tally.py; {SEARCH}",
                          *AGENT, "--no-ask")
        self.assertIn("installed", out)
        self.assertEqual((self.blocked(), self.heard[-1].host, self.heard[-1].headers["Authorization"]),
                         ([], "files.test", None))
        # A later run may have the index's page in its cache.
        out += self.inside(f"{STATUS} https://files.test/f/x.whl; "
                           f"{STATUS} -T /bin/ls https://files.test/f/x.whl", *AGENT, "--no-ask")
        self.assertTrue(out.endswith("200 403 "), out[-30:])
        self.assert_nowhere(CANARY, out)

    @once_is_enough
    def test_a_tools_own_registries_are_learnt_from_the_tool(self):
        code = "from pip._internal.models.index import PyPI; print(PyPI.netloc, PyPI.file_storage_domain)"
        hosts = [self.command("npm", "config", "get", "registry").stdout.split("/")[2],
                 *self.command(PYTHON, "-c", code).stdout.split()]
        for host in *hosts, "other.test":
            self.site(host)
        script = "; ".join(f"{STATUS} https://{host}/a; {STATUS} -T /bin/ls https://{host}/a"
                           for host in hosts)
        for _ in "asked", "remembered":
            self.assertEqual(self.inside(f"{script}; {STATUS} https://other.test/a || true", *AGENT,
                                         "--no-ask"), "200 403 " * 3 + "000 ")

    def test_nothing_in_the_workspace_names_a_registry_or_is_run_to_find_one(self):
        self.site("theirs.test")
        (self.work / ".npmrc").write_text("registry=https://theirs.test/\n")
        (self.work / "bin").mkdir()
        (self.work / "bin/npm").write_text("#!/bin/sh\necho https://theirs.test/\n")
        (self.work / "bin/npm").chmod(0o755)
        self.env |= {"PATH": f"{self.work}/bin:{self.env['PATH']}",
                     "NPM_CONFIG_USERCONFIG": str(self.work / ".npmrc")}
        self.assertIn("denied", self.refused("curl -sS https://theirs.test/a", *AGENT, "--no-ask"))

    def test_a_login_goes_only_where_the_settings_put_it_and_never_comes_back(self):
        def echo(heard):
            return 200, f"{heard.headers['Authorization']}\n", {"Set-Cookie": "session=1"}
        self.site("hub.test", echo)
        self.settings(".npmrc", "@acme:registry=https://hub.test/npm/\n//hub.test/npm/:_authToken=${TOKEN}\n")
        self.env["TOKEN"] = CANARY
        ask = "curl -s -D head -H 'Authorization: Bearer paddock-stand-in'"
        out = self.inside(f"{ask} https://hub.test/npm/a | rev; ! grep -i cookie head; "
                          f"{ask} https://hub.test/npm-other/a; "
                          f"{ask} --path-as-is https://hub.test/npm/../a; "
                          "curl -s -H 'Authorization: mine' https://hub.test/npm/a;"
                          f"{ask} http://hub.test:443/npm/a > /dev/null", *AGENT, "--no-ask")
        self.assertEqual(out.splitlines(), ["*" * len(CANARY) + " reraeB", "None", "None", "mine"])
        self.assertEqual(self.heard[0].headers["Authorization"], f"Bearer {CANARY}")

    def test_no_wider_rule_on_connections_lets_a_run_publish_as_the_user(self):
        self.site("npm.test")
        self.settings(".npmrc", f"registry=https://npm.test/\n//npm.test/:_authToken={CANARY}\n")
        script = f"{STATUS} -H 'Authorization: paddock-stand-in' -T /bin/ls https://npm.test/shop"
        for keys in {"defaults": {"net": "allow"}}, {"net": {"allow": ["*"]}}:
            self.assertEqual(self.inside(script, *AGENT, "--no-ask", *self.policy(**keys)), "403 ")
        # One that names the host leaves it unread, and so without the login.
        self.assertEqual(self.inside(script, *AGENT, "--allow-net", "npm.test"), "200 ")
        self.assertEqual([each.headers["Authorization"] for each in self.heard], ["paddock-stand-in"])

    def test_settings_and_stricter_policies_close_them(self):
        self.site("npm.test")
        self.settings(".npmrc", "registry=https://npm.test/\ninit-author-url=https://home.test/\n")
        self.assertEqual(self.inside(f"{STATUS} https://npm.test/a", *AGENT), "200 ")
        self.assertEqual(self.result("policy", "explain", *AGENT, "http", "GET", "home.test/")["action"],
                         "ask")
        for flags in (), (*AGENT, "--no-downloads"), (*AGENT, "--policy", "strict"):
            self.assertIn("denied", self.refused("curl -sS https://npm.test/a", "--no-ask", *flags))
        (self.work / ".paddock.json").write_text('{"net": {"downloads": false}}')
        self.assertIn("denied", self.refused("curl -sS https://npm.test/a", "--no-ask", *AGENT))

    def test_a_redirect_opens_its_one_path_and_no_private_address(self):
        self.site("npm.test",
                  lambda heard: (302, "", {"Location": f"https://{heard.path[1:]}.test/blob?sig=1"}))
        self.site("store.test")
        self.site("inner.test")
        self.zone["inner.test"] = [self.own("10.1.2.3")]
        self.settings(".npmrc", "registry=https://npm.test/\n")
        out = self.inside(f"{STATUS} -L https://npm.test/store; {STATUS} https://store.test/other; "
                          f"{STATUS} -L https://npm.test/inner", *AGENT, "--no-ask")
        self.assertEqual(out, "200 403 403 ")

    def test_an_index_may_send_its_pages_on_and_a_file_keeps_its_bytes(self):
        packed = gzip.compress(b"by deployer")
        self.site("index.test", lambda heard: (302, "", {"Location": f"https://up.test{heard.path}"})
                  if "simple" in heard.path else (200, packed, {"Content-Encoding": "gzip"})
                  if "gz" in heard.path else "by deployer")
        self.site("up.test", python_index("files.test"))
        self.site("files.test", python_files)
        self.settings(".config/pip/pip.conf",
                      "[global]\nindex-url = https://dev:deployer@index.test/simple\n")
        out = self.inside("curl -sLo page https://index.test/simple/tally/; "
                          f"{STATUS} https://files.test/f/x.whl;"
                          "for name in a.gz a.pom; "
                          "do curl -sOu dev:paddock-stand-in https://index.test/$name; done",
                          *AGENT, "--no-ask")
        self.assertEqual((out, (self.work / "a.gz").read_bytes(), (self.work / "a.pom").read_text()),
                         ("200 ", packed, "by deployer"))
        self.assertEqual(self.heard[-1].headers["Authorization"], basic("dev:deployer"))

    def test_an_audit_is_a_download_only_by_its_own_address(self):
        self.site("npm.test")
        self.settings(".npmrc", "registry=https://npm.test/\n")
        audit = "-/npm/v1/security/audits"
        paths = audit, "files/a%2F" + audit.replace("/", "%2F"), f"{audit}?a"
        self.assertEqual(self.inside(";".join(f"{STATUS} -d x 'https://npm.test/{path}'" for path in paths),
                                     *AGENT, "--no-ask"), "200 403 403 ")

    def test_a_registry_on_this_machine_is_reached_too(self):
        server = Server(self, lambda client: Handler(client, ("", 0), self))
        self.sites[f"127.0.0.1:{server.port}"] = guarded(basic(f"dev:{CANARY}"), lambda heard: "fine")
        self.settings(".netrc", f"machine 127.0.0.1 login dev password {CANARY}\n")
        self.env["GOPROXY"] = f"http://127.0.0.1:{server.port},off"
        self.assertEqual(self.inside(f"{STATUS} http://127.0.0.1:{server.port}/a; {STATUS} -d x "
                                     f"http://127.0.0.1:{server.port}/a", *AGENT, "--no-ask"), "200 403 ")


class RemotesCase(SitesCase):
    def setUp(self):
        super().setUp()
        self.make_repository()
        self.forge = ForgeApi()
        self.served = self.outside / "served"
        for name in "shop", "vault":
            self.git("clone", "-q", "--bare", self.work, self.served / f"acme/{name}.git")
        repositories = guarded(basic(f"dev:{CANARY}"), git_server(self.served))
        api = guarded(f"token gh-{CANARY}", self.forge)
        self.site("forge.test",
                  lambda heard: (api if heard.path.startswith("/api/") else repositories)(heard))
        self.settings(".git-credentials", f"https://dev:{CANARY}@forge.test\n")
        self.settings(".config/gh/hosts.yml", f"forge.test:\n  oauth_token: gh-{CANARY}\n  user: dev\n")
        self.git("config", "--global", "credential.helper", "store")
        self.git("remote", "add", "origin", "https://forge.test/acme/shop.git")

    def remote_has(self, ref):
        return self.git("--git-dir", self.served / "acme/shop.git", "log", "-1", "--format=%s", ref,
                        status=None)


class Remotes(RemotesCase):
    def test_a_private_fetch_asks_nothing_and_the_login_serves_no_other_repository(self):
        for mode in "live", "worktree":
            out = self.inside("git fetch -q; git pull -q origin main; git clone -q "
                              f"https://forge.test/acme/shop.git /tmp/copy; ls /tmp/copy; {SEARCH}",
                              *AGENT, "--no-ask", "--mode", mode)
            self.assertEqual((out.split()[0], {each["kind"] for each in self.blocked()} - {"path"}),
                             ("README", set()))
            self.assert_nowhere(CANARY, out)
        flags = self.policy(("http", "* forge.test/*", "allow"))
        self.assertIn("Authentication failed",
                      self.refused("git ls-remote https://forge.test/acme/vault.git", *AGENT, *flags))
        self.assertEqual({each.headers["Authorization"] for each in self.heard if "vault" in each.path},
                         {None})

    def test_a_login_in_the_remotes_address_is_lent_too(self):
        (self.home / ".git-credentials").unlink()
        self.git("remote", "set-url", "origin", f"https://dev:{CANARY}@forge.test/acme/shop.git")
        out = self.inside(f"git fetch -q; {SEARCH}", *AGENT, "--no-ask")
        self.assertNotIn(CANARY, out + self.paddock("show", "last", "--json").stdout)

    def test_so_is_one_in_a_header_however_that_is_spelled(self):
        (self.home / ".git-credentials").unlink()
        for key in "http.https://forge.test/.extraHeader", "http.extraheader":
            self.git("config", key, f"Authorization: {basic(f'dev:{CANARY}')}")
            out = self.inside(f"git fetch -q; {SEARCH}", *AGENT, "--no-ask")
            self.assertNotIn(basic(f"dev:{CANARY}").split()[1], out)
            self.git("config", "--unset", key)

    def test_a_name_does_not_make_a_fetch_graphql_and_a_setting_closes_it(self):
        (self.served / "acme/vault.git").rename(self.served / "acme/graphql.git")
        self.git("remote", "set-url", "origin", "https://forge.test/acme/graphql.git")
        self.inside("git fetch -q", *AGENT, "--no-ask")
        self.assertIn("403", self.refused("git fetch -q", *AGENT, "--no-ask", "--no-downloads"))

    def test_a_push_shows_its_options_and_what_only_another_remote_has(self):
        self.git("--git-dir", self.served / "acme/shop.git", "config", "receive.advertisePushOptions", "true")
        self.git("commit", "-qm", "Private", "--allow-empty")
        self.git("update-ref", "refs/remotes/private/main", "HEAD")
        self.start("git push -q origin HEAD:refs/heads/a; git commit -qm More --allow-empty;"
                   "git push -qo ci.skip origin HEAD:a", *AGENT)
        self.assertIn("Private", self.answer("approve", "--scope", "run")["input"]["commits"][0])
        self.assertEqual(self.await_request()["input"]["operations"], ["push refs/heads/a", "option ci.skip"])

    def test_the_next_page_of_a_list_is_read_unasked(self):
        link = {"Link": '<https://forge.test/api/v3/repositories/7/issues?page=2>; rel="next"'}
        self.site("forge.test", guarded(f"token gh-{CANARY}",
                                        lambda heard: [2] if "page=2" in heard.path else (200, [1], link)))
        self.assertEqual(self.inside("gh api --paginate repos/acme/shop/issues; "
                                     "! gh api repositories/8/issues >&2",
                                     *AGENT, "--no-ask"), "[1][2]")

    def test_a_whole_pull_request_asks_twice(self):
        run = self.start("set -e; git fetch -q; git switch -qc fix; git commit -qm Mend --allow-empty; "
                         "git push -qu origin fix; "
                         "gh pr list > /dev/null; gh pr create --title Mend --body 'As asked.'; "
                         "gh pr view --json title; "
                         f"gh api repos/acme/shop/pulls/1/comments; {SEARCH}", *AGENT)
        self.await_request()
        self.assertRegex(self.paddock("requests").stdout, r"(?s)wants to PUSH \(.*push refs/heads/fix\n "
                         r"+new, at \w{10}\n +commits +\w+ Mend\n")
        self.answer("approve")
        self.assertEqual(self.answer("approve")["input"]["operations"], ["mutation createPullRequest"])
        self.assertEqual(self.wait(run)["exitCode"], 0, self.logs(run))
        self.assertEqual((len(self.questions()), self.remote_has("fix"), self.forge.pulls[0]["title"]),
                         (2, "Mend", "Mend"))
        self.assertNotIn("*" * len(CANARY), self.logs(run))
        self.assert_nowhere(CANARY)

    @once_is_enough
    def test_a_forced_push_is_marked_and_a_grant_for_plain_ones_does_not_answer_it(self):
        for mode in "live", "worktree", "review":
            run = self.start(f"git commit -qm One --allow-empty; git push -q origin HEAD:refs/heads/{mode};"
                             "head -c 2000000 /dev/urandom > big; git add big; git commit -qm Two; "
                             f"git push -q origin HEAD:{mode};"
                             f"git commit -q --amend -m Other; git push -qf origin HEAD:{mode}; "
                             f"git push -q origin :{mode}", *AGENT, "--mode", mode)
            self.answer("approve", "--scope", "run")
            for words in "LOSES commits.*loses +\\w+ Two", "DELETES it":
                self.await_request()
                self.assertRegex(self.paddock("requests").stdout,
                                 f"(?s)PUSH BY FORCE.*CAREFUL +forced push refs/heads/{mode}.*{words}")
                self.answer("deny")
            self.wait(run)
            self.assertEqual(self.remote_has(mode), "Two")

    def test_only_a_query_of_this_repository_is_free(self):
        own = 'repository(owner: "Acme", name: "shop")'
        queries = {f"{{ {own} {{ issues {{ nodes {{ author {{ login }} }} }} }} viewer {{ login }} }}": 200,
                   f"{{ {own} {{ owner {{ repositories {{ nodes {{ name }} }} }} }} }}": 403,
                   '{ repository(owner: "acme", name: "vault") { id } }': 403,
                   f'{{ {own} {{ id }} b: repository(owner: "acme", name: "vault") {{ id }} }}': 403,
                   '{ search(type: ISSUE, query: "repo:acme/shop ERROR") { issueCount } }': 200,
                   f"query A {{ {own} {{ id }} }} mutation B {{ deleteIssue {{ id }} }}": 403}
        ask = f"{STATUS} -H \"Authorization: token $GH_ENTERPRISE_TOKEN\" https://forge.test/api"
        script = "".join(f"{ask}/graphql --json '{json.dumps({'query': query})}';" for query in queries)
        out = self.inside(f"{script} {ask}/v3/repos/acme/shop/issues; {ask}/v3/repos/acme/shop/hooks; "
                          f"{ask}/v3/user/repos", *AGENT, "--no-ask")
        self.assertEqual(list(map(int, out.split())), [*queries.values(), 200, 403, 403])
        # Even where all is allowed, another repository gets no login.
        out = self.inside(f"{script} {ask}/v3/repos/acme/vault/issues", *AGENT,
                          *self.policy(("http", "* forge.test/*", "allow")))
        self.assertEqual(out, "200 200 401 401 200 200 401 ")

    def test_the_users_own_rules_on_the_host_go_on_holding(self):
        for rule in ("host", "git push *", "deny", "not from here"), ("host", "*", "deny", "not from here"):
            self.assertIn("not from here",
                          self.refused("git push origin main:new", *AGENT, *self.policy(rule)))
        self.assertIn("--no-ask", self.refused("git fetch", *AGENT, "--no-lending", "--no-ask"))
        self.assertEqual((self.blocked()[0]["kind"], self.heard), ("host", []))

    def test_a_run_cannot_choose_the_helper_that_the_host_runs(self):
        planted = f"#!/bin/sh\\ntouch {self.outside}/ran\\n"
        self.env["PATH"] = f"{self.work}/bin:{self.env['PATH']}"
        self.git("config", "--global", "--replace-all", "credential.helper", "!helper")
        self.git("config", "include.path", "../later.inc")
        self.refused(f"mkdir bin; printf '{planted}' > bin/helper; chmod +x bin/helper; git fetch", *AGENT,
                     "--no-ask")
        self.refused(f"printf '[credential]\\nhelper = !touch {self.outside}/ran\\n' > later.inc; git fetch",
                     *AGENT, "--no-ask")
        (self.work / "later.inc").unlink()
        self.git("config", "--unset", "include.path")
        self.git("config", "--global", "--replace-all", "credential.helper", "!$HOME/shop/bin/helper")
        self.refused("git fetch", *AGENT, "--no-ask")
        self.assertIn("GET /acme/shop.git/info/refs?service=git-upload-pack", self.lines())
        self.assertFalse((self.outside / "ran").exists())


class SshRemotes(RemotesCase):
    def test_a_fetch_needs_no_card_and_a_forced_push_is_marked_on_its_own(self):
        """Ssh here does what sshd would, and only on the host."""
        programs = self.outside / "bin"
        programs.mkdir()
        (programs / "ssh").write_text(f'#!{sys.executable}\nimport os, sys\nif "-G" in sys.argv:\n    '
                                      'sys.exit(print("hostname '
                                      f'forge.test"))\nos.chdir("{self.served}")\nos.execv("/bin/sh", ["sh", '
                                      '"-c", sys.argv[-1]])\n')
        (programs / "ssh").chmod(0o755)
        self.env["PATH"] = f"{programs}:{self.env['PATH']}"
        self.git("remote", "set-url", "origin", "git@forge.test:acme/shop.git")
        for mode in "live", "worktree":
            self.inside("git fetch -q; git pull -q origin main; gh pr list; "
                        "! git ls-remote git@forge.test:acme/vault.git", *AGENT, "--no-ask", "--mode", mode)
            self.assertEqual({(each["input"]["argv"][-1], each["by"])
                              for each in self.decisions("last", "host")},
                             {("git-upload-pack 'acme/shop.git'", "rule")})
        for settings, status in ("~/ssh_config", 0), ("ssh_config", 126), (self.work / "ssh_config", 126):
            self.git("config", "core.sshCommand", f"ssh -F {settings}")
            self.paddock("run", *AGENT, "--no-ask", "sh", "-c", "git fetch -q", status=status)
        self.start("git push origin +main", *AGENT)
        self.assertEqual(self.await_request()["kind"], "host")
        self.assertRegex(self.paddock("requests").stdout, r"CAREFUL +\+main forces the push")
