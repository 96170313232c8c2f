"""What memory gives CoDream to make a lesson from, and to try it on."""

from evomesh.answers.spec.checks import FieldCheck
from evomesh.api.lessons import NewTuning, ProgramTrial, Trial
from evomesh.data import Data
from evomesh.messages.memory import ExamCase
from evomesh.messages.work import TaskSpec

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


class Playbook(Data):
    """A job's playbook as it stands, and the edits that did not pass."""

    id: str | None = None
    lines: tuple[str, ...] = ()
    grades: frozenset[int] = frozenset()  # all that those rest on, and so an edit will
    failed: tuple[str, ...] = ()  # the latest few
    failed_grades: frozenset[int] = frozenset()
    authors: tuple[str, ...] = ()
    earlier: tuple[TriedLesson, ...] = ()


class Cluster(Data):
    """Like mistakes of one job, and other cases of it for the trial, the nearest first."""

    mistakes: tuple[Mistake, ...]
    field: str | None = None  # of a JSON answer: the one that all of them got wrong
    failures: tuple[ExamCase, ...]  # loaded cases make up the number
    successes: tuple[ExamCase, ...]
    failing_share: float  # of the job's tasks: those that fail in this way
    checks: tuple[FieldCheck, ...] = ()  # so that no lesson gets credit for what they mend
    playbook: Playbook = Playbook()


class ProgramQuery(Data):
    spec: TaskSpec  # of one of the job's tasks, whose user the program may be for
    is_tuning: bool = False


class Sample(Data):
    """A case, as Python's literals."""

    grade: int
    prompt: str
    answer: str


class ProgramBrief(Data):
    samples: tuple[Sample, ...]
    field: tuple[str, ...]
    models: float | None  # their accuracy in the job


class NewProgram(Data):
    tenant: str
    code: str
    grades: tuple[int, ...]  # of the cases that it was written from
    author: str
    trial: ProgramTrial  # not yet held


class TuneRequest(NewTuning):
    tenant: str
    name: str


class StudyCase(Data):
    grade: int
    case: ExamCase
    is_fresh: bool  # no edit was dreamt from it


class Study(Data):
    """A draw of a job's stored examples."""

    cases: tuple[StudyCase, ...]
    playbook: Playbook
    has_programs: bool
    methods: dict[str, str]  # by model, as in a briefing
    checks: tuple[FieldCheck, ...] = ()
