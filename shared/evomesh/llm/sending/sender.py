"""Gets one request through to a model: it retries in an outage, and falls back if refused."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from evomesh.config.endpoint import Endpoint
from evomesh.llm.error_kinds import ApiError, Cause
from evomesh.llm.reply import Reply, estimate_tokens
from evomesh.llm.request import ChatRequest
from evomesh.llm.sending.compat import Compatibility, Refusal
from evomesh.llm.sending.concurrency import Slots
from evomesh.llm.sending.retry import RetryPolicy
from evomesh.llm.sending.telemetry import Chat, ObservedChat
from evomesh.llm.types import Call
from evomesh.task import Tokens

Outcome = Reply | ApiError


class Sender:
    def __init__(self, endpoint: Endpoint, chat: Chat) -> None:
        self.slots = Slots(endpoint.calls_at_once, endpoint.call_seconds)
        self.last_answer = 0.0  # by the monotonic clock; 0 until the first
        self.unanswered_since: float | None = None  # the first call since the last response
        self._endpoint = endpoint
        self._chat = ObservedChat(endpoint, chat)
        self.compatibility = Compatibility(endpoint)
        self._states_endings = False

    async def send(
        self, request: ChatRequest, retry: RetryPolicy, calls: list[Call], since: float
    ) -> tuple[ChatRequest, Outcome]:
        """Sends the request, and gives the form that was last sent with its outcome.

        It raises TimeoutError after `call_seconds`.
        """
        return await self._negotiate(request, retry, lambda r: self._call_in_slot(r, calls, since))

    async def send_at_once(self, request: ChatRequest) -> Outcome:
        """Sends a probe, which takes no slot and waits for nothing."""
        _, outcome = await self._negotiate(request, RetryPolicy(0), lambda r: self._call(r, []))
        return outcome

    async def send_once(
        self, request: ChatRequest, calls: list[Call], before: Callable[[], Awaitable[None]]
    ) -> Outcome:
        """Sends what must never be repeated. `before` runs once the call has its slot."""
        slots = self.slots
        async with slots.take(time.monotonic()):
            await before()
            began, is_lone = time.monotonic(), slots.throughput.in_flight == 1
            outcome = await self._call(request, calls)
            slots.throughput.note_reply(time.monotonic() - began, time.monotonic(), lone=is_lone)
            return outcome

    async def _negotiate(
        self,
        request: ChatRequest,
        retry: RetryPolicy,
        call: Callable[[ChatRequest], Awaitable[Outcome]],
    ) -> tuple[ChatRequest, Outcome]:
        request = self.compatibility.fit(request)
        refusals: list[Refusal] = []
        while isinstance(outcome := await call(request), ApiError):
            if self._may_pass(outcome):
                pause = retry.pause_after(outcome, time.monotonic(), self.last_answer)
                if pause is None:
                    return request, outcome
                await asyncio.sleep(pause)
            elif fallback := self.compatibility.fallback(request, outcome):
                refusals.append((request, outcome))
                request = fallback
            else:
                return request, outcome
        self.last_answer = time.monotonic()
        self.compatibility.learn(refusals, request, outcome)
        return request, outcome

    def _may_pass(self, error: ApiError) -> bool:
        # Once the address has proved right, a strange page is a proxy covering for a restart.
        if error.cause in (Cause.NOT_CHAT, Cause.NO_ROUTE):
            return bool(self.last_answer)
        return error.cause in (Cause.UNREACHABLE, Cause.BROKEN, Cause.BUSY)

    async def _call_in_slot(self, request: ChatRequest, calls: list[Call], since: float) -> Outcome:
        while True:
            slots = self.slots
            async with slots.take(since):
                throughput, began = slots.throughput, time.monotonic()
                in_flight = throughput.in_flight
                try:
                    outcome = await self._call(request, calls)
                except TimeoutError:
                    throughput.update(time.monotonic())
                    if in_flight > throughput.limit and self.last_answer > began:
                        continue  # its time went in the server's queue, which is now kept shorter
                    raise
                if isinstance(outcome, Reply):
                    now = time.monotonic()
                    throughput.note_reply(now - began, now, lone=in_flight == 1)
                return outcome

    async def _call(self, request: ChatRequest, calls: list[Call]) -> Outcome:
        began = time.monotonic()
        self.unanswered_since = self.unanswered_since or began
        try:
            async with asyncio.timeout(self._endpoint.call_seconds):
                outcome = await self._chat(request)
        except (TimeoutError, asyncio.CancelledError):
            # A provider charges for a call that its client walked away from.
            tokens = Tokens(prompt=estimate_tokens(request.prompt_characters), estimated=True)
            calls.append(Call(reply="", tokens=tokens, seconds=time.monotonic() - began))
            raise
        self.unanswered_since = None
        if isinstance(outcome, ApiError):
            return outcome
        # No ending counts as a whole one only from a server that never states any.
        self._states_endings |= bool(outcome.finish_reason)
        if self._states_endings and not outcome.finish_reason:
            outcome = replace(outcome, text="", broke_off=True)
        seconds = time.monotonic() - began
        calls.append(Call(reply=outcome.text, tokens=outcome.tokens, seconds=seconds))
        if outcome.broke_off:
            return ApiError(200, f"finish_reason {outcome.finish_reason!r:.40}", broke_off=True)
        return outcome
