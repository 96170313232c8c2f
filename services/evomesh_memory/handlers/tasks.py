"""Takes tasks in, sends them on their way, and announces their results."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import bindparam, select, true

from evomesh.answers.spec.key import AnswerKey
from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.bus.results import announce_result
from evomesh.checking import refusal, run_check, with_check
from evomesh.config.custom_graders import check_graders
from evomesh.config.timing import timing
from evomesh.errors import Unavailable, UserError
from evomesh.job import Job
from evomesh.messages.requests import TURN_SECONDS, Named, Submission
from evomesh.messages.work import Accepted, Answered, Finished, TaskSpec, recalled_answer
from evomesh.records import DEFAULT_TENANT
from evomesh.runtime.batching import Batcher
from evomesh.storage import token_budget
from evomesh.task import Result
from evomesh.telemetry.steps import record_result
from evomesh_memory.advisor.embedder import text_of
from evomesh_memory.advisor.jobs.answering import Consulted
from evomesh_memory.database.rows import SPEC, VECTOR, spec_of, vector_of
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader, Writer, chunks
from evomesh_memory.handlers.advisor import Advisor
from evomesh_memory.handlers.answers import assessed
from evomesh_memory.handlers.bound import Bounds
from evomesh_memory.handlers.context import Memory
from evomesh_memory.handlers.retrieval import Retrieval
from evomesh_memory.handlers.scoring import QuickScorer
from evomesh_memory.handlers.versions import note_dispute
from evomesh_memory.ledger import queries
from evomesh_memory.ledger.named_jobs import jobs_named_by
from evomesh_memory.ledger.tasks.fair_queue import FairQueue
from evomesh_memory.ledger.tasks.finishing import Ended, store_results
from evomesh_memory.ledger.tasks.submitting import NewTask, Stored, prepare, retry_task, store_tasks

_IS_UNSENT = cases.c.unsent == true()
_UNSENT_TASK = select(*SPEC, *VECTOR).where(_IS_UNSENT, cases.c.uid == bindparam("uid"))
log = logging.getLogger(__name__)


class TaskFlow:
    def __init__(self, memory: Memory, advisor: Advisor, retrieval: Retrieval) -> None:
        self._memory, self._advisor, self._retrieval = memory, advisor, retrieval
        self._service, self._database = memory.service, memory.database
        self._bus, self._settings = memory.service.bus, memory.service.settings
        self._scorer, self._bounds = QuickScorer(memory), Bounds(memory.database)
        self._job_of = Batcher[Submission, Job](lambda batch: self._database.read(_jobs, batch))
        self._store = Batcher(self._store_tasks)
        self._close = Batcher(self._store_results)
        self.has_sent = asyncio.Event()
        self._sending: set[str] = set()
        self._sent: set[str] = set()  # not yet stored as sent; most end before that pays
        self._is_shared = False
        self._waiting = FairQueue()
        self.has_waiting = asyncio.Event()
        self.has_dropped_context = asyncio.Event()

    async def accept(self, submission: Submission) -> Result:
        """Stores the task and starts it on its way. It returns once the task is on disk."""
        check_graders(submission.task, self._settings.graders)
        task = prepare(submission, await self._job_of(submission) if submission.task.job else None)
        if self._settings.learning and not task.spec.drill:
            task = replace(task, spec=await self._embedded(task.spec))
        return self._start(await self._store(task), task.key)

    async def retry(self, task: Named) -> Result:
        spent = await token_budget.spent_today(self._service.redis, task.tenant)
        return self._start(await self._database.write(retry_task, task, spent))

    async def take_answer(self, answered: Answered) -> None:
        weighed = await assessed(self._service, self._advisor, answered)
        await note_dispute(self._memory, weighed)
        await self._conclude(weighed)

    async def finish(self, finished: Finished) -> None:
        """Stores the result and then announces it, so whoever hears of it can also read it."""
        if (ended := await self._close(finished)) is None:
            return
        self._sent.discard(finished.case)
        spec, result = ended.spec, ended.result
        if ended.is_news or not finished.is_sequel:
            await announce_result(self._bus, spec.tenant, result)
        if ended.is_news:
            log.info("Task %s is %s", result.id, result.status)
            record_result(spec, result)
        if spec.has_context:
            self.has_dropped_context.set()

    async def clear_log(self) -> None:
        """Gets ended tasks' context out of the database's log, for many tasks at a time."""
        await asyncio.sleep(timing.clear_log)
        if not await self._database.clear_log():
            self.has_dropped_context.set()

    async def resend(self) -> None:
        """Picks up after a process that stopped between storing a task and passing it on."""
        await asyncio.sleep(timing.resend)
        if sent := set(self._sent):
            await self._database.write(_record_sent, sent)
            self._sent -= sent
        self._is_shared = self._is_shared or await self._memory.is_shared()
        for tenant, uid in await self._database.read(_unsent, time.time() - timing.resend):
            if uid not in self._sending and uid not in self._sent:
                self._add_to_waiting(tenant, uid)

    async def send_waiting(self) -> None:
        """Sends the tasks that wait. Each is read only then, so a forgotten one is not sent."""
        while self._waiting:
            if spec := await self._database.read(_unsent_task, self._waiting.pop()):
                await self._send(spec, has_waited=True)

    def _add_to_waiting(self, tenant: str, uid: str) -> None:
        self._waiting.add(tenant, uid)
        self.has_waiting.set()

    def _start(self, stored: Stored, key: AnswerKey | None = None) -> Result:
        if stored.spec:
            self._service.spawn(self._send(stored.spec, key))
        return stored.result

    async def _send(
        self, spec: TaskSpec, key: AnswerKey | None = None, *, has_waited: bool = False
    ) -> None:
        self._sending.add(spec.case)
        try:
            if not has_waited:
                await self._bus.emit("accepted", spec.tenant, task=spec.id, niche=spec.niche)
            await self._pass_on(spec, key, has_waited=has_waited)
        except OUTAGES as outage:
            log.warning("Task %s waits: %s", spec.id, outage)
        except Exception as error:  # it would come again after a restart, and end every one
            log.exception("Task %s cannot be passed on", spec.id)
            cause = f"The memory service failed on this task ({type(error).__name__})."
            with contextlib.suppress(*OUTAGES):
                await self.finish(Accepted(spec=spec).failed("internal", cause))
                await self._service.record_dead_letter(subjects.ACCEPT.pattern, error)
        finally:
            self.has_sent.set()
            self._sending.discard(spec.case)

    async def _pass_on(self, spec: TaskSpec, key: AnswerKey | None, *, has_waited: bool) -> None:
        """Answers the task or queues it.

        In a shared pool the queue is short, and the rest wait here.
        """
        self._is_shared |= spec.tenant != DEFAULT_TENANT
        queue = subjects.IN_TURN if self._is_shared else subjects.ACCEPTED
        task, consulted = Accepted(spec=spec), await self._advisor.consult(spec)
        recalled = consulted.own and recalled_answer(task, consulted.own)
        if recalled and spec.check and has_waited:  # a slow check would hold up all who wait
            recalled = None
        if recalled and recalled.answer and spec.check:
            if (check := await run_check(self._bus, spec, recalled.answer)).failed:
                task = task.replace(refusals=(refusal(recalled.answer, check, task.spec.form),))
            recalled = None if check.failed else with_check(recalled, check)
        if recalled:
            if await self._conclude(recalled, key):
                return
        elif has_waited:
            await self._bus.enqueue(queue, await self._briefed(task, consulted), task.key)
        elif self._waiting or not await self._bus.offer(
            queue, await self._briefed(task, consulted), task.key
        ):
            self._add_to_waiting(spec.tenant, spec.case)
            return
        self._sent.add(spec.case)

    async def _briefed(self, task: Accepted, consulted: Consulted) -> Accepted:
        return task.replace(briefing=await self._retrieval.brief(task.spec, consulted))

    async def _conclude(self, answered: Answered, key: AnswerKey | None = None) -> bool:
        """Ends the task, unless the grader must see it first. Tells whether it has ended."""
        answered = await self._bounds.applied(answered)
        if answered.tool_failed or not answered.spec.has_key:
            await self.finish(answered.finished(answered.ungraded))
        elif finished := await self._scorer.finished(answered, key):
            await self.finish(finished)
        else:
            await self._bus.enqueue(subjects.ANSWERED, answered, answered.spec.key)
            return False
        return True

    async def _embedded(self, spec: TaskSpec) -> TaskSpec:
        """Embeds the task in its tenant's turn, or refuses it while its sender still listens."""
        try:
            async with asyncio.timeout(TURN_SECONDS):
                [vector] = await self._memory.embedder.embed([text_of(spec)], spec.tenant)
        except TimeoutError:
            raise Unavailable("The pool is too busy to take this task; send it again.") from None
        return spec.replace(vector=vector)

    async def _store_tasks(self, new: Sequence[NewTask]) -> Sequence[Stored | UserError]:
        redis, tenants = self._service.redis, {task.spec.tenant for task in new}
        counts = await asyncio.gather(*(token_budget.spent_today(redis, t) for t in tenants))
        spent = dict(zip(tenants, counts, strict=True))
        return await self._database.write(store_tasks, new, spent)

    async def _store_results(self, batch: Sequence[Finished]) -> list[Ended | None]:
        spenders = {one.tenant for one in batch if one.result.tokens.total}

        def store(db: Writer) -> tuple[list[Ended | None], dict[str, int]]:
            return store_results(db, batch), {t: queries.tokens_today(db, t) for t in spenders}

        ended, spent = await self._database.write(store)
        redis = self._service.redis
        await asyncio.gather(*(token_budget.set_answers_today(redis, t, spent[t]) for t in spent))
        return ended


def _jobs(db: Reader, batch: Sequence[Submission]) -> list[Job]:
    by_tenant = {
        tenant: jobs_named_by(db, tenant, [one.task for one in batch if one.tenant == tenant])
        for tenant in {one.tenant for one in batch}
    }
    return [by_tenant[one.tenant][str(one.task.job)] for one in batch]


def _unsent(db: Reader, before: float) -> Sequence[tuple[str, str]]:
    query = select(cases.c.tenant, cases.c.uid).where(_IS_UNSENT, cases.c.submitted < before)
    return db.all(query.order_by(cases.c.submitted))


def _unsent_task(db: Reader, uid: str) -> TaskSpec | None:
    row = db.first(_UNSENT_TASK, uid=uid)
    return spec_of(row).replace(vector=vector_of(row)) if row else None


def _record_sent(db: Writer, uids: set[str]) -> None:
    db.is_routine = True
    for some in chunks(uids):
        db.run(cases.update().where(cases.c.uid.in_(some)).values(unsent=False))
