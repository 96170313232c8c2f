"""Memory's own rules on Banking77, with no pool around them. It is the quick way to try a change.

python -m tests.benchmarks.confidence_simulation [all tenth corrections learn scale] [--seeds 0 1]

Seeds up to 100 were used in tuning. Vectors are kept in .benchmarks.
"""

import argparse
import asyncio
import pickle
import random
import time
from pathlib import Path
from statistics import fmean

import numpy as np

from evomesh.answers.spec.form import AnswerForm
from evomesh.config.settings import Settings
from evomesh.embeddings.vectors import unpack
from evomesh.messages.assessment import WHOLE
from evomesh_memory.advisor.cases.features import sentences
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.audits import is_audited
from evomesh_memory.advisor.confidence.calibration import GradedAnswer
from evomesh_memory.advisor.confidence.decision import rank
from evomesh_memory.advisor.embedder import open_embedder
from evomesh_memory.advisor.jobs.model import GradedCase
from tests.benchmarks import bank_messages as bank
from tests.benchmarks.comparing import report
from tests.support.job_models import guess_for, job_model, refitted, solve

CACHE = Path(".benchmarks", "vectors.pickle")
SETTINGS = Settings()


def embedded(texts=None):
    """Gives a vector for each text, and for each of their sentences."""
    texts = texts or [one[0] for one in (*bank.training_set(), *bank.recordings())]
    texts = {*texts, *(one for text in texts for one in sentences(text))}
    texts |= {choice.replace("_", " ") for choice in bank.choices()}
    known = pickle.loads(CACHE.read_bytes()) if CACHE.exists() else {}
    if new := list(texts - known.keys()):
        known |= zip(new, map(unpack, asyncio.run(open_embedder(SETTINGS).embed(new))), strict=True)
        CACHE.parent.mkdir(exist_ok=True)
        CACHE.write_bytes(pickle.dumps(known))
    return known


def new_record(vectors, form=None):
    form = form or AnswerForm(kind="choice", choices=tuple(bank.choices()))
    return job_model(form, vectors.get, 384, instruction=bank.INSTRUCTION)


def loaded(vectors, examples, form=None):
    def graded(name, text, label, vector):
        case = Case(name, Wording(text), {WHOLE: label})
        return GradedCase(name, GradedAnswer(None, truth=(case.values,)), case, vector)

    record = new_record(vectors, form)
    record.put([graded(str(n), *one) for n, one in enumerate(examples)])
    return refitted(record)


def run_stream(record, vectors, items, grading=None, seed=0):
    """Gives rows of (is right, confidence, was asked, the model is right, memory is right)."""
    rows = []
    for n, (text, intent, said, has_reference) in enumerate(items):
        (guess, team, verdict), uid = solve(record, text, said, vectors.get), f"{seed} {n}"
        truth, given = {WHOLE: intent}, verdict.values or {WHOLE: said}
        right, chance = given == truth, verdict.confidence
        alone = rank(guess, WHOLE, record.calibration)[0][0] == intent
        rows.append((right, chance, team is not None, said == intent, alone))
        audited = is_audited(uid, SETTINGS.review.audit_share, proven=chance is not None)
        fair = has_reference or (grading == "corrections" and audited)
        if fair or (grading == "corrections" and not right):
            case = Case(uid, Wording(text), truth, {} if right else given, n + 1, fair=fair)
            flagged = (chance or 0) < SETTINGS.review.below
            grade = (right, case.rejected, (truth,))
            evidence = GradedAnswer(guess, team, *grade, fair=fair, flagged=flagged, time=n)
            record.put([GradedCase(uid, evidence, case, vectors[text])])
            if record.is_stale:
                refitted(record)
        elif team:
            record.book.hear(uid, text, vectors[text], team.values)
    return rows


def streams(vectors, seeds, grading):
    by_seed = [
        run_stream(new_record(vectors), vectors, bank.stream(seed, grading), grading, seed)[
            -bank.STREAM // 3 :
        ]
        for seed in seeds
    ]
    rows = [row for some in by_seed for row in some]
    means = (fmean(row[column] for row in rows) for column in (2, 3, 4))
    figures = dict(zip(("calls", "model", "memory_alone"), means, strict=True))
    each = [bank.rounded(bank.judged([row[:2] for row in some])) for some in by_seed]
    report(
        grading=grading,
        **bank.rounded(bank.judged([row[:2] for row in rows]) | figures),
        **{f"{name}_by_seed": [one[name] for one in each] for name in list(each[0])[:2]},
    )


def few_examples(seed):
    """Ten of each intent."""
    shuffled = random.Random(seed).sample(everything := bank.training_set(), len(everything))
    return [one for y in bank.choices() for one in [e for e in shuffled if e[1] == y][:10]]


def learn(vectors, seeds):
    for examples in (*map(few_examples, seeds), bank.training_set()):
        began = time.process_time()
        record = loaded(vectors, [(text, y, vectors[text]) for text, y in examples])
        seconds, outcomes = time.process_time() - began, []
        for text, intent, _ in bank.recordings():
            label, chance = rank(guess_for(record, text, vectors.get), WHOLE, record.calibration)[0]
            outcomes.append((label == intent, chance))
        report(cases=len(examples), **bank.rounded(bank.judged(outcomes) | {"fit_s": seconds}))


def scale(vectors, _):
    """Copies of the training set, each a little moved, stand in for a larger job."""
    noise, asked = np.random.default_rng(0), [one[0] for one in bank.recordings()[::10]]
    for copies in (1, 10):
        examples = [
            (f"{text} {'x' * n}", y, vectors[text] + noise.normal(0, 0.005, 384))
            for n in range(copies)
            for text, y in bank.training_set()
        ]
        began = time.process_time()
        record = loaded(vectors, examples)
        fitted = time.process_time()
        for text in asked:
            guess_for(record, text, vectors.get)
        guess_ms = 1000 * (time.process_time() - fitted) / len(asked)
        report(cases=len(examples), **bank.rounded({"fit_s": fitted - began, "guess_ms": guess_ms}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*bank.GRADING, "learn"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    given, known = parser.parse_args(), embedded()
    for part in given.parts:
        if part in bank.GRADING:
            streams(known, given.seeds, part)
        else:
            {"learn": learn, "scale": scale}[part](known, given.seeds)
