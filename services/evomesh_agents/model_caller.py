"""An agent's way to its model: it notices a call that hangs, and carries out a drill's fault."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from evomesh.api.agents import FaultKind
from evomesh.api.graph import InjectedFault
from evomesh.config.method import MetaSettings
from evomesh.llm.client import ModelClient
from evomesh.llm.types import Call, EndpointError, Message, ModelError, ReplyError
from evomesh.messages.agent import Solving, Work
from evomesh.task import Sampling
from evomesh.tools import Toolset

T = TypeVar("T")
DRILL_HANG_SECONDS = 2
LARGEST_REPLY_LIMIT = (
    32_768  # tokens. Servers refuse a limit on a reply that is larger than their context.
)
FIRST_CALL_FACTOR = 6  # times the least limit, for an endpoint that has not answered yet


class Hang(ModelError):
    """The call took far longer than its endpoint has lately needed."""


class TimedEndpoint:
    """A model's client, and how long its latest calls took."""

    def __init__(self, client: ModelClient, rules: MetaSettings) -> None:
        self.client = client
        self.config = client.endpoint
        self.name = client.endpoint.name
        self.durations: deque[float] = deque(maxlen=50)
        self._rules = rules

    @property
    def hang_seconds(self) -> float:
        least = self._rules.hang_seconds
        if not self.durations:
            return FIRST_CALL_FACTOR * least
        return max(least, self._rules.hang_factor * max(self.durations))


class ModelCaller:
    def __init__(self, endpoint: TimedEndpoint) -> None:
        self.endpoint = endpoint
        self.has_changed = False  # as in `Report`
        self._fault: FaultKind | None = None
        self._faulty_until = 0.0

    def inject_fault(self, injection: InjectedFault) -> None:
        self._fault, self._faulty_until = injection.fault, time.monotonic() + injection.seconds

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
        endpoint, began = self.endpoint, time.monotonic()
        task = work if work.kind == "solving" else None
        wanted = (task and task.spec.max_tokens) or endpoint.config.max_tokens
        if room and room > LARGEST_REPLY_LIMIT and not wanted:
            room = None
        fault = self._fault if task and task.spec.drill and began < self._faulty_until else None
        limit = task.timeout_scale * endpoint.hang_seconds if task and task.timeout_scale else None
        if work.kind == "consultation" and work.urgent:  # a task is waiting, and can do without it
            limit = endpoint.hang_seconds
        if fault:
            limit = DRILL_HANG_SECONDS
        try:
            async with asyncio.timeout(limit):
                if task and fault:
                    return await _simulate_fault(fault, task, read)
                reply = await endpoint.client.ask(
                    messages,
                    read,
                    schema=schema,
                    max_tokens=min(filter(None, (room, wanted)), default=None),
                    calls=calls,
                    urgent=work.urgent,
                    since=since,
                    sampling=sampling,
                    tools=tools,
                )
        except TimeoutError:
            raise Hang(f"Model '{endpoint.name}' gave no reply in {limit:.0f} s.") from None
        if task and task.urgent:
            endpoint.durations.append(time.monotonic() - began)
        return reply


async def _simulate_fault(fault: FaultKind, task: Solving, read: Callable[[str], T]) -> T:
    if fault == "hangs":
        await asyncio.Event().wait()
    if fault == "wrong":  # a drill's right answer is always its first choice
        return read(json.dumps({"answer": task.spec.form.choices[-1]}))
    if fault == "malformed":
        raise ReplyError("The drill garbled its reply.")
    raise EndpointError("The drill made its model call fail.")
