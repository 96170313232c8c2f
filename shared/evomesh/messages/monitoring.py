"""What meta_sag is told about agents, and what it records of its decisions."""

from typing import Literal

from evomesh.api.agents import FaultKind
from evomesh.api.graph import Trigger
from evomesh.data import Data
from evomesh.messages.work import TaskSpec, Team
from evomesh.task import Task, Tokens

REPORT_SECONDS = 0.25  # how long an uneventful session may wait to be told with others
QUOTE = " The last error: "  # in evidence; what follows may repeat a task's words

# Easy enough for the smallest model. The right answer is the first choice.
EASY_TASK = Task(
    prompt="Is a banana a fruit or a vehicle?",
    choices=("fruit", "vehicle"),
    reference="fruit",
    structure="voting",
)


class CallOutcome(Data):
    """How one member's model behaved in one session."""

    model: str
    fault: FaultKind | None
    seconds: float


class Observation(Data):
    """One session, whether or not it came to an answer."""

    spec: TaskSpec
    members: dict[str, CallOutcome]  # those that called their model
    crowded: Team = ()  # members that the task had to wait for


class Observations(Data):
    sessions: tuple[Observation, ...]


class Suspect(Data):
    """One agent, or all that share a model's endpoint."""

    kind: Literal["agent", "endpoint"]
    name: str
    fault: FaultKind
    since: float  # when it last did well
    usual: float = 0.5  # until then, its passes as a share of its passes and losses
    tenant: str | None = None  # whose task raised the suspicion
    drill: bool = False


class Investigation(Data):
    """Work that meta_sag sets itself. With no suspect, it is a review of the whole pool."""

    trigger: Trigger
    suspect: Suspect | None = None


class ExamAnswer(Data):
    """An answer from an examination, for the grader to score."""

    spec: TaskSpec
    right: str  # an answer that is known to be right
    answer: str


class ExamGrade(Data):
    reward: float | None  # None: there is nothing to grade it by
    tokens: Tokens = Tokens()  # a judge's
