"""The pool as the operator sees it, put together from what other services record."""

import asyncio
import contextlib
from collections import defaultdict

from nats.js import JetStreamContext
from redis.asyncio import Redis

from evomesh.api.agents import AgentView
from evomesh.api.graph import Decision, Topology, TopologyView
from evomesh.api.lessons import LessonView
from evomesh.api.status import DeadLetter, Health, PoolStatus
from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.errors import NotFound, Unavailable
from evomesh.identities import SERVICES
from evomesh.lessons import is_kind
from evomesh.messages.admin import Ping
from evomesh.records import Agent, AgentStatus, Profile
from evomesh.runtime.service import Service
from evomesh.storage import pool, store, tables
from evomesh.storage.dead_letters import read_dead_letters
from evomesh.storage.flags import FORGETTING_KEY, FROZEN_KEY
from evomesh.storage.outages import count_waiting, read_outages
from evomesh.storage.pool import DECISIONS_KEY, ROUTINE_KEY
from evomesh_gateway.nats.backlog import count_backlog
from evomesh_gateway.tasks.feedback import count_held


async def view_agents(redis: Redis) -> list[AgentView]:
    """The living first, then those that have left."""
    living, departed, profiles, statuses, buckets = await store.read_together(
        redis,
        tables.AGENTS,
        tables.DEPARTED,
        tables.PROFILES,
        tables.AGENT_STATUSES,
        tables.BUCKETS,
    )
    held: dict[str, list[str]] = defaultdict(list)
    for name, bucket in buckets.items():
        held[tables.bucket_owner(name)[0]] += bucket.lessons

    def view(agent: Agent, status: AgentStatus) -> AgentView:
        niches = profiles.get(agent.id, Profile()).niches
        experiences = sum(is_kind(lesson, "experience") for lesson in held[agent.id])
        return AgentView(
            id=agent.id,
            model=agent.model,
            state=status.state,
            role=status.role,
            competence={niche: record.value for niche, record in niches.items()},
            tasks={niche: record.tasks for niche, record in niches.items()},
            lessons=len(held[agent.id]) - experiences,
            experiences=experiences,
            reason=_reason(status),
            persona=agent.persona,
            lineage=agent.lineage,
        )

    admitted = [view(agent, statuses[name]) for name, agent in living.items() if name in statuses]
    return admitted + [view(agent, AgentStatus(state="retired")) for agent in departed.values()]


async def require_admitted(redis: Redis, agent: str) -> None:
    if not await redis.hexists(tables.AGENT_STATUSES.key, agent):
        raise NotFound(f"No agent has the id {agent[:128]!r}.")


async def view_lessons(redis: Redis, ids: list[str] | None = None) -> list[LessonView]:
    """The most used first, then the newest."""
    lessons = await (tables.LESSONS.all(redis) if ids is None else tables.LESSONS.some(redis, ids))
    holders: dict[str, list[str]] = defaultdict(list)
    for name, bucket in (await tables.BUCKETS.all(redis)).items():
        for lesson in lessons.keys() & bucket.lessons:
            holders[lesson].append(tables.bucket_owner(name)[0])
    views = [LessonView(**dict(lessons[one]), holders=tuple(holders[one])) for one in lessons]
    return sorted(views, key=lambda view: (view.record.uses, view.source.time), reverse=True)


async def view_history(redis: Redis, *, routine: bool) -> list[Decision]:
    """Oldest first."""
    keys = (DECISIONS_KEY, ROUTINE_KEY) if routine else (DECISIONS_KEY,)
    stored = [entry for key in keys for entry in await redis.lrange(key, 0, -1)]
    return sorted(map(Decision.model_validate_json, stored), key=lambda decision: decision.time)


async def view_topology(redis: Redis) -> TopologyView:
    topology = await store.read_one(redis, pool.TOPOLOGY_KEY, Topology)
    if topology is None:
        raise Unavailable("The meta_sag service has not deployed a graph yet.")
    latest = map(Decision.model_validate_json, await redis.lrange(DECISIONS_KEY, -10, -1))
    return TopologyView(**dict(topology), history=tuple(latest))


async def view_status(gateway: Service) -> PoolStatus:
    connected = gateway.bus.client.is_connected
    backlog = None
    if connected:
        with contextlib.suppress(*OUTAGES):
            backlog = await count_backlog(gateway.bus.jetstream)
    services = await asyncio.gather(*(health_of(name, gateway) for name in SERVICES))
    nats = Health(name="nats", healthy=connected)
    redis = Health(name="redis", healthy=await gateway.store_is_up())
    frozen = forgetting = held = waiting = 0
    outages = {}
    dead_letters: tuple[DeadLetter, ...] = ()
    if redis.healthy:
        reads = gateway.redis.pipeline()
        reads.exists(FROZEN_KEY)
        reads.exists(FORGETTING_KEY)
        (frozen, forgetting), held, dead_letters = await asyncio.gather(
            reads.execute(), count_held(gateway.redis), read_dead_letters(gateway.redis)
        )
        outages = await read_outages(gateway.redis, gateway.settings.founders())
        waiting = await count_waiting(gateway.redis)
    return PoolStatus(
        backlog=None if backlog is None else backlog + waiting,
        outages=outages,
        waiting=waiting,
        capacity=gateway.settings.capacity,
        dormant=gateway.settings.dormant,
        frozen=gateway.settings.frozen or bool(frozen),
        held_feedback=held,
        forgetting=bool(forgetting),
        dead_letters=dead_letters,
        services=(nats, redis, *services),
    )


async def view_backlogs(jetstream: JetStreamContext) -> dict[str, dict[str, int]]:
    """For each service and each of its queues, the messages that wait or are being handled."""
    backlogs: dict[str, dict[str, int]] = {name: {} for name in SERVICES}
    for queue in subjects.QUEUES:
        for name in queue.subscribers:
            consumer = await jetstream.consumer_info(queue.stream, name)
            waiting = (consumer.num_pending or 0) + (consumer.num_ack_pending or 0)
            backlogs[name][queue.pattern] = waiting
    return backlogs


async def health_of(name: str, gateway: Service) -> Health:
    if gateway.bus.client.is_connected:
        with contextlib.suppress(*OUTAGES):
            return await gateway.bus.ask(subjects.HEALTH, Ping(), name, seconds=3)
    return Health(name=name, healthy=False)


def _reason(status: AgentStatus) -> str | None:
    if status.isolation:
        return status.isolation.reason
    return "The operator ordered it." if status.state == "isolated" else None
