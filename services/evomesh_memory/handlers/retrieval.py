"""Finds what a task's team is shown."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from sqlalchemy import bindparam, select

from evomesh.messages.briefing import Briefing, PromptMemory
from evomesh.messages.memory import LeadLearnRecords, RetrievalQuery, Retrieved
from evomesh.messages.work import TaskSpec
from evomesh.records import Vector
from evomesh.runtime.batching import Batcher
from evomesh.storage import tables
from evomesh_memory.advisor.jobs.answering import Consulted
from evomesh_memory.advisor.retrieval.bank import similar_records
from evomesh_memory.advisor.retrieval.index import CaseIndex
from evomesh_memory.advisor.retrieval.members import brief, retrieve
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader
from evomesh_memory.handlers.advisor import Advisor
from evomesh_memory.handlers.context import Memory

K = TypeVar("K")
_STATUSES = select(cases.c.uid, cases.c.status).where(
    cases.c.uid.in_(bindparam("uids", expanding=True))
)


class Retrieval:
    def __init__(self, memory: Memory, advisor: Advisor) -> None:
        self._memory, self._settings = memory, memory.service.settings
        self._advisor = advisor
        self._retrieve = Batcher(self._retrieve_all)
        self._brief = Batcher(self._brief_all)

    async def retrieve(self, query: RetrievalQuery) -> Retrieved:
        found = await self._retrieve(query)
        if not found.wanted or query.is_exam:  # an examination is for the models
            return found
        consulted = await self._advisor.consult(query.spec)
        if consulted.own and not query.spec.check:  # a checked task is recalled only as it comes
            return Retrieved(recalled=consulted.own)
        return found.replace(guess=consulted.guess, members=_guided(found.members, consulted))

    async def brief(self, spec: TaskSpec, consulted: Consulted) -> Briefing | None:
        if spec.vector is None:
            return Briefing()
        if not self._settings.rules.shares_cases:  # each agent has cases of its own
            return None
        found = await self._brief((spec, spec.vector))
        return found.replace(
            guess=consulted.guess, by_examples=_guided(found.by_examples, consulted)
        )

    async def bank(self, spec: TaskSpec) -> LeadLearnRecords:
        return await self._memory.search(lambda db, index: similar_records(db, index, spec))

    async def _brief_all(self, tasks: Sequence[tuple[TaskSpec, Vector]]) -> list[Briefing]:
        return await self._memory.search(lambda db, index: [brief(db, index, *t) for t in tasks])

    async def _retrieve_all(self, queries: Sequence[RetrievalQuery]) -> list[Retrieved]:
        members = {member for query in queries for member in query.team if self._settings.learning}
        agents = await tables.AGENTS.some(self._memory.service.redis, members)

        def search(db: Reader, index: CaseIndex) -> list[Retrieved]:
            statuses = dict(db.all(_STATUSES, uids=[query.spec.case for query in queries]))

            def one(query: RetrievalQuery) -> Retrieved:
                spec, is_exam = query.spec, query.is_exam
                if spec.case not in statuses or not (is_exam or statuses[spec.case] == "queued"):
                    return Retrieved(wanted=False)
                return Retrieved(members=retrieve(db, index, query, agents))

            return list(map(one, queries))

        return await self._memory.search(search)


def _guided(prompts: Mapping[K, PromptMemory], consulted: Consulted) -> dict[K, PromptMemory]:
    shortlist, checks = consulted.shortlist, consulted.checks
    return {
        whose: one.replace(shortlist=shortlist, checks=checks) for whose, one in prompts.items()
    }
