"""Paired differences: the same tasks, answered with something and without it."""

import math
from statistics import NormalDist
from typing import Self

from evomesh.data import Data


class Gain(Data):
    """Sums over the trials of an aid, a lesson, a structure or an agent."""

    trials: float = 0
    reward: float = 0  # the differences
    squares: float = 0  # their squares
    tokens: float = 0  # the further tokens, as a multiple of one call without it

    @classmethod
    def of(cls, difference: float, tokens: float = 0) -> Self:
        return cls(trials=1, reward=difference, squares=difference**2, tokens=tokens)

    def plus(self, other: Self, weight: float = 1) -> Self:
        return type(self)(**{name: value + weight * getattr(other, name) for name, value in self})

    def sign(self, error_rate: float) -> int:
        """Gives 1 for a gain that is beyond chance, -1 for such a loss, and else 0.

        Where there is no effect, each of the two comes at about `error_rate`.
        """
        bound = NormalDist().inv_cdf(1 - error_rate) * math.sqrt(self.squares + 1)
        return (self.reward > bound) - (self.reward < -bound)

    def worth_range(self, thrift: float) -> tuple[float, float]:
        """Gives the gain less the charge for its tokens, a standard error down and up.

        One win and one loss are assumed, so that a few trials prove nothing.
        """
        worth = self.reward / (self.trials + 2) - thrift * self.tokens / max(1, self.trials)
        error = math.sqrt(max(0, self.squares) + 2) / (self.trials + 2)
        return worth - error, worth + error
