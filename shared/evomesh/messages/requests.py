"""What the gateway asks of memory, on behalf of a tenant."""

import time
from typing import Generic, TypeVar

from pydantic import Field

from evomesh.api.cases import CaseFilter, LabelChange, NewCases
from evomesh.api.control import ToForget
from evomesh.api.lessons import NewLesson
from evomesh.api.reports import Period
from evomesh.api.review import QueueFilter, TaskFilter
from evomesh.api.status import ProblemKind
from evomesh.data import Data
from evomesh.job import JobDefinition
from evomesh.messages.admin import Erasure
from evomesh.messages.memory import ForTenant
from evomesh.messages.work import run_key
from evomesh.task import Feedback, Result, Status, Task

T = TypeVar("T")


class Many(Data, Generic[T]):
    items: tuple[T, ...]


class Named(ForTenant):
    """A request that names a task, a case, a lesson, a job, a snapshot or a batch."""

    name: str


class JobRequest(Named):
    definition: JobDefinition
    inherit: str | None = None  # the digest of a job without a name, for a new one to succeed


class ReportQuery(Named):
    period: Period


class FiguresQuery(ForTenant):
    job: str | None = None


TURN_SECONDS = 50  # that a submission may wait in memory, before it is refused


class Submission(ForTenant):
    id: str
    task: Task
    unhurried: bool = False
    drill: str | None = None
    waits_for_model: bool = True
    sent: float  # a request that comes again gets no new run for a failure since then


class TaskState(ForTenant):
    run: int
    result: Result

    @property
    def key(self) -> str:
        return run_key(self.tenant, self.result.id, self.run)


class TaskQuery(ForTenant):
    status: Status | None = None
    prefix: str = ""
    job: str | None = None
    limit: int


MICROSECONDS = 1_000_000


class FeedQuery(ForTenant):
    after: int = 0
    limit: int = 100


class FeedEntry(Data):
    number: int
    result: Result

    @property
    def time(self) -> float:
        return self.number / MICROSECONDS


class PromptQuery(ForTenant):
    ids: tuple[str, ...]
    characters: int


class FeedbackRequest(ForTenant):
    id: str
    feedback: Feedback
    given_by: str | None = None
    given: float = Field(default_factory=time.time)
    check_only: bool = False


class LessonQuery(ForTenant):
    id: str | None = None
    search: str = ""
    agent: str | None = None
    niche: str | None = None
    experiences: bool = False
    rejected: bool = False  # also those that did not pass their trials


class LessonRequest(ForTenant):
    lesson: NewLesson


class LoadRequest(ForTenant):
    new: NewCases
    given_by: str | None = None


class CaseQuery(ForTenant):
    filter: CaseFilter


class SearchQuery(ForTenant):
    filter: TaskFilter


class QueueQuery(ForTenant):
    filter: QueueFilter


class UndoRequest(Named):
    number: int  # of the task's feedback


class RenameRequest(ForTenant):
    change: LabelChange


class FreezeRequest(ForTenant):
    frozen: bool


class SnapshotRequest(ForTenant):
    name: str | None = None


class ForgetRequest(ForTenant):
    wanted: ToForget


class Document(ForTenant):
    """An export, as the JSON text that the user holds."""

    text: str


class MemoryStatus(Data):
    seq: int  # of the latest change that other services learn from
    unsent: int  # tasks and feedback that are stored, and not yet on the bus
    frozen: bool
    held_feedback: int
    restoring: bool
    erasure: Erasure | None  # of the `forget` that is under way
    problems: dict[ProblemKind, str]  # for which no task is taken

    def is_forgetting(self, tenant: str) -> bool:
        return self.erasure is not None and tenant in self.erasure.tenants


class Totals(Data):
    open: int
    done: int
    failed: int
    tokens: int
