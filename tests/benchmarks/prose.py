"""What programs add on `prose`'s 14 jobs, with a real model.

python -m tests.benchmarks.prose --url URL --model NAME [--jobs JOB ...] [--tokens N]

Each job learns a random half of its pairs, and answers up to 15 others, which are never graded.
The baseline is one agent with its nearest cases. The default is tuned first.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from random import Random
from statistics import fmean

from evomesh.stats.intervals import paired_difference
from evomesh_compare.arms import arm_named
from tests.benchmarks import real_model
from tests.benchmarks.real_model import tokens_of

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
    pairs = Random(0).sample(pairs, len(pairs))
    learned, tested = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :][: given.tasks]
    name = job.lower().replace(".", "-")
    definition = {"instruction": JOBS[job], "grader": "exact"}
    pool.http.put(f"/v1/jobs/{name}", json=definition).raise_for_status()
    pool.post("/v1/cases", {"cases": [pair | {"job": name} for pair in learned]})
    tuned = pool.post(f"/v1/jobs/{name}/tune", {"tokens": given.tokens}) if tunes else {}
    tasks = [{"prompt": pair["prompt"], "job": name} for pair in tested]
    results = real_model.answer_all(pool, tasks, at_once=1)
    return {"tuned": tuned, "results": list(map(scored, results, tested))}


def scored(result, pair):
    """Reading a model's short answer drops its last full stop."""
    return result | {"right": (result["answer"] or "").rstrip(".") == pair["reference"].rstrip(".")}


def run_arm(arm, door, given):
    folder = given.out.absolute() / arm
    rows = list(map(json.loads, (given.data / "prose.jsonl").read_text().splitlines()))
    place = real_model.workplace(folder, arm_named(arm), door, max_tokens=300)
    with place.up() as pool, ThreadPoolExecutor(given.at_once) as threads:

        def run(job):
            pairs = [row for row in rows if row["job"] == job]
            return job, run_job(pool, job, pairs, given, tunes=arm == DEFAULT)

        pool.http.timeout = None
        found = dict(threads.map(run, given.jobs))
        lessons = pool.get("/v1/lessons", rejected=True)
    (folder / "results.json").write_text(json.dumps({"jobs": found, "lessons": lessons}))
    return found


def accuracy(run):
    return fmean(result["right"] for result in run["results"])


def summarise(default, baseline):
    print(f"{'job':17} right: one agent, default   tokens: the same   tuning  programs  edits")
    for job, own in default.items():
        theirs, tuned = baseline[job], own["tuned"]
        print(
            f"{job:17} {accuracy(theirs):16.0%} {accuracy(own):8.0%} "
            f"{tokens_of(theirs['results']):13.0f} {tokens_of(own['results']):5.0f} "
            f"{tuned['tokens']:8} {tuned['programs']:4} of {tuned['programs_tried']} "
            f"{tuned['edits']} of {tuned['edits_tried']}"
        )
    means = [fmean(map(accuracy, arm.values())) for arm in (baseline, default)]
    rewards = (
        [{(job, n): r["right"] for job in arm for n, r in enumerate(arm[job]["results"])}]
        for arm in (default, baseline)
    )
    print(f"By job: {means[0]:.1%} and {means[1]:.1%}. By task: {paired_difference(*rewards)}.")


def main():
    parser = real_model.options(__doc__, "prose", 15)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--tokens", type=int, default=4000, help="for tuning each job")
    given = parser.parse_args()
    with real_model.recorded(given, given.out) as door:
        summarise(*(run_arm(arm, door, given) for arm in (DEFAULT, BASELINE)))


if __name__ == "__main__":
    main()
