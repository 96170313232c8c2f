"""Whether 300 reviews from the queue teach more than 300 at random, on `banking77_gpt`.

python -m tests.benchmarks.review [--seeds 10] [--rounds 1 10]

It calls the product's queue order, classifier, confidence and test of fairness in one process,
with no pool, database or bus. A task that memory does not answer gets GPT-4's recorded answer,
which no lesson changes. 2,000 tasks come with no reference, in so many rounds, and the reviews
follow each round. Accuracy is that of 1,000 further tasks. The order was tuned on seeds 100 to
105. Its first form was also tried on seeds 0 to 5, where it had no lead.
"""

import argparse
import asyncio
import json
from dataclasses import dataclass
from random import Random
from statistics import fmean

import numpy as np
from scipy.stats import sem, t

from evomesh.answers.spec.form import AnswerForm
from evomesh.api.review import QueueFilter
from evomesh.config.settings import Settings
from evomesh.embeddings.vectors import unpack
from evomesh.messages.assessment import WHOLE, Guess
from evomesh_memory.advisor.cases.casebook import JobSpec
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.audits import is_audited
from evomesh_memory.advisor.confidence.calibration import GradedAnswer
from evomesh_memory.advisor.confidence.decision import Verdict, is_sure, judge
from evomesh_memory.advisor.confidence.signals import TeamAnswer
from evomesh_memory.advisor.embedder import open_embedder
from evomesh_memory.advisor.jobs.model import GradedCase, JobModel
from evomesh_memory.ledger.grades.fairness import LateGrade, fairly_sampled
from evomesh_memory.reports import usefulness
from evomesh_memory.reports.usefulness import Item
from tests.support.datasets import FOLDER
from tests.support.job_models import says

REVIEWS, TAUGHT, TESTED = 300, 2000, 1000
SETTINGS, JOB = Settings(), "banking77"


@dataclass
class Answer:
    place: int
    task: dict
    guess: Guess
    team: TeamAnswer | None
    verdict: Verdict
    audit: int | None = None
    reviewed: int = 0  # its number among the reviews
    counts: bool | None = None

    @property
    def label(self):
        return (self.verdict.values or self.team.values)[WHOLE]

    @property
    def right(self):
        return self.label == self.task["reference"]

    @property
    def flagged(self):
        return (self.verdict.confidence or 0) < SETTINGS.review.below


def answer(record, place, task):
    team = says({WHOLE: task["models"]["gpt-4"]["answer"]}, "gpt-4")
    if not len(record.book.cases):
        return Answer(place, task, Guess(), team, Verdict())
    guess = record.guess(record.book.query(task["prompt"], task["vector"]))
    team = None if is_sure(guess, record.calibration, SETTINGS.thrift) else team
    return Answer(place, task, guess, team, judge(guess, team, record.calibration))


def from_the_queue(answers, count, _):
    """Picks as `review.queue` does from the database."""

    def confidence(one):
        known = one.verdict.confidence
        return usefulness.UNKNOWN_CONFIDENCE if known is None else known

    newest = [one for one in reversed(answers) if not one.reviewed]
    doubtful = sorted((one for one in newest if one.flagged), key=confidence)
    waiting = [
        Item(one.place, JOB, one.label, one.task["vector"], one.verdict.confidence)
        for one in sorted(doubtful[: usefulness.CANDIDATES], key=lambda one: -one.place)
    ]
    graded = [
        Item(a.place, JOB, a.task["reference"], a.task["vector"]) for a in answers if a.reviewed
    ]
    useful = usefulness.most_useful(waiting, graded, count)
    audits = [one.place for one in newest if one.audit is not None][:count]
    return [answers[place] for place in usefulness.with_audits(useful, audits, count)]


def at_random(answers, count, dice):
    return dice.sample([one for one in answers if not one.reviewed], count)


