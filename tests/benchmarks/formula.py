"""Financial formulas on a real model: the pool with methods, and with only the reasoning of before.

python -m tests.benchmarks.formula --url http://127.0.0.1:8080/v1 [--learn 100] [--tasks 100]

Each arm answers `--learn` graded tasks, and then `--tasks` others that come with no reference. With
`--loaded`, it is given the first ones as examples, and calls no model for them. Every call is
recorded in `--out`, so a second run costs no model time. An arm is `default` or a method.
"""

import asyncio
import json
import tempfile
from collections import Counter
from pathlib import Path
from random import Random
from statistics import fmean, stdev

from evomesh.answers.compare.sameness import same_math
from evomesh.task import Result
from tests.benchmarks.comparing import options, report
from tests.benchmarks.recorder import Recorder
from tests.support.local_pool import LocalPool
from tests.support.scripted_model import ScriptedModel

JOB = {"grader": "math", "niche": "formula"}
MODEL = {
    "name": "real",
    "model": "real",
    "temperature": 0,
    "max_tokens": 512,
    "calls_at_once": 2,
    "extra_body": {"chat_template_kwargs": {"enable_thinking": False}},
}


def answers(model, arm, learned, asked, loaded):
    """Gives the results of the tasks that were asked, and the calls that came before them."""

    def feed(command, tasks, name):
        printed = pool.place.call(command, pool.place.write_tasks(tasks, name)).stdout
        pool.settle(3600)
        return printed.splitlines()

    entry = MODEL | {"base_url": model.url, "methods": None if arm == "default" else [arm]}
    model.requests.clear()
    with (
        tempfile.TemporaryDirectory() as home,
        LocalPool(Path(home), models=[entry], tasks_at_once=1) as pool,
    ):
        feed("learn" if loaded else "run", [JOB | task for task in learned], "learned.jsonl")
        calls = len(model.requests)
        lines = feed("run", [JOB | {"prompt": task["prompt"]} for task in asked], "asked.jsonl")
    return list(map(Result.model_validate_json, lines)), calls


async def grades(results, asked):
    return [
        bool(result.answer) and await same_math(task["reference"], result.answer)
        for result, task in zip(results, asked, strict=True)
    ]


def main():
    parser = options(__doc__, "formula", 100)
    parser.add_argument("--url", required=True, help="of the model's server")
    parser.add_argument("--learn", type=int, default=100)
    parser.add_argument("--loaded", action="store_true")
    parser.add_argument("--arms", nargs="+", default=["reason", "default"])
    given = parser.parse_args()
    lines = (given.data / "formula.jsonl").read_text("utf-8").splitlines()
    tasks = Random(0).sample(list(map(json.loads, lines)), len(lines))
    learned, asked = tasks[: given.learn], tasks[-given.tasks :]
    given.out.mkdir(parents=True, exist_ok=True)
    first = None
    with ScriptedModel(Recorder(given.url, given.out / "calls.jsonl"), name=None) as model:
        for arm in given.arms:
            results, calls = answers(model, arm, learned, asked, given.loaded)
            right = asyncio.run(grades(results, asked))
            first = first or right
            leads = [one - other for one, other in zip(right, first, strict=True)]
            report(
                arm=arm,
                accuracy=fmean(right),
                lead_over_first_arm=round(fmean(leads), 3),
                give_or_take=round(1.96 * stdev(leads) / len(leads) ** 0.5, 3),
                tokens=round(fmean(result.tokens.total for result in results)),
                calls_to_learn=calls,
                methods=Counter(result.method for result in results),
            )


if __name__ == "__main__":
    main()
