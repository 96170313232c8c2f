"""Keeps each niche's record equal to a replay of its surviving history."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping

from redis.asyncio.client import Pipeline

from evomesh.bus import subjects
from evomesh.messages.learning import HistoryChange, HistoryQuery, Span
from evomesh.records import DEFAULT_TENANT, NicheRecord
from evomesh.runtime.follower import Advance
from evomesh.runtime.service import Service
from evomesh.storage import tables
from evomesh.storage.cursors import CURSOR_KEYS
from evomesh.storage.tables import NICHE_RECORDS, niche_key
from evomesh_teams.fold import fold

CHECKPOINT_EVERY = 500  # graded tasks
CHECKPOINTS = 40  # in a niche. A change before the oldest folds it again from its start.


class NicheRecords:
    def __init__(self, service: Service) -> None:
        self._redis, self._bus, self._settings = service.redis, service.bus, service.settings
        self._cursor_key = CURSOR_KEYS[service.name]
        self._records: dict[str, NicheRecord] = {}
        self._cursor: int | None = None  # as of which they are held
        self._checkpoints: dict[str, list[NicheRecord]] = defaultdict(list)
        self._lock = asyncio.Lock()
        self.rewrites = 0

    async def of_tenant(self, tenant: str, cursor: int) -> dict[str, NicheRecord]:
        """Gives the records by niche, no older than this cursor."""
        if self._cursor is None or self._cursor < cursor:
            await self._load()
        return tables.of_tenant(self._records, tenant)

    async def advance(self, span: Span) -> Advance:
        async with self._lock:
            if self._cursor != span.after:  # another replica has folded, or a write was lost
                await self._load()
            news = await self._bus.ask(subjects.CHANGES, span, seconds=30)
            earliest: dict[str, int] = {}
            for change in news.changes:
                for key in self._changed_by(change):
                    earliest[key] = min(earliest.get(key, change.position), change.position)
            folded = {key: await self._refold(key, position) for key, position in earliest.items()}
            self.rewrites += any(
                position <= self._records.get(key, NicheRecord()).position
                for key, position in earliest.items()
            )
            self._records, self._cursor = self._records | folded, news.through
        return Advance(news.through, lambda writes: _save(writes, folded))

    async def erase(self, keys: Collection[str]) -> None:
        async with self._lock, self._redis.pipeline() as transaction:
            _remove(transaction, keys)
            await transaction.execute()
            await self._load()
            self.rewrites += 1

    def _changed_by(self, change: HistoryChange) -> list[str]:
        """Lists the records that a change bears on. The default tenant's may bear on all."""
        key = niche_key(change.tenant, change.niche)
        if change.niche:
            return [key]
        return [k for k in self._records if change.tenant == DEFAULT_TENANT or k.startswith(key)]

    async def _load(self) -> None:
        async with self._redis.pipeline() as moment:
            moment.get(self._cursor_key)
            moment.hgetall(NICHE_RECORDS.key)
            cursor, stored = await moment.execute()
        self._records, self._cursor = NICHE_RECORDS.rows(stored), int(cursor or 0)
        self._checkpoints.clear()

    async def _refold(self, key: str, position: int) -> NicheRecord:
        """Folds a niche again, from the latest state that is older than the change."""
        tenant, _, niche = key.partition(":")
        kept = self._checkpoints[key] = [c for c in self._checkpoints[key] if c.position < position]
        present = self._records.get(key)
        record = present if present and present.position < position else None
        record = record or (kept[-1] if kept else NicheRecord(niche=niche))
        more = True
        while more:
            query = HistoryQuery(tenant=tenant, niche=niche, after=record.position)
            history = await self._bus.ask(subjects.HISTORY, query, seconds=30)
            record, more = fold(record, history.entries, self._settings), history.more
            if record.graded >= (kept[-1].graded if kept else 0) + CHECKPOINT_EVERY:
                kept[:] = [*kept, record][-CHECKPOINTS:]
        return record


def _save(writes: Pipeline, folded: Mapping[str, NicheRecord]) -> None:
    """Writes the records, and deletes any of which no grade survives."""
    if kept := {key: one for key, one in folded.items() if not one.is_empty}:
        NICHE_RECORDS.put(writes, kept)
        writes.hset(tables.GRADED_KEY, mapping={key: one.graded for key, one in kept.items()})
    _remove(writes, folded.keys() - kept.keys())


def _remove(writes: Pipeline, keys: Collection[str]) -> None:
    if keys:
        NICHE_RECORDS.remove(writes, keys)
        writes.hdel(tables.GRADED_KEY, *keys)
