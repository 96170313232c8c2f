"""Times extraction with checks and a tagger, through each interface, on a scripted model.

python -m tests.benchmarks.fields [few many long] [--tasks 100]

The cases are Restaurant-8k's: 100, 2,000, or 300 that are each padded to 3,000 characters. The
model finds nothing in any text. `plain` is the same pool with no checks and no tagger.
"""

import argparse
import tempfile
import time
from statistics import fmean

from tests.benchmarks.comparing import report
from tests.benchmarks.doors import DOORS, pool_ms
from tests.benchmarks.extraction import FIELDS, read
from tests.support.datasets import FOLDER
from tests.support.pools import Workplace
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable

SIZES = {"few": (100, 0), "many": (2000, 0), "long": (300, 3000)}
ARMS = {"default": {}, "plain": {"recall": False, "memory__checks": False}}
SIGNATURE = " This message was sent from a phone, and is meant for its addressee alone."


def finding_nothing(request):
    return {"answer": dict.fromkeys(FIELDS)} if "answer" in request.fields else agreeable(request)


def padded(task, characters):
    return task | {"prompt": task["prompt"] + SIGNATURE * (characters // len(SIGNATURE))}


def seconds_of(place, *command):
    began = time.perf_counter()
    place.output(*command)
    return round(time.perf_counter() - began, 1)


def measure(place, cases, tasks):
    with place.up() as pool:
        figures = {"learn_seconds": seconds_of(place, "learn", place.write_tasks(cases))}
        size = len(tasks) // len(DOORS)
        for n, door in enumerate(DOORS):
            results, cpu = pool_ms(pool, door, tasks[n * size : (n + 1) * size])
            alone = round(fmean(result.path == "recall" for result in results), 2)
            figures[door.__name__] = {"cpu_ms": round(sum(cpu.values()), 1), "from_memory": alone}
        return figures | {f"{c}_seconds": seconds_of(place, c) for c in ("review", "lessons")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES))
    parser.add_argument("--tasks", type=int, default=100, help="for each interface")
    parser.add_argument("--arms", nargs="+", default=list(ARMS))
    given = parser.parse_args()
    for name in given.sizes:
        count, padding = SIZES[name]
        cases = [padded(one, padding) for one in read(FOLDER / "restaurant8k_train.jsonl", count)]
        asked = read(FOLDER / "restaurant8k_test.jsonl", len(DOORS) * given.tasks)
        tasks = [padded(one, padding) | {"reference": None} for one in asked]
        for arm in given.arms:
            with tempfile.TemporaryDirectory() as folder, ScriptedModel(finding_nothing) as model:
                place = Workplace(folder, model, **ARMS[arm])
                report(size=name, arm=arm, **measure(place, cases, tasks))
