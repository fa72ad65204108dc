"""The program as it is installed: hardened, and completed by three shells."""

import re
from pathlib import Path

from harness import BIN, IDLE, Case

PACKAGING = Path(BIN).parent / "packaging"


class Hardening(Case):
    def test_both_programs_are_built_hardened(self):
        for name in "paddock", "paddock-gateway":
            path = Path(BIN) / name
            said = self.command("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", path).stdout
            for sign in r"Flags:.* PIE", r"Flags:.* NOW", "GNU_RELRO", r"GNU_STACK.* RW ", "__stack_chk_fail":
                self.assertRegex(said, sign, name)
            self.assertRegex(said, "__asan_init|printf_chk", name)
            self.assertNotRegex(said, "RPATH|RUNPATH|TEXTREL| RWE ", name)
            self.assertEqual(path.stat().st_mode & 0o6000, 0)


class Libraries(Case):
    def test_one_that_cannot_be_loaded_is_named(self):
        for name in "libseccomp.so.2", "libsqlite3.so.0":
            (self.outside / name).write_text("cut short")
            env = {"LD_LIBRARY_PATH": str(self.outside)}
            self.assert_one_line(self.paddock("run", "true", env=env, status=125), f"cannot load {name}")
            self.assertRegex(self.paddock("doctor", env=env, status=1).stdout, f"fail +libraries .*{name}")
            (self.outside / name).unlink()


class Completion(Case):
    def candidates(self, *words, status=0):
        return re.findall(r"(?m)^(.*)\t", self.paddock("complete", "--", *words, status=status).stdout)

    def test_it_offers_what_fits_each_place(self):
        self.paddock("run", "--name", "$(reboot)", "true")
        ended = self.show("last")["id"][-6:]
        live = self.start(f"paddock host true; {IDLE}", "--name", "shop")[-6:]
        request = self.await_request()["id"]
        self.assertEqual(self.candidates("ap"), ["apply", "approve"])
        self.assertEqual(self.candidates("run", "-d", "--mode", "r"), ["review"])
        self.assertEqual(self.candidates("run", "--me"), ["--memory"])
        self.assertEqual(self.candidates("wait", "--until=d"), ["--until=done"])
        self.assertEqual(self.candidates("new", "--after", "sh"), ["shop"])
        self.assertEqual(set(self.candidates("show", "")), {live, ended, "shop", "last"})
        self.assertEqual(self.candidates("stop", "x", ""), [live, "shop", "last"])
        self.assertEqual(self.candidates("deny", "--reason", "no", ""), [request])
        self.assertEqual(self.candidates("run", "-C", "x", "", status=11), [])
        self.assertEqual(self.candidates("exec", "shop", "ls", "--j", status=10), [])
        self.assertEqual(self.candidates("nope", ""), [])
        self.assertEqual(self.candidates("run", "--mode=r"), ["--mode=review"])
        self.assertEqual(self.candidates("run", "--name=d", "--me"), ["--memory"])
        self.assertEqual(self.candidates("run", "ls", "--mode=r", status=10), [])
        self.paddock("machine", "add", "lab", "--", "false")
        typed = ["--on", ""], ["--on=l"], ["--on", "lab", "mer"], ["--on=lab", "stop", ""]
        self.assertEqual([self.candidates(*words) for words in typed],
                         [["lab"], ["--on=lab"], ["merge"], []])

    def test_it_offers_a_key_that_has_gone_idle(self):
        self.wait(self.paddock("open", "box", "--idle", "1s").stdout.strip())
        self.assertEqual((self.candidates("exec", "bo"), self.candidates("stop", "bo")), (["box"], []))

    def test_each_shell_completes_commands_runs_and_files(self):
        run = self.start(IDLE)[-6:]
        (self.work / "some-policy.json").touch()
        for shell in [f"bash --rcfile {PACKAGING}/paddock.bash",
                      f"ZDOTDIR={self.home} zsh -d",
                      f"fish --no-config -C 'source {PACKAGING}/paddock.fish'"]:
            (self.home / ".zshrc").write_text(f"fpath=({PACKAGING}); fpath+=($(zsh -fc 'echo $fpath'))\n"
                                              "autoload compinit; compinit -u -D\n")
            terminal = self.terminal(shell)
            terminal.press("echo rea''dy", "Enter")
            terminal.expect("ready")
            for typed, whole in ("paddock att", "paddock attach"), (f" {run[:4]}", run):
                terminal.type(typed)
                terminal.press("Tab")
                terminal.expect(whole)
            for typed, whole in (("--policy some-p", "--policy some-policy.json"),
                                 ("--mode=rev", "--mode=review"),
                                 ("--policy=some-p", "--policy=some-policy.json")):
                terminal.press("C-u")
                terminal.type(f"paddock run {typed}")
                terminal.press("Tab")
                terminal.expect(whole)
