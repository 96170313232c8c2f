"""Notices a fall in a rate of success, by a CUSUM test against the usual rate."""

import math
from dataclasses import dataclass

FAULTY_SUCCESS = 0.05  # how often a faulty agent still does well
MEMORY = 0.98  # what is left of a baseline after each further outcome


def surprise(succeeded: bool, usual_success: float, luck: float = 0) -> float:
    """Gives the log-likelihood ratio of one outcome: faulty against usual.

    `luck` is how often a blind guess succeeds.
    """
    usual, faulty = min(0.9, max(0.15, usual_success)), max(FAULTY_SUCCESS, luck)
    return math.log(faulty / usual if succeeded else (1 - faulty) / (1 - usual))


@dataclass
class Baseline:
    """A usual rate of success, which a fall that is still unexplained does not lower."""

    passes: float = 0
    losses: float = 0
    pending: tuple[int, int] = (0, 0)  # the passes and losses since it was last known sound

    def usual(self, prior: float = 0, weight: float = 1) -> float:
        return (self.passes + weight * prior) / (self.passes + self.losses + weight)

    def note(self, passes: int, losses: int) -> None:
        self.pending = (self.pending[0] + passes, self.pending[1] + losses)

    def accept(self, kept: float | None = None) -> None:
        """Takes in what is pending. `kept` is what is left of the rest, if not by `MEMORY`."""
        (passes, losses), kept = self.pending, kept or MEMORY ** sum(self.pending)
        self.passes, self.losses = kept * self.passes + passes, kept * self.losses + losses
        self.pending = (0, 0)


@dataclass
class Cusum(Baseline):
    score: float = 0  # the evidence of a fall

    def hear(self, succeeded: bool, usual: float, luck: float = 0) -> None:
        self.score = max(0, self.score + surprise(succeeded, usual, luck))
        self.note(succeeded, not succeeded)
