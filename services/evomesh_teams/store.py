"""What team formation reads from Redis for each task."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from evomesh.config.settings import Settings
from evomesh.identities import TEAMS
from evomesh.messages.work import TaskSpec
from evomesh.records import Agent, AgentStatus, NicheRecord
from evomesh.storage import pool, store, token_budget
from evomesh.storage.alerts import ALERTS, alert_key
from evomesh.storage.cursors import CURSOR_KEYS
from evomesh.storage.outages import outage_key, outages_from
from evomesh.storage.tables import AGENT_STATUSES, AGENTS, niche_key
from evomesh.text import sha256_hex
from evomesh_teams.policy.job_policy import model_tags
from evomesh_teams.policy.trials import Seen
from evomesh_teams.records import NicheRecords

DRAWS_KEY = store.COMPETENCE.key("draws")


@dataclass(frozen=True)
class FormationState:
    roster: Mapping[str, Agent]
    statuses: Mapping[str, AgentStatus]
    records: Mapping[str, NicheRecord]  # the tenant's, by niche
    rewrites: int  # how often their history has been changed, and not just added to
    hosted: set[str]
    tokens_today: list[str | None]
    draw: int
    seen: Seen
    outages: Mapping[str, str]
    wrong: set[str]  # the models that fail the tenant's graded cases


class TeamStore:
    def __init__(self, redis: Redis, settings: Settings, records: NicheRecords) -> None:
        self._redis = redis
        self._settings = settings
        self._records = records
        # Other models have to be tried afresh, so they start counts of their own.
        self._seen_key = store.COMPETENCE.key("seen", *sorted(model_tags(settings).values()))

    async def pool_state(self, spec: TaskSpec) -> FormationState:
        """Reads all that the choice of a team needs, in one round trip."""
        reads, models = self._redis.pipeline(), self._settings.founders()
        for table in (AGENTS, AGENT_STATUSES):
            reads.hgetall(table.key)
        reads.zrangebyscore(pool.HOSTED_KEY, time.time(), "+inf")
        reads.mget(CURSOR_KEYS[TEAMS], *token_budget.day_keys(spec.tenant))
        reads.mget(map(outage_key, models))
        reads.hmget(ALERTS.key, [alert_key(spec.tenant, model) for model in models])
        self._count(reads, spec, 1)
        replies = await reads.execute()
        roster, statuses, hosted, (cursor, *tokens), outages, alerts, draw, *seen = replies
        return FormationState(
            roster=AGENTS.rows(roster),
            statuses=AGENT_STATUSES.rows(statuses),
            records=await self._records.of_tenant(spec.tenant, int(cursor or 0)),
            rewrites=self._records.rewrites,
            hosted=set(hosted),
            tokens_today=tokens,
            draw=draw,
            seen=Seen(*seen),
            outages=outages_from(models, outages),
            wrong={a.model for a in map(ALERTS.parse, filter(None, alerts)) if a.kind == "wrong"},
        )

    async def return_draw(self, spec: TaskSpec) -> None:
        """Undoes a waiting task's draw, so that a seeded run always draws the same."""
        async with self._redis.pipeline() as transaction:
            self._count(transaction, spec, -1)
            await transaction.execute()

    def _count(self, transaction: Pipeline, spec: TaskSpec, step: int) -> None:
        transaction.incrby(DRAWS_KEY, step)
        for scope in (spec.tenant, niche_key(spec.tenant, spec.niche)):
            transaction.hincrby(self._seen_key, sha256_hex(scope)[:12], step)
