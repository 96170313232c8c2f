"""How well results' confidence matched their grades."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from evomesh.data import Data
from evomesh.distrust import was_trusted
from evomesh.task import Result

BINS = 10


class Trust(Data):
    calibration_error: float
    trusted: float  # the share of all results that needed no review
    trusted_accuracy: float | None


def judge_confidence(results: Sequence[Result]) -> Trust | None:
    """Measures the calibration, or gives None if no result has a confidence.

    The error is the gap between confidence and accuracy, averaged over ten bins by their sizes.
    """
    gaps: dict[int, list[float]] = defaultdict(list)
    for result in results:
        if result.confidence is not None:
            index = min(BINS - 1, int(result.confidence * BINS))
            gaps[index].append(result.confidence - result.score)
    if not gaps:
        return None
    trusted = [result.score for result in results if was_trusted(result)]
    return Trust(
        calibration_error=sum(abs(sum(one)) for one in gaps.values())
        / sum(map(len, gaps.values())),
        trusted=len(trusted) / len(results),
        trusted_accuracy=fmean(trusted) if trusted else None,
    )
