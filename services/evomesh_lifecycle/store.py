"""The roster and lifecycle's books in Redis. The caller lets one change run at a time."""

from collections.abc import Mapping, Sequence

from evomesh.admin.marks import Mark
from evomesh.bus.nkeys import agent_seed, public_key
from evomesh.config.paths import AGENT_SECRET
from evomesh.data import Data
from evomesh.lessons import origin_of
from evomesh.records import Agent, Form, LifecycleState
from evomesh.runtime.service import Service
from evomesh.storage import pool, store, tables
from evomesh.storage.pool import IDENTITIES, Identity
from evomesh_lifecycle.pool_state import PoolState

BOOKS = "books"


class Counted(Data):
    """What one task has added to its members' forms."""

    revision: int
    rewards: dict[str, float]


class RosterStore:
    def __init__(self, service: Service) -> None:
        self._redis = service.redis
        self.counted = service.open_marks(store.ROSTER, "counted", Counted)
        self._secret = service.secret(AGENT_SECRET)

    async def ledger(self) -> LifecycleState:
        return await tables.LIFECYCLE_STATE.get(self._redis, BOOKS) or LifecycleState()

    async def pool_state(self, forms: Mapping[str, Form], seen_niches: Sequence[str]) -> PoolState:
        agents = await pool.read_active(self._redis)
        profiles = await tables.PROFILES.some(self._redis, agents)
        niches = await tables.NICHES.all(self._redis)
        memories: dict[str, frozenset[str]] = {}
        for name, bucket in (await tables.BUCKETS.all(self._redis)).items():
            agent, _ = tables.bucket_owner(name)
            memories[agent] = memories.get(agent, frozenset()).union(map(origin_of, bucket.lessons))
        graded_in = {niche for profile in profiles.values() for niche in profile.niches}
        return PoolState(
            size=await self._redis.hlen(tables.AGENTS.key),
            agents=agents,
            profiles=profiles,
            forms=await tables.FORMS.all(self._redis) | dict(forms),
            memories=memories,
            centres={name: niche.centre for name, niche in niches.items()},
            new_niches=tuple(sorted(graded_in.difference(seen_niches))),
        )

    async def save(
        self,
        ledger: LifecycleState,
        *,
        living: Sequence[Agent] = (),
        departed: Sequence[Agent] = (),
        forms: Mapping[str, Form] | None = None,
        counted: tuple[Mark[Counted], Counted] | None = None,
    ) -> None:
        """All at once. An agent has a bus identity for exactly as long as it is on the roster."""
        async with self._redis.pipeline() as transaction:
            tables.LIFECYCLE_STATE.put(transaction, {BOOKS: ledger})
            tables.AGENTS.put(transaction, {agent.id: agent for agent in living})
            IDENTITIES.put(transaction, {agent.id: self._identity(agent.id) for agent in living})
            tables.FORMS.put(transaction, forms or {})
            tables.DEPARTED.put(transaction, {agent.id: agent for agent in departed})
            for table in (tables.AGENTS, IDENTITIES, tables.FORMS):
                table.remove(transaction, (agent.id for agent in departed))
            if counted:
                mark, value = counted
                mark.write(transaction, value)
            await transaction.execute()

    async def issue_identities(self) -> None:
        """For a roster that came from another home."""
        agents = await tables.AGENTS.fields(self._redis)
        async with self._redis.pipeline() as transaction:
            transaction.delete(IDENTITIES.key)
            IDENTITIES.put(transaction, {agent: self._identity(agent) for agent in agents})
            await transaction.execute()

    def _identity(self, agent: str) -> Identity:
        return Identity(public_key=public_key(agent_seed(self._secret, agent)))
