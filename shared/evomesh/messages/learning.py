"""Grades, and the messages by which the pool learns from them."""

import time
from typing import Literal

from pydantic import Field

from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.api.lessons import ProgramTrial, Trial
from evomesh.data import Data
from evomesh.messages.plan import Plan
from evomesh.messages.work import Answered, Scores, Team
from evomesh.records import DEFAULT_TENANT, NicheRecord, Operation
from evomesh.task import Result, Route, Tokens


class Question(Data):
    instruction: str | None
    form: AnswerForm


class CheckedFeedback(Data):
    """Feedback whose reference has been read just as it would have been in the task."""

    reward: float | None = None  # the user's word, which outranks the key's
    key: AnswerKey | None = None
    comment: str | None = None
    stated: str | None = None  # as in `Scores`
    # The question that it answers, to which its case moves, if that is not the task's own.
    question: Question | None = Field(default=None, exclude_if=lambda question: not question)


class Evidence(Data):
    """All that an answer is graded by. Only the grader may read it."""

    own_key: AnswerKey | None = None  # the one that came with the task
    feedback: CheckedFeedback = CheckedFeedback()

    @property
    def key(self) -> AnswerKey | None:
        return self.feedback.key or self.own_key


class Regrade(Data):
    """A request to the grader for the scores of a stored grade."""

    grade: int
    answered: Answered
    evidence: Evidence


class Regraded(Data):
    """The grader's reply. With no scores, the result's error says why."""

    grade: int
    result: Result
    scores: Scores | None


class Graded(Scores):
    """A scored answer. It is final, so this may carry the right one."""

    answered: Answered
    grade: int = 0
    position: int = 0  # in memory's log
    first: bool = True  # it replaces no grade that has been learned from
    counts: bool = True  # it is part of a fair sample, so it may go into means of rewards
    teaches: bool = True  # False in a drill or a freeze, when it only serves to find faults
    unhurried: bool = False  # its sender waits for its learning, so no budget skips that

    @property
    def rewards(self) -> dict[str, float]:
        return self.by_member(self.answered)


class GradeRef(Data):
    grade: int
    tenant: str = DEFAULT_TENANT


class Cursor(Data):
    """How far a service has followed memory's log."""

    seq: int


class Span(Data):
    """A stretch of memory's log. With no end, it runs to the latest entry."""

    after: int
    through: int | None = None


class Grades(Data):
    grades: tuple[Graded, ...]
    through: int
    more: bool


class HistoryChange(Data):
    """A notice that a niche's history is different from this position on."""

    tenant: str
    niche: str
    position: int


class HistoryChanges(Data):
    changes: tuple[HistoryChange, ...]
    through: int


class MemberOutcome(Data):
    """How one member that was heard did on one task."""

    agent: str
    reward: float  # what its own answer earned, or else the team's
    answered: bool  # it gave an answer of its own
    model: str = ""
    group: int | None = None  # equal for members who gave the same answer; None for no answer
    tokens: Tokens = Field(default_factory=Tokens)


class Outcome(Data):
    """The numbers of one counted task. It holds no text."""

    kind: Literal["outcome"] = "outcome"
    submitted: float
    job: str
    path: Route
    plan: Plan = Field(default_factory=Plan)
    structure: str
    team: Team
    members: tuple[MemberOutcome, ...]
    reward: float
    tokens: int
    by_feedback: bool = False


class Reorganisation(Data):
    """An operation of the lifecycle, which bears on every niche."""

    kind: Literal["operation"] = "operation"
    operation: Operation
    foreign: bool = False  # another tenant's grades called for it, so its niche is none of ours
    time: float = Field(default_factory=time.time)


class OpeningBalance(Data):
    """Numbers from an import or an upgrade, from which a niche's fold starts again."""

    kind: Literal["balance"] = "balance"
    record: NicheRecord


class Entry(Data):
    position: int
    event: Outcome | Reorganisation | OpeningBalance = Field(discriminator="kind")


class HistoryQuery(Data):
    tenant: str = DEFAULT_TENANT
    niche: str
    after: int


class History(Data):
    """A page of one niche's surviving events, oldest first."""

    entries: tuple[Entry, ...]
    more: bool


class Teaching(Data):
    """Words that a grade has led to, and who is to hold them."""

    grade: int
    kind: Literal["principle", "insight", "reflection", "playbook", "program", "method"]
    text: str
    authors: Team = ()  # none: the words are a user's or a grader's
    recipients: Team | None = ()  # None: every agent
    other_grades: tuple[int, ...] = ()  # of the other cases that it was dreamt from
    trial: Trial | ProgramTrial | None = None


class Covered(Data):
    covered: bool


class FaultyAgent(Data):
    """An agent that has been found faulty, and when it last did well."""

    agent: str
    since: float = 0
    review_reason: str | None = None  # given if its answers since then are to be reviewed
    tenant: str | None = None  # given if only this tenant's cases showed the fault
