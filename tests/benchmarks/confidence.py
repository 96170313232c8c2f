"""Memory and confidence through a real pool on default settings, with GPT-4's recorded answers.

python -m tests.benchmarks.confidence [all tenth corrections learn] [--seeds 100 101]

The first three are streams of 3,000 bank messages, scored over their last third. `learn` loads the
training set, and then asks for the test set twice: as usual, and of memory alone, a quarter each by
HTTP, the bus, the OpenAI API and `run`. Seeds up to 100 were used in tuning.
"""

import argparse
import asyncio
import contextlib
import json
import random
import tempfile
import time
from statistics import fmean

from evomesh.config.settings import Settings
from evomesh.task import Feedback, Task
from evomesh_memory.advisor.embedder import open_embedder
from tests.benchmarks import bank_messages as bank
from tests.benchmarks.comparing import report
from tests.benchmarks.doors import DOORS, by_http, client_of, each, pool_ms
from tests.benchmarks.speed import cpu_seconds
from tests.support.datasets import FOLDER
from tests.support.pools import Workplace
from tests.support.scripted_model import ScriptedModel


def task_of(message, **fields):
    return {"prompt": message, "instruction": bank.INSTRUCTION, "choices": bank.choices(), **fields}


async def run_stream(pool, model, seed, grading):
    async with client_of(pool) as client:

        async def solve(item):
            message, intent, _, has_reference = item
            task = Task(**task_of(message, reference=intent if has_reference else None))
            result = await client.solve(task)
            if grading == "corrections" and (result.audit or result.answer != intent):
                await client.feedback(result.id, Feedback(reference=intent))
            return result

        items = bank.stream(seed, grading)
        early, late = items[: -len(items) // 3], items[-len(items) // 3 :]
        first = await each(solve, early)
        calls = len(model.requests)
        results = await each(solve, late)
        await client.learning(wait=60)
        calls = len(model.requests) - calls
        foreign = await each(client.solve, [Task(**task_of(m)) for m in bank.foreign_messages()])
    outcomes = [(r.answer == item[1], r.confidence) for r, item in zip(results, late, strict=True)]
    whole = zip((*first, *results), items, strict=True)
    figures = bank.judged(outcomes) | {
        "model": fmean(said == intent for _, intent, said, _ in late),
        "calls": calls / len(late),
        "whole_stream_over_model": fmean((r.answer == i[1]) - (i[2] == i[1]) for r, i in whole),
        "foreign_marked": fmean(result.needs_review for result in foreign),
    }
    report(grading=grading, seed=seed, **bank.rounded(figures))


async def embedding_ms(messages, at_once):
    embedder = open_embedder(Settings())
    await embedder.embed(["Ready?"])
    began = time.process_time()
    for start in range(0, len(messages), at_once):
        await embedder.embed(messages[start : start + at_once])
    return round(1000 * (time.process_time() - began) / len(messages), 2)


def learn(place):
    test = random.Random(100).sample(everything := bank.recordings(), len(everything))
    tasks = [task_of(message) for message, _, _ in test]

    def judged(results):
        pairs = [(r.answer == one[1], r.confidence) for r, one in zip(results, test, strict=True)]
        alone = fmean(result.path == "recall" for result in results)
        return bank.rounded(bank.judged(pairs) | {"from_memory": alone})

    with place.up() as pool:
        before, file = cpu_seconds(pool), FOLDER / "banking77_train.csv"
        flags = ("--reference-column", "category", "--instruction", bank.INSTRUCTION)
        place.output("learn", file, *flags, "--choices", json.dumps(bank.choices()))
        report(learn_cpu_s=round((cpu_seconds(pool) - before).total(), 1))
        report(arm="default", **judged(asyncio.run(by_http(pool, tasks))))
    place.env["EVOMESH_PATHS__RECALL_ONLY"] = "true"
    with place.up() as pool:
        asyncio.run(by_http(pool, tasks[:50]))
        results, size = [], len(tasks) // 4
        for n, door in enumerate(DOORS):
            some, cpu = pool_ms(pool, door, tasks[n * size : (n + 1) * size])
            report(door=door.__name__, cpu_ms=round(sum(cpu.values()), 2), by_process=cpu)
            results += some
    report(arm="memory alone", **judged(results))
    messages = [task["prompt"] for task in tasks[:320]]
    report(**{f"embedding_ms_{n}_at_once": asyncio.run(embedding_ms(messages, n)) for n in (1, 16)})


@contextlib.contextmanager
def workplace():
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(bank.recorded_model()) as model:
        yield Workplace(folder, model), model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*bank.GRADING, "learn"])
    parser.add_argument("--seeds", type=int, nargs="+", default=range(101, 106))
    given = parser.parse_args()
    for part in given.parts:
        for seed in given.seeds if part in bank.GRADING else [None]:
            with workplace() as (place, model):
                if seed is None:
                    learn(place)
                    continue
                with place.up() as pool:
                    asyncio.run(run_stream(pool, model, seed, part))
