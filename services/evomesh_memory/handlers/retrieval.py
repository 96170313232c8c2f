"""Answers what a task's team asks of memory."""

import logging
from collections.abc import Sequence

from cachetools import LRUCache
from sqlalchemy import bindparam, select

from evomesh.errors import Unavailable, UserError
from evomesh.messages.memory import LeadLearnRecords, RetrievalQuery, Retrieved
from evomesh.messages.work import TaskSpec
from evomesh.records import Vector
from evomesh.storage import tables
from evomesh_memory.database.batching import Batcher
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader
from evomesh_memory.handlers.context import Memory
from evomesh_memory.retrieval.bank import similar_records
from evomesh_memory.retrieval.index import CaseIndex
from evomesh_memory.retrieval.members import retrieve
from evomesh_memory.retrieval.recall import Recalled, can_recall, consult

MOST_CHOICES = 200  # more would hold up the embedder
_STATUSES = select(cases.c.uid, cases.c.status).where(
    cases.c.uid.in_(bindparam("uids", expanding=True))
)
log = logging.getLogger(__name__)


class Retrieval:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._settings = memory, memory.service.settings
        self._names: LRUCache[str, Vector] = LRUCache(5000)
        self._consult = Batcher(self._consult_all)
        self.retrieve = Batcher(self._retrieve_all)

    async def consult(self, spec: TaskSpec) -> Recalled:
        usable = spec.vector and can_recall(spec, self._settings)
        return await self._consult(spec) if usable else Recalled()

    async def bank(self, spec: TaskSpec) -> LeadLearnRecords:
        return await self._memory.search(lambda db, index: similar_records(db, index, spec))

    async def _consult_all(self, specs: Sequence[TaskSpec]) -> list[Recalled]:
        names = [await self._names_of(spec) for spec in specs]
        return await self._memory.search(
            lambda _, index: [
                consult(index, s, n, self._settings) for s, n in zip(specs, names, strict=True)
            ]
        )

    async def _retrieve_all(self, queries: Sequence[RetrievalQuery]) -> list[Retrieved]:
        members = {member for query in queries for member in query.team if self._settings.learning}
        agents = await tables.AGENTS.some(self._memory.service.redis, members)
        names = [await self._names_of(query.spec) for query in queries]

        def search(db: Reader, index: CaseIndex) -> list[Retrieved]:
            statuses = dict(db.all(_STATUSES, uids=[query.spec.case for query in queries]))

            def one(query: RetrievalQuery, choices: dict[str, Vector]) -> Retrieved:
                spec, is_exam = query.spec, query.only is not None
                if spec.case not in statuses or not (is_exam or statuses[spec.case] == "queued"):
                    return Retrieved(wanted=False)
                own = Recalled() if is_exam else consult(index, spec, choices, self._settings)
                found = {} if own.sure else retrieve(db, index, query, agents)
                return Retrieved(sure=own.sure, recalled=own.answer, members=found)

            return list(map(one, queries, names))

        return await self._memory.search(search)

    async def _names_of(self, spec: TaskSpec) -> dict[str, Vector]:
        """A choice's own name is the first example of it."""
        choices = spec.form.choices
        if not (spec.vector and can_recall(spec, self._settings)) or len(choices) > MOST_CHOICES:
            return {}
        known = {choice: self._names[choice] for choice in choices if choice in self._names}
        if missing := [choice for choice in choices if choice not in known]:
            try:
                known.update(zip(missing, await self._memory.embedder.embed(missing), strict=True))
            except (Unavailable, UserError) as error:
                log.warning("Recall goes by cases alone: %s", error)
                return {}
            self._names.update(known)
        return known
