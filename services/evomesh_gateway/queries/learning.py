"""How far learning is behind the results, and waiting until it has caught up."""

import asyncio
import contextlib
from typing import Any

from redis.asyncio import Redis

from evomesh.bus import subjects
from evomesh.bus.consumer import UNANSWERED
from evomesh.bus.subjects import Queue
from evomesh.errors import NoAnswer
from evomesh.identities import (
    CODREAM,
    GATEWAY,
    GRADER,
    LIFECYCLE,
    MEMORY,
    META_SAG,
    STRUCTURES,
    TEAMS,
)
from evomesh.messages.admin import Ping
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import MemoryStatus
from evomesh.records import DEFAULT_TENANT
from evomesh.runtime.service import Service
from evomesh.storage import tables
from evomesh.storage.cursors import read_cursors, wait_for_cursor
from evomesh_gateway.nats.backlog import is_idle, read_streams, wait_for_queues

FOLD_SECONDS = 60  # the longest that a call waits for teams to fold a change
STEPS_IN_A_GRADE = 3  # of the log's counter
Chain = tuple[tuple[Queue[Any], str], ...]
WORK = ((subjects.IN_TURN, TEAMS), (subjects.ACCEPTED, TEAMS), (subjects.TEAMED, STRUCTURES))
RESULTS = ((subjects.UNASSESSED, MEMORY), (subjects.ANSWERED, GRADER), (subjects.FINISHED, MEMORY))
SENT_FEEDBACK = ((subjects.FEEDBACK, GATEWAY), (subjects.TENANT_FEEDBACK, GATEWAY))
SCORES = ((subjects.REGRADE, GRADER), (subjects.REGRADED, MEMORY))
# Investigations come twice, since one may open another.
FAULTS: Chain = (
    *((subjects.OBSERVED, META_SAG), (subjects.INVESTIGATION, META_SAG)),
    *((subjects.INVESTIGATION, META_SAG), (subjects.RETRACT, MEMORY), (subjects.RETIRE, LIFECYCLE)),
)


async def memory_status(gateway: Service, tenant: str = DEFAULT_TENANT) -> MemoryStatus:
    return await gateway.bus.ask(subjects.MEMORY_STATUS, ForTenant(tenant=tenant), seconds=5)


async def wait_for_learning(gateway: Service, *, cases_only: bool = False) -> None:
    """Waits for what earlier results and feedback teach. Later traffic is not awaited."""
    jetstream, redis = gateway.bus.jetstream, gateway.redis
    await wait_for_queues(jetstream, RESULTS if cases_only else (*SENT_FEEDBACK, *RESULTS))
    await gateway.bus.ask(subjects.FLUSH, Ping(), seconds=60)
    await wait_for_queues(jetstream, SCORES)
    seq = (await memory_status(gateway)).seq
    for service in (TEAMS,) if cases_only else (STRUCTURES, CODREAM, META_SAG, LIFECYCLE):
        await wait_for_cursor(redis, service, seq)
    if not cases_only:
        await wait_for_queues(jetstream, ((subjects.DREAM, CODREAM), *FAULTS))


async def learn_within(gateway: Service, seconds: float, *, cases_only: bool = False) -> bool:
    """Tells whether learning caught up in time. A dormant pool only folds, if it runs teams."""
    with contextlib.suppress(TimeoutError, NoAnswer):
        async with asyncio.timeout(seconds):
            if not gateway.settings.dormant:
                await wait_for_learning(gateway, cases_only=cases_only)
                return True
            await gateway.bus.ask(subjects.HEALTH, Ping(), TEAMS, seconds=5)
            await wait_for_cursor(gateway.redis, TEAMS, (await memory_status(gateway)).seq)
    return False


async def is_learning_idle(gateway: Service, *, cases_only: bool = False) -> bool:
    """Tells whether `wait_for_learning` has nothing to wait for. In an outage, nobody can tell."""
    queues: Chain = (*RESULTS, *SCORES)
    try:
        lags = lags_of(await memory_status(gateway), await read_cursors(gateway.redis))
        if not cases_only:
            queues += (*SENT_FEEDBACK, (subjects.DREAM, CODREAM), *FAULTS)
        behind = lags[TEAMS] if cases_only else any(lags.values())
        return not behind and await is_idle(gateway.bus.jetstream, queues)
    except UNANSWERED:
        return False


def lags_of(memory: MemoryStatus, cursors: dict[str, int]) -> dict[str, int]:
    """Gives for each follower about how many changes it has yet to take."""
    return {
        name: -(-max(0, memory.seq - cursor) // STEPS_IN_A_GRADE)
        for name, cursor in cursors.items()
    }


async def count_all_backlog(gateway: Service, tenant: str) -> tuple[int, MemoryStatus]:
    """Counts unfinished work.

    Zero takes two equal readings, since one could miss work as it moves to a queue or the log
    that was already read.
    """
    previous = None
    while True:
        memory, cursors = await memory_status(gateway, tenant), await read_cursors(gateway.redis)
        streams = await read_streams(gateway.bus.jetstream)
        total = sum(waiting for waiting, _ in streams) + memory.unsent
        if not gateway.settings.dormant:  # else no service follows the log, and none is expected to
            total += max(lags_of(memory, cursors).values()) + memory.restoring
            total += await count_pending_operations(gateway.redis)
        if total or (memory, streams) == previous:
            return total, memory
        previous = memory, streams


async def count_pending_operations(redis: Redis) -> int:
    state = await tables.LIFECYCLE_STATE.get(redis, tables.STATE_FIELD)
    return len(state.pending) if state else 0
