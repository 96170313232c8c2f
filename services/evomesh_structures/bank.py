"""The pool's one bank of precedents. Ids sort by age, and a record never changes under its id."""

import time

from redis.asyncio.client import Pipeline

from evomesh.data import Data
from evomesh.embeddings.index import VectorIndex
from evomesh.messages.learning import Graded
from evomesh.records import LeadLearnRecord, Vector
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh.storage.tables import BANK, BANK_VECTORS


class Banked(Data):
    id: str
    revision: int


class Bank:
    def __init__(self, service: Service) -> None:
        self._redis = service.redis
        self._marks = service.open_marks(store.LEADLEARN, "banked", Banked)
        self._size = service.settings.leadlearn.bank_size
        self._index = VectorIndex(service, BANK_VECTORS, self._prompts)
        self._known: dict[str, LeadLearnRecord] = {}

    async def precedents(self) -> dict[str, LeadLearnRecord]:
        """Oldest first."""
        ids, known = await BANK.fields(self._redis), self._known
        known = known | await BANK.some(self._redis, (one for one in ids if one not in known))
        self._known = {one: known[one] for one in ids if one in known}
        return self._known

    async def most_similar(self, vector: Vector) -> list[LeadLearnRecord]:
        precedents = await self.precedents()
        return [precedents[one] for one, _ in await self._index.nearest(vector, list(precedents))]

    async def wants(self, graded: Graded) -> bool:
        return _is_due(
            (await self._marks.read(self._redis, graded.answered.spec.key)).value, graded
        )

    async def add(self, graded: Graded, precedent: LeadLearnRecord, vector: Vector) -> None:
        """A later grade of the same task takes the earlier one's place."""

        async def change(transaction: Pipeline) -> None:
            mark = await self._marks.read(transaction, graded.answered.spec.key)
            earlier = mark.value
            if not _is_due(earlier, graded):
                return
            ids = await BANK.fields(transaction)
            # By the clock, since an id that a rollback has freed may still be in a cache.
            new_id = f"{max(time.time_ns(), int(ids[-1]) + 1 if ids else 0):020}"
            others = [one for one in ids if not (earlier and one == earlier.id)]
            kept = [*others, new_id][-self._size :]
            store.begin_writes(transaction)
            mark.write(transaction, Banked(id=new_id, revision=graded.revision))
            BANK.put(transaction, {new_id: precedent})
            BANK_VECTORS.put(transaction, {new_id: vector})
            for table in (BANK, BANK_VECTORS):
                table.remove(transaction, set(ids) - set(kept))

        await store.transact(self._redis, change, BANK.key, self._marks.history_key)

    async def _prompts(self, ids: list[str]) -> dict[str, str]:
        return {one: p.prompt for one, p in (await BANK.some(self._redis, ids)).items()}


def _is_due(earlier: Banked | None, graded: Graded) -> bool:
    return graded.revision > earlier.revision if earlier else graded.counts
