"""Takes feedback and examples, and sees that they are scored."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from random import Random

from evomesh.api.cases import CaseFilter, CasePage, Loaded
from evomesh.bus import subjects
from evomesh.messages.admin import Ping, Receipt
from evomesh.messages.learning import Regraded
from evomesh.messages.memory import ExamCases, ExamQuery
from evomesh.messages.requests import CaseQuery, FeedbackRequest, LoadRequest
from evomesh.task import Result
from evomesh_memory.advisor.cases.parts import label_parts
from evomesh_memory.advisor.embedder import text_of
from evomesh_memory.advisor.replays.exams import exam_cases, stored_cases
from evomesh_memory.database.schema import grades
from evomesh_memory.database.transaction import Writer
from evomesh_memory.handlers.advisor import Advisor
from evomesh_memory.handlers.context import Memory
from evomesh_memory.handlers.scoring import QuickScorer
from evomesh_memory.ledger.feedback.reading import check_feedback, take_feedback
from evomesh_memory.ledger.feedback.storing import accept_silent, store_scores, unsent_grades
from evomesh_memory.ledger.named_jobs import jobs_named_by
from evomesh_memory.ledger.tasks.loading import (
    NewExample,
    known_uids,
    main_jobs,
    read_examples,
    store_examples,
)
from evomesh_memory.reports.cases import list_cases
from evomesh_memory.reports.suspects import jobs_with_loaded_labels, list_suspects, scarce_choices

SENT_AT_ONCE = 200


class GradeFlow:
    def __init__(self, memory: Memory, advisor: Advisor) -> None:
        self._advisor = advisor
        self._memory, self._database = memory, memory.database
        self._scorer = QuickScorer(memory)
        self._sending = asyncio.Lock()
        self._dice = Random(memory.service.settings.seed)

    async def take_feedback(self, request: FeedbackRequest) -> Result:
        """Stores the feedback, and gives the result as it stood before."""
        if request.check_only:
            return await self._database.read(check_feedback, request)
        return await self._database.write(take_feedback, request)

    async def accept_silent(self) -> None:
        while await self._database.write(accept_silent):
            pass

    async def exam_cases(self, wanted: ExamQuery) -> ExamCases:
        """Finds cases for an examination.

        In a shared pool, other tenants' must bear a suspicion out.
        """
        shared = wanted.besides is not None and await self._memory.is_shared(wanted.besides)
        wanted = wanted if shared else wanted.replace(besides=None)
        if wanted.stored:
            found = await self._memory.search(partial(stored_cases, wanted=wanted, dice=self._dice))
        else:
            found = await self._database.read(exam_cases, wanted)
        return found.replace(shared=shared)

    async def flush(self, _: Ping | None = None) -> Receipt:
        """Empties the outbox. A grade that is sent twice takes only its first scores."""
        async with self._sending:
            await self._send_unsent()
        self._database.is_awaited.set()
        return Receipt()

    async def _send_unsent(self) -> None:
        while unsent := await self._database.read(unsent_grades, SENT_AT_ONCE):
            # One that fails here goes to the grader too, whose queue knows when to give up.
            tries = await asyncio.gather(
                *map(self._scorer.regraded, unsent), return_exceptions=True
            )
            scored = {one.grade: one for one in tries if isinstance(one, Regraded)}
            for one in (one for one in unsent if one.grade not in scored):
                await self._memory.service.bus.enqueue(subjects.REGRADE, one, secrets.token_hex(8))
            await self._database.write(
                _empty_outbox, [one.grade for one in unsent], list(scored.values())
            )

    async def load(self, request: LoadRequest) -> Loaded:
        """Stores the examples, and returns once they are in use unless more are to come."""
        jobs = await self._database.read(jobs_named_by, request.tenant, request.new.cases)
        examples = await asyncio.to_thread(read_examples, request.tenant, request.new.cases, jobs)
        if self._database.settings.learning:
            known = await self._database.read(known_uids, examples)
            prompts = list({text_of(one.spec) for one in examples if one.spec.case not in known})
            embedded = await self._memory.embedder.embed(prompts, request.tenant)
            vectors = dict(zip(prompts, embedded, strict=True))
            examples = [
                replace(one, spec=one.spec.replace(vector=vectors.get(text_of(one.spec))))
                for one in examples
            ]
        loaded = await self._database.write(
            store_examples, examples, request.new.batch, request.given_by
        )
        return loaded if request.new.more else await self._taken_up(request, examples, loaded)

    async def _taken_up(
        self, request: LoadRequest, examples: Sequence[NewExample], loaded: Loaded
    ) -> Loaded:
        """Fits the jobs of a batch, and says what is amiss with their labels."""
        batch, read = request.new.batch, self._database.read
        jobs = await read(main_jobs, examples, batch)
        if self._database.settings.dormant:  # no task is coming, so only the suspects need a fit
            jobs = [spec for spec in jobs if label_parts(spec.form)]
        for spec in jobs:
            await self._advisor.prepare(spec)
        is_one_job = len({one.spec.job for one in examples}) == 1
        named = await read(main_jobs, examples, batch, 1) if is_one_job and not jobs else jobs
        query = CaseQuery(tenant=request.tenant, filter=CaseFilter(batch=batch, limit=1))
        suspects = await read(list_suspects, query, await self._advisor.suspects(jobs))
        return loaded.replace(suspects=suspects.total, scarce=await read(scarce_choices, named))

    async def list_cases(self, query: CaseQuery) -> CasePage:
        if not query.filter.suspect:
            return await self._database.read(list_cases, query)
        jobs = await self._database.read(jobs_with_loaded_labels, query)
        return await self._database.read(list_suspects, query, await self._advisor.suspects(jobs))


def _empty_outbox(db: Writer, sent: Sequence[int], scored: Sequence[Regraded]) -> None:
    db.update(grades, {seq: {"unsent": None} for seq in sent})
    store_scores(db, scored)
