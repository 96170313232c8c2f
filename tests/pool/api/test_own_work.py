"""A user's own files and programs, against a running pool."""

import json
import signal
import subprocess
import sys
from collections import Counter

import pytest

from evomesh.inputs.cells import task_id
from tests.support.manual import ROOT
from tests.support.pools import until
from tests.support.scripted_model import error
from tests.support.scripts import Gate, agreeable


def results_of(printed):
    return [json.loads(line) for line in printed.splitlines()]


def calls_by_prompt(model):
    return Counter(request.last_user for request in model.requests)


def run_example(pool, name, **variables):
    command, place = [sys.executable, ROOT / "examples" / name], pool.place
    return subprocess.check_output(command, cwd=place.folder, env=place.env | variables, text=True)


@pytest.mark.slow
def test_interrupted_run_pays_for_nothing_twice_and_a_finished_one_is_a_new_pass(pool, model):
    model.script = gate = Gate(holds=lambda request: request.last_user.startswith("slow"))
    prompts = ["same", "same"]
    for stop in (signal.SIGINT, signal.SIGKILL):
        prompts.insert(1, f"slow {stop.name}")
        file = pool.place.write_tasks([{"prompt": p} for p in prompts], "stopped.jsonl")
        with pool.place.start("run", file, "--structure", "voting") as run:
            until(lambda: calls_by_prompt(model)[prompts[1]] and calls_by_prompt(model)["same"] > 5)
            run.send_signal(stop)
    gate.open()
    resumed = results_of(pool.place.output("run", file, "--structure", "voting"))
    assert [result["prompt"] for result in resumed] == prompts
    assert calls_by_prompt(model) == Counter(prompts * 3)
    pool.place.output("run", file, "--structure", "voting")
    assert calls_by_prompt(model) == Counter(prompts * 6)


def test_failed_tasks_are_retried_by_id_or_all_at_once(pool, model):
    model.script = lambda _: error(401, "Incorrect API key provided.", "invalid_api_key")
    first, second = pool.solve("One", id=task_id("Retried/0"))["id"], pool.solve("Two")["id"]
    model.script = agreeable
    [again] = pool.place.json("retry", "Retried/0")
    assert (again["id"], again["status"]) == (first, "done")
    refused = pool.place.call("retry", second, first)
    assert (refused.returncode, pool.result(second)["status"]) == (1, "failed")
    assert f"{first} is done" in refused.stderr
    retried = json.loads(pool.place.call("retry", "--all", "--json").stdout)
    statuses = {result["id"]: result["status"] for result in retried}
    assert (statuses.get(first), statuses[second]) == (None, "done")


def test_client_example_gets_an_answer(pool):
    assert run_example(pool, "client.py").startswith("billing from a")


def test_bus_example_gets_a_graded_answer(pool):
    seed = pool.place.output("key", "client").strip()
    assert run_example(pool, "bus.py", NATS_URL=pool.nats_url, NATS_SEED=seed) == "4 earned 1.0\n"
