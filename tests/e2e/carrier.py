"""Runs a command with its stdin and stdout carried through here. usage: carrier.py FOLDER COMMAND...

While FOLDER has a file "cut" it ends, and while it has one called "hold" it carries nothing.
A file "lasts" holds the number of bytes after which the next link ends. "carried" counts the bytes.
"""

import math
import os
import select
import subprocess
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
if (folder / "cut").exists():
    sys.exit("no route to it")
left = math.inf
if (folder / "lasts").exists():
    left = int((folder / "lasts").read_text())
    (folder / "lasts").unlink()
far = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder)
ways = {0: far.stdin.fileno(), far.stdout.fileno(): 1}
with open(folder / "carried", "ab", buffering=0) as carried:
    while left and not (folder / "cut").exists():
        ready = select.select(ways, [], [], 0.05)[0]
        if (folder / "hold").exists():
            time.sleep(0.05)
            continue
        for source in ready:
            if not left:
                break
            if not (data := os.read(source, min(left, 4096))):
                far.stdin.close()
                sys.exit(far.wait())
            left -= len(data)
            carried.write(b"." * len(data))
            os.write(ways[source], data)
