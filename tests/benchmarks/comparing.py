"""What the drivers share: their options, and a call of the real `evomesh compare`."""

import argparse
import json
import subprocess
from pathlib import Path

from evomesh_compare.findings.figures import Comparison
from tests.support.datasets import FOLDER
from tests.support.pools import Workplace


def options(description, name, tasks):
    """Options that a driver does not know go to `evomesh compare`."""
    parser = argparse.ArgumentParser(
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--data", type=Path, default=FOLDER, help="the task sets' folder")
    parser.add_argument("--out", type=Path, default=Path(".benchmarks", name), help="to resume in")
    parser.add_argument("--tasks", type=int, default=tasks)
    return parser


def compare(folder, tasks, *arguments, toml="", **settings):
    """Its progress and its table go to the terminal."""
    folder.mkdir(parents=True, exist_ok=True)
    place = Workplace(folder, **settings)
    if toml:
        (folder / "evomesh.toml").write_text(toml)
    command = ("compare", place.write_tasks(tasks), "--out", ".", "--yes", *arguments)
    with place.start(*command, stdout=None, stderr=None, stdin=subprocess.DEVNULL) as process:
        if process.wait() or "--estimate" in arguments:
            raise SystemExit(process.returncode)
    return Comparison.model_validate_json((folder / "comparison.json").read_bytes())


def by_arm(comparison):
    return {score.arm: score for score in comparison.scores}


def report(**figures):
    print(json.dumps(figures, default=str), flush=True)
