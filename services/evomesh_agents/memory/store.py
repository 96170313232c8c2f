"""The memories in Redis, and the one way to change them."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from redis.asyncio.client import Pipeline

from evomesh.admin.marks import Mark
from evomesh.data import Data
from evomesh.embeddings.index import VectorIndex
from evomesh.records import Baseline, Lesson, Vector
from evomesh.runtime.service import Service
from evomesh.storage import store, tables
from evomesh_agents.memory.choice_names import ChoiceNames
from evomesh_agents.memory.shelves import Shelves

T = TypeVar("T")
EDITS_KEY = store.MEMORY.key("edits")  # watched, so that hosts take turns


class Taught(Data):
    """How far a task has been learned from."""

    version: tuple[int, int]  # its run, and the revision of its grade
    forgotten: bool = False  # the operator deleted it, so a dream under way must not bring it back


class Counted(Data):
    """What a task has added to its niche's baseline, and to the records of the lessons it used."""

    revision: int
    reward: float
    earned: dict[str, float]  # by lesson


@dataclass
class Change:
    shelves: Shelves
    marks: list[tuple[Mark[Any], Data]] = field(default_factory=list)
    baselines: dict[str, Baseline] = field(default_factory=dict)


class MemoryStore:
    def __init__(self, service: Service) -> None:
        self.redis = service.redis
        self.rules = service.settings.memory
        self.paper = service.settings.paper
        self.index = VectorIndex(service, tables.LESSON_VECTORS, self._texts)
        self.names = ChoiceNames(service)
        self.taught = service.open_marks(store.MEMORY, "taught", Taught)  # by origin
        self.counted = service.open_marks(store.MEMORY, "counted", Counted)
        self.turn = asyncio.Lock()

    async def edit(
        self, niches: Collection[str | None] | None, edit: Callable[[Change], Awaitable[T]]
    ) -> T:
        """`niches` None: all of them."""

        async def attempt(transaction: Pipeline) -> T:
            capacity = None if self.paper else self.rules.capacity
            change = Change(await Shelves.load(transaction, niches, capacity))
            outcome = await edit(change)
            store.begin_writes(transaction)
            change.shelves.save(transaction)
            for mark, value in change.marks:
                mark.write(transaction, value)
            transaction.incr(EDITS_KEY)
            tables.BASELINES.put(transaction, change.baselines)
            return outcome

        watched = (tables.BUCKETS.key, EDITS_KEY, self.taught.history_key)
        async with self.turn:
            return await store.transact(self.redis, attempt, *watched)

    async def near_duplicates(self, vector: Vector, ids: Sequence[str]) -> Mapping[str, Lesson]:
        nearest = await self.index.nearest(vector, ids)
        close = [one for one, cosine in nearest if cosine >= self.rules.duplicate_cosine]
        return await tables.LESSONS.some(self.redis, close)

    async def _texts(self, ids: list[str]) -> dict[str, str]:
        lessons = await tables.LESSONS.some(self.redis, ids)
        return {one: lesson.about for one, lesson in lessons.items()}
