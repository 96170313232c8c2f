"""What the HTTP API shows to those who check answers: tasks in full, the queue, and jobs."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue

from evomesh.api.tasks import PromptView
from evomesh.data import Data
from evomesh.savings import Savings
from evomesh.task import ID_PATTERN, Result

MOST_SKIPPED = 500
Uid = Annotated[str, Field(pattern=ID_PATTERN)]
# `pending`: the grader has yet to score it. `held`: it waits for a thaw.
FeedbackState = Literal["stands", "pending", "held", "replaced", "undone"]


class FeedbackView(Data):
    number: int
    time: float
    state: FeedbackState
    given_by: str | None  # the name of the token that sent it
    by_silence: bool  # nobody sent it: the answer was accepted since no feedback came
    reward: float | None
    references: tuple[str, ...]
    comment: str | None
    batch: str | None


class SupportingCase(Data):
    id: str
    uid: str
    prompt: str
    label: str | None
    was_task: bool  # False: it was loaded as an example


class TaskDetails(PromptView):
    uid: str  # it still names a graded task once its id has expired
    expired: bool  # so it takes no more feedback
    submitted: float
    had_context: bool  # which the models read, and which is not kept
    json_schema: dict[str, JsonValue] | None = Field(default=None, alias="schema")
    result: Result
    references: tuple[str, ...]  # its own, once it has ended
    label: str | None  # the right answer, by the grade that holds
    feedback: tuple[FeedbackView, ...]  # the newest first
    cases: tuple[SupportingCase, ...]

    @property
    def latest_feedback(self) -> FeedbackView | None:
        """Gives the piece that new feedback would replace."""
        return next((one for one in self.feedback if one.state != "undone"), None)

    @property
    def standing_answer(self) -> str | None:
        """Gives the right answer as far as it is known, from which a further correction starts."""
        latest = self.latest_feedback  # it may have yet to become the label
        return next(iter(latest.references if latest else ()), self.label) or self.result.answer


class TaskFilter(Data):
    model_config = ConfigDict(extra="forbid")

    text: str = ""  # words that the prompt or the id must hold
    job: str | None = None
    niche: str | None = None
    label: str | None = None  # the choice that was answered, or the right answer
    lesson: str | None = None  # the id of one that the answer drew on, even if it is deleted
    # `review`: it needs review and has no grade. `corrected`: feedback has found it wrong.
    status: Literal["open", "done", "failed", "review", "corrected"] | None = None
    since: datetime | None = None  # when it was submitted; in UTC unless it names a zone
    until: datetime | None = None
    limit: int = Field(default=50, ge=1, le=1000)
    # The `next` of the page before.
    before: str | None = Field(default=None, pattern=r"^[0-9]{1,18}\.[0-9]{1,18}_[0-9]{1,18}$")


class FoundTask(Data):
    uid: str
    expired: bool
    submitted: float
    prompt: str  # its beginning
    result: Result
    label: str | None


class TaskPage(Data):
    tasks: tuple[FoundTask, ...]  # the newest first
    next: str | None


class QueueFilter(Data):
    model_config = ConfigDict(extra="forbid")

    job: str | None = None
    niche: str | None = None
    limit: int = Field(default=12, ge=1, le=100)
    skip: tuple[Uid, ...] = Field(default=(), max_length=MOST_SKIPPED)  # uids to leave out


class ReviewQueue(Data):
    tasks: tuple[TaskDetails, ...]  # the most useful first
    waiting: dict[str, int]  # in each niche, whatever the filter


class Accuracy(Data):
    """The share of right answers in a fair sample, with its 95% interval."""

    share: float
    low: float
    high: float
    sample: int


class Confusion(Data):
    label: str
    answer: str  # given in its place
    count: int


class JobFigures(Data):
    """One job's tasks, for as long as results are kept."""

    niche: str
    job: str  # a digest of its instruction and its form of answer
    name: str | None = None
    version: int | None = None  # of its latest task, unless it was adopted since
    instruction: str | None
    answers: int
    failed: int
    trusted: int  # answers that needed no review before any grade of their own
    from_memory: int
    accuracy: Accuracy | None  # None: no fair sample has been graded
    tokens: int
    cost: float | None
    saved: Savings | None  # None: no model has been called, so there is nothing to compare with
    confusions: tuple[Confusion, ...]
