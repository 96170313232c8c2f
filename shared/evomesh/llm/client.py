"""Ask one model, and get back a value or one clear sentence."""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from evomesh.config.endpoint import Endpoint
from evomesh.llm import error_messages, preflight
from evomesh.llm.compat import Compatibility
from evomesh.llm.error_kinds import ApiError, Cause
from evomesh.llm.reply import Reply, estimate_tokens
from evomesh.llm.request import ChatRequest
from evomesh.llm.retry import RetryPolicy
from evomesh.llm.telemetry import ObservedChat
from evomesh.llm.transport import Connection
from evomesh.llm.types import Call, EndpointError, Message, OutageError, ReplyError
from evomesh.task import Tokens

T = TypeVar("T")

_GREETING = ChatRequest((Message(role="user", content="Hi"),), max_tokens=16)
PROBE_SECONDS = 2.0


class ModelClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._connection = Connection(endpoint)
        self._chat = ObservedChat(endpoint, self._connection.chat)
        self._compatibility = Compatibility(endpoint)
        self.outage: OutageError | None = None  # set until the endpoint next answers
        self._last_answer = self._next_probe = 0.0
        self._share = 0
        self.share_among(1)

    def share_among(self, processes: int) -> None:
        """Takes this process's part of the endpoint's limit on calls in flight."""
        share = max(1, self.endpoint.calls_at_once // processes)
        if share != self._share:
            self._share = share
            self._slots = asyncio.Semaphore(share)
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
    ) -> T:
        """What `read` makes of the reply. Its ValueError goes back to the model, once.

        Each paid call is appended to `calls`, however this ends. `max_tokens` takes the place of
        the endpoint's. Calls that are not `urgent` take at most a quarter of its slots.
        """
        if not urgent:
            async with self._spare_slots:
                return await self.ask(
                    messages, read, schema=schema, max_tokens=max_tokens, calls=calls
                )
        limit = max_tokens or self.endpoint.max_tokens
        schema_text = None if schema is None else json.dumps(schema, ensure_ascii=False)
        request = ChatRequest(tuple(messages), schema_text, limit)
        request, text = await self._finished_reply(request, limit, calls)
        try:
            return read(text)
        except ValueError as problem:
            mistake = Message(role="assistant", content=text, optional=True)
            repair = (*request.messages, mistake, Message(role="user", content=str(problem)))
        _, text = await self._finished_reply(replace(request, messages=repair), limit, calls)
        try:
            return read(text)
        except ValueError as problem:
            kind = "a reply that could not be used" if text else "an empty reply"
            raise ReplyError(
                f"Model '{self.endpoint.name}' gave {kind}, even when asked again "
                f"({str(problem).rstrip('.')})."
            ) from None

    async def check(self) -> None:
        """Raise EndpointError if the address, the key or the model's name is wrong."""
        served = await preflight.served_models(self.endpoint, self._connection)
        if await preflight.is_settled(self.endpoint, self._connection, served):
            return
        # Wrong settings are refused at once. A slow server is loading the model, or is busy.
        with suppress(TimeoutError):
            async with asyncio.timeout(preflight.check_seconds(self.endpoint)):
                _, outcome = await self._negotiate(_GREETING, RetryPolicy(0), [])
            if isinstance(outcome, ApiError) and outcome.cause is not Cause.BUSY:
                error = error_messages.refused(
                    self.endpoint, outcome, has_answered=False, served=served
                )
                if not isinstance(error, ReplyError):
                    raise error

    async def probe(self) -> None:
        """Ends an outage if a minimal request shows that it is over, when one is due."""
        if self.outage and time.monotonic() >= self._next_probe:
            try:
                await self._finished_reply(_GREETING, None, [])
            except OutageError:
                return
            except (EndpointError, ReplyError):
                pass  # Waiting will not mend this, so the tasks are to hear of it.
            self.outage = None

    async def close(self) -> None:
        await self._connection.close()

    async def _finished_reply(
        self, request: ChatRequest, limit: int | None, calls: list[Call]
    ) -> tuple[ChatRequest, str]:
        patience = RetryPolicy(self.endpoint.call_seconds)
        try:
            request, outcome = await self._negotiate(request, patience, calls)
        except TimeoutError:
            raise EndpointError(str(error_messages.too_slow(self.endpoint))) from None
        if isinstance(outcome, ApiError):
            has_answered = bool(self._last_answer)
            error = error_messages.refused(self.endpoint, outcome, has_answered=has_answered)
            if isinstance(error, OutageError):
                self.outage = error
                self._next_probe = time.monotonic() + max(PROBE_SECONDS, outcome.retry_after or 0)
            raise error
        if outcome.cut_off:
            raise error_messages.cut_off(self.endpoint, limit, outcome.tokens.completion)
        if outcome.declined:
            raise ReplyError(f"Model '{self.endpoint.name}' declined to answer this prompt.")
        return request, outcome.text

    async def _negotiate(
        self, request: ChatRequest, patience: RetryPolicy, calls: list[Call]
    ) -> tuple[ChatRequest, Reply | ApiError]:
        """Wait out what passes and mend what can be mended. Gives the last request sent, too."""
        first = request = self._compatibility.fit(request)
        mended_for: list[ApiError] = []
        while isinstance(outcome := await self._send(request, calls), ApiError):
            if self._may_pass(outcome):
                pause = patience.pause_after(outcome, time.monotonic(), self._last_answer)
                if pause is None or self.outage:  # another call has already waited in vain
                    return request, outcome
                await asyncio.sleep(pause)
            elif mended := self._compatibility.mend(request, outcome):
                mended_for.append(outcome)
                request = mended
            else:
                return request, outcome
        self._last_answer, self.outage = time.monotonic(), None
        self._compatibility.learn(first, request, mended_for)
        return request, outcome

    def _may_pass(self, api_error: ApiError) -> bool:
        # Once the address has proved right, a strange page is a proxy covering for a restart.
        if api_error.cause in (Cause.NOT_CHAT, Cause.NO_ROUTE):
            return bool(self._last_answer)
        return api_error.cause in (Cause.UNREACHABLE, Cause.BROKEN, Cause.BUSY)

    async def _send(self, request: ChatRequest, calls: list[Call]) -> Reply | ApiError:
        async with self._slots:
            started = time.monotonic()
            try:
                async with asyncio.timeout(self.endpoint.call_seconds):
                    outcome = await self._chat(request)
            except (TimeoutError, asyncio.CancelledError):
                # A provider charges for a call that its client walked away from.
                tokens = Tokens(prompt=estimate_tokens(request.prompt_characters), estimated=True)
                calls.append(Call(reply="", tokens=tokens, seconds=time.monotonic() - started))
                raise
            if isinstance(outcome, Reply):
                seconds = time.monotonic() - started
                calls.append(Call(reply=outcome.text, tokens=outcome.tokens, seconds=seconds))
            return outcome
