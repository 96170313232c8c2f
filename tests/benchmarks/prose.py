"""What programs and the playbook add on `prose`'s 14 jobs, with a real model whose calls are kept.

python -m tests.benchmarks.prose --url http://127.0.0.1:8080/v1 --model NAME --out DIR [--jobs ...]

Each job learns a random half of its pairs, and answers up to 15 others, which are never graded.
The baseline is one agent with its nearest cases. The default is tuned first.
"""

import argparse
import json
import random
import shutil
from pathlib import Path
from statistics import fmean

from evomesh.config.settings import Settings
from evomesh.stats.intervals import paired_difference
from evomesh_compare.arms import arm_named
from evomesh_compare.variables import variables_for
from tests.benchmarks.recorder import Recorder
from tests.support.datasets import FOLDER
from tests.support.pools import Workplace
from tests.support.scripted_model import ScriptedModel

# The source has no instructions.
JOBS = {
    "DateTime.000006": "Give the weekday, and the hour-long slot that holds the time.",
    "DateTime.000017": "Rewrite the date as day/month/year.",
    "DateTime.000021": "Give the day of the year, and the year.",
    "DateTime.000027": "Give the date's quarter and year.",
    "DateTime.000030": "Write the date in full, with its weekday.",
    "DateTime.000090": "Give the time's hour on a 12-hour clock.",
    "Name.000009": "Give the last name and the first initial.",
    "Number.000006": "Round the number away from zero, to two decimals.",
    "Number.000015": "Round the number up to a multiple of 50.",
    "Number.000022": "Round the number to the nearest 0.05.",
    "Number.000086": "Give the range of five that holds the number.",
    "Phone.000002": "Give the phone number's extension, or NULL.",
    "Meteorite.000001": "Describe the meteorite in a sentence.",
    "Author.000001": "Give the year of the date.",
}
BASELINE, DEFAULT = "own-memory", "default"


def run_job(pool, job, pairs, given, *, tunes):
    pairs = random.Random(0).sample(pairs, len(pairs))
    learned, tested = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :][: given.tasks]
    name = job.lower().replace(".", "-")
    definition = {"instruction": JOBS[job], "grader": "exact"}
    pool.http.put(f"/v1/jobs/{name}", json=definition).raise_for_status()
    pool.post("/v1/cases", {"cases": [pair | {"job": name} for pair in learned]})
    tuned = pool.post(f"/v1/jobs/{name}/tune", {"tokens": given.tokens}) if tunes else {}
    results = []
    for pair in tested:
        result = pool.post("/v1/tasks", {"prompt": pair["prompt"], "job": name}, wait=0)
        while result["status"] == "queued":
            result = pool.get(f"/v1/tasks/{result['id']}", wait=60)
        results.append(result | {"right": is_right(result["answer"] or "", pair["reference"])})
    return {"tuned": tuned, "results": results}


def is_right(answer, reference):
    """Reading a model's short answer drops its last full stop."""
    return answer.rstrip(".") == reference.rstrip(".")


def run_arm(arm, url, given):
    folder = given.out.absolute() / arm
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    entry = {"name": given.model, "model": given.model, "base_url": url}
    entry |= {"temperature": 0, "max_tokens": 500}
    place = Workplace(folder, models=json.dumps([entry]))
    place.env |= variables_for(arm_named(arm), 0, Settings(models=[entry]))
    rows = list(map(json.loads, given.data.read_text().splitlines()))
    with place.up() as pool:
        pool.http.timeout = None
        found = {}
        for job in given.jobs:
            pairs = [row for row in rows if row["job"] == job]
            found[job] = run_job(pool, job, pairs, given, tunes=arm == DEFAULT)
        lessons = pool.get("/v1/lessons", rejected=True)
    (folder / "results.json").write_text(json.dumps({"jobs": found, "lessons": lessons}))
    return found


def tokens(run):
    return fmean(r["tokens"]["prompt"] + r["tokens"]["completion"] for r in run["results"])


def accuracy(run):
    return fmean(result["right"] for result in run["results"])


def summarise(default, baseline):
    print(f"{'job':17} right: one agent, default   tokens: the same   tuning  programs  edits")
    for job, own in default.items():
        theirs, tuned = baseline[job], own["tuned"]
        print(
            f"{job:17} {accuracy(theirs):16.0%} {accuracy(own):8.0%} {tokens(theirs):13.0f} "
            f"{tokens(own):5.0f} {tuned['tokens']:8} {tuned['programs']:4} of "
            f"{tuned['programs_tried']} {tuned['edits']} of {tuned['edits_tried']}"
        )
    means = [fmean(map(accuracy, arm.values())) for arm in (baseline, default)]
    rewards = (
        [{(job, n): r["right"] for job in arm for n, r in enumerate(arm[job]["results"])}]
        for arm in (default, baseline)
    )
    print(f"By job: {means[0]:.1%} and {means[1]:.1%}. By task: {paired_difference(*rewards)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=FOLDER / "prose.jsonl")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--tasks", type=int, default=15, help="the most for each job")
    parser.add_argument("--tokens", type=int, default=6000, help="for tuning each job")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    with ScriptedModel(Recorder(given.url, given.out / "replies.jsonl"), name=given.model) as door:
        summarise(*(run_arm(arm, door.url, given) for arm in (DEFAULT, BASELINE)))


if __name__ == "__main__":
    main()
