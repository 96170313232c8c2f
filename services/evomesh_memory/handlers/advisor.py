"""Puts each job's fitted models to its tasks, and decides when a task waits for them."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, partial
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from sqlalchemy import Executable

from evomesh.answers.spec.checks import FieldCheck
from evomesh.embeddings.vectors import unpack
from evomesh.errors import RemoteError, Unavailable, UserError
from evomesh.kinds.registry import kind_of
from evomesh.messages.memory import AssessmentQuery
from evomesh.messages.work import Assessed, TaskSpec
from evomesh.records import Vector
from evomesh.runtime.batching import Batcher
from evomesh_memory.advisor.cases.casebook import JobSpec
from evomesh_memory.advisor.cases.features import sentences
from evomesh_memory.advisor.cases.parts import label_parts
from evomesh_memory.advisor.cases.suspects import Suspect
from evomesh_memory.advisor.jobs.answering import (
    Consulted,
    Sentences,
    advise,
    assess,
    consult,
    job_of_task,
    may_consult,
)
from evomesh_memory.advisor.jobs.grades import GradeReader
from evomesh_memory.advisor.jobs.model import JobModel
from evomesh_memory.advisor.jobs.programs import Due, due_for_task
from evomesh_memory.advisor.jobs.registry import JobKey, OpenJob, key_of
from evomesh_memory.advisor.retrieval.index import CaseIndex
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.handlers.context import Memory
from evomesh_memory.handlers.sandbox import run_on
from evomesh_memory.ledger.lessons.live import as_programmed

T = TypeVar("T")
PATIENCE_SECONDS = 3  # for a quick refit, after which the previous fit answers
PROGRAM_ROUNDS = 3  # one spare, as grades may come in between
NEAREST = 160  # cases for a stand-in, which is more than any learner looks at
log = logging.getLogger(__name__)


class Wait(Enum):
    """What a task must wait for."""

    FIRST_FIT = auto()
    READING = auto()
    REFIT = auto()


@dataclass(frozen=True)
class Request:
    spec: TaskSpec
    work: Callable[[Reader, JobModel | None], Any]
    can_wait: bool  # for its job's record to be read and fitted


class BatchReader(Reader):
    """Asks once what a batch's tasks all ask, such as which lessons their job has."""

    def __init__(self, db: Reader) -> None:
        super().__init__(db.connection, db.settings)
        self._rows: dict[Hashable, Sequence[Row]] = {}

    def all(self, query: Executable, **parameters: object) -> Sequence[Row]:
        if (asked := (query, repr(parameters))) not in self._rows:
            self._rows[asked] = super().all(query, **parameters)
        return self._rows[asked]


