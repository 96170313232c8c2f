"""What format 1 kept of a task, in Redis and in its queues."""

from collections.abc import Mapping
from dataclasses import dataclass

from evomesh.answers.spec.key import AnswerKey
from evomesh.data import Data
from evomesh.format1.archive import OldHistory
from evomesh.format1.uids import origin_of_task
from evomesh.messages.learning import CheckedFeedback
from evomesh.messages.work import TaskSpec, Teamwork
from evomesh.task import GraderName, Result

Histories = Mapping[str, OldHistory]


class Brief(TaskSpec):
    tags: tuple[str, ...] = ()  # digests with no salt

    @property
    def origin(self) -> str:
        return origin_of_task(self.id, self.instruction, self.prompt)


class TaskRecord(Data):
    digest: str
    brief: Brief
    grader: GraderName | None
    result: Result
    revision: int = 0  # each piece of feedback that changed the grade counted it up


class OldAnswered(Teamwork):
    brief: Brief


class OldFeedback(Data):
    """Feedback. With no reward and no key, it asks for another try at grading."""

    task_id: str
    reward: float | None = None
    answer_key: AnswerKey | None = None
    comment: str | None = None
    given: float
    silent: bool = False

    @property
    def checked(self) -> CheckedFeedback:
        return CheckedFeedback(reward=self.reward, key=self.answer_key, comment=self.comment)


class Dossier(Data):
    """The grader's record of an answer. It outlasted the task's own while feedback was held."""

    answered: OldAnswered
    own_key: AnswerKey | None
    place: int | None = None
    feedback: OldFeedback | None = None  # the latest
    revision: int = 0


class OldGraded(Data):
    answered: OldAnswered
    frozen: bool = False


class OldTeaching(Data):
    graded: OldGraded


class OldFinished(Data):
    run: int
    revision: int = 0
    result: Result


class Credited(Data):
    """What competence had counted the task as."""

    revision: int
    rewards: dict[str, float]
    reward: float


class Taught(Data):
    version: tuple[int, int]  # the run and the revision whose lessons the agents had
    forgotten: bool = False  # the operator deleted them


class Mark(Data):
    """One version of a mark. It held only if its service's history had reached its number."""

    branch: str
    number: int

    def holds(self, history: OldHistory | None) -> bool:
        return history is not None and self.number <= history.reached.get(self.branch, 0)


class CreditedMark(Mark):
    value: Credited


class TaughtMark(Mark):
    value: Taught


@dataclass(frozen=True)
class OldTask:
    brief: Brief
    record: TaskRecord | None
    dossier: Dossier | None
    key: AnswerKey | None
    credited_marks: tuple[CreditedMark, ...]
    taught_marks: tuple[TaughtMark, ...]

    @property
    def was_ever_learned(self) -> bool:
        return bool(self.credited_marks or self.taught_marks)

    def credited(self, histories: Histories) -> Credited | None:
        marks = reversed(self.credited_marks)
        return next((m.value for m in marks if m.holds(histories.get("competence"))), None)

    def taught(self, histories: Histories) -> Taught | None:
        marks = reversed(self.taught_marks)
        return next((m.value for m in marks if m.holds(histories.get("memory"))), None)

    def learned_revision(self, histories: Histories) -> int | None:
        """Tells which of its grades the tables hold. None if they hold none, or it was deleted."""
        credited, taught = self.credited(histories), self.taught(histories)
        if taught and taught.forgotten:
            return None
        return credited.revision if credited else taught.version[1] if taught else None

    def learned_feedback(self, histories: Histories) -> OldFeedback | None:
        """Gives its latest feedback, if the tables hold that. No earlier feedback was kept."""
        if self.dossier and self.learned_revision(histories) == self.dossier.revision:
            return self.dossier.feedback
        return None


class Rewind(Data):
    at: float
    to: float  # the snapshot's time


class Forgetting(Data):
    named: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()  # digests with no salt
    niches: frozenset[str] = frozenset()  # digests of their names
