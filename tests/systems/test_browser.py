"""--browser, with the real Chromium, Playwright and Puppeteer."""

import base64
import json
import os
from pathlib import Path

from harness import PYTHON, descendants, until
from sites import SitesCase

MODULES = Path(os.environ.get("PADDOCK_TEST_AGENTS", ""))
PAGE = ('<title>Shop</title><label>Name <input id=who></label><a href=bill.bin download>Bill</a>'
        '<button onclick="alert(1); out.innerText = `Thanks, ${who.value}`">Buy</button><p id=out>')
SERVE = (f"{PYTHON} -m http.server 8000 2>/dev/null & "
         "until curl -so /dev/null localhost:8000; do sleep 0.1; done")
PLAYWRIGHT = """
const browser = await require("playwright-core").chromium.connectOverCDP(process.env.PADDOCK_BROWSER);
const page = await browser.newPage();
await page.goto("http://localhost:8000");
await page.getByLabel("Name").fill("Playwright");
await page.getByText("Buy").click();
console.log(await page.textContent("#out"));
const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Bill").click()]);
await download.saveAs("/paddock/outbox/saved");
await browser.close();
"""
PUPPETEER = """
const browser = await require("puppeteer-core").connect({browserURL: process.env.PADDOCK_BROWSER});
const page = await browser.newPage();
await page.goto("http://localhost:8000");
console.log(await page.title());
await browser.close();
"""


