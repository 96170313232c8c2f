"""Asks stored cases under two versions of a job: to try one, or to check what it has inherited."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import cycle
from typing import TypeVar

from evomesh.answers.compare.fields import FieldPath
from evomesh.answers.compare.sameness import json_difference
from evomesh.answers.spec.checks import values_in
from evomesh.api.versions import JobTrial
from evomesh.bus import subjects
from evomesh.errors import DaySpent, Unavailable, UserError
from evomesh.kinds.answers import same_answer
from evomesh.kinds.registry import kind_of
from evomesh.messages.admin import Ping
from evomesh.messages.memory import ExamCase
from evomesh.messages.versions import CasePair, Finding, Findings, Replay, TrialQuery
from evomesh.messages.work import TaskSpec
from evomesh.records import Agent
from evomesh.runtime.leader_election import take_turn
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.sessions.exam import Exam, ExamAttempt
from evomesh.storage import pool, store
from evomesh.storage.token_budget import Budget
from evomesh_codream.verdict import Tried, verdict_on

T = TypeVar("T")
AT_ONCE = 8
TRIES = 3
PLAIN_PROMPT = "Hello."  # on which only a model that is down would fail
BACKSTOP_SECONDS = 30


class Replays:
    def __init__(self, service: Service, dispatcher: SessionDispatcher, budget: Budget) -> None:
        self._service, self._bus = service, service.bus
        self._dispatcher, self._budget = dispatcher, budget

    async def serve(self) -> None:
        await self._service.answer(subjects.TRY_JOB, self.try_job)
        is_due = asyncio.Event()

        async def on_notice(_: Ping, __: str) -> None:
            is_due.set()

        await self._bus.subscribe(subjects.RECHECK_DUE, on_notice, shared=True)
        if not self._service.settings.dormant:
            self._service.every(BACKSTOP_SECONDS, self.check_all, is_due)

    async def check_all(self) -> None:
        async with take_turn(self._service.redis, store.RECHECKS):
            while replays := (await self._bus.ask(subjects.RECHECKS, Ping(), seconds=120)).items:
                got_on, outage = False, None
                for replay in replays:
                    try:
                        got_on |= await self._check_some(replay)
                    except Unavailable as error:  # another job may have another model
                        outage = error
                if outage and not got_on:
                    raise outage
                if not got_on:
                    return

    async def try_job(self, query: TrialQuery) -> JobTrial:
        self._service.settings.require_replays(query.wanted.model)
        replay = await self._bus.ask(subjects.TRIAL_CASES, query, seconds=120)
        agents, model = await self._agents(replay), query.wanted.model
        shown = all(pair.old.job == pair.new.job for pair in replay.pairs)

        async def answer(agent: str, pair: CasePair, spec: TaskSpec, model: str | None) -> Tried:
            label, kind = pair.label, kind_of(spec.form)
            key = None if kind.is_json else label  # the stored one has the old fields
            made = await self._ask(agent, pair, ExamCase(spec=spec, answer=key), model, shown=shown)
            is_right = made.passed if key else not await _missed(made.answer, label, label, spec)
            return Tried(made.answer, bool(is_right), made.spent)

        async def both(agent: str, pair: CasePair) -> tuple[Tried, Tried, bool]:
            old = await answer(agent, pair, pair.old, None)
            new = await answer(agent, pair, pair.new, model)
            return old, new, bool(await _missed(new.answer, old.answer, pair.label, pair.new))

        tried = await _each(both, agents, replay.pairs)
        return verdict_on(replay, tried, (agents[0].model, model or agents[0].model), shown)

    async def _check_some(self, replay: Replay) -> bool:
        """Tells whether it got on, which it cannot without tokens, or an agent to ask."""
        try:
            self._service.settings.require_replays()
            found = await _each(self._check, await self._agents(replay), replay.pairs)
        except UserError:
            return False
        by_grade = {pair.grade: one for pair, one in zip(replay.pairs, found, strict=True)}
        findings = Findings(
            tenant=replay.tenant,
            name=replay.name,
            question=replay.question,
            by_grade=dict.fromkeys(replay.unfit, "unfit") | by_grade,
        )
        await self._bus.ask(subjects.RECHECKED, findings, seconds=120)
        return True

    async def _check(self, agent: str, pair: CasePair) -> Finding:
        """An answer has changed if it leaves both the label and the old answer, and does so twice.

        The model sees no examples, since they would teach it the old rule.
        """

        async def answer(spec: TaskSpec) -> str | None:
            return (await self._ask(agent, pair, ExamCase(spec=spec))).answer

        async def missed(one: str | None, other: str | None) -> set[FieldPath]:
            return await _missed(one, other, pair.label, pair.new)

        if not (wrong := await missed(new := await answer(pair.new), pair.label)):
            return "holds"
        moved = new and wrong & await missed(new, await answer(pair.old))
        return (
            "changed" if moved and moved - await missed(new, await answer(pair.new)) else "unclear"
        )

    async def _ask(
        self,
        agent: str,
        pair: CasePair,
        case: ExamCase,
        model: str | None = None,
        *,
        shown: bool = False,
    ) -> ExamAttempt:
        """A case on which the model keeps failing gets no answer, unless the model is down."""
        budget = self._budget.of(case.spec.tenant)
        exam = Exam(self._bus, self._dispatcher, budget, model=model)
        for _ in range(TRIES):
            if not await budget.allows():
                raise DaySpent("Today's tokens are spent (limits.day_tokens).")
            made = await exam.attempt(agent, case, afresh=shown)
            if made and _has_replied(made):
                return made
        plain = ExamCase(spec=pair.new.replace(prompt=PLAIN_PROMPT))
        if made and (control := await exam.attempt(agent, plain)) and _has_replied(control):
            return made
        raise Unavailable(
            f"A stored case could not be asked: {made.error if made else 'it is gone'}"
        )

    async def _agents(self, replay: Replay) -> list[Agent]:
        """Gives the agents of the model that the job uses."""
        settings = self._service.settings
        if not (active := await pool.read_active(self._service.redis, besides=settings.acting)):
            raise Unavailable("No agent is active.")
        usual = active.get(replay.agent or "") or active[min(active)]
        return [agent for agent in active.values() if agent.model == usual.model]


def _has_replied(made: ExamAttempt) -> bool:
    return made.fault is None or made.fault.kind in ("malformed", "limit")


async def _each(
    work: Callable[[str, CasePair], Awaitable[T]], agents: list[Agent], pairs: Sequence[CasePair]
) -> list[T]:
    room = asyncio.Semaphore(AT_ONCE)

    async def one(agent: Agent, pair: CasePair) -> T:
        async with room:
            return await work(agent.id, pair)

    running = [asyncio.ensure_future(one(*both)) for both in zip(cycle(agents), pairs)]
    try:
        return await asyncio.gather(*running)
    finally:
        for task in running:
            task.cancel()


async def _missed(one: str | None, other: str | None, label: str, spec: TaskSpec) -> set[FieldPath]:
    """Gives the parts that the label states, and in which two answers differ."""
    if not (kind_of(spec.form).is_json and (stated := values_in(label))):
        is_same = one == other or (one and other and await same_answer(one, other, spec.form))
        return set() if is_same else {()}
    ours, theirs = values_in(one), values_in(other)
    return {path for path in stated if json_difference(ours.get(path), theirs.get(path))}
