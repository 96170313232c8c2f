"""The paired difference between two arms, and its 95% interval."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import NormalDist, fmean, pvariance, variance

from evomesh.data import Data

Z = NormalDist().inv_cdf(0.975)
Rewards = Sequence[Mapping[Hashable, float]]  # for each seed, by task


class Difference(Data):
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{100 * self.mean:+.1f} ({100 * self.low:+.1f} to {100 * self.high:+.1f})"


def paired_difference(one: Rewards, other: Rewards) -> Difference:
    """Gives Wald's interval, with a win and a loss added so that a few tasks prove nothing.

    A task counts once however many seeds met it, and the spread between seeds widens the interval.
    """
    by_task: dict[Hashable, list[float]] = defaultdict(list)
    by_seed = []
    for mine, theirs in zip(one, other, strict=True):
        for task in mine:
            by_task[task].append(mine[task] - theirs[task])
        by_seed.append(fmean(mine[task] - theirs[task] for task in mine))
    mean, count = fmean(by_seed), len(by_task)
    padded = [*map(fmean, by_task.values()), 1.0, -1.0]
    between_seeds = variance(by_seed) / len(by_seed) if len(by_seed) > 1 else 0
    centre = mean * count / (count + 2)
    margin = Z * math.sqrt(pvariance(padded) / (count + 2) + between_seeds)
    return Difference(mean=mean, low=max(-1, centre - margin), high=min(1, centre + margin))
