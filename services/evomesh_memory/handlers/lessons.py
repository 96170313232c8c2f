"""Answers the requests about lessons."""

import logging

from evomesh.api.lessons import LessonView
from evomesh.messages.admin import Receipt
from evomesh.messages.dreams import Cluster, ClusterQuery, Study
from evomesh.messages.learning import Covered, FaultyAgent, GradeRef, Teaching
from evomesh.messages.memory import Overview, OverviewQuery
from evomesh.messages.requests import LessonQuery, LessonRequest, Many, Named
from evomesh.storage import tables
from evomesh_memory.advisor.replays.clusters import find_cluster
from evomesh_memory.advisor.replays.studies import study
from evomesh_memory.handlers.advisor import Advisor
from evomesh_memory.handlers.context import Memory
from evomesh_memory.ledger.lessons import teaching
from evomesh_memory.ledger.lessons.failures import review_failure
from evomesh_memory.ledger.lessons.inheritance import overview
from evomesh_memory.ledger.lessons.marking import mark_for_review
from evomesh_memory.reports.lessons import list_lessons

log = logging.getLogger(__name__)


class LessonFlow:
    def __init__(self, memory: Memory, advisor: Advisor) -> None:
        self._database, self._embedder = memory.database, memory.embedder
        self._redis, self._bus = memory.service.redis, memory.service.bus
        self._is_shared = memory.is_shared
        self._search = memory.search
        self._advisor = advisor

    async def teach(self, lesson: Teaching) -> Receipt:
        is_found = lesson.kind in ("principle", "insight")
        [words] = await self._embedder.embed_each([lesson.text]) if is_found else [None]
        statuses = await tables.AGENT_STATUSES.some(self._redis, lesson.authors)
        await self._database.write(teaching.teach, lesson, words, statuses)
        return Receipt()

    async def cluster(self, query: ClusterQuery) -> Many[Cluster]:
        found = await self._search(lambda db, index: find_cluster(db, index, query))
        checks = self._advisor.checks
        held = [one.replace(checks=await checks(one.failures[0].spec)) for one in found.items]
        return Many[Cluster](items=tuple(held))

    async def study(self, job: Named) -> Study:
        found = await self._search(lambda db, index: study(db, index, job))
        return found.replace(checks=await self._advisor.checks(found.cases[0].case.spec))

    async def review_failure(self, ref: GradeRef) -> Covered:
        covered, dropped = await self._database.write(review_failure, ref)
        for lesson, record in dropped.items():
            log.info("Dropped the lesson %s: its readers earned %s", lesson, record)
            await self._bus.emit("lesson_dropped", ref.tenant, lesson=lesson, uses=record.uses)
        return Covered(covered=covered)

    async def retract(self, faulty: FaultyAgent) -> None:
        count = await self._database.write(teaching.retract_lessons, faulty)
        log.info("Retracted %d lessons of %s", count, faulty.agent)
        if marked := await self._database.write(mark_for_review, faulty):
            log.info("Marked %d answers of %s for review", marked, faulty.agent)

    async def add(self, request: LessonRequest) -> LessonView:
        [words] = await self._embedder.embed([request.lesson.text])
        added = await self._database.write(teaching.add_lesson, request, words)
        return (await self.list(LessonQuery(tenant=request.tenant, id=added))).items[0]

    async def list(self, query: LessonQuery) -> Many[LessonView]:
        living = await tables.AGENTS.fields(self._redis)
        return await self._database.read(list_lessons, query, living)

    async def overview(self, query: OverviewQuery) -> Overview:
        living = await tables.AGENTS.fields(self._redis)
        found = await self._database.read(overview, query, living)
        return found.replace(shared=await self._is_shared(query.tenant))
