"""Restaurant-8k on a real model: `learn` 500 cases, then ask 150 others, one at a time.

python -m tests.benchmarks.extraction --url URL --model NAME [--arms ARM ...] [--ungraded]

The model runs at temperature 0, and its replies are kept in --out, so arms share identical calls.
Each task comes with its reference. With --ungraded none does, and the pool learns nothing more.
"""

import json
import shutil
from collections import Counter
from dataclasses import replace
from statistics import fmean

from evomesh.config.settings import Settings
from evomesh.distrust import was_trusted
from evomesh.stats.intervals import paired_difference
from evomesh.task import Result
from evomesh_compare.arms import arm_named
from evomesh_compare.variables import variables_for
from tests.benchmarks.comparing import options, report
from tests.benchmarks.recorder import Recorder
from tests.support.pools import Workplace
from tests.support.scripted_model import ScriptedModel

FIELDS = ("date", "time", "people", "first_name", "last_name")
JOB = {
    "instruction": "Extract the details of this restaurant booking. "
    "Use null for what the message does not say.",
    "schema": {
        "type": "object",
        "properties": {name: {"type": ["string", "null"]} for name in FIELDS},
        "required": list(FIELDS),
        "additionalProperties": False,
    },
}
# A far stronger model wrote this, from the baseline's mistakes on other training cases.
LESSON = (
    "Copy each value letter for letter from the last message. Never reformat a date or a time, "
    "never turn words into digits, and never take a value from an earlier message."
)
BASELINE = "own-memory"
OWN_MEMORY, NO_DREAMS = arm_named(BASELINE), arm_named("no-codream")
# The arms up to `checks` each add one thing to the baseline, and the rest one to the arm before.
ARMS = {
    BASELINE: OWN_MEMORY,
    "lessons": replace(OWN_MEMORY, settings={**OWN_MEMORY.settings, "codream.enabled": True}),
    "written-lesson": OWN_MEMORY,
    "checks": replace(OWN_MEMORY, settings={**OWN_MEMORY.settings, "memory.checks": True}),
    "tagger": replace(NO_DREAMS, alone=True),
    "team": NO_DREAMS,
    "default": arm_named("default"),
}


def read(file, count):
    with file.open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines][:count]
    return [{"prompt": row["text"], "reference": row["reference"], **JOB} for row in rows]


def workplace(folder, arm, url, model):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    entry = {"name": model, "model": model, "base_url": url, "temperature": 0, "max_tokens": 300}
    place = Workplace(folder, models=json.dumps([entry]))
    place.env |= variables_for(ARMS[arm], 0, Settings(models=[entry]))
    return place


def run(place, cases, tasks, *, graded):
    """Keeps each result, the lessons and the tokens that went on learning, in the folder."""
    with place.up() as pool:
        place.output("learn", place.write_tasks(cases))
        if place.folder.name == "written-lesson":
            place.output("lessons", "add", LESSON)
        results = []
        for number, task in enumerate(tasks):
            task_id = pool.submit(**task | ({} if graded else {"reference": None}), id=f"t{number}")
            while (result := pool.result(task_id))["status"] not in ("done", "failed"):
                pass  # each request waits for over a minute
            right = result["status"] == "done" and json.loads(result["answer"]) == task["reference"]
            results.append(result | {"right": right})
            pool.settle(900)
            with (place.folder / "results.jsonl").open("a") as kept:
                print(json.dumps(results[-1]), file=kept)
        (place.folder / "lessons.json").write_text(place.output("lessons", "--rejected", "--json"))
        learning = pool.get("/v1/learning")["tokens"]
    (place.folder / "learning_tokens").write_text(str(learning))


def summarise(folder, baseline):
    results, base = (
        [json.loads(line) for line in (one / "results.jsonl").read_text().splitlines()]
        for one in (folder, baseline)
    )
    learning = int((folder / "learning_tokens").read_text())
    tokens, base_tokens = (
        sum(r["tokens"]["prompt"] + r["tokens"]["completion"] for r in one)
        for one in (results, base)
    )
    pairs = list(zip(results, base, strict=False))
    rewards = ([dict(enumerate(pair[side]["right"] for pair in pairs))] for side in (0, 1))
    trusted = [result["right"] for result in results if was_trusted(Result(**result))]
    report(
        arm=folder.name,
        wholly_right=round(fmean(result["right"] for result in results), 3),
        points_over_baseline=paired_difference(*rewards),
        tokens=round((tokens + learning) / len(results)),
        times_baseline=round((tokens + learning) / len(results) / (base_tokens / len(base)), 2),
        learning_tokens=learning,
        paths=Counter(result["path"] for result in results),
        need_no_review=len(trusted),
        right_of_those=sum(trusted),
    )


if __name__ == "__main__":
    parser = options(__doc__, "extraction", tasks=150)
    parser.add_argument("--url", required=True, help="such as http://127.0.0.1:8080/v1")
    parser.add_argument("--model", required=True)
    parser.add_argument(
        "--arms", nargs="+", default=list(ARMS), help=f"{BASELINE} must have run first"
    )
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--ungraded", action="store_true")
    given = parser.parse_args()
    cases = read(given.data / "restaurant8k_train.jsonl", given.cases)
    tasks = read(given.data / "restaurant8k_test.jsonl", given.tasks)
    out = given.out.absolute() / ("ungraded" if given.ungraded else "graded")
    out.mkdir(parents=True, exist_ok=True)
    with ScriptedModel(Recorder(given.url, out.parent / "replies.jsonl"), name=given.model) as door:
        for arm in given.arms:
            place = workplace(out / arm, arm, door.url, given.model)
            run(place, cases, tasks, graded=not given.ungraded)
            summarise(out / arm, out / BASELINE)
