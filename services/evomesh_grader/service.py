"""The grader's handlers."""

import contextlib
import logging
from collections.abc import AsyncIterator

from evomesh.admin.forgetting import Forgetting
from evomesh.admin.rollbacks import is_undone, read_rewinds
from evomesh.answers.spec.key import AnswerKey
from evomesh.bus import subjects
from evomesh.errors import UserError
from evomesh.llm.client import ModelClient
from evomesh.messages.learning import Graded, Verdict
from evomesh.messages.monitoring import ExamAnswer, ExamGrade
from evomesh.messages.work import Answered, Finished, TaskSpec
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh.storage.flags import FROZEN_KEY, forgotten_key, is_frozen
from evomesh.task import Result
from evomesh_grader.credit import accepted_key, checked_credit, credit_members, grade_team
from evomesh_grader.dossier import Dossier, replaces, revise
from evomesh_grader.graders.builtin import grade
from evomesh_grader.graders.custom import CustomGraders
from evomesh_grader.graders.grade import Grade
from evomesh_grader.sample import Sample, uncounted_key

log = logging.getLogger(__name__)


async def start(service: Service) -> None:
    @contextlib.asynccontextmanager
    async def erasing(forgetting: Forgetting) -> AsyncIterator[None]:
        for key_of in (store.GRADES.key, uncounted_key):
            await store.delete_all(service.redis, map(key_of, forgetting.ids))
        yield

    service.erasing = erasing
    if not service.settings.dormant:
        judge = ModelClient(service.settings.endpoints(service.name)[0])
        service.closing.push_async_callback(judge.close)
        grader = Grader(service, judge)
        service.consume(subjects.ANSWERED, grader.on_answer, service.settings.capacity)
        service.consume(subjects.VERDICT, grader.on_feedback)
        await service.answer(subjects.GRADE_EXAM, grader.on_candidate)


