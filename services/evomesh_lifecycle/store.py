"""The roster and lifecycle's state in Redis. The caller lets one change run at a time."""

from collections.abc import Sequence

from redis.asyncio.client import Pipeline

from evomesh.bus import subjects
from evomesh.bus.nkeys import agent_seed, public_key
from evomesh.config.paths import AGENT_SECRET
from evomesh.messages.admin import Ping
from evomesh.messages.memory import Overview, OverviewQuery
from evomesh.records import Agent, LifecycleState, Roster
from evomesh.runtime.service import Service
from evomesh.storage import pool, tables
from evomesh.storage.pool import IDENTITIES, Identity
from evomesh.storage.tables import STATE_FIELD
from evomesh_lifecycle.pool_state import PoolState, RecentResults


class RosterStore:
    def __init__(self, service: Service) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._secret = service.secret(AGENT_SECRET)

    async def state(self) -> LifecycleState:
        return await tables.LIFECYCLE_STATE.get(self._redis, STATE_FIELD) or LifecycleState()

    async def memory(self, tenant: str) -> Overview:
        return await self._bus.ask(subjects.OVERVIEW, OverviewQuery(tenant=tenant), seconds=30)

    async def pool_state(self, state: LifecycleState, tenant: str) -> PoolState:
        agents = await pool.read_active(self._redis)
        records = await tables.read_records(self._redis, tenant)
        memory = await self.memory(tenant)
        recent = {
            agent: RecentResults(
                rewards={n: one.recent[agent] for n, one in records.items() if agent in one.recent},
                weak_rounds=state.weak_rounds.get(agent, 0),
            )
            for agent in agents
        }
        graded_in = {niche for niche, one in records.items() if one.competence.keys() & agents}
        return PoolState(
            size=await self._redis.hlen(tables.AGENTS.key),
            agents=agents,
            profiles=tables.profiles_of(agents, records),
            recent=recent,
            leads={a: {n: r.leads[a] for n, r in records.items() if a in r.leads} for a in agents},
            memories=memory.lessons,
            centres={name: one.centre for name, one in memory.niches.items() if one.centre},
            new_niches=tuple(sorted(graded_in.difference(state.niches_of(tenant)))),
            tenant=tenant,
            shared=memory.shared,
            frozen=memory.frozen,
        )

    async def save(
        self, state: LifecycleState, *, living: Sequence[Agent] = (), departed: Sequence[Agent] = ()
    ) -> None:
        """Writes all at once. An agent has a bus identity for as long as it is on the roster."""
        async with self._redis.pipeline() as transaction:
            self._put(transaction, state, living, departed)
            await transaction.execute()
        if living or departed:
            await self._bus.publish(subjects.ROSTER_CHANGED, Ping())

    async def replace(self, roster: Roster) -> None:
        async with self._redis.pipeline() as transaction:
            transaction.delete(tables.AGENTS.key, tables.DEPARTED.key, IDENTITIES.key)
            self._put(
                transaction, roster.state, [*roster.agents.values()], [*roster.departed.values()]
            )
            await transaction.execute()
        await self._bus.publish(subjects.ROSTER_CHANGED, Ping())

    def _put(
        self,
        transaction: Pipeline,
        state: LifecycleState,
        living: Sequence[Agent],
        departed: Sequence[Agent],
    ) -> None:
        tables.LIFECYCLE_STATE.put(transaction, {STATE_FIELD: state})
        tables.AGENTS.put(transaction, {agent.id: agent for agent in living})
        IDENTITIES.put(transaction, {agent.id: self._identity(agent.id) for agent in living})
        tables.DEPARTED.put(transaction, {agent.id: agent for agent in departed})
        for table in (tables.AGENTS, IDENTITIES):
            table.remove(transaction, (agent.id for agent in departed))

    def _identity(self, agent: str) -> Identity:
        return Identity(public_key=public_key(agent_seed(self._secret, agent)))
