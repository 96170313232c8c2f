"""Has one agent answer a stored case again, and grades that. Nothing is learned from it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.kinds.answers import same_answer
from evomesh.messages.agent import Fault, Solving
from evomesh.messages.briefing import PromptMemory
from evomesh.messages.memory import ExamCase, RetrievalQuery
from evomesh.messages.monitoring import ExamAnswer
from evomesh.messages.plan import Plan, way_tag
from evomesh.messages.work import PASSING_REWARD
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.storage.token_budget import Budget
from evomesh.structures.registry import ALONE
from evomesh.task import Tokens


@dataclass(frozen=True)
class ExamAttempt:
    passed: bool | None  # None: there is nothing to grade its answer by
    error: str = ""  # set if its model gave nothing to grade
    fault: Fault | None = None
    tokens: int = 0
    shown: tuple[str, ...] = ()  # the ids of its cases and lessons
    answer: str | None = None
    spent: Tokens = field(default_factory=Tokens)  # on the answer alone


@dataclass(frozen=True)
class Exam:
    bus: Bus
    dispatcher: SessionDispatcher
    budget: Budget
    urgent: bool = True
    model: str | None = None  # in place of each agent's own

    async def attempt(
        self,
        agent: str,
        case: ExamCase,
        timeout_scale: float | None = None,
        amend: Callable[[PromptMemory], PromptMemory] = lambda memory: memory,
        *,
        afresh: bool = False,
    ) -> ExamAttempt | None:
        """Gives None if the case or the agent's host is gone, which is not its fault.

        `amend` changes what the agent is shown. With `afresh`, that is not the case's lessons but
        what the agent would get now, less all that gives the answer away.
        """
        only = None if afresh else case.lessons
        query = RetrievalQuery(spec=case.spec, team=(agent,), only=only, held_out=afresh)
        found = await self.bus.ask(subjects.RETRIEVE, query, seconds=30)
        if case.spec.case and not found.wanted:
            return None
        memory = amend(found.members.get(agent, PromptMemory()))
        work = Solving(
            spec=case.spec,
            path="solo",
            structure=ALONE.name,
            rounds=1,
            plan=Plan(models=(way_tag("", case.method),)),
            timeout_scale=timeout_scale,
            memory={agent: memory},
            exam=True,
            model=self.model,
            urgent=self.urgent,
        )
        session = await self.dispatcher.run_session((agent,), work)
        await self.budget.charge(session.tokens)
        if (report := session.reports.get(agent)) is None:
            return None
        made = ExamAttempt(False, shown=memory.lessons, answer=report.answer, spent=session.tokens)
        if report.fault and report.fault.kind == "tool":  # it may act, and so was not asked
            return None
        if report.answer is None:
            error = report.fault.error if report.fault else "no answer"
            return replace(made, error=error, fault=report.fault, tokens=session.tokens.total)
        passed, judging = await self._grade(case, report.answer)
        return replace(made, passed=passed, tokens=(session.tokens + judging).total)

    async def _grade(self, case: ExamCase, answer: str) -> tuple[bool | None, Tokens]:
        if case.answer is None or await same_answer(answer, case.answer, case.spec.form):
            return True, Tokens()
        candidate = ExamAnswer(spec=case.spec, right=case.answer, answer=answer)
        grade = await self.bus.ask(subjects.GRADE_EXAM, candidate, seconds=120)
        if grade.tokens.total:
            await self.budget.charge(grade.tokens)
        return None if grade.reward is None else grade.reward >= PASSING_REWARD, grade.tokens
