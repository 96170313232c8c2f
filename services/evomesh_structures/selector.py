"""LeadLearn with the anchor: its choice of structure before a task, and its reflection after."""

from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, create_model

from evomesh.bus import subjects
from evomesh.bus.consumer import outlast_outages
from evomesh.llm.structured import Sentence
from evomesh.messages.learning import Graded, Teaching
from evomesh.messages.work import Teamed
from evomesh.prompts import Prompts
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.storage import pool, store
from evomesh.storage.token_budget import Budget
from evomesh.structures.registry import all_structures, fixed_teams, structure_named
from evomesh.structures.seat import Structure
from evomesh.task import Tokens
from evomesh.text import clipped

PROMPT_CHARACTERS = 600

prompts = Prompts("evomesh_structures")


class LeaderReflection(BaseModel):
    reflection: Sentence


class StructureSelector:
    def __init__(self, service: Service, dispatcher: SessionDispatcher) -> None:
        self._redis = service.redis
        self._settings = service.settings
        self._dispatcher = dispatcher
        self._bus = service.bus
        self.budget = Budget(service.redis, store.LEADLEARN, service.settings.limits)

    async def choose(self, task: Teamed) -> tuple[Structure, Tokens]:
        spec, known = task.spec, all_structures()
        if named := spec.structure or self._settings.structure:
            return structure_named(named), Tokens()
        if spec.vector is None:
            return structure_named("voting"), Tokens()
        edges = await pool.read_edges(self._redis) if task.must_fit else None
        offered = [
            name
            for name in task.plan.structures or fixed_teams()
            if edges is None or edges.issuperset(known[name].edges(task.team))
        ] or ["voting"]
        if len(offered) == 1 or task.team[0] not in await pool.read_active(self._redis):
            return known[offered[0]], Tokens()
        request = prompts.render(
            "choose",
            offered=[known[name] for name in offered],
            records=(await self._bus.ask(subjects.BANK, spec, seconds=30)).records,
            prompt=clipped(spec.prompt, PROMPT_CHARACTERS),
        )
        reply = _choice_among(tuple(offered))
        choice, tokens = await self._dispatcher.consult(task.team[0], request, reply, urgent=True)
        return known[choice.model_dump()["structure"] if choice else offered[0]], tokens

    async def learn(self, graded: Graded) -> None:
        """Has the anchor reflect on its choice. The rest of the bank's record is the case."""
        structure = all_structures().get(graded.answered.structure)
        is_usable = graded.counts and graded.teaches and not graded.answered.spec.has_context
        if structure and is_usable and (reflection := await self._reflect(graded, structure)):
            anchor = graded.answered.team[:1]
            note = Teaching(grade=graded.grade, kind="reflection", text=reflection, authors=anchor)
            await outlast_outages(lambda: self._bus.ask(subjects.TEACH, note, seconds=30))

    async def _reflect(self, graded: Graded, structure: Structure) -> str:
        spec, anchor = graded.answered.spec, graded.answered.team[0]
        settings = self._settings
        has_choice = settings.paper or len(graded.answered.plan.structures) > 1
        if settings.structure or not (settings.learning and has_choice):
            return ""  # there is no choice for a reflection to inform
        unlimited = graded.unhurried or self._settings.paper
        share = None if unlimited else self._settings.leadlearn.token_share
        affordable = await self.budget.of(spec.tenant).allows(share)
        if not affordable or anchor not in await pool.read_active(self._redis):
            return ""
        prompt = clipped(spec.prompt, PROMPT_CHARACTERS)
        request = prompts.render(
            "reflect", prompt=prompt, structure=structure, reward=graded.reward
        )
        reply, tokens = await self._dispatcher.consult(anchor, request, LeaderReflection)
        await self.budget.of(spec.tenant).charge(tokens)
        return reply.reflection if reply else ""


@cache
def _choice_among(names: tuple[str, ...]) -> type[BaseModel]:
    one_of: Any = Literal[names]
    return create_model("Choice", structure=(one_of, ...))