def teach(record, answers):
    graded, window = [one for one in answers if one.reviewed], SETTINGS.feedback.window
    audited = {one.audit: one for one in graded if one.audit is not None}
    fair = fairly_sampled(
        [LateGrade(a.place, a.right, a.audit is not None) for a in graded], window
    )
    fair_audits = fairly_sampled([LateGrade(n, one.right) for n, one in audited.items()], window)
    fair |= {audited[number].place for number in fair_audits}
    for one in sorted(graded, key=lambda one: one.reviewed):
        if one.counts != (one.place in fair):
            one.counts, truth = one.place in fair, {WHOLE: one.task["reference"]}
            name, rejected = str(one.place), {} if one.right else {WHOLE: one.label}
            evidence = GradedAnswer(
                *(one.guess, one.team, one.right, rejected, (truth,)),
                fair=one.counts,
                flagged=one.flagged,
                time=one.reviewed,
            )
            case = Case(name, Wording(one.task["prompt"]), truth, rejected, one.reviewed)
            record.put([GradedCase(name, evidence, case, one.task["vector"])])
    record.adopt(record.plan_refit()())


def run(tasks, record, pick, rounds, seed):
    dice, answers, reviews, audits = Random(seed), [], 0, 0
    drawn = dice.sample(tasks, TAUGHT + TESTED)
    for ended in range(1, rounds + 1):
        for place in range(len(answers), TAUGHT * ended // rounds):
            answers.append(one := answer(record, place, drawn[place]))
            if one.team and reviews:
                record.book.hear(
                    str(place), one.task["prompt"], one.task["vector"], one.team.values
                )
            proven = one.verdict.confidence is not None
            if is_audited(f"{seed}.{place}", SETTINGS.review.audit_share, proven=proven):
                one.audit = audits = audits + 1
        while left := REVIEWS * ended // rounds - reviews:
            for one in pick(answers, min(left, QueueFilter().limit), dice):
                one.reviewed = reviews = reviews + 1
        teach(record, answers)
    later = [answer(record, 0, task) for task in drawn[TAUGHT:]]
    before = fmean(
        task["models"]["gpt-4"]["answer"] == task["reference"] for task in drawn[TAUGHT:]
    )
    return {
        "accuracy": (accuracy := fmean(one.right for one in later)),
        "gain": accuracy - before,
        "asks_the_model": fmean(one.team is not None for one in later),
        "mistakes_found": fmean(not one.right for one in answers if one.reviewed),
    }


def interval(shares):
    """In percent: the mean over the seeds, and its 95% interval."""
    reach = t.ppf(0.975, len(shares) - 1) * sem(shares)
    return f"{100 * fmean(shares):.1f} ± {100 * reach:.1f}"


async def embed(texts):
    embedder = open_embedder(SETTINGS)
    try:
        return np.array([unpack(vector) for vector in await embedder.embed(texts)])
    finally:
        await embedder.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rounds", type=int, nargs="+", default=[1, 10])
    given = parser.parse_args()
    choices = tuple(json.loads((FOLDER / "banking77_categories.json").read_text()))
    lines = (FOLDER / "recorded/banking77_gpt.jsonl").read_text().splitlines()
    tasks = list(map(json.loads, lines))
    job = JobSpec(AnswerForm(kind="choice", choices=choices))
    vectors = asyncio.run(embed([*job.label_texts, *(task["prompt"] for task in tasks)]))
    tasks = [task | {"vector": v} for task, v in zip(tasks, vectors[len(choices) :], strict=True)]
    names = vectors[: len(choices)]
    for rounds in given.rounds:
        queue, chance = (
            [run(tasks, JobModel(job, names), pick, rounds, seed) for seed in range(given.seeds)]
            for pick in (from_the_queue, at_random)
        )
        for arm, runs in (("queue", queue), ("random", chance)):
            figures = {name: interval([one[name] for one in runs]) for name in runs[0]}
            print(json.dumps({"rounds": rounds, "arm": arm, **figures}, ensure_ascii=False))
        leads = [a["accuracy"] - b["accuracy"] for a, b in zip(queue, chance, strict=True)]
        print(
            json.dumps({"rounds": rounds, "lead": interval(leads)}, ensure_ascii=False), flush=True
        )
