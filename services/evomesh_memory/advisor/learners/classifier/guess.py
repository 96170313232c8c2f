"""Memory's candidates for a task's answer, from kernel ridge regression on its nearest cases.

That is fitted for each task, so a new or corrected case counts at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from evomesh.answers.spec.labels import Labels
from evomesh.embeddings.vectors import Array
from evomesh.messages.assessment import Candidate
from evomesh_memory.advisor.learners.classifier.cases import Case

SHARPNESS = 2  # the kernel is exp(SHARPNESS * (similarity - 1))
CANDIDATES = 6


@dataclass(frozen=True)
class Neighbourhood:
    cases: Sequence[Case]  # the nearest first
    cosines: Array
    similarities: Array  # by n-grams too
    kernel: Array  # a score for each choice, as are the next two
    echo: Array
    linear: Array

    @property
    def mean(self) -> Array:
        return ((2 * self.kernel + self.echo + self.linear) / 4).astype(np.float32)


def kernel_ridge(features: Array, theirs: Array, wanted: Array, noise: Array) -> Array:
    """Predicts a task's scores from its neighbours'. `noise` is the ridge, for each neighbour."""
    gram = np.exp(SHARPNESS * (theirs @ theirs.T - 1)) + np.diag(noise)
    likeness = np.exp(SHARPNESS * (theirs @ features - 1))
    weights = cho_solve(cho_factor(gram, check_finite=False), likeness, check_finite=False)
    scores: Array = weights @ wanted
    return scores


def candidates(
    near: Neighbourhood, choices: Sequence[str], text: str, *, several: bool
) -> tuple[Candidate, ...]:
    """Lists the likeliest answers. With `several`, an answer is a set of choices."""
    closeness: dict[Labels | None, float] = {}
    for case, similarity in zip(near.cases, near.similarities.tolist(), strict=True):
        closeness[case.labels] = max(similarity, closeness.get(case.labels, -1))
    closest, furthest = float(near.similarities.max()), float(near.similarities.min())
    twins = (case for case in near.cases if case.id and case.wording.plain == text)
    repeated = next((case.labels for case in twins), None)
    mean = near.mean
    if several:
        likely = _likely_sets(mean, choices)
    else:
        likely = [(choices[n],) for n in np.argsort(-mean, kind="stable")[:CANDIDATES]]

    def score(labels: Labels, scores: Array) -> float:
        if several:
            return float(1 - np.square(scores - [one in labels for one in choices]).sum())
        return float(scores[choices.index(labels[0])])

    if repeated is not None and set(repeated) <= set(choices):
        likely.insert(0, repeated)
    return tuple(
        Candidate(
            labels=labels,
            kernel=round(score(labels, near.kernel), 3),
            echo=round(score(labels, near.echo), 3),
            linear=round(score(labels, near.linear), 3),
            closeness=round(closeness.get(labels, furthest) - closest, 3),
            repeats=labels == repeated,
        )
        for labels in dict.fromkeys(likely)
    )


def _likely_sets(scores: Array, choices: Sequence[str]) -> list[Labels]:
    """Lists the best set, then that set with each least certain choice put in or taken out."""
    best = {choice for choice, score in zip(choices, scores, strict=True) if score > 0.5}
    unsure = np.argsort(np.abs(scores - 0.5), kind="stable")[: CANDIDATES - 1]
    return [tuple(sorted(one)) for one in (best, *(best ^ {choices[n]} for n in unsure))]
