"""Receipts or pizza orders on a real model: `learn` 300 cases, then ask 60 others.

python -m tests.benchmarks.documents {sroie,pizza} --url URL --model NAME [--at-once N]

The asked tasks get no grades. A receipt is asked only if its text has each reference, line breaks
aside. A cell has a confidence only once a model's answers have been graded, so the pool solves
30 of pizza's cases with their references (--solved), and loads only the others.
"""

import json
from collections import Counter, defaultdict
from random import Random
from statistics import fmean

from evomesh.answers.compare.fields import column_of, field_grades
from evomesh.answers.compare.values import comparable
from evomesh.answers.parse.json_text import parse_json
from evomesh.stats.intervals import paired_difference
from evomesh_compare.arms import arm_named
from tests.benchmarks import real_model
from tests.benchmarks.comparing import report
from tests.benchmarks.real_model import results_of, tokens_of

BASELINE = "own-memory"
SOLVED = {"sroie": 0, "pizza": 30}


def record(**fields):
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


def set_of(items):
    return {"type": "array", "items": items, "uniqueItems": True}


TEXT, OPTIONAL = {"type": "string"}, {"type": ["string", "null"]}
ITEM = {"kind": {"enum": ["pizza", "drink"]}, "number": {"type": "integer"}, "size": OPTIONAL}
ITEM |= {"drink": OPTIONAL, "with": set_of(TEXT), "without": set_of(TEXT)}
JOBS = {
    "sroie": {
        "instruction": "Extract the fields of this receipt, as it writes them.",
        "schema": record(company=TEXT, date=TEXT, address=TEXT, total=TEXT),
    },
    "pizza": {
        "instruction": "List the items of this order. Use null for what it does not say.",
        "schema": record(items=set_of(record(**ITEM))),
    },
}


def is_in_text(row):
    text = " ".join(row["text"].split())
    return all(value in text for value in row["reference"].values())


def read(folder, name, cases, tasks):
    """Gives the cases to learn and the tasks to ask, which share no text."""
    rows = map(json.loads, (folder / f"{name}.jsonl").read_text().splitlines())
    fields = JOBS[name]["schema"]["required"]
    rows = [*{r["text"]: r for r in rows if all(map(r["reference"].get, fields))}.values()]
    Random(0).shuffle(rows)
    if name == "sroie":
        return rows[:cases], [*filter(is_in_text, rows[cases:])][:tasks]
    train, test = ([row for row in rows if row["split"] == split] for split in ("dev", "test"))
    return train[:cases], test[:tasks]


def grades(answer, reference, schema):
    given = parse_json(answer) if answer else None
    return field_grades(comparable(reference, schema), comparable(given, schema), ())


def run(place, job, loaded, solved, tasks, at_once):
    """Keeps each result with its text, reference and grades. Gives the tokens spent on learning."""

    def task_of(row, **more):
        return {"prompt": row["text"], "job": "documents", **more}

    def scored(result, row):
        right = grades(result["answer"], row["reference"], job["schema"])
        return result | {"text": row["text"], "reference": row["reference"], "right": right}

    with place.up() as pool:
        pool.http.put("/v1/jobs/documents", json=job).raise_for_status()
        cases = [{"prompt": row["text"], "reference": row["reference"]} for row in loaded]
        place.output("learn", place.write_tasks(cases), "--job", "documents")
        graded = [task_of(r, id=f"s{n}", reference=r["reference"]) for n, r in enumerate(solved)]
        practice = real_model.answer_all(pool, graded, at_once)
        pool.settle(real_model.PATIENCE)
        asked = [task_of(row, id=f"t{n}") for n, row in enumerate(tasks)]
        results = real_model.answer_all(pool, asked, at_once)
        real_model.keep_results(place.folder, map(scored, results, tasks))
        return sum(tokens_of([one]) for one in practice) + pool.get("/v1/learning")["tokens"]


def calibration_error(rated):
    """Gives the mean gap between confidence and accuracy, over ten bins of confidence."""
    gaps = defaultdict(float)
    for confidence, right in rated:
        gaps[min(int(10 * confidence), 9)] += right - confidence
    return round(sum(map(abs, gaps.values())) / len(rated), 3) if rated else None


def wrong_fields(results):
    return Counter(column_of(name) for r in results for name, ok in r["right"].items() if not ok)


def against(results, base):
    def points(score):
        one, other = ({r["id"]: score(r["right"].values()) for r in rs} for rs in (results, base))
        return paired_difference([one], [other])

    wrong, base_wrong = (wrong_fields(one).total() for one in (results, base))
    return {
        "wrong_times_baseline": round(wrong / base_wrong, 2) if base_wrong else None,
        "tokens_times_baseline": round(tokens_of(results) / tokens_of(base), 2),
        "wholly_right_points": points(all),
        "fields_right_points": points(fmean),
    }


def summarise(out, arm, learning):
    results = results_of(out / arm)
    fields = [right for r in results for right in r["right"].values()]
    rated = [
        (confidence, r["right"][name])
        for r in results
        for name, confidence in r.get("field_confidence", {}).items()
        if name in r["right"]
    ]
    is_paired = arm != BASELINE and results_of(out / BASELINE)
    report(
        arm=arm,
        tasks=len(results),
        failed=sum(r["status"] != "done" for r in results),
        wholly_right=sum(all(r["right"].values()) for r in results),
        fields=len(fields),
        fields_right=round(fmean(fields), 3),
        wrong_fields=fields.count(False),
        wrong_by_field=wrong_fields(results),
        fields_with_confidence=len(rated),
        calibration_error=calibration_error(rated),
        answering_tokens=round(tokens_of(results)),
        learning_tokens=learning,
        paths=Counter(r["path"] for r in results),
        **(against(results, results_of(out / BASELINE)) if is_paired else {}),
    )


if __name__ == "__main__":
    parser = real_model.options(__doc__, "documents", tasks=60)
    parser.add_argument("set", choices=JOBS)
    parser.add_argument("--arms", nargs="+", default=[BASELINE, "default"], help="in this order")
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--solved", type=int, help="of the cases; the baseline loads them all")
    given = parser.parse_args()
    cases, tasks = read(given.data, given.set, given.cases, given.tasks)
    solved = SOLVED[given.set] if given.solved is None else given.solved
    out = given.out.absolute() / given.set
    with real_model.recorded(given, out) as door:
        for arm in given.arms:
            place = real_model.workplace(out / arm, arm_named(arm), door)
            cut = 0 if arm == BASELINE else solved
            learning = run(place, JOBS[given.set], cases[cut:], cases[:cut], tasks, given.at_once)
            summarise(out, arm, learning)
