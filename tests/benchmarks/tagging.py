"""Extraction by memory's own rules, with the embedded model and no pool, beside a simulated model.

python -m tests.benchmarks.tagging [restaurant8k sroie] [--cases 500] [--tasks 600]

The simulated model finds each value by an independent chance, and makes one up a tenth as often as
it misses one. The first --graded tasks are graded, and only the others count. `unguarded`
is the same fit, without the doubts about values that are cut short or have a rival.
"""

import argparse
import asyncio
import json
from copy import deepcopy
from dataclasses import replace
from random import Random
from unittest.mock import patch

import numpy as np

from evomesh.answers.spec.form import AnswerForm
from evomesh.config.settings import Settings
from evomesh.embeddings.vectors import unpack
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.calibration import GradedAnswer
from evomesh_memory.advisor.confidence.decision import is_sure, judge
from evomesh_memory.advisor.embedder import open_embedder
from evomesh_memory.advisor.jobs.model import GradedCase
from evomesh_memory.advisor.learners.crf.model import Crf
from tests.benchmarks.comparing import report
from tests.support.datasets import FOLDER
from tests.support.job_models import guess_for, job_model, refitted, says, teach

FILES = {"restaurant8k": ("restaurant8k_train", "restaurant8k_test"), "sroie": ("sroie", "sroie")}


def read(name):
    rows = map(json.loads, (FOLDER / f"{name}.jsonl").read_text().splitlines())
    return [(row["text"], {(k,): v for k, v in row["reference"].items()}) for row in rows]


def embedded(texts):
    texts = sorted(set(texts), key=len)
    vectors = asyncio.run(open_embedder(Settings()).embed(texts))
    return dict(zip(texts, map(unpack, vectors), strict=True))


def slip(text, value, dice):
    """Gives the value with a word more or less, no value, or some other word of the text."""
    before, _, after = text.partition(value) if value else ("", "", "")
    longer = (
        [" ".join([*before.split()[-1:], value]), " ".join([value, *after.split()[:1]])]
        if value
        else []
    )
    near = [*longer, *(value or "").split()[:1], None, dice.choice(text.split())]
    return dice.choice([one for one in near if one != value] or ["?"])


def measure(model, guesses, skill, graded):
    dice, settings, rows = Random(0), Settings(), []
    model = deepcopy(model)
    for n, (guess, text, truth) in enumerate(guesses):
        if n == graded:
            refitted(model)
        slips = {p for p, v in truth.items() if dice.random() < (1 - skill) / (1 if v else 10)}
        theirs = truth | {path: slip(text, truth[path], dice) for path in sorted(slips)}
        alone = is_sure(guess, model.calibration, settings.thrift)
        team = None if alone else replace(says(theirs), labelled={})
        verdict = judge(guess, team, model.calibration)
        rows.append((theirs | verdict.values == truth, alone, verdict.confidence or np.nan))
        if n < graded:
            evidence = GradedAnswer(guess, team, right=rows[-1][0], truth=(truth,), time=2 + n)
            model.put([GradedCase(f"task {n}", evidence)])
    right, alone, chance = np.array(rows[graded:], float).T
    bins, trusted = np.floor(chance * 9.999), chance >= settings.review.below
    gaps = [abs((right - chance)[bins == n].sum()) for n in range(10)]
    rated = np.isfinite(chance).sum()
    figures = {
        "right": right.mean(),
        "from_memory": alone.mean(),
        "wrong_from_memory": (alone * (1 - right)).mean(),
        "trusted": trusted.mean(),
        "wrong_and_trusted": (trusted * (1 - right)).mean(),
        "calibration_error": sum(gaps) / rated if rated else np.nan,
    }
    return {name: round(float(one), 3) for name, one in figures.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(FILES))
    parser.add_argument("--cases", type=int, default=500, help="at most half of a set")
    parser.add_argument("--tasks", type=int, default=600)
    parser.add_argument("--graded", type=int, default=0)
    given = parser.parse_args()
    for name in given.sets:
        train, test = (Random(0).sample(rows, len(rows)) for rows in map(read, FILES[name]))
        train = train[: min(given.cases, len(train) // 2)]
        test = [row for row in test if row not in train][: given.tasks]
        embed = embedded(text for text, _ in train + test).get
        fields = {path[0]: {"type": ["string", "null"]} for path in train[0][1]}
        form = AnswerForm(kind="json", json_schema={"type": "object", "properties": fields})
        cases = [Case(str(n), Wording(t), v, graded=1) for n, (t, v) in enumerate(train)]
        model = refitted(teach(job_model(form, width=len(embed(train[0][0]))), cases, embed=embed))
        for arm, rivals in (("default", Crf.rivals), ("unguarded", lambda *_: {})):
            with patch.object(Crf, "rivals", rivals):
                guesses = [(guess_for(model, text, embed), text, truth) for text, truth in test]
            tagged = sorted({path[0] for guess, *_ in guesses for path in guess.parts})
            for skill in (0.7, 0.95):
                report(
                    set=name,
                    tagged=tagged,
                    arm=arm,
                    skill=skill,
                    **measure(model, guesses, skill, given.graded),
                )
