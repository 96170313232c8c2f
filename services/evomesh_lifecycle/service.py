"""The lifecycle service's handlers. It owns the roster."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from evomesh.admin.marks import Mark
from evomesh.admin.rewards import amended
from evomesh.bus import subjects
from evomesh.messages.learning import FaultyAgent, Graded
from evomesh.records import Agent, Form, LifecycleState
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.storage import tables
from evomesh_lifecycle.executor import Executor
from evomesh_lifecycle.founding import follow_models, follow_plan, served_models
from evomesh_lifecycle.operators import count_weak_rounds
from evomesh_lifecycle.rounds import BIRTHS, plan_retirement, plan_round
from evomesh_lifecycle.store import Counted, RosterStore

log = logging.getLogger(__name__)


async def start(service: Service) -> None:
    dispatcher = SessionDispatcher(service)
    await dispatcher.listen()
    lifecycle = Lifecycle(service, dispatcher)
    service.importing = lifecycle.importing
    service.erasing = lambda _: lifecycle.lock
    if not service.settings.dormant:
        await lifecycle.follow_settings()
        service.consume(subjects.REMEMBERED, lifecycle.on_graded)
        service.consume(subjects.RETIRE, lifecycle.on_hopeless)
        service.every(2, lifecycle.resume)


class Lifecycle:
    def __init__(self, service: Service, dispatcher: SessionDispatcher) -> None:
        self._redis = service.redis
        self._settings = service.settings
        self._roster = RosterStore(service)
        self._executor = Executor(service, self._roster, dispatcher)
        self.lock = asyncio.Lock()

    async def follow_settings(self) -> None:
        """Agents keep their ids and memories when the settings name other models."""
        ledger, plan = await self._roster.ledger(), self._settings.founders()
        models = served_models(self._settings)
        if (plan, models) != (ledger.plan, ledger.models):
            agents = await tables.AGENTS.all(self._redis)
            living, departed = list(agents.values()), list[Agent]()
            if plan != ledger.plan:
                ledger, living, departed = follow_plan(ledger, agents, plan)
            tried = await tables.PROFILES.some(self._redis, agents)
            ledger = follow_models(ledger, {a: agents[a] for a in tried}, living, models)
            await self._roster.save(ledger, living=living, departed=departed)
            log.info("The roster holds %d agents", len(living))

    async def on_graded(self, graded: Graded) -> None:
        async with self.lock:
            await self._executor.carry_out_pending()
            mark = await self._roster.counted.read(self._redis, graded.answered.spec.key)
            if mark.value is None and graded.counts:
                await self._count(graded, mark)
                await self._executor.carry_out_pending()
            elif mark.value and mark.value.revision < graded.revision:
                await self._amend(graded, mark, mark.value.rewards)

    async def on_hopeless(self, hopeless: FaultyAgent) -> None:
        """An agent that has failed its last probation leaves. At the floor, another comes first."""
        async with self.lock:
            ledger, agents = await self._roster.ledger(), await tables.AGENTS.fields(self._redis)
            if hopeless.agent in agents:
                steps = plan_retirement(hopeless.agent, len(agents), ledger, self._settings)
                born = ledger.born + sum(step.operator in BIRTHS for step in steps)
                await self._roster.save(ledger.replace(born=born, pending=ledger.pending + steps))
                await self._executor.carry_out_pending()

    async def resume(self) -> None:
        """Finishes what a restart interrupted."""
        async with self.lock:
            await self._executor.carry_out_pending()

    @contextlib.asynccontextmanager
    async def importing(self) -> AsyncIterator[None]:
        async with self.lock:
            yield
            await self._roster.issue_identities()
            if not self._settings.dormant:
                await self.follow_settings()

    async def _count(self, graded: Graded, mark: Mark[Counted]) -> None:
        spec, rules = graded.answered.spec, self._settings.lifecycle
        members = await tables.AGENTS.some(self._redis, graded.rewards)
        forms = await tables.FORMS.some(self._redis, members)
        for member in members:
            form = forms.get(member, Form())
            latest = (*form.rewards.get(spec.niche, ()), graded.rewards[member])[-rules.window :]
            forms[member] = form.replace(rewards=form.rewards | {spec.niche: latest})
        ledger = await self._roster.ledger()
        ledger = ledger.replace(graded=ledger.graded + 1)
        if rules.every and ledger.graded % rules.every == 0:
            ledger, forms = await self._hold_round(ledger, forms)
        counted = Counted(revision=graded.revision, rewards=graded.rewards)
        await self._roster.save(ledger, forms=forms, counted=(mark, counted))

    async def _amend(self, graded: Graded, mark: Mark[Counted], old: dict[str, float]) -> None:
        niche, forms = graded.answered.spec.niche, await tables.FORMS.some(self._redis, old)
        for member, form in forms.items():
            latest = amended(form.rewards.get(niche, ()), old[member], graded.rewards.get(member))
            forms[member] = form.replace(rewards=form.rewards | {niche: latest})
        rewards = {member: reward for member, reward in graded.rewards.items() if member in old}
        counted = Counted(revision=graded.revision, rewards=rewards)
        await self._roster.save(await self._roster.ledger(), forms=forms, counted=(mark, counted))

    async def _hold_round(
        self, ledger: LifecycleState, fresh: dict[str, Form]
    ) -> tuple[LifecycleState, dict[str, Form]]:
        pool_state = await self._roster.pool_state(fresh, ledger.niches)
        operations = plan_round(pool_state, ledger, self._settings)
        forms = dict(pool_state.forms)
        for agent, rounds in count_weak_rounds(pool_state, self._settings.lifecycle).items():
            forms[agent] = forms.get(agent, Form()).replace(weak_rounds=rounds)
        for fork in operations:
            if fork.operator == "fork" and fork.other:  # the parent must earn its next one
                rewards = forms[fork.other].rewards | {str(fork.niche): ()}
                forms[fork.other] = forms[fork.other].replace(rewards=rewards)
        born = ledger.born + sum(operation.operator in BIRTHS for operation in operations)
        niches = ledger.niches + pool_state.new_niches
        return ledger.replace(born=born, niches=niches, pending=ledger.pending + operations), forms