class Grader:
    def __init__(self, service: Service, judge: ModelClient) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._paper = service.settings.paper
        self._judge = judge
        self._settings = service.settings
        self._sample = Sample(service)
        self._seconds = service.settings.retention.mark_seconds
        self._own = CustomGraders(service.settings)
        service.closing.push_async_callback(self._own.close)

    async def on_answer(self, answered: Answered) -> None:
        task_id = answered.spec.id
        key, known, frozen, forgotten = await self._redis.mget(
            store.ANSWER_KEYS.key(task_id),
            store.GRADES.key(task_id),
            FROZEN_KEY,
            forgotten_key(task_id),
        )
        if forgotten:
            return
        dossier = Dossier.model_validate_json(known) if known else None
        if dossier is None or dossier.answered.spec.run < answered.spec.run:
            answer_key = AnswerKey.model_validate_json(key) if key else None
            dossier = Dossier(answered=answered, own_key=answer_key)
            if answer_key is None:
                dossier = dossier.replace(place=await self._sample.next_place(answered.spec.niche))
            if answered.answer is not None:
                await self._redis.set(
                    store.GRADES.key(task_id), dossier.model_dump_json(), ex=self._seconds
                )
        if dossier.answer_key is None and not dossier.revision:  # only feedback can make it teach
            await self._finish(dossier, _ungraded(dossier.answered))
        else:
            await self._grade(dossier, frozen=self._settings.frozen or bool(frozen))

    async def on_feedback(self, verdict: Verdict) -> None:
        dossier_key = store.GRADES.key(verdict.task_id)
        while stored := await self._redis.get(dossier_key):
            dossier = Dossier.model_validate_json(stored)
            if verdict.silent and not replaces(verdict, dossier):
                break  # grading again would bring back feedback that a rollback has undone
            dossier = revise(dossier, verdict)
            undone = await self._is_undone(dossier.feedback)
            writes = self._redis.pipeline()
            writes.set(dossier_key, dossier.model_dump_json(), keepttl=True)
            if dossier.feedback and dossier.feedback.frozen and not undone:
                writes.persist(dossier_key)  # it must last until the thaw
            else:
                writes.expire(dossier_key, self._seconds, nx=True)
            if await store.execute_if(self._redis, writes, dossier_key, str(stored)):
                # A repeat is graded again, in case a crash came just here. It counts once.
                frozen = verdict.asks_for_regrade and await is_frozen(self._redis, self._settings)
                return await self._grade(dossier, frozen=frozen or undone)
        return None

    async def _is_undone(self, feedback: Verdict | None) -> bool:
        return feedback is not None and is_undone(feedback.given, await read_rewinds(self._redis))

    async def on_candidate(self, candidate: ExamAnswer) -> ExamGrade:
        """An answer from an examination. It changes nothing."""
        dossier = await store.read_one(self._redis, store.GRADES.key(candidate.task_id), Dossier)
        if dossier is None:
            return ExamGrade(reward=None)
        spec, key = dossier.answered.spec, dossier.answer_key
        if key is None and dossier.reward == 1:
            key = accepted_key(dossier.answered)
        if key is None:  # the answer that was rewarded is another, and these have only one
            return ExamGrade(reward=0 if spec.form.kind in ("choice", "math") else None)
        try:
            earned = await self._grade_one(candidate.answer, key, spec)
        except UserError:
            return ExamGrade(reward=None)
        return ExamGrade(reward=checked_credit(earned, key))

    async def _grade(self, dossier: Dossier, *, frozen: bool) -> None:
        spec, result = dossier.answered.spec, _ungraded(dossier.answered)

        async def grade_answer(answer: str, key: AnswerKey) -> Grade:
            return await self._grade_one(answer, key, spec)

        if dossier.answer_key and dossier.reward is None:
            result = result.replace(grader=dossier.answer_key.grader)
        try:
            team, key = await grade_team(dossier, grade_answer)
            if result.status == "done":
                result = result.replace(reward=team.reward, fields=team.fields).charged(team.tokens)
        except UserError as error:
            await self._note_stuck(dossier)
            await self._finish(dossier, result.replace(error=str(error)))
            return
        await self._finish(dossier, result)  # the answer never waits for learning
        graded = await credit_members(dossier, team, key, grade_answer, paper=self._paper)
        graded = await self._weigh(graded.replace(frozen=frozen), dossier)
        await self._bus.enqueue(subjects.GRADED, graded, graded.key)
        await self._bus.emit("graded", task=spec.id, niche=spec.niche, reward=team.reward)
        log.info("Task %s earns %g", spec.id, team.reward)

    async def _note_stuck(self, dossier: Dossier) -> None:
        """Unless another replica has taken newer feedback meanwhile."""
        key, writes = store.GRADES.key(dossier.answered.spec.id), self._redis.pipeline()
        writes.set(key, dossier.replace(stuck=True).model_dump_json(), keepttl=True)
        await store.execute_if(self._redis, writes, key, dossier.model_dump_json())

    async def _grade_one(self, answer: str, key: AnswerKey, spec: TaskSpec) -> Grade:
        if key.is_custom:
            return await self._own.grade(answer, key, spec)
        return await grade(answer, key, spec.form, spec.prompt, self._judge)

    async def _weigh(self, graded: Graded, dossier: Dossier) -> Graded:
        """A task that came with a reference would have been graded whatever its answer."""
        if dossier.feedback and (dossier.feedback.frozen or graded.frozen):
            return graded.replace(frozen=True, counts=False)
        if dossier.feedback and dossier.place is not None:
            counts = await self._sample.admit(graded, dossier.place, dossier.feedback)
            return graded.replace(counts=counts)
        return graded

    async def _finish(self, dossier: Dossier, result: Result) -> None:
        finished = Finished(run=dossier.answered.spec.run, revision=dossier.revision, result=result)
        await self._bus.enqueue(subjects.FINISHED, finished, finished.key)


def _ungraded(answered: Answered) -> Result:
    return Result(
        id=answered.spec.id,
        status="failed" if answered.answer is None else "done",
        answer=answered.answer,
        niche=answered.spec.niche,
        team=answered.team,
        path=answered.path,
        structure=answered.structure,
        error=answered.error,
        failure="no_answer" if answered.answer is None else None,
    ).charged(answered.tokens)
