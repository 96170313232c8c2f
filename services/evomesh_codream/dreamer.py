"""The model that dreams, and what it may spend."""

from collections import Counter
from collections.abc import Mapping
from typing import Self

from evomesh.config.settings import Settings
from evomesh.messages.work import TaskSpec
from evomesh.prompts import Prompts
from evomesh.records import Agent, NicheRecord
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import Reply, SessionDispatcher
from evomesh.sessions.exam import Exam
from evomesh.storage import pool, tables
from evomesh.storage.token_budget import Budget
from evomesh.task import Tokens

REPLY_TOKENS = 400  # of a dream, about

prompts = Prompts("evomesh_codream")


def most_accurate(agents: Mapping[str, Agent], record: NicheRecord, settings: Settings) -> str:
    """Names an agent of the niche's most accurate model. With no record, the dearest will do."""
    earned, tasks = Counter[str](), Counter[str]()
    for agent in agents.keys() & record.competence.keys():
        known = record.competence[agent]
        earned[agents[agent].model] += round(100 * known.value * known.tasks)
        tasks[agents[agent].model] += known.tasks
    prices = {one.name: one.price.output for one in settings.models if one.price}
    outside = {one.name for one in settings.models if one.is_outside}  # built for other work

    def merit(agent: str) -> tuple[bool, float, float]:
        model = agents[agent].model
        accuracy = (earned[model] + 100) / (tasks[model] + 2)
        return model not in outside, accuracy, prices.get(model, 0)

    return max(sorted(agents), key=merit)


class Dreamer:
    """Makes the calls of one dream or tuning, and counts their tokens."""

    def __init__(
        self, service: Service, dispatcher: SessionDispatcher, budget: Budget, agent: Agent
    ) -> None:
        self.agent, self.agents_model, self.bus = agent.id, agent.model, service.bus
        self.exam = Exam(service.bus, dispatcher, budget, urgent=False)
        self.tokens = 0
        self.limit: int | None = None
        self.is_spent = False  # it has gone without a call
        self._model = service.settings.codream.model
        self._dispatcher, self._budget = dispatcher, budget

    @classmethod
    async def of(
        cls, service: Service, dispatcher: SessionDispatcher, budget: Budget, spec: TaskSpec
    ) -> Self | None:
        """Gives None if no agent takes work."""
        if not (agents := await pool.read_active(service.redis, besides=service.settings.acting)):
            return None
        record = await tables.read_record(service.redis, spec.tenant, spec.niche)
        agent = agents[most_accurate(agents, record, service.settings)]
        return cls(service, dispatcher, budget.of(spec.tenant), agent)

    async def affords(self, tokens: int) -> bool:
        is_within = self.limit is None or self.tokens + tokens <= self.limit
        allows = is_within and await self._budget.allows()
        self.is_spent |= not allows
        return allows

    async def affords_dream(self, request: str) -> bool:
        return await self.affords(len(request) // 2 + REPLY_TOKENS)

    async def ask(self, request: str, reply: type[Reply]) -> Reply | None:
        found, tokens = await self._dispatcher.consult(
            self.agent, request, reply, model=self._model
        )
        await self._charge(tokens)
        return found

    async def write(self, request: str) -> str | None:
        """Gives the reply as plain text, or None if the model could not be asked."""
        text, tokens = await self._dispatcher.write(self.agent, request, self._model)
        await self._charge(tokens)
        return text or ("" if tokens.total else None)

    async def _charge(self, tokens: Tokens) -> None:
        self.tokens += tokens.total
        await self._budget.charge(tokens)
