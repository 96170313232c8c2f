"""What memory gives CoDream to make a lesson from, and to try it on."""

from evomesh.answers.spec.checks import FieldCheck
from evomesh.api.lessons import Trial
from evomesh.data import Data
from evomesh.messages.memory import ExamCase

# The most cases in a lesson's trial.
TRIAL_FAILURES = 8
TRIAL_SUCCESSES = 12


class ClusterQuery(Data):
    grade: int  # of the failure to gather others round
    agent: str  # who will answer the trial's cases


class Mistake(Data):
    grade: int
    prompt: str
    wrong: str | None
    right: str | None
    critique: str = ""


class TriedLesson(Data):
    text: str
    trial: Trial


class Cluster(Data):
    """Like mistakes of one job, and other cases of it for the trial, the nearest first."""

    mistakes: tuple[Mistake, ...]
    field: str | None = None  # of a JSON answer: the one that all of them got wrong
    failures: tuple[ExamCase, ...]  # loaded cases make up the number
    successes: tuple[ExamCase, ...]
    failing_share: float  # of the job's tasks: those that fail in this way
    checks: tuple[FieldCheck, ...] = ()  # so that no lesson gets credit for what they mend
    earlier: tuple[TriedLesson, ...] = ()
