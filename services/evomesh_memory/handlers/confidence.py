"""Answers from memory, and says how far a team's answer can be trusted."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from evomesh.answers.spec.checks import FieldCheck
from evomesh.embeddings.vectors import unpack
from evomesh.errors import Unavailable, UserError
from evomesh.messages.memory import AssessmentQuery
from evomesh.messages.work import Assessed, TaskSpec
from evomesh_memory.advisor.jobs.answering import (
    Consulted,
    advise,
    assess,
    consult,
    job_of_task,
    may_consult,
)
from evomesh_memory.advisor.jobs.grades import GradeReader
from evomesh_memory.advisor.jobs.model import JobModel
from evomesh_memory.advisor.jobs.registry import JobKey, OpenJob, key_of
from evomesh_memory.advisor.retrieval.index import CaseIndex
from evomesh_memory.database.batching import Batcher
from evomesh_memory.database.transaction import Reader
from evomesh_memory.handlers.context import Memory

T = TypeVar("T")
NOT_READY, READING = object(), object()
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    spec: TaskSpec
    work: Callable[[Reader, JobModel | None], Any]
    can_wait: bool  # for its job's record to be read and fitted


class Confidence:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._settings = memory, memory.service.settings
        self._run = Batcher(self._run_all)
        self._locks: WeakValueDictionary[JobKey, asyncio.Lock] = WeakValueDictionary()

    async def consult(self, spec: TaskSpec) -> Consulted:
        if not may_consult(spec, self._settings):
            return Consulted()
        return await self._with_record(
            spec, lambda db, record: consult(db, record, spec) if record else Consulted()
        )

    async def checks(self, spec: TaskSpec) -> tuple[FieldCheck, ...]:
        if not may_consult(spec, self._settings):
            return ()
        return await self._with_record(
            spec, lambda db, record: advise(db, record, spec).checks if record else ()
        )

    async def assess(self, query: AssessmentQuery) -> Assessed:
        return await self._with_record(query.spec, partial(assess, query=query))

    async def prepare(self, spec: TaskSpec) -> None:
        """Has the task's job read all its grades, and waits until it is fitted to them."""
        search, key = self._memory.search, key_of(spec)
        async with self._locks.setdefault(key, asyncio.Lock()):
            job = await search(lambda _, index: index.jobs.get(key)) or await self._open(spec)
            if job is None:
                return
            while not await search(lambda db, _: job.read_some(db)):
                pass
            for anyway in (False, True):  # one that was running may not have seen them all
                if refit := await search(partial(_refit, job, anyway)):
                    await asyncio.shield(asyncio.wrap_future(refit))
            job.is_ready = True

    async def _with_record(self, spec: TaskSpec, work: Callable[[Reader, JobModel | None], T]) -> T:
        can_wait = True
        while True:
            outcome: T = await self._run(Request(spec, work, can_wait))
            if outcome is NOT_READY:
                await self.prepare(spec)
                can_wait = False
            elif outcome is not READING:
                return outcome

    async def _run_all(self, requests: Sequence[Request]) -> list[Any]:
        return await self._memory.search(lambda db, index: [_run(db, index, r) for r in requests])

    async def _open(self, spec: TaskSpec) -> OpenJob | None:
        job, embedder, names = job_of_task(spec, self._settings), "", np.zeros((0, 0), np.float32)
        if self._settings.learning:
            try:
                like, *vectors = await self._memory.embedder.embed(["?", *job.label_texts])
            except (Unavailable, UserError) as error:
                log.warning("Task %s does without memory's answer: %s", spec.id, error)
                return None
            embedder, names = like.model, np.array([unpack(one) for one in (like, *vectors)])[1:]

        def open_job(_: Reader, index: CaseIndex) -> OpenJob:
            record, reader = JobModel(job, names, embedder), GradeReader(embedder, names.shape[1])
            return index.jobs.open(key_of(spec), record, reader)

        return await self._memory.search(open_job)


def _refit(job: OpenJob, anyway: bool, *_: object) -> Any:
    return job.refit(anyway=anyway)


def _run(db: Reader, index: CaseIndex, request: Request) -> Any:
    spec = request.spec
    if (job := index.jobs.get(key_of(spec))) is None or not job.is_ready:
        is_wanted = index.jobs.has_grades(key_of(spec)) or db.settings.paths.recall_only
        return NOT_READY if is_wanted and request.can_wait else request.work(db, None)
    if not job.read_some(db):
        return READING
    if job.refit() and request.can_wait and (spec.unhurried or job.is_quick_to_fit):
        return NOT_READY
    return request.work(db, job.record)
