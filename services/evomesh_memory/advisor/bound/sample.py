"""Which of a job's grades a bound may rest on.

It is stricter than the test of fair grades. There a small bias moves a figure a little, and here
leaving out one wrong answer in fifty would prove a bound of 2% that is false.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from evomesh_memory.advisor.bound.threshold import Outcome

RUN = 20  # graded answers in a row, after which the next is expected to get a grade too
PAUSE = 4  # ungraded answers in a row, which mean that nobody was looking
GRACE = 20  # later grades, before a missing one is no longer taken to be on its way


class Answer(NamedTuple):
    confidence: float | None
    right: bool | None  # None: it has no grade
    place: int | None  # among the answers that had no reference
    audit: bool = False
    seen: bool = True  # False: ungraded answers round it may be missing


def outcomes_of(answers: Sequence[Answer]) -> tuple[list[Outcome], int]:
    """Also counts the grades that were expected and skipped. They are taken to say wrong."""
    late = [n for n, one in enumerate(answers) if one.place is not None]
    audits = [n for n in late if answers[n].audit]
    in_runs = _after_runs(answers, late)
    skipped = _skipped(answers, audits) | (_skipped(answers, late) & in_runs)
    expected = {*audits, *in_runs}
    outcomes = [
        Outcome(
            one.confidence or 0,
            wrong=one.right is False or n in skipped,
            fair=n in skipped or (one.right is not None and (one.place is None or n in expected)),
            seen=one.seen,
        )
        for n, one in enumerate(answers)
    ]
    return outcomes, len(skipped)


def _after_runs(answers: Sequence[Answer], late: Sequence[int]) -> set[int]:
    found, run, last = set(), 0, 0
    for n in late:
        one = answers[n]
        if not one.seen and one.place != last + 1:
            run = 0
        if run >= RUN:
            found.add(n)
        run, last = 0 if one.right is None else run + 1, one.place or 0
    return found


def _skipped(answers: Sequence[Answer], among: Sequence[int]) -> set[int]:
    """Finds the ungraded ones whose neighbours on both sides were graded."""
    graded = [n for n in among if answers[n].right is not None]
    if len(graded) <= GRACE:
        return set()
    settled = (n for n in among if graded[0] <= n <= graded[-GRACE])
    gaps = (list(some) for gap, some in groupby(settled, lambda n: answers[n].right is None) if gap)
    return {n for gap in gaps if len(gap) < PAUSE for n in gap}
