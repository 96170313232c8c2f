"""Every agent's buckets for some niches, edited together and saved in one transaction."""

from collections.abc import Callable, Collection, Iterable
from typing import Self

from redis.asyncio.client import Pipeline

from evomesh.records import Bucket, Lesson, Vector
from evomesh.storage.tables import BUCKETS, LESSON_VECTORS, LESSONS, bucket_name, bucket_owner
from evomesh_agents.memory.rules import within_capacity


class Shelves:
    def __init__(self, buckets: dict[str, Bucket], capacity: int | None) -> None:
        self._stored = {name: list(bucket.lessons) for name, bucket in buckets.items()}
        self._buckets = dict(self._stored)
        self._capacity = capacity
        self._lessons: dict[str, Lesson] = {}
        self._vectors: dict[str, Vector] = {}

    @classmethod
    async def load(
        cls, transaction: Pipeline, niches: Collection[str | None] | None, capacity: int | None
    ) -> Self:
        """All holders of a lesson are loaded together, so it is known when the last lets go."""
        names = await BUCKETS.fields(transaction)
        wanted = [name for name in names if niches is None or bucket_owner(name)[1] in niches]
        return cls(await BUCKETS.some(transaction, wanted), capacity)

    def held(self, agent: str, niche: str | None) -> list[str]:
        return self._buckets.get(bucket_name(agent, niche), [])

    def all_in(self, niche: str | None) -> list[str]:
        buckets = [ids for name, ids in self._buckets.items() if bucket_owner(name)[1] == niche]
        return list(dict.fromkeys(one for bucket in buckets for one in bucket))

    def holders(self, lesson_id: str) -> list[str]:
        return [bucket_owner(name)[0] for name, ids in self._buckets.items() if lesson_id in ids]

    def niches(self) -> set[str | None]:
        return {bucket_owner(name)[1] for name in self._buckets}

    def niches_of(self, agent: str) -> list[str | None]:
        return [niche for owner, niche in map(bucket_owner, self._buckets) if owner == agent]

    def keep(self, lesson: Lesson, vector: Vector | None = None) -> None:
        """A new or changed lesson. It is saved only if someone holds it."""
        self._lessons[lesson.id] = lesson
        if vector:
            self._vectors[lesson.id] = vector

    def give(self, agent: str, niche: str | None, ids: Iterable[str]) -> None:
        bucket = list(dict.fromkeys([*self.held(agent, niche), *ids]))
        if self._capacity:
            bucket = within_capacity(bucket, self._capacity)
        self._buckets[bucket_name(agent, niche)] = bucket

    def drop(self, doomed: Callable[[str], bool], agent: str | None = None) -> set[str]:
        """From one agent, or from all."""
        dropped = set()
        for name, bucket in self._buckets.items():
            if agent in (None, bucket_owner(name)[0]) and (gone := set(filter(doomed, bucket))):
                self._buckets[name] = [one for one in bucket if one not in gone]
                dropped |= gone
        return dropped

    def save(self, transaction: Pipeline) -> None:
        changed = {
            name: ids for name, ids in self._buckets.items() if ids != self._stored.get(name)
        }
        BUCKETS.put(
            transaction, {n: Bucket(lessons=tuple(ids)) for n, ids in changed.items() if ids}
        )
        BUCKETS.remove(transaction, (name for name, ids in changed.items() if not ids))
        held = set().union(*self._buckets.values())
        LESSONS.put(transaction, {one: new for one, new in self._lessons.items() if one in held})
        LESSON_VECTORS.put(transaction, {one: v for one, v in self._vectors.items() if one in held})
        orphans = set().union(*self._stored.values()) - held
        LESSONS.remove(transaction, orphans)
        LESSON_VECTORS.remove(transaction, orphans)
