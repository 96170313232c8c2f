"""evomesh, installed outside the checkout with its locked dependencies."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]

pytestmark = [
    pytest.mark.skipif(
        not shutil.which("uv"), reason="uv is not on PATH; `make test-all` puts it there"
    ),
    pytest.mark.timeout(600),  # with a cold cache, uv downloads every dependency
]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def built_wheel(folder):
    """uv builds the sdist, and then the wheel from that."""
    run("uv", "build", "--python", sys.executable, "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A new repository of the working tree, so that uncommitted changes are tested too."""
    env = {"PATH": os.environ["PATH"]}  # no hooks or signing of the developer's
    git = ["git", "--git-dir", folder, "--work-tree", CHECKOUT]
    run("git", "init", "--bare", folder, env=env)
    run(*git, "add", "--all", env=env, cwd=CHECKOUT)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    run(*git, *author, "commit", "--message", "Snapshot", env=env, cwd=CHECKOUT)
    return f"evomesh @ git+{folder.as_uri()}"


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """The lock file's dependencies, from uv's cache. evomesh's own metadata must accept them."""
    folder = tmp_path_factory.mktemp("venv")
    sync = ["uv", "sync", "--frozen", "--no-dev", "--no-install-project", "--no-compile-bytecode"]
    environment = os.environ | {"UV_PROJECT_ENVIRONMENT": str(folder)}
    run(*sync, "--python", sys.executable, cwd=CHECKOUT, env=environment)
    return folder


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_an_installed_evomesh_answers_a_file_of_tasks(source, venv, place, tmp_path):
    run("uv", "pip", "uninstall", "--python", venv, "evomesh", cwd=tmp_path)
    run("uv", "pip", "install", "--python", venv, source(tmp_path / "source"), cwd=tmp_path)

    place.env.pop("PYTHONPATH", None)
    outside = {"cwd": place.folder, "env": place.env}
    found = run(venv / "bin/python", "-c", "import evomesh; print(evomesh.__file__)", **outside)
    assert Path(found.strip()).is_relative_to(venv)

    tasks = place.write_tasks([{"prompt": "What is 2 + 2?", "reference": r} for r in ("4", "5")])
    printed = run(venv / "bin/evomesh", "run", tasks, **outside)
    assert [json.loads(line)["reward"] for line in printed.splitlines()] == [1, 0]
