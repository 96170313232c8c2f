"""Task records in Redis. A write takes effect only if the record is still as it was read."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from redis.asyncio import Redis

from evomesh.answers.spec.key import AnswerKey
from evomesh.config.settings import Settings
from evomesh.errors import Conflict
from evomesh.messages.work import Finished
from evomesh.storage import store, token_budget
from evomesh.storage.flags import forgotten_key
from evomesh_gateway.tasks.record import TaskRecord, record_finish

UNSENT_KEY = store.TASKS.key("unsent")  # recorded, but not yet known to be on the bus
# Ids by time: of tasks with no result yet, of those that failed, and of the latest of any kind.
OPEN_KEY, FAILED_KEY, LATEST_KEY = map(store.TASKS.key, ("open", "failed", "latest"))
MOST_LATEST = 1000
TOTALS_KEY = store.TASKS.key("totals")  # results by status, and their tokens
SILENT_KEY = store.TASKS.key("silent")  # answers that will be accepted unless feedback comes


@dataclass(frozen=True)
class Load:
    open_tasks: int
    tokens_today: list[str | None]


@dataclass(frozen=True)
class Reading:
    stored: str | None
    record: TaskRecord | None
    load: Load


class TaskStore:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._seconds = settings.retention.result_seconds
        # A record's time runs from its result, which can be long after its submission.
        self._tag_seconds = 2 * settings.retention.mark_seconds
        self._accepts_silence = settings.feedback.accept_after_days is not None

    async def read(self, task_id: str) -> TaskRecord | None:
        return await store.read_one(self._redis, _record_key(task_id), TaskRecord)

    async def read_for_submission(self, task_id: str) -> Reading:
        reads = self._redis.pipeline()
        reads.mget(_record_key(task_id), forgotten_key(task_id), *token_budget.day_keys())
        reads.zcard(OPEN_KEY)
        (stored, forgotten, *tokens), open_tasks = await reads.execute()
        if forgotten:
            raise Conflict(f"id: {task_id} is being forgotten, and is free again once that is done")
        record = TaskRecord.model_validate_json(stored) if stored else None
        return Reading(stored, record, Load(open_tasks, tokens))

    async def open(self, record: TaskRecord, key: AnswerKey | None, reading: Reading) -> bool:
        """False if another submission came first."""
        task_id, writes = record.spec.id, self._redis.pipeline()
        writes.set(_record_key(task_id), record.model_dump_json())
        for index in (UNSENT_KEY, OPEN_KEY, LATEST_KEY):
            writes.zadd(index, {task_id: record.spec.submitted})
        for tagged in map(_tag_key, record.spec.tags):
            writes.zremrangebyscore(tagged, 0, record.spec.submitted - self._tag_seconds)
            writes.zadd(tagged, {task_id: record.spec.submitted})
            writes.expire(tagged, self._tag_seconds)
        if key:
            writes.set(store.ANSWER_KEYS.key(task_id), key.model_dump_json())
        if reading.record:
            writes.persist(store.ANSWER_KEYS.key(task_id))
            writes.zrem(FAILED_KEY, task_id)
        return await store.execute_if(self._redis, writes, _record_key(task_id), reading.stored)

    async def answer_key(self, task_id: str) -> AnswerKey | None:
        return await store.read_one(self._redis, store.ANSWER_KEYS.key(task_id), AnswerKey)

    async def finish(self, finished: Finished) -> TaskRecord | None:
        task_id, key = finished.result.id, _record_key(finished.result.id)
        while stored := await self._redis.get(key):
            known = TaskRecord.model_validate_json(stored)
            record, writes = record_finish(finished, known), self._redis.pipeline()
            if record is known:
                return record
            writes.set(key, record.model_dump_json(), keepttl=True)
            if not known.result.final:
                writes.expire(key, self._seconds)
                writes.expire(store.ANSWER_KEYS.key(task_id), self._seconds)
                writes.zrem(OPEN_KEY, task_id)
                token_budget.count_today(writes, store.SPENDING, record.result.tokens.total)
                writes.hincrby(TOTALS_KEY, record.result.status, 1)
                writes.hincrby(TOTALS_KEY, "tokens", record.result.tokens.total)
                if (
                    self._accepts_silence
                    and record.result.status == "done"
                    and record.result.reward is None
                ):
                    writes.zadd(SILENT_KEY, {task_id: time.time()})
            if record.result.status == "failed":
                writes.zadd(FAILED_KEY, {task_id: time.time()})
            if await store.execute_if(self._redis, writes, key, str(stored)):
                return record
        return None

    async def newest(self, index: str, count: int) -> list[TaskRecord]:
        ids = await self._redis.zrange(index, 0, count - 1, desc=True)
        return await self.some([str(one) for one in ids])

    async def some(self, ids: Collection[str]) -> list[TaskRecord]:
        stored = await self._redis.mget(map(_record_key, ids)) if ids else []
        return [TaskRecord.model_validate_json(one) for one in stored if one]

    async def tagged(self, tag: str) -> set[str]:
        """Also ids whose records have expired, unless a task without the tag has taken one."""
        ids = set(map(str, await self._redis.zrange(_tag_key(tag), 0, -1)))
        return ids - {one.spec.id for one in await self.some(ids) if tag not in one.spec.tags}

    async def erase(self, ids: Collection[str], tags: Collection[str]) -> None:
        if ids:
            async with self._redis.pipeline() as transaction:
                transaction.delete(*map(_record_key, ids), *map(store.ANSWER_KEYS.key, ids))
                for index in (
                    UNSENT_KEY,
                    OPEN_KEY,
                    FAILED_KEY,
                    LATEST_KEY,
                    SILENT_KEY,
                    *map(_tag_key, tags),
                ):
                    transaction.zrem(index, *ids)
                await transaction.execute()

    async def trim_indexes(self) -> None:
        async with self._redis.pipeline() as transaction:
            transaction.zremrangebyrank(LATEST_KEY, 0, -MOST_LATEST - 1)
            for index in (FAILED_KEY, LATEST_KEY, SILENT_KEY):
                transaction.zremrangebyscore(index, 0, time.time() - self._seconds)
            await transaction.execute()

    async def unsent(self, before: float) -> list[str]:
        return list(map(str, await self._redis.zrangebyscore(UNSENT_KEY, 0, before)))

    async def is_unsent(self, task_id: str) -> bool:
        return await self._redis.zscore(UNSENT_KEY, task_id) is not None

    async def mark_sent(self, task_id: str) -> None:
        await self._redis.zrem(UNSENT_KEY, task_id)


def _record_key(task_id: str) -> str:
    return store.TASKS.key("record", task_id)


def _tag_key(digest: str) -> str:
    return store.TASKS.key("tagged", digest)
