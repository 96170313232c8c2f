"""The tutorial's commands, as they are written, in a shell and on a scripted model."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.manual import ROOT, snippets

pytestmark = pytest.mark.slow


def replaced(text, changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


def test_tutorial_goes_from_a_job_file_to_a_restored_backup(new_pool, own_model):
    [jobs, settings] = snippets("toml", "tutorial.md")
    settings = replaced(settings, {"http://127.0.0.1:11434/v1": own_model.url})
    pool, restored = new_pool(settings, dashboard=True), new_pool(settings)
    pool.start("dashboard")
    place = pool.place
    shutil.copytree(ROOT / "examples", place.folder / "examples")
    (place.folder / "jobs.toml").write_text(jobs)
    # Starting pools takes most of the time, and `up` and `compare` have tests of their own.
    changes = {
        "evomesh up\n": "",
        "--arms": "--estimate --arms",
        "8420": str(pool.ports["gateway"]),
        "EVOMESH_HOME=restored": f"EVOMESH_HOME={restored.place.home}",
    }
    path = f"{Path(sys.executable).parent}{os.pathsep}{place.env['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", replaced("".join(snippets("sh", "tutorial.md")), changes)],
        cwd=place.folder,
        env=place.env | {"PATH": path, "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr

    lines = (place.folder / "answers.jsonl").read_text().splitlines()
    answers = {result["id"]: result for result in map(json.loads, lines)}
    assert all(one["status"] == "done" and one["confidence"] for one in answers.values())
    assert {one["job"] for one in answers.values()} == {"support"}
    assert answers["T-10"]["needs_review"]
    assert '"status":"done"' in done.stdout
    bugs = {case["id"] for case in restored.place.json("cases", "--label", "bug")}
    assert "T-1042" in bugs
    assert "T-7" not in bugs  # its file was rolled back
