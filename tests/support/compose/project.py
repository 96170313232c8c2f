"""What `docker compose config` makes of the checkout, with a user's own files beside it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from evomesh_launcher.install.programs import conda_program

CHECKOUT = Path(__file__).resolve().parents[3]


def compose_config(folder, files=None, shell=None):
    """Reads a copy in `folder`, so that a developer's own .env stays out of it."""
    shutil.copy(CHECKOUT / "docker-compose.yml", folder)
    shutil.copytree(CHECKOUT / "deploy", folder / "deploy")
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o644)
    done = subprocess.run(
        [conda_program("docker-compose", "docker-compose"), "config", "--format", "json"],
        cwd=folder,
        env={"PATH": os.defpath, "HOME": str(folder), **(shell or {})},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return json.loads(done.stdout)
