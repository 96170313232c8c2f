"""Holds examinations: keeps the latest papers, and has suspects and controls sit them."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice, starmap
from typing import NamedTuple

from evomesh.answers.compare.sameness import same_answer
from evomesh.answers.spec.expectation import answer_form
from evomesh.bus import subjects
from evomesh.messages.agent import Solving
from evomesh.messages.learning import Graded
from evomesh.messages.monitoring import EASY_TASK, ExamAnswer, Observation, Suspect
from evomesh.messages.work import PASSING_REWARD, TaskSpec
from evomesh.records import Agent
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.storage import store
from evomesh.storage.token_budget import Budget
from evomesh.structures.registry import ALONE
from evomesh_meta_sag.detection.examination import ExamCase, Outcome, SequentialTest, order_cases

EXAM_CASES = 100
AT_ONCE = 3
PROBATION_PATIENCE = 6  # so that an endpoint which has only become slower can show it
VOID_OUTAGES = 3  # an endpoint that has failed as a control this often is not asked again
LEAST_EXAM_CASES = 6


@dataclass(frozen=True)
class ExamAttempt:
    passed: bool | None  # None: there is nothing to mark its answer by
    error: str = ""  # set if its model gave nothing to mark


class CaseKind(NamedTuple):
    graded: bool
    drill: bool


class Examiner:
    def __init__(self, service: Service, dispatcher: SessionDispatcher) -> None:
        self._bus = service.bus
        self._dispatcher = dispatcher
        self._budget = Budget(service.redis, store.GRAPH, service.settings.limits)
        self._cases: dict[CaseKind, deque[ExamCase]] = defaultdict(lambda: deque(maxlen=EXAM_CASES))
        self._forgotten: Collection[str] = ()

    def forget(self, task_ids: Collection[str]) -> None:
        """Their papers go, and are refused if they are still on their way."""
        self._forgotten = task_ids
        for cases in self._cases.values():
            for case in [case for case in cases if case.spec.id in task_ids]:
                cases.remove(case)

    def drop_graded(self) -> None:
        self._cases[CaseKind(graded=True, drill=False)].clear()

    def keep_answered(self, observation: Observation) -> None:
        members = observation.members
        if able := [member for member, outcome in members.items() if not outcome.fault]:
            # A failed call says nothing of the paper, but a malformed reply may.
            unable = [member for member, outcome in members.items() if outcome.fault == "malformed"]
            models = {member: outcome.model for member, outcome in members.items()}
            case = ExamCase(
                observation.spec,
                members[able[0]].lessons,
                _names(able, models),
                _names(unable, models),
            )
            self._keep(case, graded=False)

    def keep_graded(self, graded: Graded, models: Mapping[str, str]) -> None:
        answered = graded.answered
        if graded.revision:  # the answer of an earlier grade may not be right after all
            cases = self._cases[CaseKind(graded=True, drill=False)]
            for case in [case for case in cases if case.spec.key == answered.spec.key]:
                cases.remove(case)
        answers = {member: attempt.answer for member, attempt in answered.attempts.items()}
        if right := [m for m, reward in graded.rewards.items() if reward >= PASSING_REWARD]:
            wrong = [member for member in graded.own_rewards if member not in right]
            case = ExamCase(
                answered.spec,
                answered.lessons_used.get(right[0], ()),
                _names([member for member in right if member in graded.own_rewards], models),
                _names(wrong, models),
                answers.get(right[0], answered.answer),
            )
            self._keep(case, graded=True)

    def can_examine(self, suspect: Suspect, since: float) -> bool:
        """Whether there are papers enough, and a new one among them."""
        kept = self._kept(suspect)
        return _any_case_will_do(suspect) or (
            len(kept) >= LEAST_EXAM_CASES and kept[-1].spec.submitted > since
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
        """The test as it stands when it is decided or the papers run out, and the last error."""
        name = suspect.name if suspect.kind == "agent" else _endpoint(suspect.name)
        cases = order_cases(self._kept(suspect), [name])
        if _any_case_will_do(suspect):
            cases = list(islice(cycle(cases or [_easy_case()]), EXAM_CASES))
        remembered = (case for case in cases if case.spec.id not in self._forgotten)
        turns = zip(remembered, cycle(examinees), strict=False)
        outages: Counter[str] = Counter()
        asked: Counter[str] = Counter()

        async def attempt_with_control(case: ExamCase, examinee: str) -> tuple[Outcome, str]:
            patience = PROBATION_PATIENCE if on_probation else 1
            own = await self._attempt(examinee, case, patience)
            if own and own.passed is None:  # doubt neither condemns nor restores
                return "void" if on_probation else "pass", ""
            if own and own.passed:
                return "pass", ""
            if own is None or not controls:
                outages.update({"", *(control.model for control in controls)})
                return "void", ""
            control = min(controls, key=lambda one: (outages[one.model], asked[one.id]))
            asked[control.id] += 1
            other = await self._attempt(control.id, case, patience) or ExamAttempt(False, "silent")
            outages[control.model] += bool(other.error)
            return "void" if other.passed is False else "loss", own.error

        error, width = "", 1  # most suspects pass the first paper
        endpoints = {control.model for control in controls} or {""}
        while (
            test.verdict is None
            and any(outages[endpoint] < VOID_OUTAGES for endpoint in endpoints)
            and (batch := list(islice(turns, width)))
        ):
            for outcome, its_error in await asyncio.gather(*starmap(attempt_with_control, batch)):
                test = test if test.verdict else test.after(outcome)
                error = its_error or error
            width = AT_ONCE
        return test, error

    def _keep(self, case: ExamCase, *, graded: bool) -> None:
        if case.spec.id not in self._forgotten:
            self._cases[CaseKind(graded, case.spec.drill is not None)].append(case)

    def _kept(self, suspect: Suspect) -> deque[ExamCase]:
        return self._cases[CaseKind(suspect.fault == "wrong", suspect.drill)]

    async def _attempt(self, agent: str, case: ExamCase, patience: float) -> ExamAttempt | None:
        """None if the agent's host is gone, which is no fault of the agent's."""
        work = Solving(
            spec=case.spec,
            path="solo",
            structure=ALONE.name,
            rounds=1,
            patience=patience,
            borrowed=case.lessons,
        )
        session = await self._dispatcher.run_session((agent,), work)
        await self._budget.charge(session.tokens)
        if (report := session.reports.get(agent)) is None:
            return None
        if report.answer is None:
            return ExamAttempt(False, report.fault.error if report.fault else "no answer")
        if case.answer is None or await same_answer(report.answer, case.answer, case.spec.form):
            return ExamAttempt(True)
        candidate = ExamAnswer(task_id=case.spec.id, answer=report.answer)
        mark = await self._bus.ask(subjects.GRADE_EXAM, candidate, seconds=120)
        return ExamAttempt(None if mark.reward is None else mark.reward >= PASSING_REWARD)


def _any_case_will_do(suspect: Suspect) -> bool:
    return suspect.drill or suspect.fault in ("errors", "hangs")


def _easy_case() -> ExamCase:
    spec = TaskSpec(id="easy", prompt=EASY_TASK.prompt, niche="drill", form=answer_form(EASY_TASK))
    return ExamCase(spec, (), frozenset(), frozenset())


def _names(agents: Sequence[str], models: Mapping[str, str]) -> frozenset[str]:
    return frozenset({*agents, *(_endpoint(models[agent]) for agent in agents if agent in models)})


def _endpoint(model: str) -> str:
    return f"endpoint:{model}"
