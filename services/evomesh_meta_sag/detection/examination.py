"""The second stage of detection: a sequential test on tasks that a teammate has just solved.

The suspect gets that teammate's very prompt, memory included, and its answer is never used. A
failure counts only if a control passes the same case at the same time. A healthy agent then
passes at least as often as it loses, whatever the base accuracy. One on a weaker model than its
controls does not, so its losses weigh less, by its own record. Among few choices a faulty agent
often passes by luck, so there a pass weighs less.
"""

import math
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass, replace
from typing import Literal

from evomesh.api.agents import FaultKind
from evomesh.config.method import MetaSettings
from evomesh.messages.memory import ExamCase
from evomesh.messages.monitoring import Suspect
from evomesh.stats.cusum import FAULTY_SUCCESS, surprise

PASS_WEIGHT = -3.0
HARD_LOSS_WEIGHT = 1.35
LEAST_USUAL, MOST_USUAL = 0.2, 0.5
MOST_AT_ONCE = 12
MOST_LUCK = 0.5  # a task with only one choice shows nothing
FREE_VOIDS, VOIDS_PER_OUTCOME = 15, 4

Outcome = Literal["pass", "loss", "void"]
Verdict = Literal["faulty", "sound"]


def expected_passes(usual: float, luck: float, most_usual: float) -> float:
    """Gives the share of passes that a sound agent is held to, whose bounds rise with luck."""
    lift = max(0, luck - FAULTY_SUCCESS) / (1 - FAULTY_SUCCESS)
    least, most = (bound + lift * (1 - bound) for bound in (LEAST_USUAL, most_usual))
    return min(most, max(least, usual))


@dataclass(frozen=True)
class SequentialTest:
    fault: FaultKind
    condemn_at: float
    clear_at: float
    usual: float = 0.5
    most_usual: float = MOST_USUAL
    score: float = 0
    passes: int = 0
    losses: int = 0
    voids: int = 0
    luck: float = 0  # the most that any of its cases left to luck

    def weight(self, outcome: Outcome, luck: float = 0) -> float:
        if outcome == "pass" and luck <= FAULTY_SUCCESS:
            return PASS_WEIGHT
        if self.fault != "wrong":
            return HARD_LOSS_WEIGHT
        return surprise(outcome == "pass", expected_passes(self.usual, luck, self.most_usual), luck)

    def after(self, outcome: Outcome, luck: float = 0) -> "SequentialTest":
        if outcome == "void" or luck > MOST_LUCK:
            return replace(self, voids=self.voids + 1)
        return replace(
            self,
            score=self.score + self.weight(outcome, luck),
            passes=self.passes + (outcome == "pass"),
            losses=self.losses + (outcome == "loss"),
            luck=max(self.luck, luck),
        )

    def next_batch(self, least: int) -> int:
        """Gives how many cases to ask at once: more as it goes on, but none beyond a verdict."""
        to_condemn = (self.condemn_at - self.score) / self.weight("loss", self.luck)
        return min(max(least, self.passes + self.losses), math.ceil(to_condemn), MOST_AT_ONCE)

    @property
    def is_futile(self) -> bool:
        """Tells whether the controls fail nearly every case too."""
        return self.voids > FREE_VOIDS + VOIDS_PER_OUTCOME * (self.passes + self.losses)

    @property
    def verdict(self) -> Verdict | None:
        if self.score >= self.condemn_at:
            return "faulty"
        return "sound" if self.score <= self.clear_at else None


def examination_test(suspect: Suspect, rules: MetaSettings) -> SequentialTest:
    """Makes the test. A model that has failed a spot check needs more to be cleared."""
    clear_at = 2 * PASS_WEIGHT if suspect.stored else PASS_WEIGHT / 2
    return SequentialTest(suspect.fault, rules.condemn_at, clear_at, suspect.usual)


def order_cases(cases: Iterable[ExamCase], suspects: Set[str]) -> list[ExamCase]:
    """Orders the cases: what it once solved first, niche by niche, so a specialist soon passes.

    Those that it failed come last: they raised the suspicion, and are the least new evidence.
    """
    seen: Counter[tuple[bool, str]] = Counter()

    def rank(case: ExamCase) -> tuple[bool, bool, int]:
        failed = not suspects.isdisjoint(case.failed_by)
        seen[failed, case.spec.niche] += 1
        return suspects.isdisjoint(case.solved_by), failed, seen[failed, case.spec.niche]

    newest_first = list(cases)[::-1]
    return sorted(newest_first, key=rank)
