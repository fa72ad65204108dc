"""An image of another release of Debian, made from a debootstrap tree."""

import os
from pathlib import Path

from debs import make_deb
from harness import Case
from images import make_image

TREE = Path(os.environ["PADDOCK_TEST_RELEASE"])
SOURCE = """#include <gnu/libc-version.h>
#include <greet.h>
#include <stdio.h>
int main(void) { printf("%s %s\\n", GREETING, gnu_get_libc_version()); }
"""


class Release(Case):
    one_user_is_enough = True

    def test_a_project_is_built_with_its_compiler_and_a_package_of_its_own_layer(self):
        image = make_image(self, "other", tree=TREE)
        (self.work / "hello.c").write_text(SOURCE)
        make_deb(self, "greet-dev", {"usr/include/greet.h": '#define GREETING "hello"\n'},
                 Depends="libc6-dev")
        said = self.inside("sudo apt-get install -y ./greet-dev.deb >&2; make -s hello; ./hello", "--image",
                           image)
        version = self.command("dpkg-query", f"--admindir={TREE}/var/lib/dpkg", "-Wf", "${Version}",
                               "libc6").stdout
        self.assertEqual(said, f"hello {version.split('-')[0]}\n")
        self.assertNotIn(said.split()[1], os.confstr("CS_GNU_LIBC_VERSION"))
        self.refused("test -e /usr/include/greet.h")
