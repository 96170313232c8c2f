"""Holds examinations: has suspects and controls answer cases from memory."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice

from evomesh.bus import subjects
from evomesh.grading.expectation import answer_form
from evomesh.kinds.registry import kind_of
from evomesh.messages.memory import ExamCase, ExamCases, ExamQuery
from evomesh.messages.monitoring import EASY_TASK, Suspect
from evomesh.messages.work import TaskSpec
from evomesh.records import Agent
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.sessions.exam import Exam, ExamAttempt
from evomesh.storage import store, tables
from evomesh.storage.token_budget import Budget
from evomesh_meta_sag.detection.examination import Outcome, SequentialTest, order_cases
from evomesh_meta_sag.detection.spot_checks import Allowance

EXAM_CASES = 100
LONGEST_EXAM = 200  # cases, on stored ones. Between two choices, a verdict takes about 85.
LONGEST_CHECK = 50
AT_ONCE = 3
DOUBTED_AT_ONCE = 7  # for a model that has just failed a spot check
PROBATION_TIMEOUT_SCALE = 6  # so that an endpoint which has only become slower can show it
VOID_OUTAGES = 3  # an endpoint that has failed as a control this often is not asked again
LEAST_EXAM_CASES = 6
NOBODY = ""  # stands for the control's endpoint where there is no control


@dataclass
class Sitting:
    """One run of a test."""

    suspect: Suspect
    controls: Sequence[Agent] = ()
    alone: bool = False  # a failure counts with no control's pass
    on_probation: bool = False
    outages: Counter[str] = field(default_factory=Counter)  # by a control's endpoint
    asked: Counter[str] = field(default_factory=Counter)  # by control

    @property
    def can_go_on(self) -> bool:
        endpoints = {control.model for control in self.controls} or {NOBODY}
        return any(self.outages[endpoint] < VOID_OUTAGES for endpoint in endpoints)


class Examiner:
    def __init__(self, service: Service, dispatcher: SessionDispatcher) -> None:
        self._bus = service.bus
        self._budget = Budget(service.redis, store.GRAPH, service.settings.limits)
        self._exam = Exam(service.bus, dispatcher, self._budget)
        self._redis = service.redis
        self._allows_for_luck = service.settings.rules.contains_faults
        self.allowance = Allowance(service.settings.meta.watch_share)

    async def can_examine(self, suspect: Suspect, since: float) -> bool:
        """Tells whether there are tokens and cases enough, and a task has come since then."""
        if not await self._budget.allows():
            return False
        return (
            _any_case_will_do(suspect)
            or len((await self._cases(suspect, since)).cases) >= LEAST_EXAM_CASES
        )

    async def has_cases(self, tenant: str, *, stored: bool) -> bool:
        most = LEAST_EXAM_CASES if stored else 0
        query = ExamQuery(graded=True, drill=False, stored=most, tenant=tenant)
        found = await self._bus.ask(subjects.EXAM_CASES, query, seconds=30)
        return len(found.cases) >= LEAST_EXAM_CASES

    async def is_shared(self, suspect: Suspect) -> bool:
        """Tells whether an examination leaves out the cases of the suspect's own tenant."""
        return (await self._cases(suspect, since=time.time())).shared

    async def examine(
        self,
        suspect: Suspect,
        examinees: Sequence[str],
        controls: Sequence[Agent],
        test: SequentialTest,
        *,
        on_probation: bool = False,
        at_home: bool = False,
    ) -> tuple[SequentialTest, str]:
        """Runs the test until it is decided or the cases run out. Gives it, and the last error.

        `at_home` takes the cases of the suspect's own tenant, and not the others'.
        """
        roster = (await tables.AGENTS.all(self._redis)).values()
        suspects = {agent.id for agent in roster if agent.model == suspect.name}
        suspects = suspects if suspect.kind == "endpoint" else {suspect.name}
        found = await self._cases(suspect, at_home=at_home)
        cases = list(found.cases) if suspect.stored else order_cases(found.cases, suspects)
        if _any_case_will_do(suspect) or (found.shared and suspect.fault == "malformed"):
            cases = list(islice(cycle(cases or [_easy_case()]), EXAM_CASES))
        sitting = Sitting(suspect, controls, on_probation=on_probation)
        # Most suspects pass the first case.
        first = DOUBTED_AT_ONCE if suspect.stored and not on_probation else 1
        return await self._run(sitting, cases, examinees, test, (first, AT_ONCE))

    async def examine_alone(
        self,
        suspect: Suspect,
        examinees: Sequence[str],
        test: SequentialTest,
        most: int = LONGEST_EXAM,
    ) -> SequentialTest:
        """Runs the test on the cases of the suspect's own tenant, with no control."""
        found = await self._cases(suspect, most=most, at_home=True)
        if len(found.cases) < LEAST_EXAM_CASES:
            return test
        test, _ = await self._run(
            Sitting(suspect, alone=True), found.cases, examinees, test, (1, 1)
        )
        return test

    async def _run(
        self,
        sitting: Sitting,
        cases: Sequence[ExamCase],
        examinees: Sequence[str],
        test: SequentialTest,
        at_once: tuple[int, int],
    ) -> tuple[SequentialTest, str]:
        """`at_once` gives the cases of the first batch, and the least of each later one."""
        pairs, suspect = zip(cases, cycle(examinees), strict=False), sitting.suspect
        weighs_luck = suspect.fault == "wrong" and self._allows_for_luck and not suspect.drill
        error, (least, later) = "", at_once
        while (
            test.verdict is None
            and sitting.can_go_on
            and not (suspect.stored and test.is_futile)
            and await self._budget.allows()
            and (batch := list(islice(pairs, test.next_batch(least))))
        ):
            outcomes = await asyncio.gather(*(self._outcome(sitting, *pair) for pair in batch))
            for (case, _), (outcome, its_error) in zip(batch, outcomes, strict=True):
                luck = kind_of(case.spec.form).luck if weighs_luck else 0
                test = test if test.verdict else test.after(outcome, luck)
                error = its_error or error
            least = later
        return test, error

    async def _outcome(
        self, sitting: Sitting, case: ExamCase, examinee: str
    ) -> tuple[Outcome, str]:
        stored, outages = sitting.suspect.stored, sitting.outages
        own = await self._attempt(sitting, examinee, case, afresh=stored)
        if own and own.passed is None:  # doubt neither condemns nor restores
            return "void" if sitting.on_probation or stored else "pass", ""
        if own and own.passed:
            return "pass", ""
        # Stored cases are for finding wrong answers, and an outage is none.
        if own is None or (stored and own.error) or not (sitting.controls or sitting.alone):
            outages.update({NOBODY, *(control.model for control in sitting.controls)})
            return "void", ""
        if sitting.alone:
            return "loss", ""
        control = min(sitting.controls, key=lambda c: (outages[c.model], sitting.asked[c.id]))
        sitting.asked[control.id] += 1
        other = await self._attempt(sitting, control.id, case.replace(lessons=own.shown))
        other = other or ExamAttempt(False, "silent")
        outages[control.model] += bool(other.error)
        return "void" if other.passed is False else "loss", own.error

    async def _cases(
        self, suspect: Suspect, since: float = 0, most: int = LONGEST_EXAM, *, at_home: bool = False
    ) -> ExamCases:
        query = ExamQuery(
            graded=suspect.fault == "wrong",
            drill=suspect.drill,
            since=since,
            besides=None if suspect.drill or at_home else suspect.tenant,
            tenant=suspect.tenant if at_home else None,
            stored=most if suspect.stored else 0,
        )
        return await self._bus.ask(subjects.EXAM_CASES, query, seconds=30)

    async def _attempt(
        self, sitting: Sitting, agent: str, case: ExamCase, *, afresh: bool = False
    ) -> ExamAttempt | None:
        timeout_scale = PROBATION_TIMEOUT_SCALE if sitting.on_probation else 1
        attempt = await self._exam.attempt(agent, case, timeout_scale, afresh=afresh)
        if attempt and sitting.suspect.stored and not sitting.on_probation:
            self.allowance.spend(attempt.tokens)
        return attempt


def _any_case_will_do(suspect: Suspect) -> bool:
    return suspect.drill or suspect.fault in ("errors", "hangs")


def _easy_case() -> ExamCase:
    spec = TaskSpec(id="easy", prompt=EASY_TASK.prompt, niche="drill", form=answer_form(EASY_TASK))
    return ExamCase(spec=spec)
