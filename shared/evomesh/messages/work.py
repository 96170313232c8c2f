"""A task's messages, in the order of its way through the services."""

import time
from typing import Self

from pydantic import Field

from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.grade import FLAWED_CREDIT
from evomesh.api.tasks import TraceEntry
from evomesh.data import Data
from evomesh.kinds.registry import kind_of
from evomesh.messages.assessment import Assessment
from evomesh.messages.briefing import Briefing
from evomesh.messages.check import CheckResult
from evomesh.messages.plan import Plan
from evomesh.records import DEFAULT_TENANT, Vector, qualified_id
from evomesh.task import Failure, Result, Route, Sampling, Tokens, Turn
from evomesh.tools import ToolCall

Team = tuple[str, ...]  # anchor first
TEAM_SIZE = 3
PASSING_REWARD = 0.6


def run_key(tenant: str, task_id: str, run: int) -> str:
    return f"{qualified_id(tenant, task_id)}:{run}"


class TaskSpec(Data):
    """A task as agents may see it: no reference and no tests."""

    id: str
    case: str = ""  # the uid under which memory keeps this run
    tenant: str = DEFAULT_TENANT
    job: str = ""  # a digest of the instruction and the form
    job_name: str | None = None
    job_version: int | None = None
    unchecked: bool = False  # that version's inherited cases may not hold
    thrift: float | None = None  # its job's own
    max_error: float | None = None  # likewise
    run: int = 0  # rises when a failed task is submitted again, or an expired id is used again
    submitted: float = Field(default_factory=time.time)
    prompt: str
    instruction: str | None = None
    earlier_turns: tuple[Turn, ...] = ()
    niche: str
    vector: Vector | None = None  # of the prompt; None while learning is off
    form: AnswerForm
    has_key: bool = False  # something to grade it by came with it
    check: str | None = None
    structure: str | None = None
    max_tokens: int | None = None
    sampling: Sampling | None = None
    user: str | None = None
    later_turns: tuple[Turn, ...] = ()
    context: str | None = None
    # Stays set once that text is gone. Such a task is never recalled, replayed or dreamt about.
    has_context: bool = False
    used_tools: bool = False  # the only such text was what the pool's tools returned
    unhurried: bool = False  # its sender waits for its learning, so none of that is skipped
    waits_for_model: bool = True  # False: its sender is told of an outage, and it ends there
    drill: str | None = None  # the agent that a drill's task is for

    @property
    def key(self) -> str:
        return run_key(self.tenant, self.id, self.run)

    @property
    def is_private(self) -> bool:
        """Tells whether no later task may be shown anything of it."""
        return self.has_context and not self.used_tools

    def having_read_results(self) -> Self:
        return self.replace(has_context=True, used_tools=not self.is_private)

    def thrift_or(self, usual: float) -> float:
        return usual if self.thrift is None else self.thrift

    def signed(self, result: Result) -> Result:
        """Gives the result with the job that the task belongs to."""
        return result.replace(job=self.job_name, job_version=self.job_version)

    def without_text(self) -> "TaskSpec":
        """Gives what the search for faults needs to know of it."""
        kept = ("id", "tenant", "run", "submitted", "niche", "has_key", "unhurried", "drill")
        return TaskSpec(
            **{n: getattr(self, n) for n in kept}, prompt="", form=AnswerForm(kind="text")
        )

    def without_context(self) -> Self:
        """Returns what may be kept once the task has ended."""
        spoken = tuple(turn for turn in self.earlier_turns if turn.role != "tool")
        return self.replace(context=None, earlier_turns=spoken, later_turns=())


class Step(Data):
    """A task on its way to a result."""

    spec: TaskSpec
    attempt: int = 0  # counts the times that it went back for a new team
    tokens: Tokens = Field(default_factory=Tokens)
    trace: tuple[TraceEntry, ...] = ()
    shown: tuple[str, ...] = ()  # the uids of all that its prompts have held so far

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
        return self.finished(result.charged(self.tokens))

    def finished(self, result: Result) -> "Finished":
        spec = self.spec
        return Finished(
            tenant=spec.tenant,
            case=spec.case,
            run=spec.run,
            result=spec.signed(result),
            has_context=spec.has_context,
            trace=self.trace,
            shown=self.shown,
        )


class Accepted(Step):
    briefing: Briefing | None = None  # for its first team; without one, a team asks memory
    outages: dict[str, str] = Field(default_factory=dict)  # model name: how it failed this task
    may_recover: tuple[str, ...] = ()  # those of them whose failure may pass
    waiting_since: float | None = None  # when it first waited for a model
    waits: int = 0
    hung: tuple[str, ...] = ()  # models that seemed to hang on it
    passed_over: Team = ()  # agents whose reply to it was of no use
    actors: Team = ()  # those whose proposal of a change won; the first that can works it alone
    collapses: int = 0  # teams that were lost with it
    must_fit: bool = False  # no edge can be added for it
    refusals: tuple[str, ...] = ()  # each answer that has failed its check, and why
    refused: "Teamwork | None" = None  # behind the latest of them, unless that was memory's

    def failed(self, failure: Failure, error: str) -> "Finished":
        kept = self.last_resort(self)
        return kept.finished(kept.ungraded) if kept else super().failed(failure, error)

    def last_resort(self, so_far: Step) -> "Answered | None":
        """Gives the answer that failed its check, for when nobody else gives one."""
        step = {name: getattr(so_far, name) for name in Step.model_fields}
        return Answered(**step, **dict(self.refused)) if self.refused else None


