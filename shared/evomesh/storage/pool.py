"""Who is in the pool now, as the services that decide it have recorded."""

import time
from collections.abc import Container

from redis.asyncio import Redis

from evomesh.api.graph import Edge
from evomesh.data import Data
from evomesh.records import Agent
from evomesh.storage import store, tables
from evomesh.storage.store import Table


class Identity(Data):
    public_key: str


# Apart from the roster, because keys belong to one home and the roster can be exported.
IDENTITIES = Table(store.ROSTER, "identities", Identity, cached=True)
TOPOLOGY_KEY = store.GRAPH.key("topology")
OFFERED_KEY = store.GRAPH.key("offered")
HOSTED_KEY = store.HOSTED.key("agents")


async def read_active(redis: Redis, besides: Container[str] = ()) -> dict[str, Agent]:
    """Reads the admitted agents that take work, `besides` those of these models."""
    roster = {a.id: a for a in (await tables.AGENTS.all(redis)).values() if a.model not in besides}
    statuses = await tables.AGENT_STATUSES.some(redis, roster)
    return {agent: roster[agent] for agent in statuses if statuses[agent].takes_work}


async def read_hosted(redis: Redis) -> set[str]:
    """Reads the agents that some host has lately said it runs."""
    return set(map(str, await redis.zrangebyscore(HOSTED_KEY, time.time(), "+inf")))


async def read_edges(redis: Redis) -> set[Edge]:
    """Reads the edges that can be leased without asking meta_sag."""
    names = map(str, await redis.smembers(OFFERED_KEY))
    return {(sender, receiver) for sender, _, receiver in (name.partition(".") for name in names)}


# Leases and expiries are kept apart, or they would soon push every decision out.
DECISIONS_KEY = store.GRAPH.key("decisions")
ROUTINE_KEY = store.GRAPH.key("routine")
HISTORY_LENGTH = 1000
