"""Passes tasks and feedback to memory, and waits for results, whichever way they came in."""

import asyncio
import contextlib
import time

from evomesh.api.tasks import TraceEntry
from evomesh.bus import subjects
from evomesh.bus.consumer import UNANSWERED
from evomesh.config.timing import timing
from evomesh.errors import Unconfirmed
from evomesh.messages.requests import (
    TURN_SECONDS,
    FeedbackRequest,
    Named,
    Submission,
    TaskQuery,
    TaskState,
)
from evomesh.records import qualified_id
from evomesh.runtime.service import Service
from evomesh.sessions.edge_leases import read_started
from evomesh.storage.outages import read_wait_reason
from evomesh.task import Feedback, Result, Status, Task
from evomesh.telemetry.task_context import current_task
from evomesh_gateway.http.broadcast import Broadcast
from evomesh_gateway.memory import TRY_SECONDS, MemoryClient

RECHECK_SECONDS = 2  # an announcement is lost if the broker restarts at that moment


class TaskService:
    def __init__(self, service: Service, memory: MemoryClient) -> None:
        self._redis = service.redis
        self._settings = service.settings
        self._memory = memory
        self._results: Broadcast[Result] = Broadcast()

    async def accept(
        self,
        tenant: str,
        task_id: str,
        task: Task,
        *,
        unhurried: bool = False,
        waits_for_model: bool = True,
        drill: str | None = None,
        sent: float | None = None,
        wait: float = 0,
    ) -> Result:
        """Submits the task. Once that is on disk, it waits up to `wait` seconds for the result."""
        current_task.set(qualified_id(tenant, task_id))
        submission = Submission(
            tenant=tenant,
            id=task_id,
            task=task.replace(tenant=None),  # it is the same task, however its tenant was named
            unhurried=unhurried,
            waits_for_model=waits_for_model,
            drill=drill,
            sent=sent or time.time(),
        )
        with self._results.listen(qualified_id(tenant, task_id)) as announced:
            try:
                stored = await self._memory.ask(
                    subjects.ACCEPT, submission, TURN_SECONDS + TRY_SECONDS
                )
            except Unconfirmed as doubt:
                raise doubt.of_task(task_id) from doubt
            if stored.final or not wait:
                return stored
            first = min(wait, RECHECK_SECONDS)
            with contextlib.suppress(*UNANSWERED):  # an error would say that it was not taken
                return await _done_within(announced, first) or await self._awaited(
                    tenant, task_id, announced, wait - first
                )
            return stored

    async def retry(self, tenant: str, task_id: str) -> Result:
        return await self._memory.order(subjects.RETRY, Named(tenant=tenant, name=task_id))

    async def latest(
        self,
        tenant: str,
        status: Status | None,
        count: int,
        prefix: str = "",
        job: str | None = None,
    ) -> list[Result]:
        """Lists tasks, newest first. Memory does not tell a running task from a queued one."""
        depth = (
            max(count, self._settings.limits.of(tenant).queue)
            if status in ("queued", "running")
            else count
        )
        query = TaskQuery(tenant=tenant, status=status, prefix=prefix, job=job, limit=depth)
        states = (await self._memory.ask(subjects.TASKS, query)).items
        results = await asyncio.gather(*map(self._so_far, states))
        return [result for result in results if status in (None, result.status)][:count]

    async def take_feedback(
        self,
        tenant: str,
        task_id: str,
        feedback: Feedback,
        given_by: str,
        *,
        check_only: bool = False,
        given: float | None = None,
    ) -> Result:
        """Stores the feedback, and gives the result as it stood before."""
        request = FeedbackRequest(
            tenant=tenant,
            id=task_id,
            feedback=feedback,
            given_by=given_by,
            check_only=check_only,
            given=given or time.time(),
        )
        return await self._memory.ask(subjects.GIVE_FEEDBACK, request)

    async def hear_result(self, result: Result, tenant: str) -> None:
        await self._results.send(result, qualified_id(tenant, result.id))

    async def result(self, tenant: str, task_id: str, wait: float = 0) -> Result:
        with self._results.listen(qualified_id(tenant, task_id)) as announced:
            return await self._awaited(tenant, task_id, announced, wait)

    async def trace(self, tenant: str, task_id: str) -> list[TraceEntry]:
        state = await self._state(tenant, task_id)
        started = None if state.result.final else await read_started(self._redis, state.key)
        entries = (await self._memory.ask(subjects.TRACE, Named(tenant=tenant, name=task_id))).items
        return [*entries, started.entry] if started and len(entries) == 1 else list(entries)

    async def _awaited(
        self, tenant: str, task_id: str, announced: asyncio.Queue[Result], wait: float
    ) -> Result:
        began = time.monotonic()
        while not (state := await self._state(tenant, task_id)).result.final:
            left = began + wait - time.monotonic()
            if left <= 0 or wait - left >= timing.waiting_notice:
                so_far = await self._so_far(state)
                if left <= 0 or so_far.error:
                    return so_far
            if heard := await _done_within(announced, min(left, RECHECK_SECONDS)):
                return heard
        return state.result

    async def _state(self, tenant: str, task_id: str) -> TaskState:
        return await self._memory.ask(subjects.TASK, Named(tenant=tenant, name=task_id))

    async def _so_far(self, state: TaskState) -> Result:
        if state.result.final:
            return state.result
        if reason := await read_wait_reason(self._redis, state.key):
            return state.result.replace(error=reason)
        if (started := await read_started(self._redis, state.key)) is None:
            return state.result
        return state.result.replace(
            status="running", team=started.team, path=started.path, structure=started.structure
        )


async def _done_within(announced: asyncio.Queue[Result], seconds: float) -> Result | None:
    """Gives no failure, since that may be the refusal of another message with the same id."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            if (heard := await announced.get()).status == "done":
                return heard
    return None
