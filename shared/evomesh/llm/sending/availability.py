"""Keeps track of whether an endpoint is down, by minimal requests."""

import asyncio
import time
from dataclasses import replace

from evomesh.config.endpoint import Endpoint
from evomesh.llm import error_messages
from evomesh.llm.error_kinds import ApiError, Cause
from evomesh.llm.request import ChatRequest
from evomesh.llm.sending.sender import Sender
from evomesh.llm.types import EndpointError, Message, OutageError

GREETING = ChatRequest((Message(role="user", content="Hi"),), max_tokens=16)
PROBE_SECONDS = 2.0  # between probes, at first
LONGEST_PAUSE_SECONDS = 30.0
LONGEST_RETRY_AFTER_SECONDS = 300.0
FIRST_TIMEOUT_SECONDS = 10.0


class Availability:
    def __init__(self, endpoint: Endpoint, sender: Sender) -> None:
        self._endpoint = endpoint
        self._sender = sender
        self._outage: OutageError | None = None
        self._down_since = self._next_probe = self._probed = 0.0
        self._probe_error: EndpointError | None = None
        self._timeout = FIRST_TIMEOUT_SECONDS
        self._probing = asyncio.Lock()
        self._listeners: list[asyncio.Event] = []

    @property
    def outage(self) -> OutageError | None:
        """Gives the outage, if any. It lasts until the endpoint next answers any call."""
        return self._outage if self._down_since > self._sender.last_answer else None

    def note_outage(self, error: OutageError, retry_after: float | None = None) -> None:
        now = time.monotonic()
        self._down_since = self._down_since if self.outage else now
        pause = min(max(PROBE_SECONDS, (now - self._down_since) / 50), LONGEST_PAUSE_SECONDS)
        told = min(retry_after or 0, LONGEST_RETRY_AFTER_SECONDS)
        self._outage, self._next_probe = error, now + max(pause, told)
        for listener in self._listeners:
            listener.set()

    def notices(self) -> asyncio.Event:
        """Gives an event that is set by each sign of an outage."""
        self._listeners.append(asyncio.Event())
        return self._listeners[-1]

    async def probe_if_due(self) -> bool:
        """Returns whether the endpoint is still down."""
        if self.outage and time.monotonic() >= self._next_probe:
            await self.probe()
        return self.outage is not None

    async def probe(self) -> EndpointError | None:
        """Gives what is wrong with the endpoint, if anything. Calls that ask together share one."""
        asked = time.monotonic()
        async with self._probing:
            if self._probed < asked:
                self._probe_error = await self._greet()
                self._probed = time.monotonic()
                if not isinstance(self._probe_error, OutageError):
                    self._outage = None  # if a setting is wrong, waiting tasks are to hear of it
            return self._probe_error

    async def _greet(self) -> EndpointError | None:
        seconds, retry_after = min(self._timeout, self._endpoint.call_seconds), None
        try:
            async with asyncio.timeout(seconds):
                api_error = await self._sender.send_at_once(GREETING)
                self._timeout = FIRST_TIMEOUT_SECONDS
                if not isinstance(api_error, ApiError) or api_error.cause is Cause.CUT_OFF:
                    return None
                error, retry_after = await self._blame(api_error), api_error.retry_after
        except TimeoutError:
            self._timeout = 2 * seconds  # it may be loading, which a dropped call would interrupt
            error = error_messages.silent(self._endpoint)
        except EndpointError as unusable_key:
            return unusable_key
        if isinstance(error, OutageError):
            self.note_outage(error, retry_after)
        return error

    async def _blame(self, api_error: ApiError) -> EndpointError:
        if api_error.blames_prompt and self._endpoint.extra_body:
            plain = await self._sender.send_at_once(replace(GREETING, plain=True))
            if not isinstance(plain, ApiError):
                return error_messages.bad_extra_body(self._endpoint, api_error)
        has_answered = bool(self._sender.last_answer)
        return error_messages.endpoint_fault(self._endpoint, api_error, has_answered=has_answered)
