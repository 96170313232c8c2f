"""LeadLearn with the anchor: its choice of structure before a task, and its reflection after."""

from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, create_model

from evomesh.llm.structured import Sentence
from evomesh.messages.learning import Graded
from evomesh.messages.work import Teamed
from evomesh.prompts import Prompts
from evomesh.records import LeadLearnRecord
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.storage import pool, store, tables
from evomesh.storage.flags import is_forgotten
from evomesh.storage.token_budget import Budget
from evomesh.structures.registry import all_structures, structure_named
from evomesh.structures.seat import Structure
from evomesh.task import Tokens
from evomesh.text import clipped
from evomesh_structures.bank import Bank
from evomesh_structures.leadlearn import score_structures, shortlist, successes_and_failures

PROMPT_CHARACTERS = 600

prompts = Prompts("evomesh_structures")


class Reflection(BaseModel):
    reflection: Sentence


class StructureSelector:
    def __init__(self, service: Service, dispatcher: SessionDispatcher) -> None:
        self._redis = service.redis
        self._settings = service.settings
        self._dispatcher = dispatcher
        self._bank = Bank(service)
        self._budget = Budget(service.redis, store.LEADLEARN, service.settings.limits)

    async def choose(self, task: Teamed) -> tuple[Structure, Tokens]:
        spec, rules, known = task.spec, self._settings.leadlearn, all_structures()
        if named := spec.structure or self._settings.structure:
            return structure_named(named), Tokens()
        if spec.vector is None:
            return structure_named("voting"), Tokens()
        edges = await pool.read_edges(self._redis) if task.must_fit else None
        fitting = [
            s for s in known.values() if edges is None or edges.issuperset(s.edges(task.team))
        ]
        offered = [s.name for s in fitting if s.name != "cascade"] or ["voting"]
        if not self._settings.paper:
            here = [p for p in (await self._bank.precedents()).values() if p.niche == spec.niche]
            offered = shortlist(
                score_structures(offered, here[-rules.window :], rules), rules.margin
            )
        if len(offered) == 1 or task.team[0] not in await pool.read_active(self._redis):
            return known[offered[0]], Tokens()
        if await is_forgotten(self._redis, spec.id):  # its lease will be refused
            return known[offered[0]], Tokens()
        request = prompts.render(
            "choose",
            offered=[known[name] for name in offered],
            precedents=successes_and_failures(await self._bank.most_similar(spec.vector), rules.k),
            prompt=clipped(spec.prompt, PROMPT_CHARACTERS),
        )
        reply = _choice_among(tuple(offered))
        choice, tokens = await self._dispatcher.consult(task.team[0], request, reply, urgent=True)
        return known[choice.model_dump()["structure"] if choice else offered[0]], tokens

    async def learn(self, graded: Graded) -> None:
        answered, spec = graded.answered, graded.answered.spec
        await self._budget.count_answer(answered.tokens.total if graded.first else 0)
        structure = all_structures().get(answered.structure)
        if structure is None or spec.vector is None or not await self._bank.wants(graded):
            return
        profiles = (await tables.PROFILES.some(self._redis, answered.team)).values()
        precedent = LeadLearnRecord(
            niche=spec.niche,
            prompt=clipped(spec.prompt, PROMPT_CHARACTERS),
            team_profile=tuple(
                p.niches[spec.niche].value for p in profiles if spec.niche in p.niches
            ),
            structure=structure.name,
            reward=graded.reward,
            tokens=answered.team_tokens,
            reflection=await self._reflect(graded, structure),
            source=spec.ref,
        )
        if not await is_forgotten(self._redis, spec.id):
            await self._bank.add(graded, precedent, spec.vector)

    async def _reflect(self, graded: Graded, structure: Structure) -> str:
        spec, anchor = graded.answered.spec, graded.answered.team[0]
        if self._settings.structure:  # no choice is left for a reflection to inform
            return ""
        unlimited = spec.unhurried or self._settings.paper
        share = None if unlimited else self._settings.leadlearn.token_share
        affordable = await self._budget.allows(share)
        if not affordable or anchor not in await pool.read_active(self._redis):
            return ""
        prompt = clipped(spec.prompt, PROMPT_CHARACTERS)
        request = prompts.render(
            "reflect", prompt=prompt, structure=structure, reward=graded.reward
        )
        reply, tokens = await self._dispatcher.consult(anchor, request, Reflection)
        await self._budget.charge(tokens)
        return reply.reflection if reply else ""


@cache
def _choice_among(names: tuple[str, ...]) -> type[BaseModel]:
    one_of: Any = Literal[names]
    return create_model("Choice", structure=(one_of, ...))
