"""A forge for the real gh to speak to, on a socket in the test's folder; and a bare remote beside it."""

import http.server
import json
import re
import socketserver
import threading

HOST = "forge.test"
ADDRESS = f"https://{HOST}/acme/shop"


class Pulls:
    """What gh asks of a forge, and changes there."""

    def __init__(self):
        self.pulls, self.checks, self.comments = [], [], []

    def shown(self, pull):
        rollup = {"contexts": {"nodes": [{"__typename": "CheckRun", "name": "ci", "conclusion": each}
                                         for each in self.checks], "pageInfo": {}}}
        return pull | {"statusCheckRollup": {"nodes": [{"commit": {"statusCheckRollup": rollup}}]}}

    def query(self, name, given):
        if name == "RepositoryInfo":
            return {"repository": {"id": "shop", "name": "shop", "owner": {"login": "acme"},
                                   "viewerPermission": "WRITE", "defaultBranchRef": {"name": "main"}}}
        if name == "PullRequestForBranch":
            found = [self.shown(each) for each in self.pulls if each["headRefName"] == given["headRefName"]]
            return {"repository": {"pullRequests": {"nodes": found}, "defaultBranchRef": {"name": "main"}}}
        if name == "PullRequestByNumber":
            return {"repository": {"pullRequest": self.shown(self.pulls[given["pr_number"] - 1])}}
        if name == "PullRequestCreate":
            number = len(self.pulls) + 1
            self.pulls.append(given["input"] | {"id": str(number), "number": number, "state": "OPEN",
                                                "isDraft": given["input"].get("draft", False),
                                                "url": f"{ADDRESS}/pull/{number}"})
            return {"createPullRequest": {"pullRequest": {key: self.pulls[-1][key] for key in ("id", "url")}}}
        if name == "PullRequestUpdate":
            self.pulls[int(given["input"]["pullRequestId"]) - 1] |= given["input"]
        return {}


class Forge(socketserver.ThreadingUnixStreamServer, Pulls):
    daemon_threads = True

    def __init__(self, case):
        Pulls.__init__(self)
        self.bare = case.root / "remote.git"
        super().__init__(str(case.root / "forge"), Handler)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        case.addCleanup(self.server_close)
        case.addCleanup(self.shutdown)
        settings = case.home / ".config/gh/config.yml"
        settings.parent.mkdir(parents=True)
        settings.write_text(f"http_unix_socket: {self.server_address}\n")
        case.env |= {"GH_HOST": HOST, "GH_ENTERPRISE_TOKEN": "dummy-token-for-the-forge",
                     "GH_NO_UPDATE_NOTIFIER": "1"}
        case.git("init", "-q", "--bare", "-b", "main", self.bare)
        case.git("remote", "add", "origin", self.bare)
        case.git("push", "-qu", "origin", "main")
        # Only gh looks at this one, to learn which repository is meant.
        case.git("remote", "add", "forge", ADDRESS)
        case.git("config", "protocol.https.allow", "never")


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, value):
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.answer(self.server.comments if re.search(r"/pulls/\d+/comments", self.path) else [])

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = re.search(r"(?:query|mutation) (\w+)", asked["query"])[1]
        self.answer({"data": self.server.query(name, asked.get("variables") or {})})
