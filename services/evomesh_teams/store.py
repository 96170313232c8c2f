"""What team formation reads from Redis for each task."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evomesh.identities import TEAMS
from evomesh.messages.work import TaskSpec
from evomesh.records import Agent, AgentStatus, NicheRecord
from evomesh.runtime.batching import Batcher
from evomesh.runtime.service import Service
from evomesh.storage import pool, store, token_budget
from evomesh.storage.alerts import ALERTS, alert_key
from evomesh.storage.cursors import CURSOR_KEYS
from evomesh.storage.outages import outage_key, outages_from
from evomesh.storage.tables import AGENT_STATUSES, AGENTS, niche_key
from evomesh.text import sha256_hex
from evomesh_teams.counters import Counters
from evomesh_teams.policy.job_policy import model_tags
from evomesh_teams.policy.planning import Seen
from evomesh_teams.records import NicheRecords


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
    def __init__(self, service: Service, records: NicheRecords) -> None:
        self._redis = service.redis
        self._models = service.settings.founders()
        self._records = records
        # Other models have to be tried afresh, so they start counts of their own.
        key = store.COMPETENCE.key("seen", *sorted(model_tags(service.settings).values()))
        self.draws = Counters(service, key)
        self.pool_state = Batcher(self._read)

    def return_draw(self, spec: TaskSpec) -> None:
        """Undoes a waiting task's draw, so that a seeded run always draws the same."""
        self._count(spec, -1)

    async def _read(self, specs: Sequence[TaskSpec]) -> list[FormationState]:
        """Reads all that the choice of these tasks' teams needs, in one round trip."""
        tenants, models = list({spec.tenant for spec in specs}), self._models
        async with self._redis.pipeline(transaction=False) as reads:
            for table in (AGENTS, AGENT_STATUSES):
                reads.hgetall(table.key)
            reads.zrangebyscore(pool.HOSTED_KEY, time.time(), "+inf")
            reads.mget(CURSOR_KEYS[TEAMS], *map(outage_key, models))
            for tenant in tenants:
                reads.mget(token_budget.day_keys(tenant))
                reads.hmget(ALERTS.key, [alert_key(tenant, model) for model in models])
            agents, standings, hosted, (cursor, *outages), *own = await reads.execute()
        roster, statuses = AGENTS.rows(agents), AGENT_STATUSES.rows(standings)
        tokens = dict(zip(tenants, own[::2], strict=True))
        wrong = dict(zip(tenants, map(_wrong_models, own[1::2]), strict=True))
        records = {t: await self._records.of_tenant(t, int(cursor or 0)) for t in tenants}

        def state_for(spec: TaskSpec) -> FormationState:
            draw, *seen = self._count(spec, 1)
            return FormationState(
                roster=roster,
                statuses=statuses,
                records=records[spec.tenant],
                rewrites=self._records.rewrites,
                hosted=set(hosted),
                tokens_today=tokens[spec.tenant],
                draw=draw,
                seen=Seen(*seen),
                outages=outages_from(models, outages),
                wrong=wrong[spec.tenant],
            )

        return [state_for(spec) for spec in specs]

    def _count(self, spec: TaskSpec, step: int) -> list[int]:
        """Counts the task in the pool, in its tenant and in its niche."""
        scopes = ("", spec.tenant, niche_key(spec.tenant, spec.niche))
        return [self.draws.add(sha256_hex(scope)[:12], step) for scope in scopes]


def _wrong_models(alerts: Sequence[str | None]) -> set[str]:
    return {one.model for one in map(ALERTS.parse, filter(None, alerts)) if one.kind == "wrong"}
