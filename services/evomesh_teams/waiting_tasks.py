"""Keeps the tasks that wait for a model in Redis.

In the queue they would hold up other tasks and `forget`, and each delivery would count as a try.
"""

from collections.abc import Awaitable, Callable, Collection

from redis.asyncio import Redis

from evomesh.messages.work import Accepted
from evomesh.storage import store
from evomesh.storage.outages import WAIT_REASONS_KEY
from evomesh_teams.outages import Wait

BATCH = 100
TASKS_KEY = store.WAITING.key("tasks")  # a hash, by `Accepted.key`
# The same keys, by the time at which each task is queued again at the latest.
UNTIL_RECOVERY_KEY, PAUSED_KEY = map(store.WAITING.key, ("until-recovery", "paused"))


class WaitingTasks:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def add(self, wait: Wait) -> None:
        """Keeps the task without its briefing, whose cases `forget` could not find here."""
        index = UNTIL_RECOVERY_KEY if wait.ends_on_recovery else PAUSED_KEY
        async with self._redis.pipeline() as transaction:
            transaction.hset(
                TASKS_KEY, wait.task.key, wait.task.model_dump_json(exclude={"briefing"})
            )
            transaction.hset(WAIT_REASONS_KEY, wait.task.spec.key, wait.reason)
            transaction.zadd(index, {wait.task.key: wait.until})
            await transaction.execute()

    async def any(self) -> bool:
        return bool(await self._redis.exists(TASKS_KEY))

    async def release(
        self, enqueue: Callable[[Accepted], Awaitable[None]], now: float, *, recovered: bool
    ) -> None:
        """Queues the tasks whose wait is over, oldest first. A crash only repeats some."""
        for index, due in ((UNTIL_RECOVERY_KEY, "+inf" if recovered else now), (PAUSED_KEY, now)):
            keys = list(map(str, await self._redis.zrangebyscore(index, 0, due, 0, BATCH)))
            if not keys:
                continue
            # First, since a task that is queued may at once wait again, with a new reason.
            await self._redis.hdel(WAIT_REASONS_KEY, *map(_spec_key, keys))
            for stored in filter(None, await self._redis.hmget(TASKS_KEY, keys)):
                await enqueue(Accepted.model_validate_json(stored))
            await self._remove(keys)

    async def erase(self, task_ids: Collection[str]) -> None:
        waiting = map(str, await self._redis.hkeys(TASKS_KEY))
        if keys := [key for key in waiting if key.partition(":")[0] in task_ids]:
            await self._redis.hdel(WAIT_REASONS_KEY, *map(_spec_key, keys))
            await self._remove(keys)

    async def _remove(self, keys: list[str]) -> None:
        async with self._redis.pipeline() as transaction:
            transaction.hdel(TASKS_KEY, *keys)
            transaction.zrem(UNTIL_RECOVERY_KEY, *keys)
            transaction.zrem(PAUSED_KEY, *keys)
            await transaction.execute()


def _spec_key(key: str) -> str:
    return key.rpartition(":")[0]
