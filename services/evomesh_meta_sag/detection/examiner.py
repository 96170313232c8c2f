"""Holds examinations: has suspects and controls answer recent cases from memory."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice, starmap

from evomesh.answers.compare.sameness import same_answer
from evomesh.answers.spec.expectation import answer_form
from evomesh.bus import subjects
from evomesh.messages.agent import Solving
from evomesh.messages.memory import ExamCase, ExamCases, ExamQuery, RetrievalQuery
from evomesh.messages.monitoring import EASY_TASK, ExamAnswer, Suspect
from evomesh.messages.work import PASSING_REWARD, TaskSpec
from evomesh.records import Agent
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.storage import store, tables
from evomesh.storage.token_budget import Budget
from evomesh.structures.registry import ALONE
from evomesh_meta_sag.detection.examination import Outcome, SequentialTest, order_cases

EXAM_CASES = 100
AT_ONCE = 3
PROBATION_TIMEOUT_SCALE = 6  # so that an endpoint which has only become slower can show it
VOID_OUTAGES = 3  # an endpoint that has failed as a control this often is not asked again
LEAST_EXAM_CASES = 6


@dataclass(frozen=True)
class ExamAttempt:
    passed: bool | None  # None: there is nothing to grade its answer by
    error: str = ""  # set if its model gave nothing to grade


class Examiner:
    def __init__(self, service: Service, dispatcher: SessionDispatcher) -> None:
        self._bus = service.bus
        self._dispatcher = dispatcher
        self._budget = Budget(service.redis, store.GRAPH, service.settings.limits)
        self._redis = service.redis

    async def can_examine(self, suspect: Suspect, since: float) -> bool:
        """Tells whether there are cases enough, and a new one among them."""
        return (
            _any_case_will_do(suspect)
            or len((await self._cases(suspect, since)).cases) >= LEAST_EXAM_CASES
        )

    async def examine(
        self,
        suspect: Suspect,
        examinees: Sequence[str],
        controls: Sequence[Agent],
        test: SequentialTest,
        *,
        on_probation: bool = False,
    ) -> tuple[SequentialTest, str]:
        """Runs the test until it is decided or the cases run out. Gives it, and the last error."""
        roster = (await tables.AGENTS.all(self._redis)).values()
        suspects = {agent.id for agent in roster if agent.model == suspect.name}
        suspects = suspects if suspect.kind == "endpoint" else {suspect.name}
        found = await self._cases(suspect)
        cases = order_cases(found.cases, suspects)
        if _any_case_will_do(suspect) or (found.shared and suspect.fault == "malformed"):
            cases = list(islice(cycle(cases or [_easy_case()]), EXAM_CASES))
        pairs = zip(cases, cycle(examinees), strict=False)
        outages: Counter[str] = Counter()
        asked: Counter[str] = Counter()

        async def attempt_with_control(case: ExamCase, examinee: str) -> tuple[Outcome, str]:
            timeout_scale = PROBATION_TIMEOUT_SCALE if on_probation else 1
            own = await self._attempt(examinee, case, timeout_scale)
            if own and own.passed is None:  # doubt neither condemns nor restores
                return "void" if on_probation else "pass", ""
            if own and own.passed:
                return "pass", ""
            if own is None or not controls:
                outages.update({"", *(control.model for control in controls)})
                return "void", ""
            control = min(controls, key=lambda one: (outages[one.model], asked[one.id]))
            asked[control.id] += 1
            other = await self._attempt(control.id, case, timeout_scale) or ExamAttempt(
                False, "silent"
            )
            outages[control.model] += bool(other.error)
            return "void" if other.passed is False else "loss", own.error

        error, width = "", 1  # most suspects pass the first case
        endpoints = {control.model for control in controls} or {""}
        while (
            test.verdict is None
            and any(outages[endpoint] < VOID_OUTAGES for endpoint in endpoints)
            and (batch := list(islice(pairs, width)))
        ):
            for outcome, its_error in await asyncio.gather(*starmap(attempt_with_control, batch)):
                test = test if test.verdict else test.after(outcome)
                error = its_error or error
            width = AT_ONCE
        return test, error

    async def _cases(self, suspect: Suspect, since: float = 0) -> ExamCases:
        query = ExamQuery(
            graded=suspect.fault == "wrong",
            drill=suspect.drill,
            since=since,
            besides=None if suspect.drill else suspect.tenant,
        )
        return await self._bus.ask(subjects.EXAM_CASES, query, seconds=30)

    async def _attempt(
        self, agent: str, case: ExamCase, timeout_scale: float
    ) -> ExamAttempt | None:
        """Has the agent answer a case. Gives None if its host is gone, which is not its fault."""
        query = RetrievalQuery(spec=case.spec, team=(agent,), only=case.lessons)
        found = await self._bus.ask(subjects.RETRIEVE, query, seconds=30)
        if case.spec.case and not found.wanted:  # it has been forgotten meanwhile
            return None
        work = Solving(
            spec=case.spec,
            path="solo",
            structure=ALONE.name,
            rounds=1,
            timeout_scale=timeout_scale,
            memory=found.members,
            exam=True,
        )
        session = await self._dispatcher.run_session((agent,), work)
        await self._budget.charge(session.tokens)
        if (report := session.reports.get(agent)) is None:
            return None
        if report.answer is None:
            return ExamAttempt(False, report.fault.error if report.fault else "no answer")
        if case.answer is None or await same_answer(report.answer, case.answer, case.spec.form):
            return ExamAttempt(True)
        candidate = ExamAnswer(spec=case.spec, right=case.answer, answer=report.answer)
        grade = await self._bus.ask(subjects.GRADE_EXAM, candidate, seconds=120)
        return ExamAttempt(None if grade.reward is None else grade.reward >= PASSING_REWARD)


def _any_case_will_do(suspect: Suspect) -> bool:
    return suspect.drill or suspect.fault in ("errors", "hangs")


def _easy_case() -> ExamCase:
    spec = TaskSpec(id="easy", prompt=EASY_TASK.prompt, niche="drill", form=answer_form(EASY_TASK))
    return ExamCase(spec=spec)
