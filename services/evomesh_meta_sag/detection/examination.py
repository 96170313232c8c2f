"""The second stage of detection: a sequential test on tasks that a teammate has just solved.

The suspect gets that teammate's very prompt, memory included, and its answer is never used. A
failure counts only if a control passes the same case at the same time. A healthy agent then
passes at least as often as it loses, whatever the base accuracy. One on a weaker model than its
controls does not, so its losses weigh less, by its own record.
"""

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass, replace
from typing import Literal

from evomesh.api.agents import FaultKind
from evomesh.messages.memory import ExamCase
from evomesh_meta_sag.detection.screening import surprise

PASS_WEIGHT = -3.0
HARD_LOSS_WEIGHT = 1.35
LEAST_USUAL = 0.2

Outcome = Literal["pass", "loss", "void"]
Verdict = Literal["faulty", "sound"]


def loss_weight(fault: FaultKind, usual: float = 0.5) -> float:
    return (
        surprise(False, min(0.5, max(LEAST_USUAL, usual))) if fault == "wrong" else HARD_LOSS_WEIGHT
    )


@dataclass(frozen=True)
class SequentialTest:
    fault: FaultKind
    condemn_at: float
    clear_at: float
    usual: float = 0.5
    score: float = 0
    passes: int = 0
    losses: int = 0

    def after(self, outcome: Outcome) -> "SequentialTest":
        if outcome == "pass":
            return replace(self, score=self.score + PASS_WEIGHT, passes=self.passes + 1)
        if outcome == "loss":
            return replace(
                self, score=self.score + loss_weight(self.fault, self.usual), losses=self.losses + 1
            )
        return self

    @property
    def verdict(self) -> Verdict | None:
        if self.score >= self.condemn_at:
            return "faulty"
        return "sound" if self.score <= self.clear_at else None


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
