"""The marks that make a task count once, and how they follow a rollback.

There are too many to put in a snapshot. So each is numbered as it is written, in the transaction
that has its effect, and a snapshot holds only the numbers reached. A rollback restores those and
starts a new branch. A mark past its branch's number is then as if it had never been written, and
is there again if the rollback is undone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from pydantic import Field, TypeAdapter
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from evomesh.config.limits import DAY_SECONDS
from evomesh.data import Data
from evomesh.storage import store

D = TypeVar("D", bound=Data)
MARKED = (store.COMPETENCE, store.LEADLEARN, store.MEMORY, store.ROSTER)
MOST_VERSIONS = 20
RENEWAL_SECONDS = DAY_SECONDS / 4  # a mark outlasts the time for feedback by a day


class MarkKeys(Data):
    """What one task's marks may be stored under."""

    keys: tuple[str, ...]


HELD_MARKS = store.Table(store.CONTROL, "held-marks", MarkKeys)  # for feedback that a freeze holds


class History(Data):
    """Which of one service's marks its tables stand for."""

    branch: str = ""
    reached: dict[str, int] = Field(default_factory=dict)  # by branch


class Version(Data, Generic[D]):
    branch: str
    number: int
    value: D


def history_key(prefix: store.Prefix) -> str:
    return prefix.key("history")


class Marks(Generic[D]):
    def __init__(self, prefix: store.Prefix, name: str, kind: type[D], seconds: int) -> None:
        """Whoever writes one watches `history_key`, or is its service's only writer."""
        self.history_key = history_key(prefix)
        self.seconds = seconds
        self._prefix, self._name, self._kind = prefix, name, kind

    @cached_property
    def codec(self) -> TypeAdapter[list[Version[D]]]:
        return TypeAdapter(list[Version[self._kind]])  # type: ignore[name-defined]

    async def renew_held(self, redis: Redis) -> None:
        """Feedback waits for the thaw, however long, and must then find the marks it amends."""
        for held in (await HELD_MARKS.all(redis)).values():
            for task_key in held.keys:
                await redis.expire(self._prefix.key(self._name, task_key), self.seconds)

    async def read(self, redis: Redis, task_key: str) -> "Mark[D]":
        key = self._prefix.key(self._name, task_key)
        versions, history = await redis.mget(key, self.history_key)
        return Mark(
            self,
            key,
            self.codec.validate_json(versions) if versions else [],
            History.model_validate_json(history) if history else History(),
        )


@dataclass(frozen=True)
class Mark(Generic[D]):
    marks: Marks[D]
    key: str
    versions: list[Version[D]]
    history: History

    @property
    def value(self) -> D | None:
        reached, newest_first = self.history.reached, reversed(self.versions)
        return next((v.value for v in newest_first if v.number <= reached.get(v.branch, 0)), None)

    def write(self, transaction: Pipeline, value: D) -> None:
        branch, reached = self.history.branch, self.history.reached
        number = reached.get(branch, 0) + 1
        versions = [*self.versions, Version(branch=branch, number=number, value=value)]
        stored = self.marks.codec.dump_json(versions[-MOST_VERSIONS:], serialize_as_any=True)
        transaction.set(self.key, stored, ex=self.marks.seconds)
        history = self.history.replace(reached=reached | {branch: number})
        transaction.set(self.marks.history_key, history.model_dump_json())
