"""Requests to meta_sag for edges, and the orders of the operator."""

from typing import Literal

from evomesh.api.graph import Edge
from evomesh.data import Data
from evomesh.messages.work import Team


class Lease(Data):
    members: Team
    edges: tuple[Edge, ...]
    expires: float


class Grant(Data):
    granted: bool


class Order(Data):
    """The operator's order to isolate or restore an agent."""

    agent: str
    action: Literal["isolate", "restore"]
    now: bool = False
