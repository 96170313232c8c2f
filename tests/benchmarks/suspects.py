"""Makes some labels wrong, and counts how many the same number of top suspects holds.

python -m tests.benchmarks.suspects [banking77 hwu64] [--cases 3000] [--wrong 0.08] [--seeds 3]

It uses memory's own rules and the embedded model, with no pool. With the `peers` group, cleanlab
ranks the same cases, from a cross-validated logistic regression on the same embeddings. `right`
is memory's accuracy on other texts, and `undiscounted` the same with no suspects.
"""

import argparse
import csv
import json
from importlib.util import find_spec
from random import Random
from statistics import fmean
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from evomesh.answers.spec.form import AnswerForm
from evomesh.messages.assessment import WHOLE
from evomesh_memory.advisor.cases.casebook import JobSpec
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.suspects import Suspects
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.decision import rank
from tests.benchmarks.comparing import report
from tests.benchmarks.tagging import embedded
from tests.support.datasets import FOLDER
from tests.support.job_models import guess_for, job_model, refitted, teach


def read(name):
    if name == "hwu64":
        rows = map(json.loads, (FOLDER / "hwu64.jsonl").read_text().splitlines())
        return {row["text"]: row["label"] for row in rows}
    with (FOLDER / "banking77_train.csv").open(newline="") as file:
        return {row["text"]: row["category"] for row in csv.DictReader(file)}


def by_cleanlab(vectors, labels):
    from cleanlab.rank import get_label_quality_scores

    numbers = np.unique(labels, return_inverse=True)[1]
    model = LogisticRegression(C=10, max_iter=300)
    chances = cross_val_predict(model, vectors, numbers, method="predict_proba")
    return np.argsort(get_label_quality_scores(numbers, chances)).tolist()


def measure(form, embed, rows, tasks, share, dice):
    wrong = set(dice.sample(range(len(rows)), round(share * len(rows))))
    labels = [
        dice.choice([one for one in form.choices if one != label]) if n in wrong else label
        for n, (_, label) in enumerate(rows)
    ]
    cases = [
        Case(str(n), Wording(text), {WHOLE: labels[n]}, graded=1, is_loaded=True)
        for n, (text, _) in enumerate(rows)
    ]

    def fitted():
        return refitted(teach(job_model(form, embed, len(embed(rows[0][0]))), cases, embed=embed))

    def right(model):
        best = (rank(guess_for(model, t, embed), WHOLE, model.calibration) for t, _ in tasks)
        return fmean(one[0][0] == label for one, (_, label) in zip(best, tasks, strict=True))

    def held(ranking):
        return len(wrong.intersection(map(int, ranking[: len(wrong)]))) / max(len(wrong), 1)

    found = (model := fitted()).book.suspects.by_case
    figures = {"listed": len(found), "held": held(sorted(found, key=lambda n: -found[n].score))}
    if find_spec("cleanlab"):
        figures["cleanlab"] = held(by_cleanlab(np.array([embed(t) for t, _ in rows]), labels))
    if tasks:
        with patch("evomesh_memory.advisor.jobs.model.find_suspects", lambda *_: Suspects()):
            figures |= {"right": right(model), "undiscounted": right(fitted())}
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["banking77", "hwu64"])
    parser.add_argument("--cases", type=int, default=3000)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--wrong", type=float, nargs="+", default=[0.08])
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    for name in given.sets:
        truth = read(name)
        rows = Random(1).sample(list(truth.items()), given.cases + given.tasks)
        form = AnswerForm(kind="choice", choices=sorted(set(truth.values())))
        embed = embedded([*dict(rows), *JobSpec(form).label_texts]).get
        cases, tasks = rows[: given.cases], rows[given.cases :]
        for share in given.wrong:
            runs = [
                measure(form, embed, cases, tasks, share, Random(n)) for n in range(given.seeds)
            ]
            means = {key: round(fmean(run[key] for run in runs), 3) for key in runs[0]}
            report(set=name, wrong=share, **means)
