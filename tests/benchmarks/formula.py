"""Financial formulas on a real model: the pool with methods, and with reasoning alone.

python -m tests.benchmarks.formula --url URL --model NAME [--learn 100] [--tasks 100] [--solved N]

Each arm learns `--learn` cases, and then answers `--tasks` others that come with no reference.
The default solves some of those cases as graded tasks, since only grades choose a method. The
others are loaded, as all are for an arm that is named for its one method.
"""

import asyncio
import json
from collections import Counter
from random import Random
from statistics import fmean

from evomesh.answers.compare.sameness import same_math
from evomesh.stats.intervals import paired_difference
from evomesh_compare.arms import arm_named
from tests.benchmarks import real_model
from tests.benchmarks.comparing import report
from tests.benchmarks.real_model import results_of, tokens_of

BASELINE = "reason"
JOB = {"job": "formula"}


def run(name, given, door, learned, asked):
    """Gives the results of the tasks that were asked, and the calls that came before them."""
    is_default = name == "default"
    arm, solved = arm_named(name if is_default else "own-memory"), given.solved * is_default
    methods = None if is_default else [name]
    folder = given.out.absolute() / name
    place = real_model.workplace(folder, arm, door, max_tokens=512, methods=methods)
    door.requests.clear()
    with place.up() as pool:
        pool.http.put("/v1/jobs/formula", json={"grader": "math"}).raise_for_status()
        place.output("learn", place.write_tasks(learned[solved:]), "--job", "formula")
        if given.tune and is_default:
            print(place.output("jobs", "tune", "formula", "--tokens", given.tune))
        real_model.answer_all(pool, [JOB | task for task in learned[:solved]], given.at_once)
        pool.settle(real_model.PATIENCE)
        calls, tasks = len(door.requests), [JOB | {"prompt": task["prompt"]} for task in asked]
        return real_model.answer_all(pool, tasks, given.at_once), calls


async def scored(results, asked):
    return [
        one | {"right": bool(one["answer"]) and await same_math(task["reference"], one["answer"])}
        for one, task in zip(results, asked, strict=True)
    ]


def main():
    parser = real_model.options(__doc__, "formula", 100)
    parser.add_argument("--learn", type=int, default=100)
    parser.add_argument("--solved", type=int, default=0)
    parser.add_argument("--tune", type=int, default=0, help="tokens for the default's `jobs tune`")
    parser.add_argument("--arms", nargs="+", default=[BASELINE, "default"])
    given = parser.parse_args()
    lines = (given.data / "formula.jsonl").read_text("utf-8").splitlines()
    tasks = Random(0).sample(list(map(json.loads, lines)), len(lines))
    learned, asked = tasks[: given.learn], tasks[-given.tasks :]
    with real_model.recorded(given, given.out) as door:
        for name in given.arms:
            results, calls = run(name, given, door, learned, asked)
            real_model.keep_results(given.out / name, asyncio.run(scored(results, asked)))
            own, base = results_of(given.out / name), results_of(given.out / BASELINE)
            rights = ([dict(enumerate(one["right"] for one in arm))] for arm in (own, base))
            report(
                arm=name,
                accuracy=fmean(one["right"] for one in own),
                points_over_baseline=paired_difference(*rights),
                tokens=round(tokens_of(own)),
                times_baseline=round(tokens_of(own) / tokens_of(base), 2),
                calls_to_learn=calls,
                methods=Counter(one["method"] for one in own),
            )


if __name__ == "__main__":
    main()
