"""Writes each task's trace."""

import contextlib
from collections.abc import AsyncIterator, Mapping

from redis.asyncio import Redis

from evomesh.admin.forgetting import Forgetting
from evomesh.api.tasks import TraceEntry
from evomesh.messages.agent import Report
from evomesh.messages.work import Teamed
from evomesh.storage import store
from evomesh.storage.traces import Started, entries_key, started_key
from evomesh.structures.seat import Structure


async def trace_start(redis: Redis, task: Teamed, structure: Structure, seconds: int) -> None:
    spec, team = task.spec, task.team
    name = structure.name if task.path == "team" else task.path
    started = Started(run=spec.run, team=team, path=task.path, structure=name)
    seats = ", ".join(f"{m} ({role})" for m, role in zip(team, structure.roles, strict=False))
    entries = [
        TraceEntry(kind="task", text=spec.prompt),
        TraceEntry(kind="team", text=f"{name}: {seats}"),
    ]
    async with redis.pipeline() as transaction:
        transaction.set(started_key(spec.id), started.model_dump_json(), ex=seconds)
        transaction.rpush(entries_key(spec.id), *map(_stored, entries))
        transaction.expire(entries_key(spec.id), seconds)
        await transaction.execute()


async def trace_end(
    redis: Redis, task_id: str, reports: Mapping[str, Report], lost: Mapping[str, str], seconds: int
) -> None:
    # The subject that a report came on says whose it is; its entries' own claims do not count.
    entries = [e.replace(agent=member) for member, report in reports.items() for e in report.trace]
    entries += [TraceEntry(kind="remark", text=f"{member} {why}.") for member, why in lost.items()]
    if entries:
        async with redis.pipeline() as transaction:
            transaction.rpush(entries_key(task_id), *map(_stored, entries))
            transaction.expire(entries_key(task_id), seconds)
            await transaction.execute()


@contextlib.asynccontextmanager
async def erasing_traces(redis: Redis, forgetting: Forgetting) -> AsyncIterator[None]:
    for key_of in (started_key, entries_key):
        await store.delete_all(redis, map(key_of, forgetting.ids))
    yield


def _stored(entry: TraceEntry) -> str:
    return entry.model_dump_json(exclude_none=True)
