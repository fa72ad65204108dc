"""Other tests again, in repositories that keep their refs in a reftable."""

import os
from pathlib import Path

import test_apply
import test_bringing
import test_merge
import test_review
import test_rewind
from harness import BIN
from rewinding import RewindCase
from workspaces import WorkspaceCase


class Reftable:
    one_user_is_enough = True

    def make_repository(self, folder=None):
        git, its_copy = os.environ["PADDOCK_TEST_GIT"], Path(BIN).with_name("git") / "bin"
        self.env["PATH"] = f"{git}:{its_copy}:{self.env['PATH']}"
        # This git would tidy up in the background, among the files that a test compares.
        (self.home / ".gitconfig").write_text("[user]\n\tname = Test\n\temail = test@example.org\n"
                                              "[init]\n\tdefaultRefFormat = reftable\n"
                                              "[maintenance]\n\tauto = false\n")
        super().make_repository(folder)
        self.assertTrue(((folder or self.work) / ".git/reftable").is_dir())


class Review(Reftable, test_bringing.Both, test_review.Both, test_apply.Both, WorkspaceCase):
    def test_a_git_in_the_project_is_never_run(self):
        run = self.change("git commit -q --allow-empty -m Run")
        self.host("mkdir bin; printf '#!/bin/sh\\nexit 9\\n' > bin/git; chmod +x bin/git")
        self.assertRegex(self.paddock("diff", run,
                                      env={"PATH": f"{self.work}/bin:{self.env['PATH']}"}).stdout,
                         "# commit .* Run")


class Worktree(Reftable, test_bringing.Both, test_review.Both, test_apply.Both, WorkspaceCase):
    mode = "worktree"


class Merging(Reftable, test_merge.Merging):
    pass


class Syncing(Reftable, test_merge.Syncing):
    pass


class RewoundReview(Reftable, test_rewind.KeptApart, RewindCase):
    mode = "review"


class RewoundWorktree(Reftable, test_rewind.KeptApart, RewindCase):
    mode = "worktree"


class Wrecks(Reftable, test_rewind.Wrecks):
    def test_the_repository_of_a_linked_worktree_comes_back_and_its_siblings_work_stays(self):
        """All refs are in one file, so it cannot come back."""
        self.assertRegex(self.paddock("rewind", self.work_beside_a_sibling(), status=1).stderr,
                         "tables.list: .*another work tree")
        self.assertEqual(self.git("log", "-1", "--format=%s"), "Sibling")


class Choosing(Reftable, test_rewind.Choosing):
    pass


class Live(Reftable, test_review.Live):
    pass


class Pins(Reftable, WorkspaceCase):
    mode = "live"

    def test_a_commondir_that_a_run_plants_is_removed_at_once(self):
        self.inside("cp -r .git other; echo ../other > .git/commondir; "
                    "for i in $(seq 200); do [ -e .git/commondir ] || exit 0; sleep .05; done; false")
        self.assertIn(".git/commondir", self.events("last", "disarm")[0]["reason"])
