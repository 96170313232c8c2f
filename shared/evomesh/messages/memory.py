"""What the services that do the work ask of memory."""

from pydantic import Field

from evomesh.data import Data
from evomesh.messages.assessment import Guess
from evomesh.messages.briefing import PromptMemory
from evomesh.messages.plan import Plan
from evomesh.messages.work import Assessed, TaskSpec, Team, Teamwork
from evomesh.records import LeadLearnRecord, Operation, TaskRef, Vector


class CaseRef(Data):
    case: str


class RetrievalQuery(Data):
    spec: TaskSpec
    team: Team
    plan: Plan = Field(default_factory=Plan)
    only: tuple[str, ...] | None = None  # in an examination, the lessons that a teammate was shown
    tried: frozenset[str] = frozenset()  # the cases shown to those whose answers failed a check
    held_out: bool = False  # the task is a stored case, and nothing may give its answer away

    @property
    def is_exam(self) -> bool:
        return self.held_out or self.only is not None


class Retrieved(Data):
    """Memory's reply about a task that a team is about to start."""

    wanted: bool = True  # False: the task has been forgotten
    recalled: Assessed | None = None  # memory's own answer will do, so the team need not work
    guess: Guess = Guess()
    members: dict[str, PromptMemory] = Field(default_factory=dict)


class AssessmentQuery(Data):
    spec: TaskSpec
    work: Teamwork
    backers: Team  # the members whose own answers are the same as the team's


class LeadLearnRecords(Data):
    records: tuple[LeadLearnRecord, ...]


class ExamQuery(Data):
    graded: bool  # False: any task that a model has answered will do
    drill: bool
    since: float = 0  # gives nothing unless a task was submitted after this
    besides: str | None = None  # in a shared pool, the tenant whose cases are left out
    stored: int = 0  # draws this many of all the graded cases, loaded ones too, and not recent ones
    tenant: str | None = None  # draws only this tenant's


class ExamCase(Data):
    """A recent task that some member did well on, or a stored case with its right answer."""

    spec: TaskSpec
    lessons: tuple[str, ...] = ()  # what that member was shown
    method: str | None = None  # how it was worked, as in `Note`
    solved_by: Team = ()
    failed_by: Team = ()
    answer: str | None = None  # a right one; None if the task was only answered, not graded


class ExamCases(Data):
    cases: tuple[ExamCase, ...]  # oldest first
    shared: bool = False  # a tenant's cases were left out


class Example(Data):
    source: TaskRef
    prompt: str


class NicheSummary(Data):
    centre: Vector | None
    examples: tuple[Example, ...]


class ForTenant(Data):
    tenant: str  # it has no default, so that no request can leave it out


class OverviewQuery(ForTenant):
    counts_cases: bool = False  # which reads them all


class Overview(Data):
    """What memory holds, in outline."""

    niches: dict[str, NicheSummary]
    lessons: dict[str, frozenset[str]]  # by agent
    cases: dict[str, int]  # by agent: how many it can be shown, if they were counted
    shared: bool = False  # the agents work for other tenants too
    frozen: bool = False


class Inheritance(Data):
    operation: Operation
    left_out: frozenset[str] = frozenset()  # in a merge, the giver's lessons that are duplicates


class LessonPair(Data):
    """Two lessons that may say the same thing."""

    given_id: str
    given: str
    held: str


class LessonPairs(Data):
    pairs: tuple[LessonPair, ...]
