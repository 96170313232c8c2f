"""What a structure is, and what its protocol may do from one member's seat."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Protocol, TypeVar

from pydantic import BaseModel

from evomesh.answers.spec.form import AnswerForm
from evomesh.api.graph import Edge
from evomesh.messages.agent import Note
from evomesh.messages.work import Team
from evomesh.prompts import Prompts

Reply = TypeVar("Reply", bound=BaseModel)

prompts = Prompts("evomesh.structures")


class Seat(Protocol):
    """What one member can do. No method fails or outlasts the task: one that cannot go on abstains.

    The model always sees the task. `shown` follows it, and is shortened if the prompt is too long.
    """

    me: str
    anchor: str
    others: Team
    place: int  # in the team; the anchor's is 0
    stops: dict[str, tuple[int, ...]]  # of a cascade, as in `Plan`
    rounds: int
    form: AnswerForm

    async def solve(self) -> Note:
        """Answers the task alone."""

    async def revise(self, request: str, shown: Sequence[str]) -> Note:
        """Answers the task in the light of what is shown."""

    async def write(self, request: str) -> Note:
        """Asks the model for free text."""

    async def ask(self, request: str, shown: Sequence[str], reply: type[Reply]) -> Reply | None:
        """Asks the model for a structured reply."""

    async def send(self, note: Note, *receivers: str) -> None: ...

    async def receive(self, sender: str) -> Note:
        """Gives the sender's next note, or an empty one if none will come."""

    def remark(self, text: str) -> None:
        """Tells the trace why the protocol went the way that it did."""


@dataclass(frozen=True)
class Structure:
    name: str
    summary: str  # what the anchor reads when it chooses
    roles: tuple[str, str, str]  # of the anchor, the complement and the scout
    edges: Callable[[Team], list[Edge]]
    # Every member runs it. What the anchor returns is the team's answer.
    protocol: Callable[[Seat], Awaitable[str | None]]


def toward_anchor(team: Team) -> list[Edge]:
    return [(member, team[0]) for member in team[1:]]


def through_anchor(team: Team) -> list[Edge]:
    return [edge for edge in permutations(team, 2) if team[0] in edge]


def all_pairs(team: Team) -> list[Edge]:
    return list(permutations(team, 2))
