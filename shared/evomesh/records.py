"""The roster and the folded numbers, as they are stored. A change here is a change of format."""

from typing import Annotated, Self

from pydantic import Field

from evomesh.api.agents import AgentId, FaultKind, Milestone, Operator, Role, State
from evomesh.data import Data
from evomesh.job_record import JobRecord
from evomesh.stats.paired import Gain

DEFAULT_TENANT = "default"
Reward = Annotated[float, Field(ge=0, le=1)]


class Vector(Data):
    model: str
    data: str = Field(pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$")


class TaskRef(Data):
    """The task that some text was made from, so that `forget` finds it at any age."""

    task: str
    case: str | None = None  # its uid


class NicheCentre(Data):
    """What places a task in a niche."""

    centre: Vector
    weight: float  # the length of the sum that the centre is the direction of
    tasks: int
    shapes: tuple[str, ...] = ()  # digests of the choices or schemas seen in it lately
    missing_forms: tuple[str, ...] = ()  # those of them that cases of format 1 still lack
    named: bool


class Agent(Data):
    id: AgentId
    model: str
    method: str | None = None  # its own, wherever that suits the task
    persona: str = ""
    persona_sources: tuple[TaskRef, ...] = ()  # of the examples that it was written from
    specialty: str | None = None
    tenant: str = DEFAULT_TENANT  # whose persona and specialty those are; no other is shown them
    lineage: tuple[Milestone, ...] = ()

    def without_persona(self) -> Self:
        return self.replace(persona="", persona_sources=(), specialty=None, tenant=DEFAULT_TENANT)


class Operation(Data):
    """One change of the roster. Each of its steps can be repeated."""

    id: str
    operator: Operator
    agent: AgentId  # who is born, changed or removed; in a merge, who stays
    other: AgentId | None = None
    niche: str | None = None
    tenant: str = DEFAULT_TENANT  # whose grades called for it


class LifecycleState(Data):
    """What lifecycle keeps between its rounds."""

    plan: dict[str, int] = Field(default_factory=dict)  # model name: how many founders
    models: dict[str, str] = Field(default_factory=dict)  # model name: what its endpoint serves
    born: int = 0
    graded: int = 0
    niches: tuple[str, ...] = ()  # those that a round has already considered
    tenants_niches: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # the other tenants'
    pending: tuple[Operation, ...] = ()
    weak_rounds: dict[str, int] = Field(default_factory=dict)  # by agent, in a row

    def niches_of(self, tenant: str) -> tuple[str, ...]:
        return self.niches if tenant == DEFAULT_TENANT else self.tenants_niches.get(tenant, ())

    def with_niches(self, tenant: str, niches: tuple[str, ...]) -> Self:
        if tenant == DEFAULT_TENANT:
            return self.replace(niches=niches)
        return self.replace(tenants_niches=self.tenants_niches | {tenant: niches})


class Isolation(Data):
    """meta_sag's grounds for an isolation. The operator's has none, and so no probation."""

    fault: FaultKind
    reason: str
    since: float  # when the agent last did well
    strikes: int = 0  # probations that it has failed
    next_try: float
    drill: bool = False
    whole_model: bool = False  # the verdict was on its endpoint, and another model bore it out


class AgentStatus(Data):
    """What meta_sag has decided about an agent that it has admitted to the bus."""

    state: State = "active"
    role: Role = "executor"
    cut: bool = False  # isolated at once: even running tasks have lost its edges
    suspended: bool = False  # it takes no seat while it is being examined
    doubted: bool = False  # it is suspended, and its model has already failed a spot check
    delegates: tuple[AgentId, ...] = ()  # its secondary managers
    isolation: Isolation | None = None

    @property
    def takes_work(self) -> bool:
        return self.state == "active" and not self.suspended

    @property
    def is_cut_as_wrong(self) -> bool:
        grounds = self.isolation
        return grounds is not None and grounds.fault == "wrong" and not grounds.drill


class Competence(Data):
    """One agent in one niche."""

    value: Reward
    tasks: int = Field(default=0, ge=0)
    evidence: int = Field(default=0, ge=0)  # tasks since the estimate last reopened
    rise: float = 0  # running sums of surprise, which reveal drift
    fall: float = 0


class Profile(Data):
    """One agent in all niches."""

    niches: dict[str, Competence] = Field(default_factory=dict)


class Synergy(Data):
    """Two agents in one niche."""

    value: Reward
    tasks: int = 0


class LeadLearnRecord(Data):
    """A record of LeadLearn's bank."""

    structure: str
    reward: Reward
    tokens: int
    team_profile: tuple[Reward, ...]  # each member's competence in the niche
    reflection: str = ""


class NicheRecord(Data):
    """Every number that is learned about one niche: a fold over its history."""

    niche: str = ""
    position: int = 0  # of the last event that it holds
    graded: int = 0
    competence: dict[str, Competence] = Field(default_factory=dict)  # by agent
    synergy: dict[str, Synergy] = Field(default_factory=dict)  # by `pair_name`
    recent: dict[str, tuple[Reward, ...]] = Field(default_factory=dict)  # by agent
    leads: dict[str, Gain] = Field(default_factory=dict)  # by agent, over its teammates
    jobs: dict[str, JobRecord] = Field(default_factory=dict)
    # By agent. Tasks submitted before then say nothing of its present model.
    remodelled: dict[str, float] = Field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not (self.graded or self.competence)


class Roster(Data):
    """The agents, as a snapshot or an export holds them."""

    agents: dict[str, Agent]
    departed: dict[str, Agent] = Field(default_factory=dict)
    state: LifecycleState = LifecycleState()
    statuses: dict[str, AgentStatus] = Field(default_factory=dict)


def pair_name(one: str, other: str) -> str:
    return ":".join(sorted((one, other)))


def qualified_id(tenant: str, task_id: str) -> str:
    """Gives a name for a task that no other tenant's task has."""
    return task_id if tenant == DEFAULT_TENANT else f"{tenant}/{task_id}"
