"""Whether feedback is a fair sample of the answers, or mostly reports their mistakes."""

from collections.abc import Sequence
from typing import NamedTuple

NEARLY_ALL = 0.9
FEW_AUDITS = 5


class LateGrade(NamedTuple):
    place: int  # of its answer, among those of the niche that came with no reference
    confirms: bool
    audited: bool = False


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
