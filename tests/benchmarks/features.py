"""Times each feature by the command line and by HTTP, on a small job and a large one.

python -m tests.benchmarks.features [CASES ...]

The pool has default settings and a scripted model. The job is Banking77's. A fifth as many tasks
as cases are answered, and a folder holds one invoice for each 25 cases.
"""

import csv
import json
import re
import sys
import tempfile
import time
from random import Random

import tomlkit

from tests.support.datasets import FOLDER
from tests.support.invoices import invoice, invoice_schema, write_pdf
from tests.support.pools import Workplace
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable

with (FOLDER / "banking77_train.csv").open(newline="") as file:
    ROWS = [{"prompt": row["text"], "reference": row["category"]} for row in csv.DictReader(file)]
Random(0).shuffle(ROWS)
LABELS, LABEL = sorted({row["reference"] for row in ROWS}), ROWS[0]["reference"]
FIRST, SECOND, THIRD = ({"instruction": f"Route it ({n}).", "choices": LABELS} for n in range(3))

# Each has a command and a request, or None. The request takes up where the command left off.
FEATURES = {
    "jobs apply, new": ("jobs apply first.toml", None),
    "learn": ("learn cases.jsonl --job bank", None),
    "run": ("run tasks.jsonl --job bank --out results.jsonl", None),
    "cases suspects": ("cases suspects", ("GET", "/v1/cases?suspect=true")),
    "results feed, a page": (None, ("GET", "/v1/results")),
    "jobs report": ("jobs report bank", ("GET", "/v1/jobs/bank/report")),
    "jobs export": ("jobs export", ("GET", "/v1/definitions")),
    "jobs try": ("jobs try second.toml", ("POST", "/v1/jobs/bank/try", {"definition": THIRD})),
    "jobs apply, a change": ("jobs apply second.toml", ("PUT", "/v1/jobs/bank", THIRD)),
    "jobs rollback": ("jobs rollback bank", ("POST", "/v1/jobs/bank/rollback", {"version": 1})),
    "labels rename": (
        f"labels rename {LABEL} other",
        ("POST", "/v1/labels/rename", {"old": ["other"], "new": LABEL}),
    ),
    "forget": ("forget case-1", ("POST", "/v1/forget", {"ids": ["case-2"]})),
    "learn PDFs": ("learn labelled --job bills", None),
    "run PDFs": ("run inbox --job bills --out bills.jsonl", None),
}


def bill_of(folder, number):
    return invoice(1 + int(number) % 9) | {"number": f"{folder}-{number}"}


def write_inputs(place, cases):
    place.write_tasks([{"id": f"case-{n}", **ROWS[n]} for n in range(cases)], "cases.jsonl")
    place.write_tasks([{"prompt": row["prompt"]} for row in ROWS[-cases // 5 :]])
    bills = {"schema": json.dumps(invoice_schema())}
    for name, job in {"first": FIRST, "second": SECOND}.items():
        (place.folder / f"{name}.toml").write_text(tomlkit.dumps({"bank": job, "bills": bills}))
    for name in ("labelled", "inbox"):
        (folder := place.folder / name).mkdir()
        for number in range(cases // 25):
            bill = bill_of(name, number)
            lines = (" ".join(map(str, row.values())) for row in bill["items"])
            write_pdf(folder / f"{number}.pdf", f"Invoice {bill['number']}, {bill['due']}", *lines)
            if name == "labelled":
                (folder / f"{number}.json").write_text(json.dumps(bill))


def reply(request):
    if not (named := re.search(r"Invoice (inbox)-(\d+)", request.text)):
        return agreeable(request)
    bill = bill_of(*named.groups())
    return {name: bill if name == "answer" else bill.get(name) for name in request.fields}


def seconds(pool, step):
    pool.settle()
    began = time.monotonic()
    if isinstance(step, str):
        pool.place.output(*step.split())
    else:
        pool.http.request(*step[:2], json=next(iter(step[2:]), None)).raise_for_status()
    return f"{time.monotonic() - began:.2f}"


if __name__ == "__main__":
    for cases in map(int, sys.argv[1:] or (100, 5000)):
        print(f"{f'seconds, with {cases:,} cases':28}{'command':>8}{'HTTP':>8}")
        with ScriptedModel(reply) as model, tempfile.TemporaryDirectory() as folder:
            write_inputs(place := Workplace(folder, model), cases)
            with place.up() as pool:
                for name, steps in FEATURES.items():
                    times = (seconds(pool, step) if step else "" for step in steps)
                    print(f"{name:28}" + "".join(f"{one:>8}" for one in times), flush=True)
