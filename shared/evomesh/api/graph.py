"""What the HTTP API shows of the graph and of meta_sag's decisions."""

import time
from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema

from evomesh.api.agents import AgentId, FaultKind
from evomesh.data import Data

# Described as a plain array, since many OpenAPI tools cannot read a tuple's schema.
Edge = Annotated[tuple[str, str], WithJsonSchema({"type": "array", "items": {"type": "string"}})]


class Topology(Data):
    generation: int
    edges: tuple[Edge, ...]
    tools: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # agent: its tool servers


Trigger = Literal[
    "fault",
    "drift",
    "probation",
    "backlog",
    "blocked",
    "new agent",
    "periodic",
    "operator",
    "lease",
    "roster",
    "release",
]


class Change(Data):
    """One typed operation on the graph."""

    op: Literal[
        "add_edge",
        "drop_edge",
        "set_role",
        "move_work",
        "isolate",
        "probation",
        "restore",
        "admit",
        "retire",
    ]
    agent: str
    to: str = ""  # an edge's receiver, the agent that takes the work, or the role

    def __str__(self) -> str:
        return " ".join(filter(None, (self.op, self.agent, self.to)))


class Rejection(Data):
    changes: tuple[Change, ...]
    errors: tuple[str, ...]


class Decision(Data):
    time: float = Field(default_factory=time.time)
    generation: int = 0
    trigger: Trigger
    proposer: Literal["model", "rules", "operator"]
    evidence: dict[str, str] = Field(default_factory=dict)  # by agent
    changes: tuple[Change, ...]
    rejections: tuple[Rejection, ...] = ()
    enforced_ms: float = 0

    def concerns(self, agent: str) -> bool:
        return any(agent in (change.agent, change.to) for change in self.changes)


class InjectedFault(Data):
    """Makes an agent faulty in a drill's tasks, and in no others."""

    fault: FaultKind | None
    seconds: float = Field(default=300, gt=0, le=3600)


class Probe(Data):
    """Has an agent publish to another, to see whether the broker lets it."""

    receiver: AgentId


class TopologyView(Topology):
    history: tuple[Decision, ...]  # the latest decisions, oldest first


class ProbeResult(Data):
    refused: bool
