"""Changes a job that has 2,000 cases, through the pool, and measures what it keeps.

python -m tests.benchmarks.versions banking77 [--accuracy 0.85] [--tasks 300] [--seed 0]

The scripted model follows the instruction. It is wrong on a fixed share of the texts.
"""

import argparse
import csv
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from random import Random
from statistics import fmean

from tests.support.datasets import dataset, records
from tests.support.local_pool import LocalPool
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable

CASES, SETTLING, AFFECTED, AT_ONCE = 2000, 100, 60, 4
INSTRUCTION = "Say what the customer wants."


def read_rows(name):
    if name == "hwu64":
        return {row["text"].strip(): row["label"] for row in records("hwu64.jsonl")}
    with dataset("banking77_train.csv").open(newline="") as file:
        return {" ".join(row["text"].split()): row["category"] for row in csv.DictReader(file)}


def scripted(truth, accuracy):
    labels = sorted(set(truth.values()))

    def answer(request):
        text = max((one for one in truth if one in request.last_user), key=len, default="")
        offered = set(re.findall(r"[\w?]+", str(request.schema or request.text)))
        if offered.isdisjoint(labels):  # it is no task
            return agreeable(request)
        label, dice = truth.get(text), Random(text)
        if rule := re.search(r"Anything about (\S+) now goes to (\S+)\.", request.text):
            label = rule[2] if label == rule[1] else label
        if dice.random() > accuracy or label not in offered:
            label = next(one for one in dice.sample(labels, len(labels)) if one in offered)
        return {"answer": label}

    return answer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=("banking77", "hwu64"))
    parser.add_argument("--accuracy", type=float, default=0.85)
    parser.add_argument("--tasks", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    truth, dice = read_rows(given.name), Random(given.seed)
    texts, labels = dice.sample(list(truth), len(truth)), sorted(set(truth.values()))
    added, moved, target = dice.sample(labels, 3)
    usual = [text for text in texts if truth[text] != added]
    stored, rest = usual[:CASES], usual[CASES:]
    others = [text for text in rest if truth[text] != moved]
    probes, filler = others[: given.tasks], iter(others[given.tasks :])
    old = [label for label in labels if label != added]

    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(scripted(truth, given.accuracy)) as model,
        LocalPool(folder, model, "# the default embedding", agents=4, seed=given.seed) as pool,
        ThreadPoolExecutor(AT_ONCE) as threads,
    ):
        pool.http.timeout = None

        def solve(some):
            return list(threads.map(lambda text: pool.solve(text, job="j"), some))

        def change(instruction, choices):
            calls, job = len(model.requests), {"instruction": instruction, "choices": choices}
            pool.http.put("/v1/jobs/j", json=job).raise_for_status()
            solve([next(filler) for _ in range(SETTLING)])
            state = "still checking" if pool.get("/v1/jobs/j")["checking"] else "checked"
            doubted = pool.get("/v1/cases", doubted=True)["total"]
            return f"{state}, {len(model.requests) - calls} calls, {doubted} in doubt"

        def report(title, affected=None, right=None):
            found = solve(probes)
            trusted = fmean(not one["needs_review"] for one in found)
            recalled = fmean(one["path"] == "recall" for one in found)
            print(f"{title}: trusted {trusted:.3f}, from memory {recalled:.3f}", flush=True)
            if affected:
                theirs = [t for t in texts if truth[t] == affected and t not in stored][:AFFECTED]
                found = solve(theirs)
                bad = sum(one["answer"] != right and not one["needs_review"] for one in found)
                hits = sum(one["answer"] == right for one in found)
                print(f"  {affected}: of {len(found)}, {hits} right, {bad} wrong and trusted")

        typo = {"instruction": INSTRUCTION.replace("customer", "custmer"), "choices": old}
        pool.http.put("/v1/jobs/j", json=typo).raise_for_status()
        for start in range(0, CASES, 250):
            rows = [{"job": "j", "prompt": t, "reference": truth[t]} for t in stored[start:][:250]]
            pool.post("/v1/cases", {"cases": rows, "more": start + 250 < CASES})
        solve([next(filler) for _ in range(SETTLING)])
        report("before")
        report(f"typo ({change(INSTRUCTION, old)})")
        rule = f"{INSTRUCTION} Anything about {moved} now goes to {target}."
        report(f"rule ({change(rule, old)})", moved, target)
        report(f"label added ({change(INSTRUCTION, labels)})", added, added)


if __name__ == "__main__":
    main()
