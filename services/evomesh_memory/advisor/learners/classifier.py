"""Proposes labels, by kernel ridge regression on the nearest cases and a linear model of all.

The first is solved for each task, so a new or corrected case counts at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath
from evomesh.embeddings.vectors import Array
from evomesh.messages.assessment import WHOLE, Candidate, Proposal
from evomesh_memory.advisor.cases.casebook import Casebook, JobSpec, Query
from evomesh_memory.advisor.cases.features import joined
from evomesh_memory.advisor.cases.parts import LabelPart
from evomesh_memory.advisor.cases.store import Case, Rows
from evomesh_memory.advisor.cases.suspects import Suspects
from evomesh_memory.advisor.learners.learner import Learner
from evomesh_memory.advisor.learners.ridge import Linear, fit_linear, kernel_weights, targets

CANDIDATES = 6
SHORTLIST = 20
FEW = 32  # neighbours, for a sentence
SURE_SCORE = {False: 0.5, True: 0.4}  # less in a set, whose labels are no rivals
MIXED_NEIGHBOURS = 40  # of each kind, where the models' ungraded answers count too
GRADED_NOISE = 0.1
UNGRADED_NOISE = 0.7
SUSPECT_NOISE = 1
MOST_ROWS = 20_000  # more would add nothing to a linear model
LEAST_KNOWN = 0.9  # the share of cases that must name a field which may be left out


@dataclass(frozen=True)
class Classifier(Learner):
    name = "classifier"
    prior: ClassVar = {
        "kernel": (4, 2),  # from the nearest cases
        "pseudo_labels": (2, 2),  # from those and the models' ungraded answers
        "linear": (1, 2),  # from all the cases
        "closeness": (4, 3),  # how much less like the task its nearest case is than any other
        "repeats": (6, 1),  # a case with the very same text has this value
        "other": (1, 1.5),
        "distance": (2, 2),
    }
    repairs = ((0.5, 0.4, 0.5), (0.9, 0.1, 0.1))

    linear: Mapping[FieldPath, Linear] = field(default_factory=dict)

    def applies(self, job: JobSpec) -> bool:
        return job.learners == "default" and bool(job.labels)

    def fit(self, book: Casebook, rows: Rows) -> Self:
        rows = np.delete(rows, book.suspects.discounted([book.cases.cases[row] for row in rows]))
        if len(rows) > MOST_ROWS:
            rows = np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)
        cases, features = [book.cases.cases[row] for row in rows], book.cases.features(rows)
        taught = (part for part in book.job.labels.values() if _is_taught(part, cases))
        return replace(
            self, linear={p.path: fit_linear(features, targets(cases, p)) for p in taught}
        )

    def propose(self, book: Casebook, task: Query) -> list[Proposal]:
        features = joined(task.vector, task.ngrams)
        theirs = book.cases.features(task.rows)
        noise = np.full(len(theirs), GRADED_NOISE, np.float32)
        noise[book.suspects.discounted(task.near)] = SUSPECT_NOISE
        weights, mixed, mixed_weights = kernel_weights(features, theirs, noise), None, noise
        if book.ungraded and not task.is_held_out:
            heard = book.ungraded.nearest(task.vector, MIXED_NEIGHBOURS)[0]
            mixed = task.near[:MIXED_NEIGHBOURS] + [book.ungraded.cases[row] for row in heard]
            mixed_weights = kernel_weights(
                features,
                np.concatenate([theirs[:MIXED_NEIGHBOURS], book.ungraded.features(heard)]),
                np.pad(noise[:MIXED_NEIGHBOURS], (0, len(heard)), constant_values=UNGRADED_NOISE),
            )

        twin = None if task.is_held_out else book.cases.twin_of(task.wording)

        def for_part(part: LabelPart) -> Proposal:
            kernel, linear = weights @ targets(task.near, part), self.linear.get(part.path)
            scores = {
                "kernel": kernel,
                "pseudo_labels": mixed_weights @ targets(mixed, part) if mixed else kernel,
                "linear": linear.scores(features) if linear else kernel,
            }
            return _proposal(part, task, scores, theirs @ features, twin, book.suspects)

        return [for_part(p) for at, p in book.job.labels.items() if at in (WHOLE, *self.linear)]


def labels_of_sentence(book: Casebook, sentence: Query) -> dict[FieldPath, JsonValue]:
    """Gives the label of each part that a sentence surely has when it is read alone."""
    theirs, near = book.cases.features(sentence.rows[:FEW]), sentence.near[:FEW]
    noise = np.full(len(theirs), GRADED_NOISE, np.float32)
    weights = kernel_weights(joined(sentence.vector, sentence.ngrams), theirs, noise)
    scores = {part: weights @ targets(near, part) for part in book.job.labels.values()}
    return {
        p.path: p.choices[s.argmax()] for p, s in scores.items() if s.max() > SURE_SCORE[p.several]
    }


def _is_taught(part: LabelPart, cases: Sequence[Case]) -> bool:
    """Leaves a field to the models if it has never varied, or references often leave it out."""
    graded = [case.values for case in cases if case.id and case.values]
    known = [str(values[part.path]) for values in graded if part.path in values]
    is_named = None not in part.choices or len(known) >= LEAST_KNOWN * len(graded)
    return part.path == WHOLE or (is_named and len(set(known)) >= min(len(part.choices), 2))


def _proposal(
    part: LabelPart,
    task: Query,
    scores: dict[str, Array],
    alike: Array,
    twin: Case | None,
    suspects: Suspects,
) -> Proposal:
    path, choices = part.path, part.choices
    mean = (scores["kernel"] + sum(scores.values())) / 4
    ranked = [choices[n] for n in np.argsort(-mean, kind="stable")[:SHORTLIST].tolist()]
    likely = _likely_sets(mean, choices) if part.several else ranked[:CANDIDATES]
    by_likeness = np.argsort(-alike).tolist()
    lean = 0.5 if twin and suspects.discounted([twin]) else 1
    if twin and path in twin.values and twin.values[path] not in likely:
        likely.append(twin.values[path])

    def score(value: JsonValue, by_choice: Array) -> float:
        if isinstance(value, list):
            return float(1 - np.square(by_choice - [one in value for one in choices]).sum())
        return float(by_choice[choices.index(value)])

    def candidate(value: JsonValue) -> Candidate:
        backer = next((n for n in by_likeness if task.near[n].has(path, value)), by_likeness[-1])
        signals = {name: score(value, one) for name, one in scores.items()} | {
            "closeness": float(alike[backer] - alike[by_likeness[0]]),
            "repeats": lean * float(bool(twin and twin.has(path, value))),
        }
        return Candidate(value=value, signals={k: round(v, 3) for k, v in signals.items()})

    return Proposal(
        learner=Classifier.name,
        part=path,
        candidates=tuple(candidate(value) for value in likely if part.admits(value)),
        rest={"other": 1, "distance": round(1 - float(task.cosines[0]), 3)},
        shortlist=tuple(ranked),
    )


def _likely_sets(scores: Array, choices: Sequence[JsonValue]) -> list[JsonValue]:
    """Lists the best set, then that set with each least certain choice put in or taken out."""
    best = {choice for choice, score in zip(choices, scores, strict=True) if score > 0.5}
    unsure = np.argsort(np.abs(scores - 0.5), kind="stable")[: CANDIDATES - 1]
    return [sorted(one, key=str) for one in (best, *(best ^ {choices[n]} for n in unsure))]


LEARNER = Classifier()
