"""--image."""

import json
import shutil
import socket

from harness import IDLE, Case, until
from images import busybox_tree, keep_stores_apart, make_image
from servers import OwnNetworkCase

WHICH = "cat /etc/os-release; echo $MADE"


class Archives(Case):
    def setUp(self):
        super().setUp()
        keep_stores_apart(self)

    def kept(self):
        return list(self.state.glob("images/*/rootfs"))

    def test_it_is_the_system_with_its_environment_and_is_kept_once_however_it_comes(self):
        layout = make_image(self, "tiny", "--config.env", "PATH=/opt/bin:/bin", "--config.env", "HOME=/root")
        self.env |= {"JAVA_HOME": "/the/hosts", "SHELL": "/bin/zsh"}
        first = self.paddock("run", "--image", layout, "sh", "-c",
                             f"{WHICH} $PATH $HOME $SHELL $JAVA_HOME; echo x > made")
        self.assertEqual(first.stdout, f"ID=tiny\ntiny /paddock/bin:/opt/bin:/bin {self.home} /bin/sh\n")
        self.assertIn("fetching the image", first.stderr)
        self.assertEqual(self.paddock("run", "--image", layout, "true").stderr, "")
        self.assertEqual(((self.work / "made").read_text(), self.show("last")["image"]), ("x\n", str(layout)))
        for kind in "oci-archive", "docker-archive":
            self.command("skopeo", "--tmpdir", self.outside, "copy", f"oci:{layout}", f"{kind}:{kind}.tar")
            self.assertEqual(self.inside(WHICH, "--image", f"{kind}.tar", "--env", "MADE=mine"),
                             "ID=tiny\nmine\n")
        self.assertEqual(len(self.kept()), 1)
        self.assertIn("Read-only", self.refused("echo > /bin/new", "--image", layout))
        self.assertIn("denied",
                      self.refused("/bin/rm made", "--image", layout, *self.policy(("exec", "rm *", "deny"))))

    def test_an_archive_that_has_changed_is_read_again_and_a_rerun_keeps_what_it_had(self):
        layout = make_image(self, "tiny")
        self.inside("echo $MADE", "--image", layout, "--name", "early")
        make_image(self, "tiny", "--config.env", "MADE=later", tree=self.outside / "trees/tiny")
        self.assertEqual(self.inside("echo $MADE", "--image", layout), "later\n")
        self.assertEqual(self.paddock("rerun", "early").stdout, "tiny\n")

    def test_a_tag_chooses_among_a_layouts_images(self):
        layout = make_image(self, "tiny")
        self.command("umoci", "config", "--image", f"{layout}:latest", "--tag", "next", "--config.env",
                     "MADE=next")
        self.assertEqual([self.inside("echo $MADE", "--image", f"{layout}:{tag}")
                          for tag in ("latest", "next")], ["tiny\n", "next\n"])

    def test_prune_removes_those_that_no_live_run_has(self):
        busy, idle = make_image(self, "busy"), make_image(self, "idle")
        run = self.start(IDLE, "--image", busy)
        self.inside("true", "--image", idle)
        self.paddock("rm", "last")
        self.assertNotIn("image", self.paddock("prune", "--older-than", "1h").stdout)
        self.assertEqual((self.paddock("prune", "-n").stdout, len(self.kept())),
                         (f"would remove the image {idle}\n", 2))
        self.assertEqual(self.paddock("prune").stdout, f"removed the image {idle}\n")
        self.assertEqual(self.paddock("exec", run, "cat", "/etc/os-release").stdout, "ID=busy\n")
        self.assertEqual(self.inside(WHICH, "--image", idle), "ID=idle\nidle\n")

    def test_its_links_reach_nothing_of_the_hosts(self):
        tree = busybox_tree(self, "sly")
        shutil.rmtree(tree / "etc")
        (tree / "etc").symlink_to(self.outside / "private")
        (self.outside / "private").mkdir()
        (self.outside / "private/passwd").write_text("hunter2")
        done = self.paddock("run", "--image", make_image(self, "sly", tree=tree), "cat", "/etc/passwd",
                            status=None)
        self.assertNotIn("hunter2", done.stdout)
        self.assertEqual([path.read_text() for path in (self.outside / "private").iterdir()], ["hunter2"])

    def test_what_is_no_image_is_refused_and_leaves_nothing(self):
        (self.work / "junk.tar").write_text("junk")
        foreign = make_image(self, "foreign", "--architecture", "s390x")
        for flags, words in ((["./none.tar"], "No such file"), ([self.outside], "--rootfs"),
                             (["junk.tar"], "skopeo"),
                             ([foreign], "linux/s390x"), (["a b"], "no image's name"),
                             (["devcontainer"], "cannot read"),
                             ([foreign, "--rootfs", self.outside / "trees/foreign"], "do not go together"),
                             ([foreign, "--isolation", "none"], "--isolation full")):
            done = self.paddock("run", "--image", *flags, "true", status=125)
            self.assertIn(words, done.stderr.splitlines()[-1])
        self.assertEqual((self.objects("ls", "-a"), [path.name for path in self.state.glob("images/*")]),
                         ([], []))


