"""What meta_sag is told about agents, and what it records of its decisions."""

from typing import Literal

from pydantic import Field

from evomesh.api.agents import FaultKind
from evomesh.api.graph import Trigger
from evomesh.data import Data
from evomesh.messages.work import TaskSpec, Team
from evomesh.task import Task, Tokens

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
    tokens: int = 0


class Agreement(Data):
    """Whether a model's answer was like that of some other source."""

    source: Literal["memory", "models", "references"]
    agrees: bool
    luck: float = 0  # how often a model that had turned wrong would still agree


class Observation(Data):
    """One session, whether or not it came to an answer."""

    spec: TaskSpec
    members: dict[str, CallOutcome]  # those that called their model
    crowded: Team = ()  # members that the task had to wait for
    agreements: dict[str, tuple[Agreement, ...]] = Field(default_factory=dict)  # by model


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
    stored: bool = False  # it is examined on stored cases, and not on recent tasks


class SpotCheck(Data):
    """A call to ask a model some of a tenant's stored cases again."""

    model: str
    tenant: str
    # A sweep follows another model's failure, since faults often have one cause.
    cause: Literal["routine", "doubt", "sweep"] = "doubt"


class Vetting(Data):
    """Asks whom to distrust, for a team whose members differed and then read each other."""

    check: SpotCheck | None = None  # to be held first


class Distrusted(Data):
    agents: Team  # of the models that have failed a spot check, and await their verdicts


class Investigation(Data):
    """Work that meta_sag sets itself. With no suspect or check, it reviews the whole pool."""

    trigger: Trigger
    suspect: Suspect | None = None
    check: SpotCheck | None = None


class ExamAnswer(Data):
    """An answer from an examination, for the grader to score."""

    spec: TaskSpec
    right: str  # an answer that is known to be right
    answer: str


class ExamGrade(Data):
    reward: float | None  # None: there is nothing to grade it by
    tokens: Tokens = Field(default_factory=Tokens)  # a judge's
