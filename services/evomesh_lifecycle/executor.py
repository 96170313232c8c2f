"""The steps of each operation. Each can be repeated, and a new agent joins the roster last."""

import asyncio
import contextlib
import logging

from pydantic import BaseModel

from evomesh.api.agents import Milestone
from evomesh.bus import subjects
from evomesh.identities import AGENTS, TEAMS
from evomesh.llm.structured import Sentence
from evomesh.prompts import Prompts
from evomesh.records import Agent, Form, LifecycleState, Operation
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.storage import pool, store, tables
from evomesh.storage.flags import is_frozen
from evomesh.storage.token_budget import Budget
from evomesh_lifecycle.founding import model_for_newcomer
from evomesh_lifecycle.store import RosterStore

ADMISSION_SECONDS = 10
EXAMPLES = 3

prompts = Prompts("evomesh_lifecycle")
log = logging.getLogger(__name__)


class Persona(BaseModel):
    persona: Sentence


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
        while operation := await self._next(ledger := await self._roster.ledger()):
            agent = await self._carry_out(operation, ledger)
            rest = tuple(one for one in ledger.pending if one is not operation)
            await self._roster.save(ledger.replace(pending=rest), living=[agent] if agent else [])
            if agent:
                await self._until_hosted(agent.id)
            detail = operation.model_dump(exclude={"id", "operator"}, exclude_none=True)
            # Without the niche's name, since `forget` cannot reach a log.
            log.info(
                "%s: %s",
                operation.operator,
                " ".join(filter(None, (operation.agent, operation.other))),
            )
            await self._service.bus.emit(operation.operator, **detail)

    async def _next(self, ledger: LifecycleState) -> Operation | None:
        """A frozen pool could not close an estimate again, so reopening waits for the thaw."""
        frozen = ledger.pending and await is_frozen(self._redis, self._service.settings)
        return next(
            (one for one in ledger.pending if not (frozen and one.operator == "remodel")), None
        )

    async def _carry_out(self, operation: Operation, ledger: LifecycleState) -> Agent | None:
        """The agent as it is to stand on the roster, if it stays."""
        agents = await tables.AGENTS.all(self._redis)
        agent, other = agents.get(operation.agent), agents.get(operation.other or "")
        step = Milestone(
            operator=operation.operator,
            at_task=ledger.graded,
            niche=operation.niche,
            other=operation.other,
        )
        match operation.operator:
            case "genesis":
                statuses = await tables.AGENT_STATUSES.some(self._redis, agents)
                model = model_for_newcomer(ledger.plan, agents, statuses)
                if model:
                    await self._hand_down(operation, AGENTS)
                    return Agent(id=operation.agent, model=model, lineage=(step,))
            case "fork" if other:
                specialist = await self._specialist(other, str(operation.niche))
                await self._hand_down(operation, TEAMS, AGENTS)
                return specialist.replace(id=operation.agent, lineage=(step,))
            case "specialize" if agent:
                specialist = await self._specialist(agent, str(operation.niche))
                await self._hand_down(operation, TEAMS)
                return _with(specialist, step)
            case "remodel" if agent:
                await self._hand_down(operation, TEAMS)
                await self._roster.save(ledger, forms={agent.id: Form()})
                return _with(agent, step)
            case "merge" if agent:
                await self._retire(other, step.replace(other=agent.id), ledger)
                await self._hand_down(operation, TEAMS, AGENTS)
                return _with(agent, step)
            case "prune" | "dismiss" | "retire":
                await self._retire(agent, step, ledger)
                await self._hand_down(operation, AGENTS)
        return None

    async def _retire(self, agent: Agent | None, step: Milestone, ledger: LifecycleState) -> None:
        if agent:
            await self._roster.save(ledger, departed=[_with(agent, step)])

    async def _hand_down(self, operation: Operation, *services: str) -> None:
        seconds = self._service.settings.task_seconds if operation.operator == "merge" else 30
        for service in services:
            receipt = await self._service.bus.ask(
                subjects.INHERIT, operation, service, seconds=seconds
            )
            await self._budget.charge(receipt.tokens)

    async def _specialist(self, agent: Agent, niche: str) -> Agent:
        """With a persona for the niche. If its model writes nothing of use, it gets a plain one."""
        known = await tables.NICHES.get(self._redis, niche)
        examples = known.examples[:EXAMPLES] if known and known.examples else (niche,)
        request = prompts.render("persona", examples=examples, persona=agent.persona)
        reply = None
        if await self._budget.allows():
            reply, tokens = await self._dispatcher.consult(agent.id, request, Persona)
            await self._budget.charge(tokens)
        if reply and reply.persona.lower().startswith("you"):
            shown = (*agent.persona_sources, *(known.sources[:EXAMPLES] if known else ()))
            persona, sources = reply.persona, tuple(dict.fromkeys(shown))
        else:
            persona, sources = prompts.render("plain_persona", niche=niche), ()
        return agent.replace(persona=persona, persona_sources=sources, specialty=niche)

    async def _until_hosted(self, agent: str) -> None:
        """So that the next task of a seeded run finds it there, however fast the machine."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(ADMISSION_SECONDS):
                while agent not in await pool.read_hosted(self._redis):
                    await asyncio.sleep(0.02)


def _with(agent: Agent, step: Milestone) -> Agent:
    return agent.replace(lineage=(*agent.lineage, step))
