"""Debian packages, and a source of them that takes the place of the machine's."""

import hashlib
import subprocess
from pathlib import Path

from sites import SitesCase

GREETING = {"usr/include/greet.h": "const char *greet(void);\n",
            "usr/lib/pkgconfig/greet.pc": "Name: greet\nDescription: greets\nVersion: 1\nLibs: -lgreet\n"}


def make_deb(case, name, files, postinst=None, **fields):
    """A file is a text, bytes, or a Path to link to."""
    tree = case.outside / "trees" / name
    case.command("rm", "-rf", tree)
    control = {"Package": name, "Version": "1.0", "Architecture": "all",
               "Maintainer": "Test <test@example.org>",
               "Description": "a test"} | fields
    files = files | {"DEBIAN/control": "".join(f"{key}: {value}\n" for key, value in control.items())}
    for path, content in (files | ({"DEBIAN/postinst": postinst} if postinst else {})).items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            (tree / path).symlink_to(content)
            continue
        (tree / path).write_bytes(content if isinstance(content, bytes) else content.encode())
        (tree / path).chmod(0o755 if (tree / path).read_bytes().startswith(b"#!") else 0o644)
    case.command("dpkg-deb", "--root-owner-group", "-Zgzip", "-b", tree, case.work / f"{name}.deb")
    return case.work / f"{name}.deb"


def program(text):
    return f"#!/bin/sh\necho {text}\n"


class SourceCase(SitesCase):
    def setUp(self):
        super().setUp()
        self.served = {"/Packages": b""}
        self.site("debs.test", lambda heard: self.served.get(heard.path.replace("/./", "/"), (404, "")))
        apt = self.outside / "apt"
        for folder in "sources.list.d", "apt.conf.d", "preferences.d":
            (apt / folder).mkdir(parents=True)
        (apt / "sources.list").write_text("deb [trusted=yes] http://debs.test/ ./\n")
        subprocess.run(["mount", "--bind", apt, "/etc/apt"], check=True)

    def offer(self, name, files, **fields):
        deb = make_deb(self, name, files, **fields)
        record = self.command("dpkg-deb", "-f", deb).stdout
        data = self.served[f"/{deb.name}"] = deb.read_bytes()
        self.served["/Packages"] += (f"{record}Filename: {deb.name}\nSize: {len(data)}\n"
                                     f"SHA256: {hashlib.sha256(data).hexdigest()}\n\n").encode()
        deb.unlink()

    def offer_library(self):
        self.command("cc", "-shared", "-fPIC", "-Wl,-soname,libgreet.so.1", "-xc", "-", "-o",
                     self.outside / "built",
                     input='const char *greet(void) { return "hello from the layer"; }')
        folder = "lib/" + self.command("cc", "-print-multiarch").stdout.strip()
        self.offer("libgreet1", {f"{folder}/libgreet.so.1": (self.outside / "built").read_bytes()})
        self.offer("libgreet-dev", GREETING | {f"usr/{folder}/libgreet.so": Path("libgreet.so.1")},
                   Depends="libgreet1, libc6")
