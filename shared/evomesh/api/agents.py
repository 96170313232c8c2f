"""What the HTTP API shows of agents."""

from typing import Annotated, Literal, get_args

from pydantic import Field, StringConstraints

from evomesh.data import Data

AgentId = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]{1,32}$")]  # a token of a subject
State = Literal["active", "isolated", "probation", "retired"]
FaultKind = Literal["errors", "hangs", "malformed", "wrong"]
Role = Literal["manager", "executor", "reviewer"]
ROLES: tuple[Role, ...] = get_args(Role)
Operator = Literal[
    "found", "fork", "merge", "prune", "genesis", "specialize", "remodel", "dismiss", "retire"
]


class Milestone(Data):
    operator: Operator
    at_task: int  # how many tasks had been graded
    niche: str | None = None
    # Whose niche that is, unless it is the default tenant's.
    tenant: str | None = Field(default=None, exclude_if=lambda name: name is None)
    other: AgentId | None = None  # the parent of a fork, or the other side of a merge


class AgentView(Data):
    id: str
    model: str
    method: str | None = None
    state: State
    role: Role
    competence: dict[str, float]
    tasks: dict[str, int]
    lessons: int | None  # None, as is the next, while memory is down
    experiences: int | None
    reason: str | None  # why it is isolated
    recovers: bool = False  # it is isolated, and a probation can restore it
    persona: str
    lineage: tuple[Milestone, ...]
