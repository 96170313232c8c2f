"""A lesson's trial: stored cases are answered with it and without, and it must do better."""

from collections.abc import Awaitable, Callable, Sequence

from evomesh.api.lessons import Trial
from evomesh.messages.dreams import TRIAL_FAILURES, Cluster, TriedLesson
from evomesh.messages.memory import ExamCase
from evomesh.stats.paired import Gain

ERROR_RATE = 0.05  # which takes four cases fixed and none broken, or six and one
MOST_TRIALS = 3  # of the same words
LEAST_KEPT = 5  # successes that must stay right with the lesson, if there are that many
KEPT_FOR_A_BREAK = 3  # and this many more for each that it breaks
TRIAL_CALLS = 2 * TRIAL_FAILURES + LEAST_KEPT + KEPT_FOR_A_BREAK  # about, for one that passes

# Tells whether a case is answered rightly, with the lesson or without.
IsRight = Callable[[ExamCase, bool], Awaitable[bool]]


class Interrupted(Exception):
    """A stored case could not be answered or graded."""


async def try_lesson(cluster: Cluster, is_right: IsRight) -> Trial:
    """Holds the trial, and stops as soon as the lesson cannot pass.

    A case is asked without the lesson only once that can change the verdict.
    """
    trial, unfixed = Trial(), list[ExamCase]()
    try:
        for asked, case in enumerate(cluster.failures, 1):
            if not await is_right(case, True):
                unfixed.append(case)
                trial = _plus(trial, failures=1)
            elif await is_right(case, False):
                trial = _plus(trial, successes=1)
            else:
                trial = _plus(trial, failures=1, fixed=1)
            if not is_beyond_chance(trial.fixed + len(cluster.failures) - asked, 0):
                return trial.replace(verdict="rejected")
        kept = 0
        for case in cluster.successes:
            if kept >= LEAST_KEPT + KEPT_FOR_A_BREAK * trial.broke:
                break
            if await is_right(case, True):
                trial, kept = _plus(trial, successes=1), kept + 1
            elif await is_right(case, False):
                trial = _plus(trial, successes=1, broke=1)
            else:
                trial = _plus(trial, failures=1)
            if not is_beyond_chance(trial.fixed, trial.broke):
                return trial.replace(verdict="rejected")
        for case in unfixed:  # one that is right without the lesson was broken by it
            if await is_right(case, False):
                trial = _plus(trial, failures=-1, successes=1, broke=1)
            if not is_beyond_chance(trial.fixed, trial.broke):
                return trial.replace(verdict="rejected")
    except Interrupted:
        return trial
    return trial.replace(verdict="passed" if helps(trial, cluster.failing_share) else "rejected")


def is_beyond_chance(fixed: int, broke: int) -> bool:
    """A lesson with no effect is as likely to break a case as to fix one."""
    return Gain(reward=fixed - broke, squares=fixed + broke).sign(ERROR_RATE) > 0


def helps(trial: Trial, failing_share: float) -> bool:
    """Weighs both sides as traffic would, since a trial holds more failures than most jobs do."""
    gain = failing_share * trial.fixed / max(1, trial.failures)
    loss = (1 - failing_share) * trial.broke / max(1, trial.successes)
    return is_beyond_chance(trial.fixed, trial.broke) and gain >= loss


def is_settled(text: str, earlier: Sequence[TriedLesson]) -> bool:
    """Tells whether these words need no trial. A harmless lesson may have met the wrong cases."""
    words = text.casefold().split()
    trials = [one.trial for one in earlier if one.text.casefold().split() == words]
    return len(trials) >= MOST_TRIALS or any(t.passed or t.broke > t.fixed for t in trials)


def _plus(trial: Trial, **counts: int) -> Trial:
    return trial.replace(**{name: getattr(trial, name) + more for name, more in counts.items()})
