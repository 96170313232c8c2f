"""Tells which grades are a fair sample of the answers.

Corrections alone would show none as right. Reviews of doubtful answers would show too few.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

NEARLY_ALL = 0.9
FEW_AUDITS = 5
STANDARD_ERRORS = 3
TOLERANCE = 0.005  # a gap so small would hardly move the accuracy
REACH = 50  # answers on each side of the graded ones, with which they are compared too


class LateGrade(NamedTuple):
    place: int  # of its answer, among those of the niche that came with no reference
    confirms: bool
    audited: bool = False


class Answer(Protocol):
    """The columns of `cases` that say how an answer came to be graded."""

    score: float | None  # None: it has no grade
    confidence: float | None
    place: int | None  # None: its task came with a reference
    audit: int | None
    counts: bool  # its grade lies among others that confirm answers too


A = TypeVar("A", bound=Answer)


def is_fair(reports: Sequence[LateGrade]) -> bool:
    """Tells whether reports on neighbouring answers, in their order, are a fair sample.

    They must show that successes get reported too: by being half of them, or, where the pool is
    mostly wrong, by leaving out hardly any answer.
    """
    successes = sum(report.confirms for report in reports)
    # Where audits bring many of the successes, they say nothing of how the rest were chosen.
    unasked = [report for report in reports if not report.audited]
    told = unasked if len(reports) - len(unasked) > max(FEW_AUDITS, len(unasked) / 2) else reports
    is_balanced = bool(told) and 2 * sum(report.confirms for report in told) >= len(told)
    answers = reports[-1].place - reports[0].place + 1
    return successes > 0 and (is_balanced or len(reports) >= NEARLY_ALL * answers)


def fairly_sampled(reports: Sequence[LateGrade], window: int) -> set[int]:
    """Gives the places of the reports that lie in some fair window of neighbours."""
    windows = (
        reports[start : start + window] for start in range(max(1, len(reports) - window + 1))
    )
    return {report.place for some in windows if some and is_fair(some) for report in some}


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