class Advisor:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._settings = memory, memory.service.settings
        self._run = Batcher(self._run_all)
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def consult(self, spec: TaskSpec) -> Consulted:
        if not may_consult(spec, self._settings):
            return Consulted()
        found = await self._consult(spec)
        if found.own or found.guess.proposals or not kind_of(spec.form).is_words:
            return found
        kindred = await self._memory.database.read(as_programmed, spec)
        return replace(found, own=(await self._consult(kindred)).own) if kindred else found

    async def _consult(self, spec: TaskSpec) -> Consulted:
        try:
            read = await self._sentences(spec)
        except (Unavailable, UserError) as error:
            log.warning("Task %s does without memory's answer: %s", spec.id, error)
            return Consulted()
        return await self.with_programs(
            spec, lambda db, record: consult(db, record, spec, read) if record else Consulted()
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
        if job := await self._open(spec):
            await self._fit(job, to_all=True)

    async def suspects(self, specs: Iterable[TaskSpec]) -> dict[str, Suspect]:
        """Gives the suspects of these tasks' jobs, by their uids."""
        found: dict[str, Suspect] = {}
        for spec in specs:
            if job := await self._open(spec):
                await self._fit(job, to_all=False)
                found |= await self._memory.search(partial(_suspects, job))
        return found

    async def _sentences(self, spec: TaskSpec) -> Sentences:
        """Embeds each sentence of a task whose labels memory may give."""
        texts = sentences(spec.prompt) if spec.vector and label_parts(spec.form) else []
        if not texts:
            return {}
        has_grades = partial(self._memory.index.jobs.has_grades, key_of(spec))
        if not (has_grades() or await self._memory.search(lambda *_: has_grades())):
            return {}
        return dict(zip(texts, await self._memory.embedder.embed(texts, spec.tenant), strict=True))

    async def with_programs(
        self,
        spec: TaskSpec,
        work: Callable[[Reader, JobModel | None], T],
        find_due: Callable[[Reader, JobModel, TaskSpec], Due | None] = due_for_task,
    ) -> T:
        """First runs the job's programs where that is due: on new cases, and then on the task."""
        bus = self._memory.service.bus

        def unless_due(db: Reader, record: JobModel | None) -> T | Due:
            return (find_due(db, record, spec) if record else None) or work(db, record)

        for _ in range(PROGRAM_ROUNDS):
            if not isinstance(due := await self._with_record(spec, unless_due), Due):
                return due
            # Tasks that come together share the runs on their job's cases.
            runs = (key_of(spec), spec.case if spec.case in due.prompts else None)
            try:
                async with self._locks.setdefault(runs, asyncio.Lock()):
                    await asyncio.gather(*(run_on(bus, p, spec, due.prompts) for p in due.programs))
            except (Unavailable, UserError, RemoteError) as error:
                log.warning("Task %s does without its job's programs: %s", spec.id, error)
                break
        return await self._with_record(spec, work)

    async def _with_record(self, spec: TaskSpec, work: Callable[[Reader, JobModel | None], T]) -> T:
        can_wait = True
        while isinstance(outcome := await self._run(Request(spec, work, can_wait)), Wait):
            if outcome is Wait.READING:
                continue
            job = await self._open(spec)
            if job and not spec.unhurried and await self._has_stopgap(job):
                continue
            if job:
                await self._wait(job, outcome, spec)
            can_wait = False
        return cast(T, outcome)

    async def _has_stopgap(self, job: OpenJob) -> bool:
        if job.is_ready:
            return False
        if sample := await self._memory.search(lambda db, _: job.fit_sample(db)):
            await asyncio.shield(asyncio.wrap_future(sample))
            self._memory.service.spawn(self._resume(job))
        return bool(sample or job.stored)

    async def _wait(self, job: OpenJob, reason: Wait, spec: TaskSpec) -> None:
        """Waits for the task's own job. An unhurried task never gives up, so that a run repeats."""
        is_refit = reason is Wait.REFIT
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(
                PATIENCE_SECONDS if is_refit and not spec.unhurried else None
            ):
                await self._fit(job, to_all=is_refit)

    async def _fit(self, job: OpenJob, *, to_all: bool) -> None:
        """Reads the job's grades, and waits for the refit that is due, or for one `to_all`."""
        search = self._memory.search
        async with self._locks.setdefault(job, asyncio.Lock()):
            while not await search(lambda db, _: job.read_some(db)):
                pass
            # One that was running may not have seen them all.
            for anyway in (False, to_all or not job.is_ready):
                if refit := await search(partial(_refit, job, anyway)):
                    await asyncio.shield(asyncio.wrap_future(refit))
            job.is_ready = True

    async def _resume(self, job: OpenJob) -> None:
        try:
            await self._fit(job, to_all=False)
        except Exception:  # one job must not end the service, and its tasks read on too
            log.exception("A job's cases could not be read or fitted")

    async def _run_all(self, requests: Sequence[Request]) -> list[Any]:
        def run(db: Reader, index: CaseIndex) -> list[Any]:
            # A batch reads once for each job, or a long reading would hold up the others.
            has_read, shared = cache(lambda job: job.read_some(db)), BatchReader(db)
            return [_run(shared, index, request, has_read) for request in requests]

        return await self._memory.search(run)

    async def _open(self, spec: TaskSpec) -> OpenJob | None:
        search, key = self._memory.search, key_of(spec)
        async with self._locks.setdefault(key, asyncio.Lock()):
            if known := await search(lambda _, index: index.jobs.get(key)):
                return known
            job, vectors = job_of_task(spec, self._settings), list[Vector]()
            if self._settings.learning:
                try:
                    vectors = await self._memory.embedder.embed(["?", *job.label_texts])
                except (Unavailable, UserError) as error:
                    log.warning("Task %s does without memory's answer: %s", spec.id, error)
                    return None
            opened = await search(partial(_open, key, job, vectors))
        if opened.stored:
            self._memory.service.spawn(self._resume(opened))
        return opened


def _open(
    key: JobKey, job: JobSpec, vectors: Sequence[Vector], db: Reader, index: CaseIndex
) -> OpenJob:
    """The first vector tells the embedder, and the rest are the labels'."""
    embedder, names, store = "", np.zeros((0, 0), np.float32), None
    if vectors:
        embedder, names = vectors[0].model, np.array(list(map(unpack, vectors)))[1:]
        store = index.of_niche(key[0], key[1], vectors[0]).matrix.store
    blank, kind = partial(JobModel, job, names, embedder, store), (embedder, names.shape[1])
    return index.jobs.open(db, key, blank, GradeReader(*kind), (job, kind))


def _refit(job: OpenJob, anyway: bool, db: Reader, _: CaseIndex) -> Any:
    return job.refit(db, anyway=anyway)


def _suspects(job: OpenJob, *_: object) -> dict[str, Suspect]:
    book = job.record.book
    return {str(case.id): one for case in book.cases.newest() if (one := book.suspects.of(case))}


def _nearest(index: CaseIndex, spec: TaskSpec) -> list[str]:
    if spec.vector is None:
        return []
    niche = index.of_niche(spec.tenant, spec.niche, spec.vector)
    return [case.uid for case, _ in niche.nearest(spec.vector, NEAREST, spec.job)]


def _run(
    db: Reader, index: CaseIndex, request: Request, has_read: Callable[[OpenJob], bool]
) -> Any:
    spec, key = request.spec, key_of(request.spec)
    job = index.jobs.get(key)
    if job and (fit := job.stopgap) and not (spec.unhurried or (has_read(job) and job.is_ready)):
        return request.work(db, job.stand_in(db, fit, _nearest(index, spec)))
    if job is None or not job.is_ready:
        is_wanted = index.jobs.has_grades(key) or db.settings.paths.recall_only
        return Wait.FIRST_FIT if is_wanted and request.can_wait else request.work(db, None)
    if not has_read(job):
        return Wait.READING
    if job.refit(db) and request.can_wait and (spec.unhurried or job.record.is_quick_to_fit):
        return Wait.REFIT
    return request.work(db, job.record)
