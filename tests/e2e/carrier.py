"""Runs a command with its stdin and stdout carried through here. usage: carrier.py FOLDER COMMAND...

While FOLDER has a file "cut" it ends, and while it has one called "hold" it carries nothing.
"carried" counts the bytes.
"""

import os
import select
import subprocess
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
if (folder / "cut").exists():
    sys.exit("no route to it")
far = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder)
ways = {0: far.stdin.fileno(), far.stdout.fileno(): 1}
with open(folder / "carried", "ab", buffering=0) as carried:
    while not (folder / "cut").exists():
        ready = select.select(ways, [], [], 0.05)[0]
        if (folder / "hold").exists():
            time.sleep(0.05)
            continue
        for source in ready:
            if not (data := os.read(source, 4096)):
                far.stdin.close()
                sys.exit(far.wait())
            carried.write(b"." * len(data))
            os.write(ways[source], data)
