"""Passes feedback to the grader: at once, again after a thaw, and for answers met with silence."""

import secrets
import time
from collections.abc import Collection

from redis.asyncio import Redis

from evomesh.admin.marks import HELD_MARKS, MarkKeys
from evomesh.admin.rollbacks import is_undone, read_rewinds
from evomesh.bus import subjects
from evomesh.config.limits import DAY_SECONDS
from evomesh.lessons import source_of
from evomesh.messages.learning import Verdict
from evomesh.messages.work import TaskSpec
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh.storage.flags import FROZEN_KEY, ROLLBACKS_KEY, is_frozen
from evomesh.storage.store import Table
from evomesh_gateway.tasks.store import SILENT_KEY, TaskStore

HELD = Table(store.TASKS, "held", Verdict)  # given while frozen, by task and time
SILENT_AT_ONCE = 100


class FeedbackPost:
    def __init__(self, service: Service) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._settings = service.settings
        self._tasks = TaskStore(service.redis, service.settings)

    async def send(self, verdict: Verdict, spec: TaskSpec) -> None:
        """Returns once it is on disk."""
        frozen, rollbacks = await self._redis.mget(FROZEN_KEY, ROLLBACKS_KEY)
        frozen_now = bool(frozen or self._settings.frozen)
        if frozen_now:
            marks = MarkKeys(keys=(spec.key, str(source_of(spec, ()).origin)))
            async with self._redis.pipeline() as transaction:
                HELD.put(transaction, {_field(verdict): verdict})
                HELD_MARKS.put(transaction, {_field(verdict): marks})
                await transaction.execute()
        verdict = verdict.replace(frozen=frozen_now, rollbacks=int(rollbacks or 0))
        await self._bus.enqueue(subjects.VERDICT, verdict, secrets.token_hex(8))

    async def send_held(self) -> None:
        if await is_frozen(self._redis, self._settings):
            return
        for verdict in sorted((await HELD.all(self._redis)).values(), key=lambda one: one.given):
            rollbacks = int(await self._redis.get(ROLLBACKS_KEY) or 0)
            thawed = verdict.replace(rollbacks=rollbacks)
            # Dropped only now, as the rollback could be undone. The grader must stop keeping it.
            if is_undone(verdict.given, await read_rewinds(self._redis)):
                thawed = Verdict(task_id=verdict.task_id)
            await self._bus.enqueue(subjects.VERDICT, thawed, _field(verdict))
            await drop_held(self._redis, [_field(verdict)])
            if await is_frozen(self._redis, self._settings):
                return

    async def accept_silent(self) -> None:
        """The grader passes over those that have had feedback. A freeze holds it like any."""
        days = self._settings.feedback.accept_after_days
        if days is None:
            return
        answered_by = time.time() - days * DAY_SECONDS
        for task_id in await self._redis.zrangebyscore(
            SILENT_KEY, 0, answered_by, 0, SILENT_AT_ONCE
        ):
            if record := await self._tasks.read(str(task_id)):
                spec = record.spec
                accepted = Verdict(task_id=spec.id, reward=1, tags=spec.tags, silent=True)
                await self.send(accepted, spec)
            await self._redis.zrem(SILENT_KEY, str(task_id))


async def drop_held(redis: Redis, fields: Collection[str]) -> None:
    async with redis.pipeline() as transaction:
        HELD.remove(transaction, fields)
        HELD_MARKS.remove(transaction, fields)
        await transaction.execute()


async def count_held(redis: Redis) -> int:
    """Those that a thaw would teach."""
    fields = await HELD.fields(redis)
    rewinds = await read_rewinds(redis) if fields else []
    return sum(not is_undone(float(field.rpartition(":")[2]), rewinds) for field in fields)


def _field(verdict: Verdict) -> str:
    return f"{verdict.task_id}:{verdict.given}"
