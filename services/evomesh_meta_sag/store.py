"""The graph, the statuses and the history in Redis, and the leases that others hold there."""

import time
from collections.abc import Collection, Mapping

from redis.asyncio import Redis

from evomesh.api.graph import Decision, Edge, Topology
from evomesh.config.settings import Settings
from evomesh.messages.graph import Lease
from evomesh.records import AgentStatus
from evomesh.sessions.edge_leases import HOLDERS, edge_name, held_by, last_used_key
from evomesh.storage import pool, store
from evomesh.storage.erasing import erased_status, without_quote
from evomesh.storage.pool import DECISIONS_KEY, HISTORY_LENGTH, OFFERED_KEY, ROUTINE_KEY
from evomesh.storage.tables import AGENT_STATUSES
from evomesh_meta_sag.topology.graph import Graph
from evomesh_meta_sag.topology.static import static_edges

ADDED_KEY = last_used_key(store.GRAPH)  # edges that a proposal added, which expire like any other


class GraphStore:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._settings = settings

    async def read(self, edges: Collection[Edge], withdrawing: Collection[Edge] = ()) -> Graph:
        """Reads the graph, and withdraws these edges, so a holder that wants one has to ask."""
        now = time.time()
        async with self._redis.pipeline() as transaction:
            transaction.hgetall(AGENT_STATUSES.key)
            transaction.hkeys(pool.IDENTITIES.key)
            for holder in HOLDERS:
                transaction.hvals(held_by(holder).key)
            for key in (*map(last_used_key, HOLDERS), ADDED_KEY):
                transaction.zrangebyscore(key, now - self._settings.edge_idle_seconds, "+inf")
            if withdrawing:
                transaction.srem(OFFERED_KEY, *map(edge_name, withdrawing))
            statuses, roster, *replies = await transaction.execute()
        held, used = replies[: len(HOLDERS)], replies[len(HOLDERS) : 2 * len(HOLDERS) + 1]
        leases = [Lease.model_validate_json(lease) for by_one in held for lease in by_one]
        static = static_edges(self._settings.topology, roster)
        return Graph(
            statuses={
                agent: AgentStatus.model_validate_json(statuses[agent]) for agent in statuses
            },
            edges=frozenset(edges),
            leases=tuple(lease for lease in leases if lease.expires > now),
            lately_used=frozenset(tuple(e.split(".")) for by_one in used for e in by_one),
            roster=sorted(roster),
            static=None if static is None else frozenset(static),
        )

    async def write_intent(
        self, statuses: Mapping[str, AgentStatus], added: Collection[Edge]
    ) -> None:
        """Stores a change before the broker is told, so that a crash cannot lose an isolation."""
        async with self._redis.pipeline() as transaction:
            AGENT_STATUSES.put(transaction, statuses)
            transaction.zremrangebyscore(
                ADDED_KEY, 0, time.time() - self._settings.edge_idle_seconds
            )
            if added:
                transaction.zadd(ADDED_KEY, {edge_name(edge): time.time() for edge in added})
            await transaction.execute()

    async def publish(self, topology: Topology, statuses: Mapping[str, AgentStatus]) -> None:
        """Publishes what the broker already enforces, so an agent becomes eligible last."""
        async with self._redis.pipeline() as transaction:
            transaction.set(pool.TOPOLOGY_KEY, topology.model_dump_json())
            transaction.delete(OFFERED_KEY, AGENT_STATUSES.key)
            if topology.edges:
                transaction.sadd(OFFERED_KEY, *map(edge_name, topology.edges))
            AGENT_STATUSES.put(transaction, statuses)
            await transaction.execute()

    async def record(self, decision: Decision) -> None:
        is_routine = decision.trigger in ("lease", "release", "roster", "new agent")
        key = ROUTINE_KEY if is_routine else DECISIONS_KEY
        async with self._redis.pipeline() as transaction:
            transaction.rpush(key, decision.model_dump_json())
            transaction.ltrim(key, -HISTORY_LENGTH, -1)
            await transaction.execute()


async def erase_quotes(redis: Redis) -> None:
    """Cuts quoted errors. The caller holds the deployer's lock, so no entry moves meanwhile."""
    statuses = await AGENT_STATUSES.all(redis)
    async with redis.pipeline() as transaction:
        AGENT_STATUSES.put(transaction, {agent: erased_status(s) for agent, s in statuses.items()})
        for key in (DECISIONS_KEY, ROUTINE_KEY):
            for place, entry in enumerate(await redis.lrange(key, 0, -1)):
                decision = Decision.model_validate_json(entry)
                evidence = {agent: without_quote(text) for agent, text in decision.evidence.items()}
                if evidence != decision.evidence:
                    transaction.lset(
                        key, place, decision.replace(evidence=evidence).model_dump_json()
                    )
        await transaction.execute()
