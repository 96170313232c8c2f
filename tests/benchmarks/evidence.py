"""What keeping the evidence costs, with learning on and a scripted endpoint. Each is a ratio.

python -m tests.benchmarks.evidence [graded | redis | load | cases ...]
"""

import argparse
import asyncio
import csv
import tempfile
import time
from dataclasses import replace

import numpy as np

from evomesh.config.settings import Settings
from evomesh.embeddings.default_model import REPOSITORY
from evomesh.embeddings.vectors import pack, unpack
from evomesh.task import Task
from evomesh_memory.advisor.embedder import open_embedder
from evomesh_memory.database.engine import Database
from evomesh_memory.ledger.tasks.loading import read_examples, store_examples
from tests.benchmarks import speed_peers
from tests.benchmarks.speed import cpu_seconds, drive, measure, over_the_bus, pool_on, report
from tests.benchmarks.speed_endpoint import endpoint
from tests.benchmarks.speed_peers import CHOICES, prompt_of
from tests.support.datasets import FOLDER
from tests.support.pools import Workplace
from tests.support.scripts import models_toml

# Naming a structure keeps every task away from the cheap paths, so each makes three calls.
GRADED = {"reference": CHOICES[0], "niche": "tickets"}
VOTED = GRADED | {"structure": "voting"}


async def graded(given):
    """A graded task against three bare calls: as the pool routes it, and with a vote forced."""
    with endpoint() as url:
        async with speed_peers.bare(url) as solve:
            bare = await measure(solve, given.tasks)
        report(arm="three bare calls", **bare)
        for arm, fields in (("voted", VOTED), ("default", GRADED)):
            with pool_on(url, learning=True) as pool:
                async with over_the_bus(pool, **fields) as solve:
                    ours = await measure(solve, given.tasks, pool)
                    await drive(solve, given.tasks // 2)
                    began = time.perf_counter()
                    await asyncio.to_thread(pool.get, "/v1/learning", wait=80)
            ratio, lag = ours["cpu_ms"] / bare["cpu_ms"], time.perf_counter() - began
            report(arm=arm, ratio=round(ratio, 1), learning_lag_seconds=round(lag, 1), **ours)


async def redis(given):
    """The memory that Redis's data takes, after each tenth of the tasks."""
    with endpoint() as url, pool_on(url, learning=True) as pool:
        async with over_the_bus(pool, **(VOTED if given.voted else GRADED)) as solve:
            for tenth in range(1, 11):
                await drive(solve, given.tasks // 10)
                with pool.store("gateway") as store:
                    used = store.info("memory")["used_memory"]
                report(tasks=tenth * given.tasks // 10, redis_kilobytes=used >> 10)


async def load(_):
    """`evomesh learn` on Banking77's training set, against embedding its texts and no more."""
    file = FOLDER / "banking77_train.csv"
    with file.open(newline="") as rows:
        texts = [row["text"] for row in csv.DictReader(rows)]
    embedder = open_embedder(Settings())
    await embedder.embed(["Ready?"])
    began, cpu = time.perf_counter(), time.process_time()
    await embedder.embed(texts)
    alone, alone_cpu = time.perf_counter() - began, time.process_time() - cpu
    choices = FOLDER / "banking77_categories.json"
    with endpoint() as url, pool_on(url, learning=True) as pool:
        began, before = time.perf_counter(), cpu_seconds(pool)
        pool.place.output("learn", file, "--choices", choices)
        seconds, spent = time.perf_counter() - began, (cpu_seconds(pool) - before).total()
    report(rows=len(texts), embedding_seconds=round(alone, 1), learn_seconds=round(seconds, 1))
    report(ratio=round(seconds / alone, 2), cpu_ratio=round(spent / alone_cpu, 2))


async def cases(given):
    """A task's cost in a small and a large niche, and the first answer after a restart.

    A stored case's vector is that of its label's wording, with noise.
    """
    costs = {}
    for count in (1000, 100_000):
        with endpoint() as url, tempfile.TemporaryDirectory() as folder:
            place = Workplace(folder)
            (place.folder / "evomesh.toml").write_text(models_toml(url, scripted=20))
            await fill(Settings(home=place.home), count)
            with place.up() as pool:
                report(cases=count, stored_fit=False, **await first_answer(pool))
                for arm, fields in (("voted", VOTED), ("default", GRADED)):
                    async with over_the_bus(pool, **fields) as solve:
                        costs[arm, count] = await measure(solve, given.tasks, pool)
                    report(cases=count, arm=arm, **costs[arm, count])
            with place.up() as pool:
                report(cases=count, stored_fit=True, **await first_answer(pool))
    for arm in ("voted", "default"):
        report(arm=arm, ratio=round(costs[arm, 100_000]["cpu_ms"] / costs[arm, 1000]["cpu_ms"], 2))


async def first_answer(pool):
    async with over_the_bus(pool, **GRADED) as solve:
        before = cpu_seconds(pool)["memory"]
        [seconds] = await drive(solve, 1)
        spent = cpu_seconds(pool)["memory"] - before
    figures = {"first_answer_seconds": seconds, "memory_cpu": spent, "memory_start_cpu": before}
    return {name: round(one, 2) for name, one in figures.items()}


async def fill(settings, count):
    wordings = (prompt_of, "Where is my parcel {}?".format)
    centres = [unpack(one) for one in await open_embedder(settings).embed([w(1) for w in wordings])]
    database, dice = Database(settings), np.random.default_rng(0)
    database.upgrade()
    for start in range(0, count, 1000):
        tasks = [
            Task(
                prompt=wordings[n % 2](n), choices=CHOICES, **GRADED | {"reference": CHOICES[n % 2]}
            )
            for n in range(start, start + 1000)
        ]
        vectors = np.tile(centres, (500, 1)) + dice.normal(scale=0.02, size=(1000, 384))
        examples = [
            replace(one, spec=one.spec.replace(vector=pack(REPOSITORY, vector)))
            for one, vector in zip(read_examples("default", tasks), vectors, strict=True)
        ]
        with database.writing() as db:
            store_examples(db, examples, None)
    database.close()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (graded, redis, load, cases)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--tasks", type=int, default=2000)
    parser.add_argument("--voted", action="store_true", help="for redis")
    arguments = parser.parse_args()
    for chosen in arguments.parts:
        asyncio.run(parts[chosen](arguments))
