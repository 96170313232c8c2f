"""What team formation reads from Redis for each task."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from redis.asyncio import Redis

from evomesh.config.settings import Settings
from evomesh.identities import TEAMS
from evomesh.messages.work import TaskSpec
from evomesh.records import Agent, AgentStatus, NicheRecord
from evomesh.storage import pool, store, token_budget
from evomesh.storage.cursors import CURSOR_KEYS
from evomesh.storage.outages import outage_key, outages_from
from evomesh.storage.tables import AGENT_STATUSES, AGENTS
from evomesh_teams.records import NicheRecords

DRAWS_KEY = store.COMPETENCE.key("draws")


@dataclass(frozen=True)
class PoolState:
    roster: Mapping[str, Agent]
    statuses: Mapping[str, AgentStatus]
    records: Mapping[str, NicheRecord]  # the tenant's, by niche
    hosted: set[str]
    tokens_today: list[str | None]
    draw: int
    outages: Mapping[str, str]


class TeamStore:
    def __init__(self, redis: Redis, settings: Settings, records: NicheRecords) -> None:
        self._redis = redis
        self._settings = settings
        self._records = records

    async def pool_state(self, spec: TaskSpec) -> PoolState:
        """Reads all that the choice of a team needs, in one round trip."""
        reads, models = self._redis.pipeline(), self._settings.founders()
        for table in (AGENTS, AGENT_STATUSES):
            reads.hgetall(table.key)
        reads.zrangebyscore(pool.HOSTED_KEY, time.time(), "+inf")
        reads.mget(CURSOR_KEYS[TEAMS], *token_budget.day_keys())
        reads.mget(map(outage_key, models))
        reads.incr(DRAWS_KEY)
        roster, statuses, hosted, (cursor, *tokens), outages, draw = await reads.execute()
        return PoolState(
            roster=AGENTS.rows(roster),
            statuses=AGENT_STATUSES.rows(statuses),
            records=await self._records.of_tenant(spec.tenant, int(cursor or 0)),
            hosted=set(hosted),
            tokens_today=tokens,
            draw=draw,
            outages=outages_from(models, outages),
        )

    async def return_draw(self) -> None:
        """Undoes a waiting task's draw, so that a seeded run always draws the same."""
        await self._redis.decr(DRAWS_KEY)
