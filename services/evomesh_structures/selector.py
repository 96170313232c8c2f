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

    async def learn(self, graded: Graded) -> bool:
        """Has the anchor reflect on its choice, and tells whether it was asked.

        The rest of the bank's record is the case.
        """
        spec, structure = graded.answered.spec, all_structures().get(graded.answered.structure)
        if not (structure and await self._is_worth_reflecting(graded)):
            return False
        anchor, prompt = graded.answered.team[0], clipped(spec.prompt, PROMPT_CHARACTERS)
        request = prompts.render(
            "reflect", prompt=prompt, structure=structure, reward=graded.reward
        )
        reply, tokens = await self._dispatcher.consult(anchor, request, LeaderReflection)
        await outlast_outages(lambda: self.budget.of(spec.tenant).charge(tokens))
        if reply and reply.reflection:
            note = Teaching(
                grade=graded.grade, kind="reflection", text=reply.reflection, authors=(anchor,)
            )
            await outlast_outages(lambda: self._bus.ask(subjects.TEACH, note, seconds=30))
        return True

    async def _is_worth_reflecting(self, graded: Graded) -> bool:
        spec, settings = graded.answered.spec, self._settings
        if not (graded.counts and graded.teaches) or spec.has_context:
            return False
        has_choice = not settings.rules.asks_until_sure or len(graded.answered.plan.structures) > 1
        if settings.structure or not (settings.learning and has_choice):
            return False  # there is no choice for a reflection to inform
        share = (
            None
            if graded.unhurried or not settings.rules.rations_learning
            else settings.leadlearn.token_share
        )
        affordable = await self.budget.of(spec.tenant).allows(share)
        return affordable and graded.answered.team[0] in await pool.read_active(self._redis)


@cache
def _choice_among(names: tuple[str, ...]) -> type[BaseModel]:
    one_of: Any = Literal[names]
    return create_model("Choice", structure=(one_of, ...))
