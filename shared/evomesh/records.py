"""All that a pool learns, as it is stored and exported. A change here is a change of format."""

from typing import Annotated

from pydantic import Field

from evomesh.api.agents import AgentId, FaultKind, Milestone, Operator, Role, State
from evomesh.api.lessons import Case, LessonKind, Record, Source
from evomesh.data import Data

Reward = Annotated[float, Field(ge=0, le=1)]


class Vector(Data):
    model: str
    data: str = Field(pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$")


class TaskRef(Data):
    """The task that some text was made from, so that `forget` finds it at any age."""

    task: str
    tags: tuple[str, ...] = ()  # digests


class Niche(Data):
    centre: Vector
    weight: float  # the length of the sum that the centre is the direction of
    tasks: int
    examples: tuple[str, ...]  # the centre is made from these again when the embedder changes
    sources: tuple[TaskRef, ...] = ()  # one for each example
    shapes: tuple[str, ...] = ()  # digests of the choices or schemas seen in it lately
    named: bool


class Agent(Data):
    id: AgentId
    model: str
    persona: str = ""
    persona_sources: tuple[TaskRef, ...] = ()  # of the examples that it was written from
    specialty: str | None = None
    lineage: tuple[Milestone, ...] = ()


class Operation(Data):
    """One change of the roster. Each of its steps can be repeated."""

    id: str
    operator: Operator
    agent: AgentId  # who is born, changed or removed; in a merge, who stays
    other: AgentId | None = None
    niche: str | None = None


class LifecycleState(Data):
    """Lifecycle's own books."""

    plan: dict[str, int] = Field(default_factory=dict)  # model name: how many founders
    models: dict[str, str] = Field(default_factory=dict)  # model name: what its endpoint serves
    born: int = 0
    graded: int = 0
    niches: tuple[str, ...] = ()  # those that a round has already considered
    pending: tuple[Operation, ...] = ()


class Form(Data):
    """How an agent has done lately."""

    rewards: dict[str, tuple[Reward, ...]] = Field(default_factory=dict)  # by niche
    weak_rounds: int = 0


class Isolation(Data):
    """meta_sag's grounds for an isolation. The operator's has none, and so no probation."""

    fault: FaultKind
    reason: str
    since: float  # when the agent last did well
    strikes: int = 0  # probations that it has failed
    next_try: float
    drill: bool = False


class AgentStatus(Data):
    """meta_sag's word on an agent that it has admitted to the bus."""

    state: State = "active"
    role: Role = "executor"
    cut: bool = False  # isolated at once: even running tasks have lost its edges
    suspended: bool = False  # it takes no seat while it is being examined
    delegates: tuple[AgentId, ...] = ()  # its secondary managers
    isolation: Isolation | None = None

    @property
    def takes_work(self) -> bool:
        return self.state == "active" and not self.suspended


class Competence(Data):
    """One agent in one niche."""

    value: Reward
    tasks: int = Field(default=0, ge=0)
    evidence: int = Field(default=0, ge=0)  # tasks since the estimate last reopened
    rise: float = 0  # running sums of surprise, which reveal drift
    fall: float = 0


class Profile(Data):
    niches: dict[str, Competence] = Field(default_factory=dict)
    remodelled: float = 0  # tasks submitted before then say nothing of its present model


class Synergy(Data):
    """Two agents in one niche."""

    value: Reward
    tasks: int = 0


class PathRecord(Data):
    """The latest rewards in one niche from asking a model, and from recall."""

    asked: tuple[Reward, ...] = ()
    recalled: tuple[Reward, ...] = ()
    blind: bool = False  # lately there was no reference, so recall is known only by using it


class LeadLearnRecord(Data):
    """A record of LeadLearn's bank."""

    niche: str
    prompt: str
    team_profile: tuple[Reward, ...]  # each member's competence in the niche
    structure: str
    reward: Reward
    tokens: int
    reflection: str = ""
    source: TaskRef | None = None


class Lesson(Data):
    id: str = Field(pattern=r"^[ecpia][0-9a-f]{16}$")
    kind: LessonKind
    niche: str | None  # None: it holds across niches
    text: str = ""
    case: Case | None = None
    source: Source
    record: Record = Record()

    @property
    def about(self) -> str:
        """The text that is embedded."""
        return self.case.prompt if self.case else self.text


class Bucket(Data):
    """What one agent holds for one niche, oldest first."""

    lessons: tuple[str, ...] = ()


class Baseline(Data):
    """What a niche's tasks have lately earned from the models."""

    reward: Reward = 0
    tasks: int = 0
