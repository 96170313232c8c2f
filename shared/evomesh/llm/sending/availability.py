"""Keeps track of whether an endpoint is down, by minimal requests."""

import asyncio
import time
from dataclasses import replace

from evomesh.config.endpoint import Endpoint
from evomesh.config.timing import timing
from evomesh.llm import error_messages
from evomesh.llm.error_kinds import ApiError, Cause
from evomesh.llm.request import ChatRequest
from evomesh.llm.sending.sender import Sender
from evomesh.llm.types import EndpointError, Message, OutageError

GREETING = ChatRequest((Message(role="user", content="Hi"),), max_tokens=16)
LONGEST_PAUSE_SECONDS = 30.0
LONGEST_RETRY_AFTER_SECONDS = 300.0
FIRST_TIMEOUT_SECONDS = 10.0
QUIET_SECONDS = 15.0  # without a response to any call, before a probe asks why


class Availability:
    def __init__(self, endpoint: Endpoint, sender: Sender) -> None:
        self._endpoint = endpoint
        self._sender = sender
        self._fault: EndpointError | None = None
        self._down_since = self._next_probe = self._probed = 0.0
        self._probe_error: EndpointError | None = None
        self._retry_after: float | None = None  # as the last probe was told
        self._timeout = FIRST_TIMEOUT_SECONDS
        self._probing = asyncio.Lock()
        self._listeners: list[asyncio.Event] = []

    @property
    def fault(self) -> EndpointError | None:
        """Gives what keeps every call from an answer. It lasts until the next call is answered."""
        return self._fault if self._down_since > self._sender.last_answer else None

    @property
    def outage(self) -> OutageError | None:
        """Gives the fault, if it is one that tasks should wait out."""
        return fault if isinstance(fault := self.fault, OutageError) else None

    def note_fault(self, error: EndpointError, retry_after: float | None = None) -> None:
        now = time.monotonic()
        self._down_since = self._down_since if self.fault else now
        pause = min(max(timing.model_probe, (now - self._down_since) / 50), LONGEST_PAUSE_SECONDS)
        told = min(retry_after or 0, LONGEST_RETRY_AFTER_SECONDS)
        self._fault, self._next_probe = error, now + max(pause, told)
        for listener in self._listeners:
            listener.set()

    def notices(self) -> asyncio.Event:
        """Gives an event that is set by each sign of a fault."""
        self._listeners.append(asyncio.Event())
        return self._listeners[-1]

    async def probe_if_due(self) -> bool:
        """Probes an endpoint that is down or has gone quiet. Returns whether it is down."""
        now = time.monotonic()
        is_quiet = now - (self._sender.unanswered_since or now) > QUIET_SECONDS
        if now >= self._next_probe and (self.fault or is_quiet):
            if self.outage:
                await self.probe()
            elif error := await self._shared_probe():
                # It may only be slow, so tasks are held back only once a call has failed.
                has_passed = isinstance(error, OutageError) and self._sender.last_answer > now
                if not has_passed:
                    self.note_fault(EndpointError(str(error)), self._retry_after)
        return self.fault is not None

    async def probe(self) -> EndpointError | None:
        """Gives what is wrong with the endpoint, if anything."""
        if error := await self._shared_probe():
            self.note_fault(error, self._retry_after)
        return error

    async def _shared_probe(self) -> EndpointError | None:
        """Sends one probe for all the calls that ask together."""
        asked = time.monotonic()
        async with self._probing:
            if self._probed < asked:
                self._probe_error, self._retry_after = await self._greet()
                self._probed = time.monotonic()
                if self._probe_error is None:
                    self._fault = None
            return self._probe_error

    async def _greet(self) -> tuple[EndpointError | None, float | None]:
        """Gives any error, and how long the server asks to be left alone."""
        seconds = min(self._timeout, self._endpoint.call_seconds)
        try:
            async with asyncio.timeout(seconds):
                api_error = await self._sender.send_at_once(GREETING)
                self._timeout = FIRST_TIMEOUT_SECONDS
                if not isinstance(api_error, ApiError) or api_error.cause is Cause.CUT_OFF:
                    return None, None
                return await self._blame(api_error), api_error.retry_after
        except TimeoutError:
            if self.outage:  # it may be loading, which dropping its only call would interrupt
                self._timeout = 2 * seconds
            return error_messages.silent(self._endpoint), None
        except EndpointError as unusable_key:
            return unusable_key, None

    async def _blame(self, api_error: ApiError) -> EndpointError:
        if api_error.blames_prompt and self._endpoint.extra_body:
            suspected = error_messages.bad_extra_body(self._endpoint, api_error)
            if str(suspected) == str(self.fault):  # proving it again would be paid for
                return suspected
            plain = await self._sender.send_at_once(replace(GREETING, plain=True))
            if not isinstance(plain, ApiError):
                return suspected
        has_answered = bool(self._sender.last_answer)
        return error_messages.endpoint_fault(self._endpoint, api_error, has_answered=has_answered)
