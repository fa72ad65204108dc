"""OCI images that are made of busybox, or of a tree of files."""

import shutil
from pathlib import Path


def busybox_tree(case, name):
    tree = case.outside / "trees" / name
    (tree / "bin").mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), tree / "bin")
    for applet in case.command("busybox", "--list").stdout.split():
        if applet != "busybox":
            (tree / "bin" / applet).symlink_to("busybox")
    for library in case.command("ldd", tree / "bin/busybox", status=None).stdout.split():
        if library.startswith("/"):
            (tree / Path(library).parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(library, tree / library[1:])
    (tree / "etc").mkdir()
    (tree / "etc/os-release").write_text(f"ID={name}\n")
    return tree


def make_image(case, name, *settings, tree=None):
    """Returns the folder of its layout."""
    layout = case.outside / f"{name}-layout"
    image = f"{layout}:latest"
    case.command("rm", "-rf", layout)
    case.command("umoci", "init", "--layout", layout)
    case.command("umoci", "new", "--image", image)
    case.command("umoci", "insert", "--rootless", "--image", image, tree or busybox_tree(case, name), "/")
    case.command("umoci", "config", "--image", image, "--config.env", f"MADE={name}", *settings)
    return layout


def keep_stores_apart(case):
    """Podman gets a store in the test's folder, and docker an engine that is not there."""
    settings = case.outside / "storage.conf"
    settings.write_text(f'[storage]\ndriver = "vfs"\ngraphroot = "{case.root}/graph"\nrunroot = '
                        f'"{case.root}/run"\n')
    engine = case.outside / "containers.conf"
    engine.write_text(f'[engine]\ntmp_dir = "{case.root}/libpod"\nevents_logger = "none"\nlock_type = '
                      '"file"\n'
                      'cgroup_manager = "cgroupfs"\n[network]\nnetwork_config_dir = '
                      f'"{case.root}/networks"\n')
    case.env |= {"CONTAINERS_STORAGE_CONF": str(settings), "CONTAINERS_CONF": str(engine),
                 "DOCKER_HOST": f"unix://{case.root}/no-engine"}
