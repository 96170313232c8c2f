"""The lifecycle service's handlers. It owns the roster."""

import asyncio
import logging
from collections import Counter

from evomesh.bus import subjects
from evomesh.identities import CODREAM
from evomesh.messages.admin import Erasure, Receipt
from evomesh.messages.learning import FaultyAgent, Span
from evomesh.records import Agent, LifecycleState, Roster
from evomesh.runtime.follower import Advance, follow
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.storage import tables
from evomesh.storage.erasing import erased_roster
from evomesh_lifecycle.executor import Executor
from evomesh_lifecycle.founding import follow_models, follow_plan
from evomesh_lifecycle.methods import with_method
from evomesh_lifecycle.operators import count_weak_rounds
from evomesh_lifecycle.rounds import BIRTHS, due_round, plan_retirement, plan_round
from evomesh_lifecycle.store import RosterStore

RESUME_SECONDS = 30
log = logging.getLogger(__name__)


async def start(service: Service) -> None:
    dispatcher = SessionDispatcher(service)
    await dispatcher.listen()
    lifecycle = Lifecycle(service, dispatcher)
    if not service.settings.dormant:
        await lifecycle.follow_settings()
        await follow(service, lifecycle.on_learning, behind=CODREAM)
        service.consume(subjects.RETIRE, lifecycle.on_hopeless)
        service.every(RESUME_SECONDS, lifecycle.resume, lifecycle.has_pending)
    await service.answer(subjects.RESTORE, lifecycle.restore, service.name)
    await service.answer(subjects.ERASE, lifecycle.erase, service.name)


class Lifecycle:
    def __init__(self, service: Service, dispatcher: SessionDispatcher) -> None:
        self._redis = service.redis
        self._settings = service.settings
        self._roster = RosterStore(service)
        self._executor = Executor(service, self._roster, dispatcher)
        self._lock = asyncio.Lock()
        self._considered: Counter[str] = Counter()  # each tenant's grades, as of its last round
        self.has_pending = asyncio.Event()

    async def follow_settings(self) -> None:
        """Fits the roster to the settings' models. Agents keep their ids and memories."""
        state, plan = await self._roster.state(), self._settings.founders()
        models = self._settings.served_models()
        if (plan, models) != (state.plan, state.models):
            agents = await tables.AGENTS.all(self._redis)
            living, departed = list(agents.values()), list[Agent]()
            if plan != state.plan:
                state, living, departed = follow_plan(state, agents, plan)
                living = [a if a.id in agents else with_method(a, self._settings) for a in living]
            records = (await tables.NICHE_RECORDS.all(self._redis)).values()
            tried = {
                a: agents[a]
                for a in agents
                if state.graded or any(a in r.competence for r in records)
            }
            state = follow_models(state, tried, living, models)
            await self._roster.save(state, living=living, departed=departed)
            self.has_pending.set()
            log.info("The roster holds %d agents", len(living))

    async def on_learning(self, span: Span) -> Advance:
        """Holds the rounds that the graded tasks have made due.

        A round looks at one tenant: the one with the most grades since its last.
        """
        async with self._lock:
            await self._executor.carry_out_pending()
            by_tenant = await tables.count_graded(self._redis)
            graded = by_tenant.total() if self._settings.learning else 0
            while due := due_round(
                (state := await self._roster.state()).graded, graded, self._settings
            ):
                tenant = max(sorted(by_tenant), key=lambda t: by_tenant[t] - self._considered[t])
                self._considered[tenant] = by_tenant[tenant]
                await self._roster.save(await self._hold_round(state.replace(graded=due), tenant))
                await self._executor.carry_out_pending()
            if state.graded != graded and self._settings.learning:
                await self._roster.save(state.replace(graded=graded))
        return Advance(span.through or 0)

    async def on_hopeless(self, hopeless: FaultyAgent) -> None:
        """Retires an agent that failed its last probation. At the floor, another comes first."""
        async with self._lock:
            state, agents = await self._roster.state(), await tables.AGENTS.fields(self._redis)
            if hopeless.agent in agents:
                steps = plan_retirement(hopeless.agent, len(agents), state, self._settings)
                born = state.born + sum(step.operator in BIRTHS for step in steps)
                await self._roster.save(state.replace(born=born, pending=state.pending + steps))
                await self._executor.carry_out_pending()

    async def resume(self) -> None:
        """Finishes what a restart interrupted."""
        async with self._lock:
            await self._executor.carry_out_pending()

    async def restore(self, roster: Roster) -> Receipt:
        """Takes a snapshot's or an export's roster. No id is ever given to a second agent."""
        async with self._lock:
            born = max(roster.state.born, (await self._roster.state()).born)
            await self._roster.replace(roster.replace(state=roster.state.replace(born=born)))
            if not self._settings.dormant:
                await self.follow_settings()
        return Receipt()

    async def erase(self, erasure: Erasure) -> Receipt:
        async with self._lock:
            await self._roster.replace(
                erased_roster(await tables.read_roster(self._redis), erasure)
            )
        return Receipt()

    async def _hold_round(self, state: LifecycleState, tenant: str) -> LifecycleState:
        pool_state = await self._roster.pool_state(state, tenant)
        operations = plan_round(pool_state, state, self._settings)
        weak = {} if pool_state.shared else count_weak_rounds(pool_state, self._settings.lifecycle)
        return state.with_niches(tenant, state.niches_of(tenant) + pool_state.new_niches).replace(
            born=state.born + sum(operation.operator in BIRTHS for operation in operations),
            pending=state.pending + operations,
            weak_rounds={agent: rounds for agent, rounds in weak.items() if rounds},
        )
