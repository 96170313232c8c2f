"""The pool as the operator sees it, put together from what other services record."""

import asyncio
import contextlib

from redis.asyncio import Redis

from evomesh.api.agents import AgentView
from evomesh.api.graph import Decision, Topology, TopologyView
from evomesh.api.status import DeadLetter, Health, ModelAlert, PoolStatus
from evomesh.api.tokens import Caller
from evomesh.bus import subjects
from evomesh.bus.consumer import UNANSWERED
from evomesh.errors import NoAnswer, NotFound, Unavailable
from evomesh.identities import SERVICES
from evomesh.messages.admin import Ping
from evomesh.messages.memory import OverviewQuery
from evomesh.records import DEFAULT_TENANT, Agent, AgentStatus
from evomesh.runtime.service import Service
from evomesh.storage import pool, store, tables
from evomesh.storage.alerts import read_alerts
from evomesh.storage.cursors import read_cursors
from evomesh.storage.dead_letters import read_dead_letters
from evomesh.storage.incidents import read_incidents
from evomesh.storage.outages import count_waiting, read_faults
from evomesh.storage.pool import DECISIONS_KEY, ROUTINE_KEY
from evomesh.storage.tenant_roster import roster_for
from evomesh.storage.token_budget import spent_today
from evomesh_gateway.queries.learning import count_all_backlog, lags_of, memory_status
from evomesh_gateway.queries.problems import find_problems
from evomesh_gateway.webhooks import read_webhooks


async def view_agents(gateway: Service, who: Caller) -> list[AgentView]:
    """Lists the agents: the living first, then those that have left."""
    roster = await tables.read_roster(gateway.redis)
    own = roster_for(roster, who.tenant)
    living, departed = own.agents, own.departed
    statuses = roster.statuses if who.operator else own.statuses
    profiles = tables.profiles_of(
        living | departed, await tables.read_records(gateway.redis, who.tenant)
    )
    memory, query = None, OverviewQuery(tenant=who.tenant, counts_cases=True)
    with contextlib.suppress(NoAnswer):  # the graph can be watched while memory is down
        memory = await gateway.bus.ask(subjects.OVERVIEW, query, seconds=10)

    def view(agent: Agent, status: AgentStatus) -> AgentView:
        niches = profiles[agent.id].niches
        return AgentView(
            id=agent.id,
            model=agent.model,
            method=agent.method,
            state=status.state,
            role=status.role,
            competence={niche: record.value for niche, record in niches.items()},
            tasks={niche: record.tasks for niche, record in niches.items()},
            lessons=len(memory.lessons.get(agent.id, ())) if memory else None,
            experiences=memory.cases.get(agent.id, 0) if memory else None,
            reason=_reason(status),
            recovers=status.isolation is not None,
            persona=agent.persona,
            lineage=agent.lineage,
        )

    admitted = [view(agent, statuses[name]) for name, agent in living.items() if name in statuses]
    return admitted + [view(agent, AgentStatus(state="retired")) for agent in departed.values()]


async def require_admitted(redis: Redis, agent: str) -> None:
    if not await redis.hexists(tables.AGENT_STATUSES.key, agent):
        raise NotFound(f"No agent has the id {agent[:128]!r}.")


async def view_history(redis: Redis, *, routine: bool) -> list[Decision]:
    """Lists meta_sag's decisions, oldest first."""
    keys = (DECISIONS_KEY, ROUTINE_KEY) if routine else (DECISIONS_KEY,)
    stored = [entry for key in keys for entry in await redis.lrange(key, 0, -1)]
    return sorted(map(Decision.model_validate_json, stored), key=lambda decision: decision.time)


async def view_topology(redis: Redis) -> TopologyView:
    topology = await store.read_one(redis, pool.TOPOLOGY_KEY, Topology)
    if topology is None:
        raise Unavailable("The meta_sag service has not deployed a graph yet.")
    latest = map(Decision.model_validate_json, await redis.lrange(DECISIONS_KEY, -10, -1))
    return TopologyView(**dict(topology), history=tuple(latest))


