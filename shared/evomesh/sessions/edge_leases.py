"""Holding edges for the length of a conversation.

The holder writes its lease and reads the edges on offer in one transaction. Before meta_sag
removes an edge, it withdraws the offer and reads the leases in one transaction. Whichever comes
second sees the other, so no edge is removed under a holder that believes it has it.
"""

import contextlib
import time
from collections.abc import AsyncIterator

from evomesh.api.graph import Edge
from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES, outlast_outages
from evomesh.messages.graph import Lease
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh.storage.pool import OFFERED_KEY
from evomesh.storage.tables import AGENT_STATUSES

HOLDERS = (store.TEAM_LEASES, store.DREAM_LEASES)


class LeaseRefused(Exception):
    """The lease was refused, since a member is no longer eligible."""


def edge_name(edge: Edge) -> str:
    return ".".join(edge)


def held_key(holder: store.Prefix) -> str:
    return holder.key("held")


def last_used_key(holder: store.Prefix) -> str:
    return holder.key("last-used")


class Leases:
    def __init__(self, service: Service, holder: store.Prefix) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._held = held_key(holder)
        self._last_used = last_used_key(holder)
        self._idle_seconds = service.settings.edge_idle_seconds
        service.every(60, self._sweep)

    async def _sweep(self) -> None:
        """Takes away what has expired, as a lease does when its holder dies."""
        now = time.time()
        await self._redis.zremrangebyscore(self._last_used, 0, now - self._idle_seconds)
        for task_id, stored in (await self._redis.hgetall(self._held)).items():
            if Lease.model_validate_json(stored).expires < now:
                await self._redis.hdel(self._held, task_id)

    @contextlib.asynccontextmanager
    async def hold(self, task_id: str, lease: Lease) -> AsyncIterator[None]:
        try:
            await self._take(task_id, lease)
            yield
        except BaseException:
            with contextlib.suppress(*OUTAGES):  # the next try takes its place, or it expires
                await self._release(task_id, lease)
            raise
        await outlast_outages(lambda: self._release(task_id, lease))

    async def _release(self, task_id: str, lease: Lease) -> None:
        async with self._redis.pipeline() as transaction:
            transaction.hdel(self._held, task_id)
            if lease.edges:
                transaction.zadd(
                    self._last_used, dict.fromkeys(map(edge_name, lease.edges), time.time())
                )
            await transaction.execute()

    async def _take(self, task_id: str, lease: Lease) -> None:
        async with self._redis.pipeline() as transaction:
            transaction.hset(self._held, task_id, lease.model_dump_json())
            transaction.hmget(AGENT_STATUSES.key, lease.members)
            if lease.edges:
                transaction.smismember(OFFERED_KEY, list(map(edge_name, lease.edges)))
            _, statuses, *offered = await transaction.execute()
        if not all(s and AGENT_STATUSES.parse(s).takes_work for s in statuses):
            raise LeaseRefused
        if not all(map(all, offered)):
            grant = await self._bus.ask(subjects.LEASE, lease, seconds=10)
            if not grant.granted:
                raise LeaseRefused
