"""Times the first answer of `evomesh.local()` in a new home, and weighs it with its servers.

python -m tests.benchmarks.local [--against OTHER/.venv/bin/evomesh] [--runs 5]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time

from tests.support.pools import EVOMESH, Workplace
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable

# The second weighing is of a pool that has learned a job, and answers it from memory.
SCRIPT = """
import evomesh
with evomesh.local() as pool:
    print(pool.solve(evomesh.Task(prompt="2 + 2?")).answer, flush=True)
    import psutil
    def weigh():
        me = psutil.Process()
        print(sum(one.memory_info().rss for one in (me, *me.children(recursive=True))) // 10**6)
    weigh()
    words = {"billing": "I was charged twice for order", "shipping": "Where is my parcel number"}
    def ticket(label, number, **fields):
        return evomesh.Task(prompt=f"{words[label]} {number}", choices=tuple(words), **fields)
    pool.learn([ticket(label, n, reference=label) for label in words for n in range(100)])
    for number in range(20):
        pool.solve(ticket("billing", number, reference="billing"))
    weigh()
"""


def first_answer(command, model):
    """Gives the seconds until the command prints its first line, and its later lines."""
    with tempfile.TemporaryDirectory() as folder:
        environment = Workplace(folder, model).env
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        began = time.monotonic()
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            answer, seconds = process.stdout.readline(), time.monotonic() - began
            later = process.stdout.read().split()
        assert process.returncode == 0 and "4" in answer
        return seconds, later


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", help="the evomesh command of another version")
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    commands = {"local": [sys.executable, "-c", SCRIPT], "ask": [*EVOMESH, "ask", "2 + 2?"]}
    if given.against:
        commands["other ask"] = [given.against, "ask", "2 + 2?"]
    with ScriptedModel(agreeable) as model:
        rounds = [
            {name: first_answer(command, model) for name, command in commands.items()}
            for _ in range(given.runs)
        ]
    seconds = {n: round(statistics.median(one[n][0] for one in rounds), 2) for n in commands}
    first, learned = (max(int(one["local"][1][n]) for one in rounds) for n in range(2))
    print(json.dumps({"seconds": seconds, "megabytes": first, "after_learning": learned}))


if __name__ == "__main__":
    main()
