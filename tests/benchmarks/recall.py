"""What an answer from memory costs through each interface, against embedding its text alone.

python -m tests.benchmarks.recall [--cases 1000] [--tasks 400] [--labels 77]
"""

import argparse
import asyncio
import csv
import time
from random import Random

from evomesh.config.settings import Settings
from evomesh_memory.advisor.embedder import open_embedder
from tests.benchmarks.doors import DOORS, pool_ms
from tests.benchmarks.speed import pool_on, report
from tests.benchmarks.speed_endpoint import endpoint
from tests.support.datasets import FOLDER

INSTRUCTION = "Route this message."


def messages(labels):
    with (FOLDER / "banking77_train.csv").open(newline="") as file:
        rows = [(row["text"], row["category"]) for row in csv.DictReader(file)]
    choices = sorted({label for _, label in rows})[:labels]
    Random(0).shuffle(rows)
    job = {"instruction": INSTRUCTION, "choices": choices}
    return [({"prompt": text, **job}, label) for text, label in rows if label in choices]


async def embedding_ms(texts):
    """One text at a time, as a program that classifies each message as it comes would."""
    embedder = open_embedder(Settings())
    await embedder.embed(["Ready?"])
    began = time.process_time()
    for text in texts:
        await embedder.embed([text])
    return 1000 * (time.process_time() - began) / len(texts)


def main(given):
    labelled = messages(given.labels)
    cases = [task | {"reference": label} for task, label in labelled[: given.cases]]
    tasks = [task for task, _ in labelled[given.cases :][: given.tasks]]
    alone = asyncio.run(embedding_ms([task["prompt"] for task in tasks]))
    report(embedding_ms=round(alone, 2))
    # Memory answers every task, so no team's cost is mixed in.
    with endpoint() as url, pool_on(url, learning=True, paths='{"recall_only": true}') as pool:
        pool.place.output("learn", pool.place.write_tasks(cases))
        pool_ms(pool, DOORS[0], tasks[:50])
        for door in DOORS:
            results, each = pool_ms(pool, door, tasks)
            assert {result.path for result in results} == {"recall"}
            total = sum(each.values())
            figures = {"cpu_ms": round(total, 2), "ratio": round(total / alone, 2)}
            report(door=door.__name__, **figures, by_process=each)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--tasks", type=int, default=400)
    parser.add_argument("--labels", type=int, default=77)
    main(parser.parse_args())
