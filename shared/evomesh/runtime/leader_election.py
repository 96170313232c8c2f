"""Lifecycle and meta_sag act one replica at a time, and the others stand by.

A lapsed heartbeat lets a standby take the term. Safety does not rest on that clock: Redis takes a
leader's writes only while the term is still its own.
"""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import AsyncIterator

from evomesh.bus.consumer import OUTAGES
from evomesh.identities import LIFECYCLE, META_SAG
from evomesh.storage import store
from evomesh.storage.client import PipeliningRedis

ELECTION_PREFIXES = {LIFECYCLE: store.ROSTER, META_SAG: store.GRAPH}
LAPSE_SECONDS = 4

log = logging.getLogger(__name__)


class LeaderElection:
    def __init__(self, redis: PipeliningRedis, prefix: store.Prefix) -> None:
        self._redis = redis
        self._term, self._heartbeat = prefix.key("term"), prefix.key("heartbeat")
        self._me = secrets.token_hex(8)

    async def take(self) -> None:
        while True:
            with contextlib.suppress(*OUTAGES):
                writes = self._redis.pipeline()
                writes.set(self._term, self._me)
                writes.set(self._heartbeat, self._me, ex=LAPSE_SECONDS)
                if await store.execute_if(self._redis, writes, self._heartbeat, None):
                    self._redis.fence = (self._term, self._me)
                    return
            await asyncio.sleep(0.25)

    async def keep(self) -> None:
        """Returns when another replica has taken over."""
        while True:
            await asyncio.sleep(LAPSE_SECONDS / 4)
            with contextlib.suppress(*OUTAGES):
                if await self._redis.get_unfenced(self._term) != self._me:
                    log.warning("Another replica has taken over")
                    return
                await self._redis.set(self._heartbeat, self._me, ex=LAPSE_SECONDS)

    async def give_up(self) -> None:
        with contextlib.suppress(*OUTAGES):
            async with asyncio.timeout(1):
                await self._redis.delete(self._heartbeat)


@contextlib.asynccontextmanager
async def lead(redis: PipeliningRedis, service: str) -> AsyncIterator[LeaderElection]:
    leadership = LeaderElection(redis, ELECTION_PREFIXES[service])
    await leadership.take()
    try:
        yield leadership
    finally:
        await leadership.give_up()
