"""Changes jobs, and has CoDream ask the cases that a new version inherits."""

from functools import partial

from evomesh.bus import subjects
from evomesh.job import Job
from evomesh.kinds.registry import kind_of
from evomesh.messages.admin import Ping, Receipt
from evomesh.messages.requests import JobRequest, Many
from evomesh.messages.versions import Findings, Replay, RollbackRequest
from evomesh.messages.work import Answered
from evomesh_memory.advisor.replays import versions as replays
from evomesh_memory.database.transaction import Row
from evomesh_memory.handlers.context import Memory
from evomesh_memory.ledger import named_jobs
from evomesh_memory.ledger.versions.applying import apply_job, earlier_version
from evomesh_memory.ledger.versions.likeness import changed_passages, similar_jobs
from evomesh_memory.ledger.versions.standings import jobs_to_check, set_standing


class Versions:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._database = memory, memory.database

    async def serve(self) -> None:
        memory, answer = self._memory, self._memory.service.answer
        await memory.answer_by_reading(subjects.NAMED_JOBS, named_jobs.list_jobs)
        await memory.answer_by_reading(subjects.JOB, named_jobs.read_job)
        await memory.answer_by_reading(subjects.JOB_VERSIONS, named_jobs.list_versions)
        await memory.answer_by_reading(subjects.SIMILAR_JOBS, similar_jobs)
        await memory.answer_by_reading(subjects.TRIAL_CASES, replays.trial_cases)
        await answer(subjects.APPLY_JOB, self.apply)
        await answer(subjects.ROLL_BACK_JOB, self.roll_back)
        await answer(subjects.RECHECKS, self.next_cases)
        await answer(subjects.RECHECKED, self.take_findings)

    async def apply(self, request: JobRequest) -> Job:
        job = await self._database.write(apply_job, request)
        await self._memory.service.bus.publish(subjects.RECHECK_DUE, Ping())
        return job

    async def roll_back(self, request: RollbackRequest) -> Job:
        return await self.apply(await self._database.read(earlier_version, request))

    async def next_cases(self, _: Ping) -> Many[Replay]:
        """Gives some cases of each job that has any to ask, so that none waits for another."""
        found = []
        for row in await self._database.read(jobs_to_check):
            if row.checking == "due":
                await self._begin(row)
            replay = await self._database.read(replays.wanted_cases, row)
            found += [replay] if replay.pairs or replay.unfit or row.checking else []
        return Many[Replay](items=tuple(found))

    async def take_findings(self, found: Findings) -> Receipt:
        await self._database.write(replays.store_findings, found)
        return Receipt()

    async def _begin(self, row: Row) -> None:
        old, new = await self._database.read(replays.compared_versions, row)
        passages = changed_passages(old.definition, new.definition)[: replays.MOST_PASSAGES]
        embeds = passages and self._database.settings.learning
        vectors = await self._memory.embedder.embed(passages, row.tenant) if embeds else []
        await self._database.write(replays.begin_check, row, new.version, vectors)


async def note_dispute(memory: Memory, answered: Answered) -> None:
    """Takes a model's second opinion on a live task as a sign that a rule may have changed."""
    spec, seen = answered.spec, answered.assessment
    if not (seen and answered.answer and spec.vector and (spec.job_version or 0) > 1):
        return
    said = kind_of(spec.form).split(seen.overruled or answered.answer)
    if all(said.get(one.part) == one.candidates[0].value for one in seen.guess.proposals):
        return
    near = partial(replays.unasked_near, spec=spec, vector=spec.vector)
    question, grades = await memory.search(near)
    if grades:
        await memory.database.write(set_standing, question, {"wanted": grades})
        await memory.service.bus.publish(subjects.RECHECK_DUE, Ping())
