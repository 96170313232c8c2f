"""Where tasks come in and results go out, whichever door they use."""

import asyncio
import contextlib
import logging
import secrets
import time

from evomesh.answers.spec.expectation import answer_form, answer_key
from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.config.custom_graders import check_grader
from evomesh.errors import NotFound, Unavailable
from evomesh.messages.learning import Verdict
from evomesh.messages.work import Accepted, Finished, TaskSpec
from evomesh.records import TaskRef
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh.storage.outages import read_wait_reason
from evomesh.storage.traces import Started, started_key
from evomesh.task import Feedback, Result, Status, Task
from evomesh.telemetry.steps import record_result
from evomesh.telemetry.task_context import current_task
from evomesh.text import label_digest
from evomesh_gateway.http.broadcast import Broadcast
from evomesh_gateway.niches.assigner import Sorter
from evomesh_gateway.tasks.admission import Admission
from evomesh_gateway.tasks.feedback import FeedbackPost
from evomesh_gateway.tasks.record import (
    TaskRecord,
    check_feedback,
    needs_a_run,
    record_retry,
    record_submission,
)
from evomesh_gateway.tasks.store import FAILED_KEY, LATEST_KEY, MOST_LATEST, OPEN_KEY, TaskStore

RECHECK_SECONDS = 2  # an announcement is lost if the broker restarts at that moment
WAITING_POLL_SECONDS = 5  # how soon an open call hears that its task waits for a model

log = logging.getLogger(__name__)


class Deferred(Unavailable):
    """The task is recorded and will run, so a caller must not send it again under another id."""


class TaskService:
    def __init__(self, service: Service, sorter: Sorter) -> None:
        self._sorter = sorter
        self.tasks = TaskStore(service.redis, service.settings)
        self.feedback = FeedbackPost(service)
        self.admission = Admission(service)
        self._retention = service.settings.retention
        self._webhooks = service.settings.graders
        self._redis = service.redis
        self._bus = service.bus
        self._results: Broadcast[Result] = Broadcast()

    async def accept(
        self,
        task_id: str,
        task: Task,
        *,
        unhurried: bool = False,
        waits_for_model: bool = True,
        drill: str | None = None,
    ) -> Result:
        current_task.set(task_id)
        reading = await self.tasks.read_for_submission(task_id)
        if (record := reading.record) is None or needs_a_run(task, record):
            self.admission.check(task, reading.load)
            check_grader(task.grader, self._webhooks)
            form = answer_form(task)
            source = TaskRef(task=task_id, tags=tuple(map(label_digest, task.tags)))
            niche, vector = (
                ("drill", None) if drill else await self._sorter.place(task, form, source)
            )
            spec = TaskSpec(
                id=task_id,
                prompt=task.prompt,
                instruction=task.instruction,
                earlier_turns=task.earlier_turns,
                niche=niche,
                vector=vector,
                form=form,
                tags=source.tags,
                structure=task.structure,
                max_tokens=task.max_tokens,
                sampling=task.sampling,
                user=task.user,
                later_turns=task.later_turns,
                context=task.context,
                has_context=task.has_context,
                unhurried=unhurried,
                waits_for_model=waits_for_model,
                drill=drill,
            )
            record = record_submission(task, spec, record)
            if not await self.tasks.open(record, answer_key(task), reading):
                return await self.accept(
                    task_id, task, unhurried=unhurried, waits_for_model=waits_for_model, drill=drill
                )
            await self._forward(record)
        elif record.result.status == "done" and record.result.error:  # it could not be graded
            await self._bus.enqueue(
                subjects.VERDICT, Verdict(task_id=task_id), secrets.token_hex(8)
            )
        elif await self.tasks.is_unsent(task_id):
            await self._forward(record)
        return record.result

    async def retry(self, task_id: str) -> Result:
        reading = await self.tasks.read_for_submission(task_id)
        record = record_retry(reading.record or await self._record(task_id))
        self.admission.check(record.spec, reading.load)
        if not await self.tasks.open(record, None, reading):
            return await self.result(task_id)
        await self._forward(record)
        return record.result

    async def latest(self, status: Status | None, count: int) -> list[Result]:
        """Newest first."""
        index = {"failed": FAILED_KEY, "queued": OPEN_KEY, "running": OPEN_KEY}.get(status or "")
        # An index that holds other statuses too is read further.
        depth = count if status in (None, "failed") else max(count, MOST_LATEST)
        records = await self.tasks.newest(index or LATEST_KEY, depth)
        results = await asyncio.gather(*map(self._progress, records))
        return [result for result in results if status in (None, result.status)][:count]

    async def take_feedback(
        self, task_id: str, feedback: Feedback, *, check_only: bool = False
    ) -> Result:
        """Returns once the feedback is on disk, with the result as it stood before."""
        record = await self._record(task_id)
        verdict = check_feedback(feedback, record, await self.tasks.answer_key(task_id))
        if not check_only:
            await self.feedback.send(verdict, record.spec)
        return record.result

    async def forward_unsent(self) -> None:
        """Picks up after a gateway that stopped between recording a task and passing it on."""
        for task_id in await self.tasks.unsent(before=time.time() - RECHECK_SECONDS):
            if record := await self.tasks.read(task_id):
                await self._forward(record)
            else:
                await self.tasks.mark_sent(task_id)

    async def finish(self, finished: Finished) -> None:
        """Stored first, so whoever hears of a result can also read it."""
        record = await self.tasks.finish(finished)
        if record and record.result.final and not finished.revision:
            log.info("Task %s is %s", record.result.id, record.result.status)
            await self.announce(record.result)
            record_result(record.spec, record.result)

    async def announce(self, result: Result) -> None:
        await self._bus.publish(subjects.DONE, result, result.id)

    async def hear_result(self, result: Result, _: str) -> None:
        await self._results.send(result, result.id)

    async def result(self, task_id: str, wait: float = 0) -> Result:
        began = time.monotonic()
        with self._results.listen(task_id) as announced:
            while True:
                record = await self._record(task_id)
                if record.result.final:
                    return record.result
                left = began + wait - time.monotonic()
                if left <= 0 or wait - left >= WAITING_POLL_SECONDS:
                    so_far = await self._progress(record)
                    if left <= 0 or so_far.error:
                        return so_far
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(announced.get(), min(left, RECHECK_SECONDS))

    async def _record(self, task_id: str) -> TaskRecord:
        record = await self.tasks.read(task_id)
        if record is None:
            days = self._retention.result_days
            raise NotFound(
                f"No task has the id {task_id[:128]!r}; a task is kept, and open to feedback, for "
                f"{days:g} days (retention.result_days)."
            )
        return record

    async def _progress(self, record: TaskRecord) -> Result:
        if record.result.final:
            return record.result
        if reason := await read_wait_reason(self._redis, record.spec.key):
            return record.result.replace(error=reason)
        started = await store.read_one(self._redis, started_key(record.spec.id), Started)
        if started is None or started.run != record.spec.run:
            return record.result
        return record.result.replace(
            status="running", team=started.team, path=started.path, structure=started.structure
        )

    async def _forward(self, record: TaskRecord) -> None:
        if not record.result.final:
            accepted = Accepted(spec=record.spec)
            try:
                await self._bus.enqueue(subjects.ACCEPTED, accepted, accepted.key)
            except OUTAGES as outage:
                raise Deferred(
                    f"Task {record.spec.id} is recorded, and will run once the broker is back."
                ) from outage
            await self._bus.emit("accepted", task=record.spec.id, niche=record.spec.niche)
        await self.tasks.mark_sent(record.spec.id)
