"""What the benchmarks on a real model share. It runs at temperature 0, and every call is kept."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import httpx2

from evomesh.config.settings import Settings
from evomesh_compare.variables import variables_for
from tests.benchmarks import comparing
from tests.benchmarks.recorder import Recorder
from tests.support.pools import Workplace
from tests.support.scripted_model import ScriptedModel

PATIENCE = 3600  # seconds, for a call or a task


def options(description, name, tasks):
    parser = comparing.options(description, name, tasks)
    parser.add_argument("--url", required=True, help="such as http://127.0.0.1:8080/v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--at-once", type=int, default=4, help="tasks in flight")
    return parser


def recorded(given, out):
    """Gives a server that passes on only new calls, so arms and later runs share the others."""
    out.mkdir(parents=True, exist_ok=True)
    door = ScriptedModel(Recorder(given.url, out / "replies.jsonl"), name=given.model)
    props = httpx2.get(given.url.removesuffix("/v1") + "/props", trust_env=False)
    door.props = props.json() if props.is_success else None
    return door


def workplace(folder, arm, door, *, max_tokens=400, methods=None, **settings):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    entry = {"name": door.name, "model": door.name, "base_url": door.url, "temperature": 0}
    entry |= {"max_tokens": max_tokens, "call_seconds": PATIENCE, "methods": methods}
    place = Workplace(folder, models=json.dumps([entry]), task_seconds=PATIENCE, **settings)
    place.env |= variables_for(arm, 0, Settings(models=[entry]))
    return place


def answer_all(pool, tasks, at_once):
    def answer(task):
        task_id = pool.submit(**task)
        while (result := pool.result(task_id))["status"] not in ("done", "failed"):
            pass  # each request waits for over a minute
        return result

    with ThreadPoolExecutor(at_once) as threads:
        return list(threads.map(answer, tasks))


def keep_results(folder, results):
    folder.mkdir(exist_ok=True)
    (folder / "results.jsonl").write_text("".join(json.dumps(one) + "\n" for one in results))


def results_of(folder):
    """Gives none if that arm has not been run."""
    file = folder / "results.jsonl"
    return list(map(json.loads, file.read_text().splitlines())) if file.exists() else []


def tokens_of(results):
    return fmean(one["tokens"]["prompt"] + one["tokens"]["completion"] for one in results)
