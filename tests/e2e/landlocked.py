"""Cases on a machine that withholds namespaces, whose user has made Landlock the default."""

import os
import shlex

from harness import Case

NEW_USER = 0x10000000


class WithoutNamespaces:
    """As in a default container. A class that names `shared` keeps only those of its inherited tests."""

    withheld = f"unshare,clone&{NEW_USER},mount,fsopen,open_tree,setns,pidfd_getfd"

    def __init_subclass__(cls):
        for name in dir(cls):
            if name.startswith("test_") and name not in vars(cls) and "shared" in vars(cls) and not any(
                    word in name for word in cls.shared):
                setattr(cls, name, None)
        assert all(any(word in name for name in dir(cls)) for word in vars(cls).get("shared", ()))

    def setUp(self):
        super().setUp()
        settings = self.home / ".config/paddock/policy.json"
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text('{"isolation": "landlock", "mode": "worktree"}')
        if not (self.work / ".git").exists():
            self.make_repository()

    def command(self, *argv, **options):
        """What a test has put in the workspace is committed, so that the run's checkout has it."""
        if argv[0] == "paddock" and argv[1] in ("run", "new", "open", "rerun", "continue", "fork", "doctor",
                                                "login"):
            if argv[1] == "run":
                Case.command(self, "sh", "-c", "git add -A && git commit -qm More", status=None)
            argv = *self.without("EPERM", self.withheld), *argv
        return super().command(*argv, **options)

    def made(self):
        return sorted({*os.listdir(f"{self.show('last')['dir']}/work")} - {".git", "README"})

    def terminal(self, command, *size, **env):
        return super().terminal(shlex.join(map(str, (*self.without("EPERM", self.withheld), "sh", "-c",
                                                     command))), *size, **env)
