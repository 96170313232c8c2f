"""The steps of each operation. Each can be repeated, and a new agent joins the roster last."""

import asyncio
import contextlib
import logging

from pydantic import BaseModel

from evomesh.api.agents import Milestone
from evomesh.bus import subjects
from evomesh.identities import TEAMS
from evomesh.llm.structured import Sentence
from evomesh.messages.memory import Inheritance
from evomesh.prompts import Prompts
from evomesh.records import DEFAULT_TENANT, Agent, LifecycleState, Operation
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.storage import pool, store, tables
from evomesh.storage.cursors import wait_for_cursor
from evomesh.storage.token_budget import Budget
from evomesh_lifecycle.founding import model_for_newcomer
from evomesh_lifecycle.methods import with_method
from evomesh_lifecycle.store import RosterStore

ADMISSION_SECONDS = 10
FOLD_SECONDS = 30

prompts = Prompts("evomesh_lifecycle")
log = logging.getLogger(__name__)


class Persona(BaseModel):
    persona: Sentence


class Duplicates(BaseModel):
    duplicates: list[int]


class Executor:
    def __init__(
        self, service: Service, roster: RosterStore, dispatcher: SessionDispatcher
    ) -> None:
        self._service = service
        self._redis = service.redis
        self._roster = roster
        self._dispatcher = dispatcher
        self._budget = Budget(service.redis, store.ROSTER, service.settings.limits)

    async def carry_out_pending(self) -> None:
        while (state := await self._roster.state()).pending:
            operation = state.pending[0]
            agent = await self._carry_out(operation, state)
            rest = tuple(one for one in state.pending if one is not operation)
            await self._roster.save(state.replace(pending=rest), living=[agent] if agent else [])
            if agent:
                await self._until_hosted(agent.id)
            detail = operation.model_dump(exclude={"id", "operator", "tenant"}, exclude_none=True)
            # Without the niche's name, since `forget` cannot reach a log.
            log.info(
                "%s: %s",
                operation.operator,
                " ".join(filter(None, (operation.agent, operation.other))),
            )
            await self._service.bus.emit(operation.operator, operation.tenant, **detail)

    async def _carry_out(self, operation: Operation, state: LifecycleState) -> Agent | None:
        """Carries out one operation, and gives the agent for the roster, if it stays."""
        agents = await tables.AGENTS.all(self._redis)
        agent, other = agents.get(operation.agent), agents.get(operation.other or "")
        step = Milestone(
            operator=operation.operator,
            at_task=state.graded,
            niche=operation.niche,
            tenant=None if operation.tenant == DEFAULT_TENANT else operation.tenant,
            other=operation.other,
        )
        match operation.operator:
            case "genesis":
                statuses = await tables.AGENT_STATUSES.some(self._redis, agents)
                model = model_for_newcomer(state.plan, agents, statuses)
                if model:
                    newcomer = Agent(id=operation.agent, model=model, lineage=(step,))
                    return with_method(newcomer, self._service.settings)
            case "fork" if other:
                specialist = await self._specialist(other, operation)
                await self._pass_on(operation)
                child = specialist.replace(id=operation.agent, lineage=(step,))
                return with_method(child, self._service.settings)
            case "specialize" if agent:
                specialist = await self._specialist(agent, operation)
                await self._pass_on(operation)
                return _with(specialist, step)
            case "remodel" if agent:
                await self._pass_on(operation)
                return _with(agent, step)
            case "merge" if agent:
                await self._retire(other, step.replace(other=agent.id), state)
                await self._pass_on(operation, await self._duplicates(operation))
                return _with(agent, step)
            case "prune" | "dismiss" | "retire":
                await self._retire(agent, step, state)
                await self._pass_on(operation)
        return None

    async def _retire(self, agent: Agent | None, step: Milestone, state: LifecycleState) -> None:
        if agent:
            await self._roster.save(state, departed=[_with(agent, step)])

    async def _pass_on(self, operation: Operation, left_out: frozenset[str] = frozenset()) -> None:
        """Has memory pass on the lessons and log the operation, and waits for the fold."""
        inheritance = Inheritance(operation=operation, left_out=left_out)
        logged = await self._service.bus.ask(subjects.INHERIT, inheritance, seconds=30)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(FOLD_SECONDS):
                await wait_for_cursor(self._redis, TEAMS, logged.seq)

    async def _duplicates(self, merge: Operation) -> frozenset[str]:
        """Finds the giver's lessons that, by the heir's model, say what one of the heir's says."""
        pairs = (await self._service.bus.ask(subjects.LESSON_PAIRS, merge, seconds=30)).pairs
        if not (pairs and await self._budget.allows()):
            return frozenset()
        request = prompts.render("duplicates", pairs=pairs)
        reply, tokens = await self._dispatcher.consult(merge.agent, request, Duplicates)
        await self._budget.charge(tokens)
        found = reply.duplicates if reply else ()  # keeping both loses nothing
        return frozenset(pair.given_id for n, pair in enumerate(pairs, start=1) if n in found)

    async def _specialist(self, agent: Agent, operation: Operation) -> Agent:
        """Gives the agent a persona for the niche: a plain one, if its model writes none."""
        niche, tenant = str(operation.niche), operation.tenant
        budget = self._budget.of(tenant)
        agent = agent if agent.tenant == tenant else agent.without_persona()
        known = (await self._roster.memory(tenant)).niches.get(niche)
        examples = [one.prompt for one in known.examples] if known and known.examples else [niche]
        request = prompts.render("persona", examples=examples, persona=agent.persona)
        reply = None
        if await budget.allows():
            reply, tokens = await self._dispatcher.consult(agent.id, request, Persona)
            await budget.charge(tokens)
        if reply and reply.persona.lower().startswith("you"):
            shown = (
                *agent.persona_sources,
                *(one.source for one in (known.examples if known else ())),
            )
            persona, sources = reply.persona, tuple(dict.fromkeys(shown))
        else:
            persona, sources = prompts.render("plain_persona", niche=niche), ()
        return agent.replace(
            persona=persona, persona_sources=sources, specialty=niche, tenant=tenant
        )

    async def _until_hosted(self, agent: str) -> None:
        """Waits until a host runs the agent, so that a seeded run's next task finds it."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(ADMISSION_SECONDS):
                while agent not in await pool.read_hosted(self._redis):
                    await asyncio.sleep(0.02)


def _with(agent: Agent, step: Milestone) -> Agent:
    return agent.replace(lineage=(*agent.lineage, step))