async def view_status(gateway: Service, tenant: str = DEFAULT_TENANT) -> PoolStatus:
    connected = gateway.bus.client.is_connected
    backlog = memory = None
    if connected:
        with contextlib.suppress(*UNANSWERED):
            backlog, memory = await count_all_backlog(gateway, tenant)
    services = await asyncio.gather(*(health_of(name, gateway) for name in SERVICES))
    nats = Health(name="nats", healthy=connected)
    redis = Health(name="redis", healthy=await gateway.store_is_up())
    waiting = tokens_today = 0
    outages, webhooks = {}, {}
    problems = dict(memory.problems) if memory else {}
    alerts: tuple[ModelAlert, ...] = ()
    dead_letters: tuple[DeadLetter, ...] = ()
    if redis.healthy:
        dead_letters = await read_dead_letters(gateway.redis)
        webhooks = await read_webhooks(gateway)
        outages = await read_faults(gateway.redis, gateway.settings.founders())
        alerts = await read_alerts(gateway.redis, gateway.settings.founders())
        waiting = await count_waiting(gateway.redis)
        tokens_today = await spent_today(gateway.redis, tenant)
        problems |= await find_problems(gateway, tenant, outages, tokens_today)
    return PoolStatus(
        backlog=None if backlog is None else backlog + waiting,
        outages=outages,
        problems=problems,
        alerts=alerts,
        waiting=waiting,
        tokens_today=tokens_today,
        day_tokens=gateway.settings.limits.of(tenant).day_tokens,
        capacity=gateway.settings.capacity,
        dormant=gateway.settings.dormant,
        frozen=gateway.settings.frozen or bool(memory and memory.frozen),
        held_feedback=memory.held_feedback if memory else 0,
        forgetting=bool(memory and memory.is_forgetting(tenant)),
        restoring=bool(memory and memory.restoring),
        dead_letters=dead_letters,
        incidents=await read_incidents(gateway.redis) if redis.healthy else (),
        webhooks=webhooks,
        services=(nats, redis, *services),
    )


def without_pool_details(status: PoolStatus, tenant: str) -> PoolStatus:
    """Gives what a tenant may see. A model's error can quote any tenant's task."""
    return status.replace(
        outages={model: f"Model '{model}' is down." for model in status.outages},
        problems={
            kind: "The embedding model is down." if kind == "embedder" else reason
            for kind, reason in status.problems.items()
        },
        alerts=tuple(alert for alert in status.alerts if alert.tenant == tenant),
        dead_letters=(),
        incidents=tuple(one for one in status.incidents if one.tenant in (None, tenant)),
        webhooks={name: one for name, one in status.webhooks.items() if one.tenant == tenant},
        services=tuple(Health(name=one.name, healthy=one.healthy) for one in status.services),
    )


async def view_backlogs(gateway: Service) -> dict[str, dict[str, int]]:
    """Counts the messages that wait or are being handled, for each service and queue."""
    backlogs: dict[str, dict[str, int]] = {name: {} for name in SERVICES}
    for queue in subjects.QUEUES:
        for name in queue.subscribers:
            consumer = await gateway.bus.jetstream.consumer_info(queue.stream, name)
            waiting = (consumer.num_pending or 0) + (consumer.num_ack_pending or 0)
            backlogs[name][queue.pattern] = waiting
    lags = lags_of(await memory_status(gateway), await read_cursors(gateway.redis))
    for name, lag in lags.items():
        backlogs[name]["grades"] = lag
    return backlogs


async def health_of(name: str, gateway: Service) -> Health:
    if gateway.bus.client.is_connected:
        with contextlib.suppress(*UNANSWERED):
            return await gateway.bus.ask(subjects.HEALTH, Ping(), name, seconds=3)
    return Health(name=name, healthy=False)


def _reason(status: AgentStatus) -> str | None:
    if status.isolation:
        return status.isolation.reason
    return "The operator ordered it." if status.state == "isolated" else None
