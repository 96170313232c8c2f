"""Asks one model, and gives back a value or an error of one clear sentence."""

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from evomesh.config.endpoint import Endpoint
from evomesh.llm import error_messages, preflight
from evomesh.llm.error_kinds import ApiError, Cause
from evomesh.llm.reply import Reply
from evomesh.llm.request import ChatRequest
from evomesh.llm.sending.availability import GREETING, Availability
from evomesh.llm.sending.concurrency import Slots
from evomesh.llm.sending.retry import RetryPolicy
from evomesh.llm.sending.sender import Sender
from evomesh.llm.sending.transport import Connection
from evomesh.llm.thoughts import Thoughts
from evomesh.llm.types import Call, ChangeError, Message, ReplyError
from evomesh.task import Sampling
from evomesh.tools import Toolset

if TYPE_CHECKING:
    from evomesh.llm.sending.a2a import AgentConnection

T = TypeVar("T")


def _connection_to(endpoint: Endpoint) -> "Connection | AgentConnection":
    if not endpoint.is_outside:
        return Connection(endpoint)
    # The SDK's own spans would quote its errors, and with them any secret in the address.
    os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"
    from evomesh.llm.sending.a2a import AgentConnection  # slow to import, and seldom needed

    return AgentConnection(endpoint)


class ModelClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._connection = _connection_to(endpoint)
        self._sender = Sender(endpoint, self._connection.chat)
        self.availability = Availability(endpoint, self._sender)
        self._thoughts = Thoughts()
        self._share = 0
        self.share_among(1)

    def share_among(self, processes: int) -> None:
        """Takes this process's part of the endpoint's limit on calls in flight."""
        share = max(1, self.endpoint.calls_at_once // processes)
        if share != self._share:
            self._share = share
            self._sender.slots = Slots(share, self.endpoint.call_seconds)
            self._spare_slots = asyncio.Semaphore(max(1, share // 4))

    async def ask(
        self,
        messages: Sequence[Message],
        read: Callable[[str], T],
        *,
        schema: dict[str, Any] | None = None,
        max_tokens: int | None = None,
        calls: list[Call],
        urgent: bool = True,
        since: float | None = None,
        sampling: Sampling | None = None,
        tools: Toolset | None = None,
    ) -> T:
        """Asks the model, and returns what `read` makes of the reply.

        Its ValueError goes back to the model, once.

        Each paid call is appended to `calls`, however this ends. `max_tokens` takes the place of
        the endpoint's. Calls that are not `urgent` take at most a quarter of its slots. Free
        slots go to the work that began first: at `since`, by the monotonic clock. Calls of `tools`
        reach `read` as the text of a ToolCalls.
        """
        if self.endpoint.acts:
            raise ChangeError(
                f"The outside agent '{self.endpoint.name}' is not read_only, so it cannot be asked "
                "this: add a [[models]] entry for a model."
            )
        if not urgent:
            async with self._spare_slots:
                return await self.ask(
                    messages,
                    read,
                    schema=schema,
                    max_tokens=max_tokens,
                    calls=calls,
                    sampling=sampling,
                    tools=tools,
                )
        since = since or time.monotonic()
        limit = max_tokens or self.endpoint.max_tokens
        schema_text = None if schema is None else json.dumps(schema, ensure_ascii=False)
        messages = self._thoughts.restored(messages)
        request = ChatRequest(messages, schema_text, limit, sampling=sampling, tools=tools)
        if tools and await self._connection.drops_tools():
            request = self._sender.compatibility.do_without(request, "tools")
        request, text = await self._finished_reply(request, limit, calls, since)
        try:
            return read(text)
        except ValueError as problem:
            mistake = Message(role="assistant", content=text, optional=True)
            repair = (*request.messages, mistake, Message(role="user", content=str(problem)))
        _, text = await self._finished_reply(replace(request, messages=repair), limit, calls, since)
        try:
            return read(text)
        except ValueError as problem:
            kind = "a reply that could not be used" if text else "an empty reply"
            raise ReplyError(
                f"Model '{self.endpoint.name}' gave {kind}, even when asked again "
                f"({str(problem).rstrip('.')})."
            ) from None

    async def ask_once(
        self,
        messages: Sequence[Message],
        schema: dict[str, Any] | None,
        tools: Toolset | None,
        calls: list[Call],
        before: Callable[[], Awaitable[None]],
    ) -> str:
        """Asks an outside agent that acts, with no retry. `before` runs just before it is sent.

        After an EndpointError, nothing was sent.
        """
        await self.check()
        schema_text = None if schema is None else json.dumps(schema, ensure_ascii=False)
        request = ChatRequest(tuple(messages), schema_text, tools=tools)
        try:
            outcome = await self._sender.send_once(request, calls, before)
        except TimeoutError:
            raise error_messages.outcome_unknown(self.endpoint, None) from None
        if isinstance(outcome, ApiError):
            raise error_messages.outcome_unknown(self.endpoint, outcome)
        return outcome.text

    async def check(self) -> None:
        """Raises EndpointError if the address, the key or the model's name is wrong."""
        if not isinstance(self._connection, Connection):
            if fault := await self.availability.probe():
                raise type(fault)(str(fault))
            return
        served = await preflight.served_models(self.endpoint, self._connection)
        if await preflight.is_settled(self.endpoint, self._connection, served):
            return
        # Wrong settings are refused at once. A slow server is loading the model, or is busy.
        with suppress(TimeoutError):
            async with asyncio.timeout(preflight.check_seconds(self.endpoint)):
                outcome = await self._sender.send_at_once(GREETING)
            if isinstance(outcome, ApiError) and outcome.cause not in (Cause.BUSY, Cause.CUT_OFF):
                raise error_messages.endpoint_fault(self.endpoint, outcome, served=served)

    async def close(self) -> None:
        await self._connection.close()

    async def _finished_reply(
        self, request: ChatRequest, limit: int | None, calls: list[Call], since: float
    ) -> tuple[ChatRequest, str]:
        asked = request.messages
        try:
            request, reply = await self._reply(request, calls, since)
        except TimeoutError:
            raise await self.availability.probe() or error_messages.too_slow(
                self.endpoint
            ) from None
        if reply.cut_off:
            raise error_messages.cut_off(self.endpoint, limit, reply)
        if reply.declined:
            raise ReplyError(f"Model '{self.endpoint.name}' declined to answer this prompt.")
        self._thoughts.keep(asked, reply.thoughts)
        return request, reply.text

    async def _reply(
        self, request: ChatRequest, calls: list[Call], since: float
    ) -> tuple[ChatRequest, Reply]:
        """Sends the request. If it fails, finds out whether it or the endpoint is at fault."""
        # In an outage, another call has already waited in vain.
        seconds = 0 if self.availability.outage else self.endpoint.call_seconds
        sent, outcome = await self._sender.send(request, RetryPolicy(seconds), calls, since)
        if isinstance(outcome, ApiError) and outcome.is_in_doubt:
            if fault := self.availability.outage or await self.availability.probe():
                raise type(fault)(str(fault))
            # Once more, since an outage may have ended just before the probe.
            sent, outcome = await self._sender.send(request, RetryPolicy(0), calls, since)
        if isinstance(outcome, Reply):
            return sent, outcome
        if outcome.is_in_doubt or outcome.is_plainly_the_prompt:
            raise error_messages.prompt_fault(self.endpoint, outcome)
        has_answered = bool(self._sender.last_answer)
        fault = error_messages.endpoint_fault(self.endpoint, outcome, has_answered=has_answered)
        # Others are told of it, and a server's words may quote this task's prompt.
        told = error_messages.without_quote(fault, self.endpoint, outcome)
        self.availability.note_fault(told, outcome.retry_after)
        raise fault
