"""The grader's handlers. It keeps nothing: memory holds the references and the grades."""

import asyncio
import contextlib
import secrets
from functools import partial
from weakref import WeakValueDictionary

from evomesh.answers.spec.grade import Grade
from evomesh.answers.spec.key import AnswerKey
from evomesh.bus import subjects
from evomesh.credit import accepted_key, checked_credit
from evomesh.errors import NotFound, UserError
from evomesh.kinds.registry import kind_of
from evomesh.llm.client import ModelClient
from evomesh.messages.learning import Evidence, Regrade
from evomesh.messages.memory import CaseRef
from evomesh.messages.monitoring import ExamAnswer, ExamGrade
from evomesh.messages.programs import Printed, Program
from evomesh.messages.work import Answered, Scores, TaskSpec
from evomesh.runtime.service import Service
from evomesh.scoring import grade_result, regraded
from evomesh.task import Result
from evomesh_grader.graders.builtin import grade
from evomesh_grader.graders.custom import CustomGraders
from evomesh_grader.sandbox.job import Script
from evomesh_grader.sandbox.run import SCRIPT_LIMITS, run

REGRADES_IN_HAND = 1000  # the most that the broker hands out; most of them only wait for a turn


async def start(service: Service) -> None:
    if not service.settings.dormant:
        judge = ModelClient(service.settings.first_model(service.name))
        service.closing.push_async_callback(judge.close)
        grader = Grader(service, judge)
        service.consume(subjects.ANSWERED, grader.on_answer, grader.at_once)
        service.consume(subjects.REGRADE, grader.on_regrade, REGRADES_IN_HAND)
        await service.answer(subjects.GRADE_EXAM, grader.on_exam_answer)
        await service.answer(subjects.CHECK, grader.custom.check)
    await service.answer(subjects.RUN_PROGRAM, run_program)


async def run_program(program: Program) -> Printed:
    outcome = await run(Script(program.code, program.stdin), SCRIPT_LIMITS, program.tenant)
    return Printed(output=outcome.output, error=outcome.failure)


class Grader:
    def __init__(self, service: Service, judge: ModelClient) -> None:
        self._bus = service.bus
        self._service = service
        self._judge = judge
        self.at_once = max(service.settings.capacity, 8)
        self._cases: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._tenants: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self.custom = CustomGraders(service.settings)
        service.closing.push_async_callback(self.custom.close)

    async def on_answer(self, answered: Answered) -> None:
        async def finish(
            result: Result, scores: Scores | None = None, sequel: bool = False
        ) -> None:
            finished = answered.finished(result).replace(scores=scores, is_sequel=sequel)
            await self._bus.enqueue(subjects.FINISHED, finished, finished.key)

        # Memory sends no such answer, but an upgrade may find one in the queue.
        if answered.tool_failed or not answered.spec.has_key:
            await finish(answered.ungraded)
            return
        with contextlib.suppress(NotFound):  # it has been forgotten
            evidence = Evidence(own_key=(await self._evidence(answered.spec)).own_key)
            grade_answer = partial(self._grade_one, answered.spec)
            result, score = await grade_result(self._service, answered, evidence, grade_answer)
            key = evidence.key
            is_slow = bool(score and key and (key.is_custom or key.grader == "code"))
            if is_slow:  # the answer does not wait for the members' own to be graded
                await finish(result)
            await finish(result, await score() if score else None, is_slow)

    async def on_regrade(self, regrade: Regrade) -> None:
        """Scores one task's corrections in order. No tenant's take the places of another's."""
        spec = regrade.answered.spec
        in_order = self._cases.setdefault(spec.case, asyncio.Lock())
        places = self._tenants.setdefault(spec.tenant, asyncio.Semaphore(self.at_once))
        async with in_order, places:
            scored = await regraded(self._service, regrade, partial(self._grade_one, spec))
            await self._bus.enqueue(subjects.REGRADED, scored, secrets.token_hex(8))

    async def on_exam_answer(self, exam: ExamAnswer) -> ExamGrade:
        """Grades an answer from an examination, which changes nothing."""
        try:
            evidence = await self._evidence(exam.spec)
            key = evidence.key
            if key is None and evidence.feedback.reward == 1:
                key = accepted_key(exam.right, exam.spec.form)
            if key is None:  # the answer that was rewarded is another, and these have only one
                return ExamGrade(reward=0 if kind_of(exam.spec.form).has_one_answer else None)
            earned = await self._grade_one(exam.spec, exam.answer, key)
            return ExamGrade(reward=checked_credit(earned, key), tokens=earned.tokens)
        except UserError:
            return ExamGrade(reward=None)

    async def _evidence(self, spec: TaskSpec) -> Evidence:
        return await self._bus.ask(subjects.EVIDENCE, CaseRef(case=spec.case), seconds=10)

    async def _grade_one(self, spec: TaskSpec, answer: str, key: AnswerKey) -> Grade:
        if key.is_custom:
            return await self.custom.grade(answer, key, spec)
        context = spec.context if key.grader == "judge" else None
        question = "\n\n".join(filter(None, (context, spec.prompt)))
        return await grade(answer, key, spec.form, question, self._judge)