class Teamed(Accepted):
    team: Team
    path: Route = "team"
    plan: Plan = Field(default_factory=Plan)
    team_profile: tuple[float, ...] = ()  # each member's competence in the niche
    may_move: bool = False  # another model could take over


class Attempt(Data):
    """What a member answered before it read a teammate."""

    answer: str | None  # None: its reply held no answer
    reply: str = ""
    model: str = ""
    method: str | None = None  # as in `Note`
    tokens: Tokens = Field(default_factory=Tokens)
    witness: str | None = None  # equal for members whose calls were identical, and so count as one
    check: CheckResult | None = None
    calls: tuple[ToolCall, ...] = ()  # of the pool's tools, made before it had read any result


class Teamwork(Data):
    """How an answer came about."""

    team: Team
    path: Route = "team"
    plan: Plan = Field(default_factory=Plan)
    structure: str
    answer: str | None
    error: str | None = None  # why there is no answer
    attempts: dict[str, Attempt]
    unheard: Team = ()  # members about whom this task says nothing, as after an outage or a cut
    lessons_used: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    team_profile: tuple[float, ...] = ()
    team_tokens: int = 0  # what this team spent in this structure, without earlier tries
    assessment: Assessment | None = None

    @property
    def method(self) -> str | None:
        """Gives the method of the first member who gave the answer, as in `Note`."""
        backers = self.assessment.backers if self.assessment else ()
        return next((self.attempts[one].method for one in backers if one in self.attempts), None)


class Answered(Step, Teamwork):
    session: str = ""  # the try that gave it
    tool_failed: bool = False  # that is why there is no answer, so there is nothing to grade
    partial: str | None = None

    @property
    def teamwork(self) -> Teamwork:
        return Teamwork.model_construct(**{f: getattr(self, f) for f in Teamwork.model_fields})

    def finished(self, result: Result) -> "Finished":
        return super().finished(result).replace(teamwork=self.teamwork, session=self.session)

    @property
    def ungraded(self) -> Result:
        failure: Failure = "tool" if self.tool_failed else "no_answer"
        by_agents = self.team and self.answer is not None
        result = Result(
            id=self.spec.id,
            status="failed" if self.answer is None else "done",
            answer=self.answer,
            niche=self.spec.niche,
            team=self.team,
            path=self.path,
            structure=self.structure,
            method=self.method or kind_of(self.spec.form).method if by_agents else None,
            error=self.error,
            partial=self.partial,
            failure=failure if self.answer is None else None,
        ).charged(self.tokens)
        return self.spec.signed(self.assessment.into(result) if self.assessment else result)


class Assessed(Data):
    """The answer to return, and how far it can be trusted."""

    answer: str
    assessment: Assessment


def recalled_answer(task: Step, own: Assessed) -> Answered:
    """Gives memory's own answer, for which no team has worked."""
    remark = TraceEntry(kind="remark", text="Memory answers, from its graded cases.")
    so_far = {name: getattr(task, name) for name in Step.model_fields}
    nobody = {"team": (), "path": "recall", "structure": "recall", "attempts": {}}
    trace = (*task.trace, remark)
    return Answered(**so_far | nobody | dict(own) | {"trace": trace})


class Scores(Data):
    """What the grader makes of an answer, for learning."""

    reward: float
    own_rewards: dict[str, float] = Field(default_factory=dict)
    groups: dict[str, int] = Field(default_factory=dict)  # equal for members who agreed
    unscored: Team = ()  # members whose own answers could not be judged
    team_reward: float | None = None  # of its own answer, if memory overruled it
    fields: dict[str, bool] = Field(default_factory=dict)  # of a JSON answer: which are right
    had_key: bool = True
    correction: str | None = None  # a right answer, if one is known
    stated: str | None = None  # of a task with tools: the reference, with nothing of the answer
    critique: str = ""  # the failing test, the judge's reason or the user's comment
    commented: bool = False  # the critique holds a user's words, which are for every agent
    worked: bool = False

    @property
    def stated_reward(self) -> float:
        """Gives the reward as the grader or the user gave it, before any marking down."""
        return self.reward if all(self.fields.values()) else self.reward / FLAWED_CREDIT

    def by_member(self, work: Teamwork) -> dict[str, float]:
        """Gives each member that was heard what its own answer earned, or else the team's."""
        heard = [m for m in work.team if m not in work.unheard and m not in self.unscored]
        return {member: self.own_rewards.get(member, self.reward) for member in heard}


class Finished(Data):
    """A task's end. If its scores are slow to come, it is sent again with them."""

    tenant: str = DEFAULT_TENANT
    case: str
    run: int
    result: Result
    has_context: bool = False  # a member may have called one of the pool's tools
    teamwork: Teamwork | None = None
    session: str = ""
    scores: Scores | None = None
    is_sequel: bool = False
    trace: tuple[TraceEntry, ...] = ()
    shown: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"{run_key(self.tenant, self.result.id, self.run)}:{self.is_sequel:d}"
