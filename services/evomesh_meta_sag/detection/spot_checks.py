"""When a model is asked stored cases again, and what it is held to."""

from collections import Counter
from dataclasses import dataclass

from evomesh.config.method import MetaSettings
from evomesh.messages.monitoring import SpotCheck
from evomesh.stats.cusum import FAULTY_SUCCESS, Baseline
from evomesh_meta_sag.detection.agreement import Pairing
from evomesh_meta_sag.detection.examination import PASS_WEIGHT, SequentialTest
from evomesh_meta_sag.detection.probation import PASSES_TO_RETURN

ROUTINE_PART = 0.625  # of the share, for checks of one case each. The rest is for second cases.
SAVINGS = 20  # in calls, as are the overdrafts
ROUTINE_OVERDRAFT, OVERDRAFT = 12, 40
SIZE_STEP = 0.05
PRIOR, PRIOR_WEIGHT = 0.45, 2  # what a model is held to while it has little record
MOST_CHECKED = 0.7
LUCKY_PASSES = 3  # where luck can pass a check, it is known to have done well only so far back
ANY = 1e-9

Turn = str | Pairing  # a model, or one under a tenant's alert


class Allowance:
    """The tokens that watching may spend, which the answers earn, and the turns of its checks."""

    def __init__(self, share: float) -> None:
        self._share = share
        self.balance = self.call = 0.0
        self.answers: Counter[Turn] = Counter()  # since each one's last routine check

    def earn(self, tokens: int) -> None:
        self.call += (SIZE_STEP if self.call else 1) * (tokens - self.call)
        self.balance = min(self.balance + self._share * tokens, SAVINGS * self.call)

    def spend(self, tokens: int) -> None:
        self.balance -= tokens

    def write_off(self) -> None:
        """Forgives the cost of proving a real fault, which would leave the pool unwatched."""
        self.balance = max(0, self.balance)

    @property
    def has_tokens(self) -> bool:
        return self.balance >= -OVERDRAFT * self.call

    def is_due(self, whose: Turn) -> bool:
        """Counts one answer that no reference checks, and tells whether a routine check is due."""
        self.answers[whose] += 1
        is_turn = self.answers[whose] * self._share * ROUTINE_PART >= 1 - ANY
        if due := is_turn and self.balance >= -ROUTINE_OVERDRAFT * self.call:
            del self.answers[whose]
        return due


@dataclass
class TrackRecord(Baseline):
    """How one model has done on one tenant's graded cases."""

    first_seen: float = 0
    good_times: tuple[float, ...] = ()

    @property
    def accuracy(self) -> float:
        return self.usual(PRIOR, PRIOR_WEIGHT)

    def did_well(self, when: float) -> None:
        self.accept()
        self.good_times = (*self.good_times, max([when, *self.good_times]))[-LUCKY_PASSES:]

    def last_good(self, luck: float) -> float:
        needed = LUCKY_PASSES if luck > FAULTY_SUCCESS else 1
        return self.good_times[-needed] if len(self.good_times) >= needed else self.first_seen


def check_test(check: SpotCheck, usual: float, rules: MetaSettings) -> SequentialTest:
    """Makes a check's test. A routine one ends as soon as its passes outweigh its failures.

    It cuts nobody off, so it may hold a model to a higher record than an examination does.
    """
    clear_at = PASS_WEIGHT if check.cause == "doubt" else -ANY
    return SequentialTest("wrong", rules.suspect_at, clear_at, usual, most_usual=MOST_CHECKED)


def recovery_test(usual: float) -> SequentialTest:
    """Makes the test that ends an alert. While the model is still wrong, it costs about a call."""
    return SequentialTest("wrong", ANY, PASSES_TO_RETURN * PASS_WEIGHT, usual)