class Browser(SitesCase):
    def setUp(self):
        super().setUp()
        (self.work / "index.html").write_text(PAGE)
        (self.work / "bill.bin").write_text("three pounds")
        self.node = ("--read", MODULES.parent.parent / "node", "--read", MODULES, "--env",
                     f"NODE_PATH={MODULES}")

    def script(self, text):
        (self.work / "drive.js").write_text(f"(async () => {{ {text} }})()")
        return f"{MODULES.parent.parent}/node/bin/node drive.js"

    def outbox(self, name):
        return (self.state / "runs" / self.show("last")["id"] / "outbox" / name).read_bytes()

    def test_playwright_tests_a_dev_server_that_runs_inside(self):
        said = self.inside(f"{SERVE}; {self.script(PLAYWRIGHT)}", "--browser", *self.node)
        self.assertEqual((said, self.outbox("saved")), ("Thanks, Playwright\n", b"three pounds"))
        self.assertEqual((self.questions(), self.blocked()), ([], []))

    def test_puppeteer_closes_it_and_it_starts_again(self):
        drive = self.script(PUPPETEER)
        self.assertEqual(self.inside(f"{SERVE}; {drive}; sleep 3; {drive}", "--browser", *self.node),
                         "Shop\nShop\n")

    def test_it_starts_when_first_used_and_is_measured_as_the_runs(self):
        run = self.paddock("open", "box", "--browser").stdout.strip()
        keeper = self.show(run)["keeperPid"]
        self.assertNotIn("chromium", descendants(keeper).values())
        self.paddock("exec", "box", "paddock", "browser", "open", "about:blank")
        pids = self.await_processes(run, "chromium")
        until(lambda: self.show(run)["memory"] > 50 << 20, lambda: self.show(run))
        self.paddock("kill", run)
        until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids), "its end")

    def test_it_sees_no_file_of_the_runs_or_the_users_and_none_of_its_variables(self):
        (self.outside / "shared").mkdir()
        (self.outside / "shared/note").write_text("shared")
        files = f"{self.work}/index.html", f"{self.outside}/shared/note", f"{self.home}/.mark", "/tmp/mark"
        tries = "".join(f"paddock browser open file://{path} 2>&1 | grep -c 'cannot open'; "
                        for path in files)
        said = self.inside("echo x | tee ~/.mark > /tmp/mark; "
                           f"{tries} paddock browser open file://$TMPDIR/ >&2 || true; "
                           "paddock browser read | grep -c browser- || true; "
                           "paddock browser open file:///etc/os-release >&2; "
                           "cat /proc/$(pgrep -o chromium)/environ | grep -ac hunter2 || true",
                           "--browser", "--read", self.outside / "shared", "--env", "WORD=hunter2")
        self.assertEqual(said.split(), ["1"] * len(files) + ["0", "0"])

    def test_it_has_the_runs_rules_on_the_network_and_trusts_the_runs_authority(self):
        for name in "docs.test", "other.test":
            self.site(name, lambda _: (200, "<title>Docs</title>", {"Content-Type": "text/html"}))
        done = self.paddock("run", "--browser", "--no-ask",
                            *self.policy(("http", "GET docs.test/*", "allow")),
                            "sh", "-c", "paddock browser open docs.test; paddock browser open other.test",
                            status=1)
        self.assertEqual((done.stdout, self.lines("other.test")), ("https://docs.test/  Docs\n", []))
        self.assertIn("other.test:443: denied", done.stderr)
        self.assertEqual({event["input"]["host"] for event in self.blocked()}, {"other.test"})

    def converse(self, server, *calls):
        def ask(method, **params):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
                               + "\n")
            server.stdin.flush()
            return next(said for said in map(json.loads, server.stdout) if "method" not in said)["result"]
        ask("initialize", protocolVersion="2025-06-18", capabilities={},
            clientInfo={"name": "t", "version": "1"})
        server.stdin.write('{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        return [ask("tools/call", name=name, arguments=arguments) for name, arguments in calls]

    def test_the_mcp_tools_open_read_click_and_take_a_picture(self):
        *_, wrong, page, _, picture = self.converse(
            self.spawn("paddock", "mcp", "--browser"),
            ("start_process", {"argv": [PYTHON, "-m", "http.server", "8000"]}),
            ("exec", {"argv": ["curl", "--retry", "9", "--retry-connrefused", "localhost:8000"]}),
            ("browser_open", {"url": "localhost:8000"}),
            ("browser_type", {"target": "Name", "text": "--MCP"}),
            ("browser_click", {"target": "Buy"}), ("browser_click", {"target": "Sell"}), ("browser_read", {}),
            ("browser_click", {"target": "a[download]"}), ("browser_screenshot", {"fullPage": True}))
        self.assertEqual((wrong["isError"], "names nothing" in wrong["content"][0]["text"]), (True, True))
        self.assertIn("Thanks, --MCP", page["structuredContent"]["text"])
        self.assertIn({"kind": "submit", "label": "Buy"}, page["structuredContent"]["controls"])
        image = base64.b64decode(picture["content"][1]["data"])
        self.assertEqual((image[:4], self.outbox("browser/screenshot-1.png")), (b"\x89PNG", image))
        self.assertEqual(self.outbox("browser/bill.bin"), b"three pounds")

    def test_playwrights_mcp_server_finds_it_by_the_environment(self):
        server = self.spawn("paddock", "run", "--browser", *self.node, "sh", "-c",
                            f"({SERVE}) >&2; "
                            f"exec {MODULES.parent.parent}/node/bin/node {MODULES}/@playwright/mcp/cli.js")
        opened, _ = self.converse(server, ("browser_navigate", {"url": "http://localhost:8000"}),
                                  ("browser_take_screenshot", {}))
        self.assertIn("Shop", opened["content"][0]["text"])
        self.assertTrue(list(self.state.glob("runs/*/outbox/browser/*.png")))

    def test_a_chromium_of_the_runs_own_is_listed_as_blocked_with_the_cure(self):
        self.command("unshare", "--map-user=1000", "--map-group=1000", "paddock", "run", "timeout", "20",
                     "chromium",
                     "--headless", "--dump-dom", "about:blank", status=None)
        self.assertIn("--browser", self.blocked()[0]["reason"])

    def test_each_kind_of_field_is_filled_or_says_why_not(self):
        page = ("data:text/html,<input name=Name><select name=Color "
                "aria-label=Color><option>red<option>blue</select>"
                "<input type=date title=Day aria-label=Day><input name=Locked disabled><button>Save</button>")
        script = (f"b() {{ paddock browser \"$@\" 2>&1 > /dev/null || true; }}; b open '{page}'; "
                  "b type Name Ann; b type Color blue; "
                  "b type Day 2027-02-03; b type Color pink; b type Day soon; b type Locked x; "
                  "b type Save x; paddock browser read --json")
        *errors, read = self.inside(script, "--browser").splitlines()
        self.assertEqual([line.split('" ')[1] for line in errors],
                         ["offers only: red, blue", "takes no such date", "is disabled", "takes no text"])
        self.assertEqual([each.get("state") for each in json.loads(read)["controls"]],
                         ["Ann", "blue", "2027-02-03", "disabled", None])

    def test_without_one_it_says_so(self):
        self.assert_one_line(self.paddock("run", "paddock", "browser", "read", status=1), "--browser")
        self.assertIn("apt-get install chromium",
                      self.refused("paddock browser read", "--browser", "--hide", "/usr/bin/chromium"))
