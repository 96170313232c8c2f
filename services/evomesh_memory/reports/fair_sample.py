"""Picks the graded answers from which accuracy can be told.

Corrections alone would show none as right. Reviews of doubtful answers would show too few.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Protocol, TypeVar

import numpy as np

from evomesh_memory.ledger.grades.fairness import NEARLY_ALL

STANDARD_ERRORS = 3
TOLERANCE = 0.005  # a gap so small would hardly move the accuracy
REACH = 50  # answers on each side of the graded ones, with which they are compared too


class Answer(Protocol):
    """The columns of `cases` that say how an answer came to be graded."""

    score: float | None  # None: it has no grade
    confidence: float | None
    place: int | None  # None: its task came with a reference
    audit: int | None
    counts: bool  # its grade lies among others that confirm answers too


A = TypeVar("A", bound=Answer)


def fair_sample(answers: Sequence[A]) -> list[A]:
    """Takes one job's or niche's answers, in the order of their tasks."""
    referenced = [one for one in answers if one.place is None and one.score is not None]
    late = [one for one in answers if one.place is not None]
    graded = _counted(late)
    if len(graded) >= NEARLY_ALL * len(late):
        return referenced + graded
    # With no confidence to test it by, only an audit is known to be chosen at random.
    testable = [one for one in late if one.confidence is not None or one.audit is not None]
    audits = [one for one in late if one.audit is not None]
    return referenced + next((_counted(p) for p in (testable, audits) if _is_typical(p)), [])


def _counted(answers: Sequence[A]) -> list[A]:
    return [one for one in answers if one.counts and one.score is not None]


def _is_typical(answers: Sequence[Answer]) -> bool:
    """Tells whether the graded ones are about as confident as all the answers of their time."""
    rated = [(o.confidence, o.counts) for o in answers if o.confidence is not None]
    rows = [row for row, (_, counts) in enumerate(rated) if counts]
    if not rows:
        return True
    around = np.array([one for one, _ in rated[max(0, rows[0] - REACH) : rows[-1] + REACH]])
    gap = abs(fmean(rated[row][0] for row in rows) - around.mean())
    return bool(gap <= STANDARD_ERRORS * around.std() / len(rows) ** 0.5 + TOLERANCE)
