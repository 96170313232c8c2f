"""Which lessons spread, and what dreams cost when none helps. The model is scripted.

python -m tests.benchmarks.lessons [--seeds 3] [--tasks 320]

Two tasks in five fail for want of a lesson, and one answer in ten is flipped at random. The first
table counts the lessons of real pools, and of the trial's rule alone on many more. The second gives
the share of a stream's tokens that dreams and trials took, when every lesson is useless.
"""

import argparse
import asyncio
import itertools
import random
import tempfile

from evomesh.messages.dreams import TRIAL_FAILURES, TRIAL_SUCCESSES, Cluster
from evomesh_codream.trial import try_lesson
from tests.support.courier_world import LESSONS, SETTINGS, Courier, dreamt, parcels
from tests.support.local_pool import LocalPool
from tests.support.scripted_model import ScriptedModel

NOISE = 0.1
FRAGILE = 0.4
AT_ONCE = 10
SHORT_STREAM = 40
SIMULATED = 10_000


def answer(pool, tasks, tenant, **query):
    """Gives the tokens of the answers, once they have been learned from."""
    tokens = 0
    for start in range(0, len(tasks), AT_ONCE):
        for task in (batch := tasks[start : start + AT_ONCE]):
            pool.post("/v1/tasks", task, tenant=tenant, **query)
        for task in batch:
            result = pool.get(f"/v1/tasks/{task['id']}", tenant=tenant, wait=80)
            tokens += sum(result["tokens"].values())
        assert pool.get("/v1/learning", wait=80)["stored"]
    return tokens


def spread_in_pool(pool, model, kind, seed):
    model.script, tenant = Courier(kind, NOISE, seed), f"{kind}-{seed}"
    answer(pool, parcels(SHORT_STREAM, seed, FRAGILE), tenant, unhurried=True)
    return [bool(lesson["holders"]) for lesson in dreamt(pool, tenant=tenant)]


async def spread_by_rule(kind):
    """A case is True if its parcel is fragile. The noise also misplaces some stored cases."""
    dice = random.Random(0)

    async def is_right(fragile, shown):
        by_van = shown and (kind == "harmful" or (kind == "useful" and fragile))
        return (by_van == fragile) != (dice.random() < NOISE)

    def cluster():
        return Cluster.model_construct(
            failures=[dice.random() > NOISE for _ in range(TRIAL_FAILURES)],
            successes=[dice.random() < NOISE for _ in range(TRIAL_SUCCESSES)],
            failing_share=FRAGILE,
        )

    return sum([(await try_lesson(cluster(), is_right)).passed for _ in range(SIMULATED)])


def shares_by_quarter(pool, model, seed, count):
    model.script, tenant = Courier("useless", NOISE, seed), f"stream-{seed}"
    tasks, spent, shares = parcels(count, seed, FRAGILE), 0, []
    for start, end in itertools.pairwise(count * quarter // 4 for quarter in range(5)):
        answers, before = answer(pool, tasks[start:end], tenant), spent
        spent = pool.get("/v1/learning", tenant=tenant)["tokens"]
        shares.append((spent - before) / (spent - before + answers))
    return shares


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tasks", type=int, default=320)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(Courier("useless")) as model,
        LocalPool(folder, model, SETTINGS, leadlearn={"token_share": 0}) as pool,
    ):
        print("lesson   spread in pools   by the rule alone")
        for kind in LESSONS:
            found = [s for n in range(options.seeds) for s in spread_in_pool(pool, model, kind, n)]
            alone = asyncio.run(spread_by_rule(kind))
            print(f"{kind:8} {sum(found):3} of {len(found):<10} {alone} of {SIMULATED}", flush=True)
        print(f"\nseed  share of dreams and trials, by quarter of {options.tasks} tasks")
        for seed in range(options.seeds):
            shares = shares_by_quarter(pool, model, seed, options.tasks)
            print(f"{seed:4}", *(f"{share:6.1%}" for share in shares), flush=True)


if __name__ == "__main__":
    main()
