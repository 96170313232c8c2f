"""Requests to meta_sag for edges, and the orders of the operator."""

from typing import Literal

from evomesh.api.graph import Edge
from evomesh.api.tasks import TraceEntry
from evomesh.data import Data
from evomesh.messages.work import Team
from evomesh.task import Route


class Started(Data):
    """Which team is working on a task. Its conversation goes to memory when the task ends."""

    team: Team
    path: Route
    structure: str
    entry: TraceEntry


class Lease(Data):
    members: Team
    edges: tuple[Edge, ...]
    expires: float
    started: Started | None = None  # its task shows as running while this is held


class Grant(Data):
    granted: bool


class Order(Data):
    """The operator's order to isolate or restore an agent."""

    agent: str
    action: Literal["isolate", "restore"]
    now: bool = False
