"""Asks an outside agent that may change the world: once, with its intent stored first."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from evomesh.bus import subjects
from evomesh.bus.consumer import outlast_outages
from evomesh.errors import UserError
from evomesh.llm.types import Call, ChangeError, Message, ReplyError
from evomesh.messages.agent import Assignment, Solving, Work
from evomesh.messages.tools import Intent, Intention
from evomesh.runtime.service import Service
from evomesh.task import Sampling
from evomesh.tools import Toolset
from evomesh_agents.model_caller import ModelCaller, TimedEndpoint

MEMORY_SECONDS = 30

T = TypeVar("T")


class Actor(ModelCaller):
    """The caller for one session."""

    def __init__(self, endpoint: TimedEndpoint, assignment: Assignment, service: Service) -> None:
        super().__init__(endpoint)
        self._bus = service.bus
        self._who = f"The outside agent '{endpoint.name}'"
        self._may_act = len(assignment.team) == 1 and not service.settings.read_only
        session, called = assignment.session, f"the outside agent '{endpoint.name}'"
        self._intent = Intent(id=session, session=session, tool=called, time=time.time())

    async def ask(
        self,
        work: Work,
        messages: Sequence[Message],
        read: Callable[[str], T],
        schema: dict[str, Any] | None,
        calls: list[Call],
        room: int | None,
        since: float,
        sampling: Sampling | None,
        tools: Toolset | None,
    ) -> T:
        if work.kind != "solving" or work.exam or work.spec.drill or not self._may_act:
            raise ChangeError(f"{self._who} is not read_only, so it works only alone on a task.")
        client = self.endpoint.client
        try:
            reply = await client.ask_once(
                messages, schema, tools, calls, lambda: self._intend(work)
            )
        except ChangeError:
            raise
        except ReplyError:
            await self._settle(self._intent.replace(outcome="reported an error"))
            raise
        await self._settle(self._intent.replace(outcome="succeeded"))
        try:
            return read(reply)
        except ValueError as problem:
            cause = str(problem).rstrip(".")
            raise ReplyError(f"{self._who} gave a reply that is of no use ({cause}).") from None

    async def _intend(self, work: Solving) -> None:
        spec = work.spec
        wanted = Intention(
            tenant=spec.tenant, task=spec.id, run=spec.run, intent=self._intent, asked=frozenset()
        )
        try:
            permit = await self._bus.ask(subjects.INTEND, wanted, seconds=MEMORY_SECONDS)
        except UserError as error:
            raise ChangeError(f"{self._who} was not asked: the task has ended.") from error
        if not permit.granted:
            raise ChangeError(f"{self._who} was not asked, since a task acts only once.")
        self.has_changed = True

    async def _settle(self, intent: Intent) -> None:
        await outlast_outages(
            lambda: self._bus.ask(subjects.SETTLE, intent, seconds=MEMORY_SECONDS)
        )
