"""A task's messages, in the order of its way through the services."""

import time
from typing import Self

from pydantic import Field

from evomesh.answers.spec.form import AnswerForm
from evomesh.data import Data
from evomesh.records import TaskRef, Vector
from evomesh.task import Failure, Result, Route, Sampling, Tokens, Turn

Team = tuple[str, ...]  # anchor first
PASSING_REWARD = 0.6


class TaskSpec(Data):
    """A task as agents may see it: no reference and no tests."""

    id: str
    run: int = 0  # rises when a failed task is submitted again, or an expired id is used again
    submitted: float = Field(default_factory=time.time)
    prompt: str
    instruction: str | None = None
    earlier_turns: tuple[Turn, ...] = ()
    niche: str
    vector: Vector | None = None  # of the prompt; None while learning is off
    form: AnswerForm
    tags: tuple[str, ...] = ()  # digests
    structure: str | None = None
    max_tokens: int | None = None
    sampling: Sampling | None = None
    user: str | None = None
    later_turns: tuple[Turn, ...] = ()
    context: str | None = None
    # Stays set once that text is gone. Such a task is never recalled, shown or dreamt about.
    has_context: bool = False
    unhurried: bool = False  # its sender waits for its learning, so none of that is skipped
    waits_for_model: bool = True  # False: its sender is told of an outage, and it ends there
    drill: str | None = None  # the agent that a drill's task is for

    @property
    def key(self) -> str:
        return f"{self.id}:{self.run}"

    @property
    def ref(self) -> TaskRef:
        return TaskRef(task=self.id, tags=self.tags)

    def without_context(self) -> Self:
        """Returns what may be kept once the task has ended."""
        spoken = tuple(turn for turn in self.earlier_turns if turn.role != "tool")
        return self.replace(context=None, earlier_turns=spoken, later_turns=())


class Step(Data):
    """A task on its way to a result."""

    spec: TaskSpec
    attempt: int = 0  # counts the times that it went back for a new team
    tokens: Tokens = Tokens()

    @property
    def key(self) -> str:
        return f"{self.spec.key}:{self.attempt}"

    def failed(self, failure: Failure, error: str) -> "Finished":
        result = Result(
            id=self.spec.id,
            status="failed",
            niche=self.spec.niche,
            error=error,
            failure=failure,
        )
        return Finished(run=self.spec.run, result=result.charged(self.tokens))


class Accepted(Step):
    outages: dict[str, str] = Field(default_factory=dict)  # model name: how it failed this task
    may_recover: tuple[str, ...] = ()  # those of them whose failure may pass
    waiting_since: float | None = None  # when it first waited for a model
    waits: int = 0
    hung: tuple[str, ...] = ()  # models that seemed to hang on it
    passed_over: Team = ()  # agents whose reply to it was of no use
    collapses: int = 0  # teams that were lost with it
    must_fit: bool = False  # no edge can be added for it


class Teamed(Accepted):
    team: Team
    path: Route = "team"
    may_move: bool = False  # another model could take over


class Attempt(Data):
    """What a member answered before it read a teammate."""

    answer: str | None  # None: its reply held no answer
    reply: str = ""
    witness: str | None = None  # equal for members whose calls were identical, and so count as one


class Answered(Step):
    team: Team
    path: Route = "team"
    structure: str
    answer: str | None
    error: str | None = None  # why there is no answer
    attempts: dict[str, Attempt]
    unheard: Team = ()  # members about whom this task says nothing, as after an outage or a cut
    lessons_used: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    team_tokens: int = 0  # what this team spent in this structure, without earlier tries
    recalled: str | None = None  # what recall gave, or would have given


class Finished(Data):
    run: int
    revision: int = 0
    result: Result

    @property
    def key(self) -> str:
        return f"{self.result.id}:{self.run}:{self.revision}"
