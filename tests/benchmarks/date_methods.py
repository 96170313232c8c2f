"""Replays GPT-3.5's answers to date problems, by reasoning and by a program, through a whole pool.

python -m tests.benchmarks.date_methods [--seeds 100,101]

It sets the second half against each method alone, by the mean of its eight recorded answers. A
prompt that asks for Python gets a program that prints a recorded result, and any other gets the
recorded reasoning's answer. The calls include those of learning.
"""

import json
import tempfile
from collections import Counter
from pathlib import Path
from random import Random
from statistics import fmean

from evomesh.task import Result
from tests.benchmarks.cascade import LESSON
from tests.benchmarks.comparing import report
from tests.benchmarks.recordings import options
from tests.support.local_pool import LocalPool
from tests.support.scripted_model import ScriptedModel, completion
from tests.support.scripts import filled


def read_records(folder, seed):
    lines = (folder / "recorded" / "date_methods.jsonl").read_text("utf-8").splitlines()
    return Random(seed).sample(list(map(json.loads, lines)), len(lines))


def accuracy_of(method, records):
    return fmean(a == r["reference"] for r in records for a in r["methods"][method]["answers"])


def replay(records, dice):
    def script(request):
        record = next((r for r in records if request.last_user.startswith(r["prompt"])), None)
        if request.fields or not record:
            return filled(request.schema, LESSON) if request.fields else LESSON
        own = record["methods"]["program" if "Python" in request.text else "reason"]
        answer = dice.choice(own["answers"])
        code = f"```python\nprint({answer!r})\n```"
        reply = code if "Python" in request.text else f"Answer: {answer}"
        return completion(reply, usage=(len(request.text) // 4, own["characters"] // 4))

    return script


def measure(records, seed):
    def feed(some):
        tasks = [{name: one[name] for name in ("prompt", "reference")} for one in some]
        file = pool.place.write_tasks(tasks, f"{some[0]['id']}.jsonl")
        printed = pool.place.call("run", file, "--concurrency", 4).stdout
        pool.settle(300)
        return list(map(Result.model_validate_json, printed.splitlines()))

    half = len(records) // 2
    with (
        ScriptedModel(replay(records, Random(seed)), name=None) as model,
        tempfile.TemporaryDirectory() as home,
        LocalPool(Path(home), model, seed=seed) as pool,
    ):
        feed(records[:half])
        model.requests.clear()
        results = feed(records[half:])
    return {
        "accuracy": round(fmean(result.score for result in results), 3),
        **{one: round(accuracy_of(one, records[half:]), 3) for one in ("reason", "program")},
        "calls": round(len(model.requests) / len(results), 2),
        "methods": Counter(result.method for result in results),
        "teams": Counter(f"{result.structure} of {len(result.team)}" for result in results),
    }


if __name__ == "__main__":
    given = options(__doc__).parse_args()
    for seed in given.seeds:
        report(seed=seed, **measure(read_records(given.data, seed), seed))
