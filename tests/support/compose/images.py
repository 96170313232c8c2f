"""Stand-ins for the three images, made of this machine's programs."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from evomesh.embeddings.default_model import embedder_folder
from evomesh.local_files.cache_dir import cache_folder
from evomesh_launcher.install import programs
from tests.support.compose.project import CHECKOUT

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
IMAGE_USER = 10001


@dataclass
class Image:
    programs: list  # folders that keep their place in the container
    environment: dict
    workdir: str = "/"
    folders: dict = field(default_factory=dict)  # path in the container: the image's copy


def stand_ins(scratch):
    nats, redis = programs.nats_server().resolve().parent, programs.redis_server().resolve().parent
    data = _folder(scratch / "data", owner=999)  # the official image's user
    return {
        "evomesh": _evomesh(scratch),
        "nats": Image([nats], {"PATH": f"{nats}:{SYSTEM_PATH}"}),
        "redis": Image([redis.parent], {"PATH": f"{redis}:{SYSTEM_PATH}"}, folders={"/data": data}),
    }


def _evomesh(scratch):
    """Takes its variables and folders from the last stage of the Dockerfile."""
    dockerfile = (CHECKOUT / "deploy" / "Dockerfile").read_text()
    stage = dockerfile.replace("\\\n", "").rpartition("\nFROM ")[2]
    last = dict(re.findall(r"^([A-Z]+) (.*)$", stage, re.MULTILINE))
    environment = dict(pair.split("=") for pair in last["ENV"].split())
    environment["PATH"] = f"{sys.prefix}/bin:{SYSTEM_PATH}"
    owned = re.search(rf"install -d -o {IMAGE_USER} -g {IMAGE_USER} (.*)", stage)[1].split()
    folders = {path: _folder(scratch / Path(path).name, IMAGE_USER) for path in owned}
    home = folders[last["WORKDIR"]]
    subprocess.run(last["RUN"], shell=True, cwd=home, env=environment, check=True)
    # A container cannot reach the hub here, so the download is already in its cache.
    embedder = embedder_folder()
    shutil.copytree(embedder, folders["/cache"] / embedder.relative_to(cache_folder().parent))
    for path in (*home.rglob("*"), *folders["/cache"].rglob("*")):
        give(path, IMAGE_USER)
    # A virtual environment may reach its interpreter through a link to the real folder.
    python = [sys.prefix, sys.base_prefix, Path(sys._base_executable).parents[1]]
    source = [CHECKOUT / name for name in ("shared", "services")]
    return Image([*python, *source], environment, last["WORKDIR"], folders)


def give(path, owner):
    """Only root can; a user namespace shows every file as its one user's."""
    if os.geteuid() == 0:
        os.lchown(path, owner, owner)


def _folder(path, owner):
    path.mkdir()
    give(path, owner)
    return path
