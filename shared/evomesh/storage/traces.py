"""A task's conversation, which structures writes and the gateway shows."""

from redis.asyncio import Redis

from evomesh.api.tasks import TraceEntry
from evomesh.data import Data
from evomesh.messages.work import Team
from evomesh.storage import store
from evomesh.task import Route


class Started(Data):
    run: int
    team: Team
    path: Route
    structure: str


def started_key(task_id: str) -> str:
    return store.TRACES.key("started", task_id)


def entries_key(task_id: str) -> str:
    return store.TRACES.key("entries", task_id)


async def read_trace(redis: Redis, task_id: str) -> list[TraceEntry]:
    stored = await redis.lrange(entries_key(task_id), 0, -1)
    return sorted(map(TraceEntry.model_validate_json, stored), key=lambda entry: entry.time)
