"""Holding edges for the length of a conversation.

The holder writes its lease and reads the edges on offer in one transaction. Before meta_sag
removes an edge, it withdraws the offer and reads the leases in one transaction. Whichever comes
second sees the other, so no edge is removed under a holder that believes it has it.
"""

import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from itertools import compress

from redis.asyncio import Redis

from evomesh.api.graph import Edge
from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES, outlast_outages
from evomesh.messages.graph import Lease, Started
from evomesh.runtime.batching import Batcher
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh.storage.pool import OFFERED_KEY
from evomesh.storage.tables import AGENT_STATUSES

HOLDERS = (store.TEAM_LEASES, store.DREAM_LEASES)
GRADING_SECONDS = 30  # for which a task still shows as running once its lease has ended


class LeaseRefused(Exception):
    """The lease was refused, since a member is no longer eligible."""


@dataclass(frozen=True)
class _Change:
    task: str
    lease: Lease
    is_release: bool = False


@dataclass(frozen=True)
class _Offer:
    """What stood when a lease was stored."""

    members: set[str]  # that take work
    edges: set[Edge]


def edge_name(edge: Edge) -> str:
    return ".".join(edge)


def held_by(holder: store.Prefix) -> store.Table[Lease]:
    return store.Table(holder, "held", Lease)


def last_used_key(holder: store.Prefix) -> str:
    return holder.key("last-used")


async def read_started(redis: Redis, task: str) -> Started | None:
    """Reads which team has the task, or had it a moment ago."""
    lease = await held_by(store.TEAM_LEASES).get(redis, task)
    if lease and lease.expires > time.time():
        return lease.started
    return await store.read_one(redis, _ended_key(task), Started)


def _ended_key(task: str) -> str:
    return store.TRACES.key("started", task)


class Leases:
    def __init__(self, service: Service, holder: store.Prefix) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._table = held_by(holder)
        self._last_used = last_used_key(holder)
        self._idle_seconds = service.settings.edge_idle_seconds
        self._write = Batcher(self._write_together)
        service.every(60, self._sweep)

    async def _sweep(self) -> None:
        """Takes away what has expired, as a lease does when its holder dies."""
        now = time.time()
        await self._redis.zremrangebyscore(self._last_used, 0, now - self._idle_seconds)
        for task_id, lease in (await self._table.all(self._redis)).items():
            if lease.expires < now:
                await self._redis.hdel(self._table.key, task_id)

    @contextlib.asynccontextmanager
    async def hold(self, task_id: str, lease: Lease) -> AsyncIterator[None]:
        try:
            await self._take(_Change(task_id, lease))
            yield
        except BaseException:
            with contextlib.suppress(*OUTAGES):  # the next try takes its place, or it expires
                await self._write(_Change(task_id, lease.replace(started=None), is_release=True))
            raise
        await outlast_outages(lambda: self._write(_Change(task_id, lease, is_release=True)))

    async def _take(self, change: _Change) -> None:
        lease, offer = change.lease, await self._write(change)
        if not offer.members.issuperset(lease.members):
            raise LeaseRefused
        if not offer.edges.issuperset(lease.edges):
            grant = await self._bus.ask(subjects.LEASE, lease, seconds=10)
            if not grant.granted:
                raise LeaseRefused

    async def _write_together(self, changes: Sequence[_Change]) -> list[_Offer]:
        latest = {change.task: change for change in changes}.values()
        taken = {change.task: change.lease for change in latest if not change.is_release}
        released = {change.task: change.lease for change in latest if change.is_release}
        members = list({member for change in changes for member in change.lease.members})
        edges = list({edge for change in changes for edge in change.lease.edges})
        async with self._redis.pipeline() as transaction:
            transaction.hmget(AGENT_STATUSES.key, members)
            transaction.smismember(OFFERED_KEY, [*map(edge_name, edges), ""])  # it needs a name
            self._table.put(transaction, taken)
            self._table.remove(transaction, released)
            if used := [edge_name(edge) for lease in released.values() for edge in lease.edges]:
                transaction.zadd(self._last_used, dict.fromkeys(used, time.time()))
            for task, lease in released.items():
                if lease.started:
                    transaction.set(
                        _ended_key(task), lease.started.model_dump_json(), GRADING_SECONDS
                    )
            statuses, offered, *_ = await transaction.execute()
        able = (status and AGENT_STATUSES.parse(status).takes_work for status in statuses)
        return [_Offer(set(compress(members, able)), set(compress(edges, offered)))] * len(changes)
