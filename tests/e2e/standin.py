"""An agent with a screen, hooks and a transcript, and no model. A prompt is its script: steps parted by ";".

say TEXT, ask, menu, run COMMAND, spend TOKENS [MODEL], await FILE, fail TEXT, exit STATUS.
Any other is echoed. A prompt of Paddock's own is only repeated, unless
"then COMMAND" has said what to run.
"""

import json
import os
import select
import subprocess
import sys
import time
import tty
import uuid
from datetime import datetime, timezone
from pathlib import Path

RULE = "-" * 20
SCRIPTS = {}  # by the prompts that stand for them


class Interrupted(Exception):
    pass


class Agent:
    def __init__(self, session):
        self.session, self.said, self.typed, self.planned = session, "", b"", []
        self.transcript = Path.home() / f".standin/{session}.jsonl"
        self.transcript.parent.mkdir(exist_ok=True)
        self.hook("SessionStart")

    def hook(self, event, **fields):
        payload = {"hook_event_name": event, "session_id": self.session,
                   "transcript_path": str(self.transcript)}
        flags = [] if event == "PreToolUse" else ["--report"]
        return subprocess.run(["paddock", "hook", "claude", *flags], input=json.dumps(payload | fields),
                              text=True, capture_output=True).stdout

    def note(self, role, text, more=(), **message):
        now = datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        line = {"type": role, "isSidechain": False, "parentUuid": None, "timestamp": now, **dict(more),
                "message": {"role": role, "id": uuid.uuid4().hex, "content": [{"type": "text", "text": text}],
                            **message}}
        with self.transcript.open("a") as file:
            print(json.dumps(line), file=file)

    def draw(self, text):
        lines = f"{self.said[:200]}\n{text}".replace("\n", "\r\n")
        sys.stdout.write(f"\033[?2026h\033[H\033[2J{lines}\033[?2026l")
        sys.stdout.flush()

    def key(self, patience=300):
        """One key, or a whole paste."""
        while not self.typed or (self.typed.startswith(b"\033[200~") and b"\033[201~" not in self.typed):
            if not select.select([0], [], [], patience)[0]:
                return None
            self.typed += os.read(0, 1 << 16)
        if self.typed.startswith(b"\033[200~"):
            paste, self.typed = self.typed[6:].split(b"\033[201~", 1)
            return [paste.decode()]
        key, self.typed = self.typed[:1], self.typed[1:]
        return key.decode("latin-1")

    def read(self, form):
        text = rest = ""  # before the cursor, and after it
        while True:
            self.draw(form + text.replace("\n", " ")[-60:] + f"\0337{rest}\0338")
            key = self.key()
            if key is None:
                sys.exit()
            if key == "\r":
                return text + rest
            edits = {"\x01": ("", text + rest), "\x05": (text + rest, ""), "\x0b": (text, ""),
                     "\x15": ("", rest), "\x7f": (text[:-1], rest)}
            text, rest = edits.get("".join(key), (text + "".join(key), rest))

    def step(self, verb, rest):
        if verb == "say":
            self.said = rest
        elif verb == "ask":
            self.draw("Which colour?\n> 1. Red\n  2. Blue\n  3. Type something\n")
            key = self.key()
            words = self.read("Which colour?\n> 1. Own words\n  2. None\n") if key == "3" else None
            self.said = f"Chosen: {words or key}"
        elif verb == "menu":
            self.draw("Settings\n  light\n  dark\n")
            self.said = f"The menu got {self.key()!r}"
        elif verb == "run":
            if '"allow"' in self.hook("PreToolUse", tool_name="Bash", tool_input={"command": rest}):
                self.said = subprocess.run(rest, shell=True, text=True, capture_output=True).stdout.strip()
            self.hook("PostToolUse")
        elif verb == "spend":
            tokens, model = (rest.split() + ["claude-haiku-4-5"])[:2]
            self.note("assistant", "", model=model, usage={
                "input_tokens": int(tokens), "output_tokens": int(tokens) // 10,
                "cache_read_input_tokens": 100})
        elif verb == "await":
            for turn in range(3000):
                self.draw(f"working {turn}\n")
                if os.path.exists(rest):
                    break
                if self.key(0.1) == "\033":
                    raise Interrupted
        elif verb == "then":
            self.planned.append(rest)
        elif verb == "exit":
            sys.exit(int(rest))
        else:
            self.said = f"Heard: {verb} {rest}".strip()

    def turn(self, prompt):
        """As real ones do, it calls no hook at an error or at Esc."""
        self.note("user", prompt)
        self.hook("UserPromptSubmit", prompt=prompt)
        steps = SCRIPTS.get(prompt, prompt).split(";")
        if prompt.startswith(("The check ", "The new commits ", "Address ")):
            steps = [f"run {self.planned.pop(0)}"] if self.planned else [f"say {prompt}"]
        try:
            for step in steps:
                verb, _, rest = step.strip().partition(" ")
                self.draw("working\n")
                if verb == "fail":
                    return self.note("assistant", rest, {"isApiErrorMessage": True,
                                                         "quotaLimits": {"resetsAt": int(time.time()) + 2}})
                self.step(verb, rest)
        except Interrupted:
            return None
        self.note("assistant", self.said)
        time.sleep(0.002)
        return self.hook("Stop")


def main(arguments):
    is_resumed = arguments[:1] == ["--resume"]
    agent = Agent(arguments[1] if is_resumed else uuid.uuid4().hex)
    tty.setraw(0)
    sys.stdout.write("\033[?2004h")
    if is_resumed:
        agent.said = f"Resumed after {len(agent.transcript.read_text().splitlines())} lines"
    elif arguments:
        agent.turn(arguments[-1])
    while True:
        agent.turn(agent.read(f"{RULE}\n> "))


if __name__ == "__main__":
    main(sys.argv[1:])