class Stores(OwnNetworkCase):
    one_user_is_enough = True

    def setUp(self):
        super().setUp()
        keep_stores_apart(self)
        settings = self.outside / "registry.yml"
        settings.write_text(json.dumps({"version": 0.1, "http": {"addr": "127.0.0.1:5000"},
                                        "log": {"accesslog": {"disabled": True}},
                                        "storage": {"filesystem": {
                                            "rootdirectory": str(self.root / "registry")}}}))
        self.registry = self.spawn("docker-registry", "serve", settings, stderr=-3)

        def is_up():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", 5000)) == 0
        until(is_up, "the registry")

    def push(self, name):
        self.command("skopeo", "copy", "--dest-tls-verify=false", f"oci:{make_image(self, name)}",
                     "docker://localhost:5000/shop:1")

    def test_a_registry_is_asked_once_for_a_plain_name_and_each_time_with_its_prefix(self):
        self.push("first")
        self.assertEqual(self.inside(WHICH, "--image", "localhost:5000/shop:1"), "ID=first\nfirst\n")
        self.push("second")
        self.assertEqual(self.inside(WHICH, "--image", "docker://localhost:5000/shop:1"),
                         "ID=second\nsecond\n")
        done = self.paddock("run", "--image", "localhost:5000/none", "true", status=125)
        self.assertIn("manifest unknown", done.stderr)
        self.registry.kill()
        self.assertEqual(self.inside(WHICH, "--image", "localhost:5000/shop:1"), "ID=second\nsecond\n")

    def test_podmans_store_comes_first_and_a_new_build_is_noticed(self):
        self.push("remote")
        for name in "built", "rebuilt":
            image = self.command("podman", "pull", "-q", f"oci:{make_image(self, name).name}",
                                 cwd=self.outside)
            self.command("podman", "tag", image.stdout.split()[-1], "localhost:5000/shop:1")
            self.assertEqual(self.inside(WHICH, "--image", "localhost:5000/shop:1"), f"ID={name}\n{name}\n")

    def test_dockers_store_is_read_by_its_client(self):
        archive = self.outside / "saved.tar"
        self.command("skopeo", "--tmpdir", self.outside, "copy", f"oci:{make_image(self, 'saved')}",
                     f"docker-archive:{archive}")
        (self.home / "bin").mkdir()
        (self.home / "bin/docker").write_text('#!/bin/sh\ncase "$*" in\n"image inspect "*" mine") echo '
                                              'sha256:1 ;;\n'
                                              f'"save --output "*" sha256:1") cp {archive} "$3" ;;\n*) exit '
                                              '1 ;;\nesac\n')
        (self.home / "bin/docker").chmod(0o755)
        self.env["PATH"] = f"{self.home}/bin:{self.env['PATH']}"
        self.assertEqual(self.inside(WHICH, "--image", "mine"), "ID=saved\nsaved\n")

    def test_a_devcontainer_gives_the_image_and_the_set_up(self):
        self.push("dev")
        file = self.work / ".devcontainer/devcontainer.json"
        file.parent.mkdir()
        file.write_text('\ufeff// as an editor writes '
                        'it\r\n{"image": "localhost:5000/shop:1", "features": {},\r\n'
                        ' "onCreateCommand": ["touch", "a b"], "initializeCommand": "touch host",\r\n'
                        ' "postCreateCommand": '
                        '{"one": "echo $MADE > made # why", "two": "test -f \'a b\'"},\r\n}')
        done = self.paddock("run", "--image", "devcontainer", "cat", "made")
        self.assertEqual((done.stdout, (self.work / "host").exists()), ("dev\n", False))
        self.assertIn("not used: features, initializeCommand", done.stderr)
        for text, words in (('{"build": {"dockerfile": "Dockerfile"}}', "builds none"), ('{"image": ', ":1"),
                            (json.dumps({"image": str(self.outside / "dev-layout")}), "no image's name"),
                            ('{"image": "x",\n"postCreateCommand": 7}', ":2: postCreateCommand")):
            file.write_text(text)
            self.assert_one_line(self.paddock("run", "--image", "devcontainer", "true", status=125), words)
