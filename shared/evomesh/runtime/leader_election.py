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
from evomesh.storage.client import FencedRedis

ELECTION_PREFIXES = {LIFECYCLE: store.ROSTER, META_SAG: store.GRAPH}
LAPSE_SECONDS = 4
# The keys are the term and the heartbeat; the arguments, this replica and the lapse.
_TAKE = """
if not redis.call('SET', KEYS[2], ARGV[1], 'NX', 'EX', ARGV[2]) then return 0 end
return redis.call('SET', KEYS[1], ARGV[1])
"""
_RENEW = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('SET', KEYS[2], ARGV[1], 'EX', ARGV[2])
"""

log = logging.getLogger(__name__)


class LeaderElection:
    def __init__(self, redis: FencedRedis, prefix: store.Prefix) -> None:
        self._redis = redis
        self._term, self._heartbeat = prefix.key("term"), prefix.key("heartbeat")
        self._me = secrets.token_hex(8)

    async def take(self) -> tuple[str, str]:
        """Waits for the term, and gives its key and value."""
        while True:
            with contextlib.suppress(*OUTAGES):
                if await self._run(_TAKE):
                    return self._term, self._me
            await asyncio.sleep(0.25)

    async def keep(self) -> None:
        """Renews the term, and returns when another replica has taken over."""
        while True:
            await asyncio.sleep(LAPSE_SECONDS / 3)
            with contextlib.suppress(*OUTAGES):
                if not await self._run(_RENEW):
                    log.warning("Another replica has taken over")
                    return

    async def give_up(self) -> None:
        with contextlib.suppress(*OUTAGES):
            async with asyncio.timeout(1):
                await self._redis.delete(self._heartbeat)

    async def _run(self, script: str) -> bool:
        words = (self._term, self._heartbeat, self._me, LAPSE_SECONDS)
        return bool(await self._redis.unfenced("EVAL", script, 2, *words))


@contextlib.asynccontextmanager
async def lead(redis: FencedRedis, service: str) -> AsyncIterator[LeaderElection]:
    election = LeaderElection(redis, ELECTION_PREFIXES[service])
    redis.fence = await election.take()
    try:
        yield election
    finally:
        await election.give_up()


@contextlib.asynccontextmanager
async def take_turn(redis: FencedRedis, prefix: store.Prefix) -> AsyncIterator[None]:
    """Keeps other replicas out of one piece of work. It fences nothing, so the rest goes on."""
    election = LeaderElection(redis, prefix)
    await election.take()
    renewing = asyncio.create_task(election.keep())
    try:
        yield
    finally:
        if renewing.cancel():  # or else the turn is another's by now
            await election.give_up()
