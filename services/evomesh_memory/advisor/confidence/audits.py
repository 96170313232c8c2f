"""Random audits, and the weights that make a fair sample of whatever was graded."""

from collections import Counter
from collections.abc import Hashable, Sequence
from random import Random

EARLY_AUDITS = 4  # times the usual share
UNPROVEN_SHARE = 0.2  # while a job cannot show that it keeps its `max_error`


def is_audited(case: str, share: float, *, proven: bool) -> bool:
    """Draws answers at random, and more of them until their job has a confidence."""
    return Random(case).random() < share * (1 if proven else EARLY_AUDITS)


def sample_weights(strata: Sequence[Hashable], fair: Sequence[bool]) -> list[float]:
    """Weighs grades by the inverse of their chance of being checked.

    People report what looks wrong. So each stratum, such as the wrong answers that were flagged
    for review, gets the weight that it has among the fair grades, shared by all its grades.
    """
    everyone = Counter(strata)
    sampled = Counter(stratum for stratum, is_fair in zip(strata, fair, strict=True) if is_fair)
    # Half a grade more, or a kind of mistake that no audit has met yet would count for nothing.
    return [min(1, (sampled[stratum] + 0.5) / everyone[stratum]) for stratum in strata]
