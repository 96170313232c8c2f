"""Whether memory knows its limits, by its own rules. Only `pooled` starts a pool.

python -m tests.benchmarks.limits [held pairs models young learned pooled] [--data hwu64]

`held` hides labels or clusters from 2,000 examples, and `pairs` joins the texts of two labels under
a schema for sets. `models` and `young` set the pool beside models of a given accuracy, after those
examples and from none. `learned` replays GPT-4 after Banking77's whole training set. The constants
were tuned on banking77 with seed 0.
"""

import argparse
from collections import defaultdict
from copy import deepcopy
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.cluster import KMeans

from evomesh.answers.spec.form import AnswerForm
from tests.benchmarks import bank_messages as bank
from tests.benchmarks.comparing import report
from tests.benchmarks.confidence_simulation import embedded, loaded, new_record, run_stream
from tests.support.local_pool import LocalPool
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable

EXAMPLES = 2000
ACCURACIES = (0.3, 0.7, 0.95)


def drawn(data, seed):
    if data == "banking77":
        rows = [one[:2] for one in bank.recordings()]
    else:
        rows = Random(0).sample(bank.lines_of("hwu64.jsonl"), 3000)
        rows = list({one["text"]: one["label"] for one in rows}.items())
    labels = sorted({label for _, label in rows})
    vectors = embedded([text for text, _ in rows] + [one.replace("_", " ") for one in labels])
    return Random(seed).sample(rows, len(rows)), labels, vectors


def taught(vectors, rows, labels, **form):
    form = AnswerForm(**form or {"kind": "choice", "choices": tuple(labels)})
    return loaded(vectors, [(text, label, vectors[text]) for text, label in rows], form)


def answered(rows, labels, accuracy, graded=False):
    """Adds the answers of a model whose mistakes are random."""
    dice = Random(0)

    def said(label):
        wrong = dice.choice([one for one in labels if one != label])
        return label if dice.random() < accuracy else wrong

    return [(text, label, said(label), graded) for text, label in rows]


def figures(rows):
    columns = zip(("calls", "model", "memory"), list(zip(*rows, strict=True))[2:], strict=False)
    means = {name: fmean(column) for name, column in columns}
    misled = fmean(not right and (chance or 0) >= 0.9 for right, chance, *_ in rows)
    return bank.rounded(bank.judged([r[:2] for r in rows]) | means | {"wrong_and_trusted": misled})


def held(rows, labels, vectors):
    clusters = KMeans(40, random_state=0).fit_predict(np.array([vectors[t] for t, _ in rows]))
    for name, groups in (("labels", [label for _, label in rows]), ("clusters", clusters.tolist())):
        hidden = Random(str(rows[0])).sample(sorted(set(groups)), 5)
        kept = [row for row, group in zip(rows, groups, strict=True) if group not in hidden]
        unseen, record = set(rows) - set(kept), taught(vectors, kept[:EXAMPLES], labels)
        asked = sorted(unseen) + kept[EXAMPLES:][:400]
        Random(0).shuffle(asked)
        for accuracy in (1, 0.7):
            found = run_stream(deepcopy(record), vectors, answered(asked, labels, accuracy))
            for is_hidden in (True, False):
                some = [
                    r for r, one in zip(found, asked, strict=True) if (one in unseen) is is_hidden
                ]
                report(held=name, hidden=is_hidden, tasks=len(some), **figures(some))


def pairs(rows, labels, vectors):
    schema = {"type": "array", "items": {"enum": labels}, "uniqueItems": True}
    examples = [(text, [label]) for text, label in rows[:EXAMPLES]]
    record = taught(vectors, examples, labels, kind="json", json_schema=schema)
    halves = zip(rows[EXAMPLES::2][:200], rows[EXAMPLES + 1 :: 2], strict=False)
    joined = [(f"{a.strip('. ')}. {b}", sorted({x, y})) for (a, x), (b, y) in halves if x != y]
    vectors = embedded([text for text, _ in joined])
    found = run_stream(record, vectors, [(text, both, both, False) for text, both in joined])
    report(held="pairs", tasks=len(found), **figures(found))


def models(rows, labels, vectors):
    record = taught(vectors, rows[:EXAMPLES], labels)
    for accuracy in ACCURACIES:
        items = answered(rows[EXAMPLES:], labels, accuracy)
        report(after="learn", **figures(run_stream(deepcopy(record), vectors, items)))


def young(rows, labels, vectors):
    """A hundred graded tasks of ten labels."""
    labels = Random(str(rows[0])).sample(labels, 10)
    rows = [row for row in rows if row[1] in labels][:100]
    seen, right = [(one.replace("_", " "), one) for one in labels], []
    for text, label in rows:
        right.append(max(seen, key=lambda one: vectors[one[0]] @ vectors[text])[1] == label)
        seen.append((text, label))
    for accuracy in ACCURACIES:
        record = new_record(vectors, AnswerForm(kind="choice", choices=tuple(labels)))
        found = run_stream(record, vectors, answered(rows, labels, accuracy, graded=True))
        report(after="nothing", nearest=fmean(right), **figures(found))


def learned(*_):
    vectors, tests = embedded(), Random(0).sample(bank.recordings(), len(bank.recordings()))
    record = taught(vectors, bank.training_set(), bank.choices())
    report(after="all", **figures(run_stream(record, vectors, [(*one, False) for one in tests])))


def pooled(rows, labels, _):
    """Fifteen labels, two of them hidden, through a pool whose model is right 70% of the time."""
    labels = Random(str(rows[0])).sample(labels, 15)
    rows = [row for row in rows if row[1] in labels]
    examples = [row for row in rows[200:] if row[1] not in labels[:2]]
    items = answered(rows[:200], labels, 0.7)
    with (
        TemporaryDirectory() as folder,
        ScriptedModel(agreeable) as model,
        LocalPool(Path(folder), model, embedding=None) as pool,
    ):
        cases = [{"prompt": text, "reference": one, "choices": labels} for text, one in examples]
        pool.post("/v1/cases", {"cases": cases})
        found = defaultdict(list)
        for text, label, said, _ in items:
            model.script = lambda r, said=said: (
                {"answer": said} if r.fields == {"answer"} else agreeable(r)
            )
            result = pool.solve(text, choices=labels)
            row = (result["answer"] == label, result["confidence"], result["path"] != "recall")
            found[label in labels[:2]].append((*row, said == label))
    for is_hidden, some in found.items():
        report(pooled=len(examples), hidden=is_hidden, tasks=len(some), **figures(some))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (held, pairs, models, young, learned, pooled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", choices=("banking77", "hwu64"), default="banking77")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    given = parser.parse_args()
    for part in given.parts:
        for seed in given.seeds:
            parts[part](*drawn(given.data, seed))
