"""Finds the loosest threshold of confidence whose errors are shown to be under a bound.

Each threshold bets that the answers which reach it are wrong less often than the bound. If they are
not, its wealth is a supermartingale, so by Ville's inequality it may be looked at after every
grade. Thresholds are tested from the strict to the loose, and a test waits for the one before it
(Learn then Test). Each confidence is the one that its answer was given before its grade, so what is
tested is the calibrator with all its refits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evomesh.api.reports import Bound
from evomesh_memory.advisor.confidence.decision import UNVOUCHED

Floats = NDArray[np.float64]

THRESHOLDS = np.unique(np.round(1 - np.geomspace(0.0005, 0.9 * UNVOUCHED, 40), 3))[::-1]
# The strictest thresholds see too few answers to pass. So a sequence starts at the one that takes
# in this share of the latest answers, with its part of the 5% risk.
STARTS = ((0.45, 0.045), (0.15, 0.005))
LATEST = 500
REFUND = 0.2  # of a stake, in all, so that a young job's errors do not bar a threshold for ever
REFUND_SPAN = 10  # half of it is paid over the grades that would hold so many errors at the bound
HOPES = np.array([[0.2], [0.6]])  # the errors that two bets expect, as shares of the bound
MOST_WEALTH = 6.5  # as a logarithm; more would let a good past hide a slow decline
DRIFT = 4  # the errors that the alarm looks for, as a multiple of the bound
ALARM = 5.5  # as a log-likelihood ratio


class Outcome(NamedTuple):
    confidence: float
    wrong: bool  # as far as anyone has said
    fair: bool  # it was chosen for a grade before anyone knew whether it was right
    seen: bool = True  # its neighbours are all here, graded or not


def find_bound(outcomes: Sequence[Outcome], max_error: float) -> Bound:
    """Takes a job's answers, the oldest first."""
    confidence, wrong, fair, seen = np.array(outcomes, float).reshape(-1, 4).T
    reaches = confidence[:, None] >= THRESHOLDS
    sampled, heard = (_counts(reaches & (flags[:, None] > 0)) for flags in (fair, seen))
    everyone, bets, done = _counts(reaches), _Bets(max_error), 0
    # Between two errors wealth only grows, so nothing is missed by stepping from one to the next.
    for n in (*np.flatnonzero(wrong * reaches[:, -1]), len(outcomes)):
        shares = (everyone[n] - everyone[max(0, n - LATEST)]) / max(1, min(n, LATEST))
        bets.win(sampled[n] - sampled[done], heard[n] - heard[done])
        bets.test(shares)
        if n < len(outcomes):
            bets.lose(sampled[n + 1] > sampled[n], heard[n + 1] > heard[n])
        done = n + 1
    if (loosest := bets.loosest) is not None:
        # A looser one with the very same sample says nothing of the confidences between them.
        tried = np.argmax(sampled[-1] == sampled[-1, loosest])
        return Bound(max_error=max_error, threshold=THRESHOLDS[tried], audits_needed=0)
    needed = bets.audits_needed(shares if confidence.any() else np.ones_like(shares))
    return Bound(max_error=max_error, audits_needed=needed, withdrawn=bets.has_passed)


class _Bets:
    """The state of every threshold's test."""

    def __init__(self, max_error: float) -> None:
        self._max_error = max_error
        self._win, self._loss = _log_ratios(HOPES * max_error, max_error)
        drifted = np.array(min(DRIFT * max_error, (1 + max_error) / 2))
        self._calm, self._shock = _log_ratios(drifted, max_error)
        self._stakes = np.zeros((len(HOPES), len(THRESHOLDS)))  # as logarithms
        self._grades, self._errors = np.zeros((2, len(THRESHOLDS)))  # since it was last withdrawn
        self._passed = np.zeros(len(THRESHOLDS), bool)
        # Two CUSUMs: of the fair grades, and of all answers, where no complaint counts as right.
        self._alarms = np.zeros(2)
        self.has_passed = False

    @property
    def loosest(self) -> int | None:
        return int(np.flatnonzero(self._passed)[-1]) if self._passed.any() else None

    def win(self, sampled: NDArray[np.int_], heard: NDArray[np.int_]) -> None:
        self._stakes = np.minimum(self._stakes + self._win * sampled, MOST_WEALTH)
        self._grades += sampled
        if (k := self.loosest) is not None:
            self._alarms = np.maximum(
                0, self._alarms + self._calm * np.array([sampled[k], heard[k]])
            )

    def test(self, shares: Floats) -> None:
        wealth = _wealth(self._stakes)
        for share, risk in STARTS:
            k = _start(shares, share)
            while k < len(THRESHOLDS) and (self._passed[k] or wealth[k] >= (1 + REFUND) / risk):
                self._passed[k] = self.has_passed = True
                k += 1

    def lose(self, sampled: NDArray[np.bool_], heard: NDArray[np.bool_]) -> None:
        self._grades += sampled
        self._errors += sampled
        refund = REFUND * REFUND_SPAN / (REFUND_SPAN + self._max_error * self._grades) ** 2
        self._stakes = np.maximum(self._stakes + self._loss * sampled, np.log(refund))
        if (k := self.loosest) is None:
            return
        self._alarms += self._shock * np.array([sampled[k], heard[k]])
        if self._alarms.max() > ALARM:  # no grade from before the drift speaks for what follows
            self._stakes, self._alarms = np.minimum(self._stakes, 0), np.zeros(2)
        fallen = self._passed & (_wealth(self._stakes) <= 1)
        self._passed &= ~fallen
        self._grades[fallen] = self._errors[fallen] = 0

    def audits_needed(self, shares: Floats) -> int | None:
        """Expects errors to go on as they have. None: at that rate no number will do."""
        errors = self._errors / (self._grades + 2 / self._max_error)
        pace = shares * ((1 - errors) * self._win + errors * self._loss)
        counts = np.geomspace(10, 1000 / self._max_error, 400)
        wealth = _wealth(np.minimum(self._stakes + counts[:, None, None] * pace, MOST_WEALTH))
        passes = [wealth[:, _start(shares, share)] >= (1 + REFUND) / risk for share, risk in STARTS]
        enough = counts[np.any(passes, axis=0)]
        return int(float(f"{enough[0]:.2g}")) if len(enough) else None


def _wealth(stakes: Floats) -> Floats:
    return np.asarray(np.exp(stakes).mean(axis=-2))


def _start(shares: Floats, share: float) -> int:
    return int(np.argmax(shares >= min(share, shares[-1])))


def _log_ratios(errors: Floats, usual: float) -> tuple[Floats, Floats]:
    """Gives what a right answer and a wrong one say for a rate of errors, against the usual."""
    return np.log((1 - errors) / (1 - usual)), np.log(errors / usual)


def _counts(flags: NDArray[np.bool_]) -> NDArray[np.int_]:
    """Gives in row n the sums of the rows before it."""
    return np.pad(flags.cumsum(axis=0), ((1, 0), (0, 0)))
