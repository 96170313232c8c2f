"""The tables of format 1, as far as they are still needed."""

from typing import Literal

from pydantic import Field

from evomesh.api.lessons import Case, LessonKind, Record
from evomesh.data import Data
from evomesh.records import (
    Agent,
    AgentStatus,
    Competence,
    LeadLearnRecord,
    LifecycleState,
    NicheCentre,
    Reward,
    Synergy,
    TaskRef,
    Vector,
)


class TaggedRef(TaskRef):
    tags: tuple[str, ...] = ()  # digests with no salt


class OldAgent(Agent):
    persona_sources: tuple[TaggedRef, ...] = ()


class Form(Data):
    rewards: dict[str, tuple[Reward, ...]] = Field(default_factory=dict)  # by niche
    weak_rounds: int = 0


class OldProfile(Data):
    niches: dict[str, Competence] = Field(default_factory=dict)
    remodelled: float = 0


class Precedent(LeadLearnRecord):
    niche: str
    prompt: str
    source: TaggedRef | None = None


class OldSource(Data):
    task: str | None = None  # None: the operator added it
    tags: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    dreamt: bool = False
    time: float


class OldLesson(Data):
    id: str = Field(pattern=r"^[ecpia][0-9a-f]{16}$")
    kind: LessonKind
    niche: str | None
    text: str = ""
    case: Case | None = None
    source: OldSource
    record: Record = Record()

    @property
    def is_bare_case(self) -> bool:
        return self.kind in ("experience", "correction")


class Bucket(Data):
    lessons: tuple[str, ...] = ()


class Baseline(Data):
    tasks: int = 0


class Tables(Data):
    """Each alias is the table's key in Redis."""

    niches: dict[str, NicheCentre] = Field(alias="niche:all")
    agents: dict[str, OldAgent] = Field(alias="roster:agents")
    departed: dict[str, OldAgent] = Field(alias="roster:departed")
    ledger: dict[str, LifecycleState] = Field(alias="roster:ledger")
    forms: dict[str, Form] = Field(alias="roster:forms")
    standings: dict[str, AgentStatus] = Field(alias="graph:standings")
    profiles: dict[str, OldProfile] = Field(alias="competence:profiles")
    synergies: dict[str, Synergy] = Field(alias="competence:synergies")  # by "one:other:niche"
    bank: dict[str, Precedent] = Field(alias="leadlearn:bank")  # its keys sort by age
    bank_vectors: dict[str, Vector] = Field(alias="leadlearn:vectors")
    lessons: dict[str, OldLesson] = Field(alias="memory:lessons")
    lesson_vectors: dict[str, Vector] = Field(alias="memory:vectors")
    buckets: dict[str, Bucket] = Field(alias="memory:buckets")  # by "agent:niche"
    baselines: dict[str, Baseline] = Field(alias="memory:baselines")


class OldHistory(Data):
    """How many of a service's marks, on each branch that a rollback began, its tables hold."""

    reached: dict[str, int] = Field(default_factory=dict)


class Archive(Data):
    evomesh_export: Literal[1] = 1
    tables: Tables
    histories: dict[str, OldHistory] = Field(default_factory=dict)  # by prefix; none in an export
