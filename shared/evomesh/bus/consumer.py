"""Working through a queue: acknowledge after the effect, and retry or give up in one place."""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import nats.errors
import nats.js.errors
import redis.exceptions
from cachetools import LRUCache
from nats.aio.msg import Msg

from evomesh.bus.connection import Bus
from evomesh.bus.subjects import Queue
from evomesh.config.timing import timing
from evomesh.errors import RemoteError, Unavailable
from evomesh.telemetry import metrics

ACK_WAIT_SECONDS = 10
RENEW_SECONDS = 2  # a request for messages dies with the broker, and nobody says so
IDLE_RENEW_SECONDS = 32
TRIES = 10

T = TypeVar("T")
# These say nothing about the message, so it waits for as long as they last.
OUTAGES = (
    Unavailable,
    TimeoutError,
    ConnectionError,
    nats.errors.NoRespondersError,
    nats.errors.ConnectionReconnectingError,
    nats.errors.OutboundBufferLimitError,
    nats.js.errors.NoStreamResponseError,
    nats.js.errors.ServiceUnavailableError,
    redis.exceptions.ConnectionError,
    redis.exceptions.TimeoutError,
)
UNANSWERED = (*OUTAGES, RemoteError)  # for a caller that can do without the reply

log = logging.getLogger(__name__)


class Consumer:
    def __init__(
        self,
        bus: Bus,
        queue: Queue[Any],
        handle: Callable[[Msg], Awaitable[None]],
        give_up: Callable[[Msg, Exception], Awaitable[None]],
        tries: int = TRIES,
    ) -> None:
        """Sets up the worker. After `tries` failures, a message leaves the queue for `give_up`."""
        self._bus = bus
        self._queue = queue
        self._handle = handle
        self._give_up = give_up
        self._most_tries = tries
        # The broker's own count of deliveries includes every wait for an outage.
        self._failures: LRUCache[int, int] = LRUCache(maxsize=10_000)
        self._working: dict[int, Msg] = {}
        self._at_once = self._asked = 0
        self._renewal = 0.0
        self._has_work = asyncio.Event()
        self._inbox = ""
        self._seconds = metrics.MESSAGE_SECONDS.labels(queue.pattern)
        self._tries = {
            outcome: metrics.MESSAGES.labels(queue.pattern, outcome)
            for outcome in ("handled", "waiting", "failed", "given_up")
        }
        metrics.MESSAGES_IN_HAND.labels(queue.pattern).set_function(lambda: len(self._working))

    async def run(self, at_once: int) -> None:
        """Keeps a request for messages open, which nats-py's `fetch` would make for each one."""
        client, slots, lost = self._bus.client, asyncio.Semaphore(at_once), asyncio.Event()

        async def take(message: Msg) -> None:
            if message.reply:
                self._asked = max(0, self._asked - 1)
                number = message.metadata.sequence.stream
                if number not in self._working:  # else it came again during a pause
                    self._working[number] = message
                    self._has_work.set()
                    working.create_task(self._work(number, slots))
            elif (message.headers or {}).get("Status") != "408":  # else it has merely expired
                lost.set()

        self._at_once, self._inbox = at_once, client.new_inbox()
        self._bus.set_on_reconnect(lost)
        async with asyncio.TaskGroup() as working:
            deliveries = await client.subscribe(self._inbox, cb=take)
            working.create_task(self._report_progress())
            try:
                await self._keep_asking(lost)
            finally:
                self._at_once = 0
                with contextlib.suppress(nats.errors.Error):
                    await deliveries.unsubscribe()

    async def _keep_asking(self, lost: asyncio.Event) -> None:
        """Renews the request less and less often, until something says that it may be lost."""
        seconds = RENEW_SECONDS
        while True:
            lost.clear()
            self._asked, self._renewal = 0, time.monotonic() + seconds
            if self._bus.client.is_connected:
                await self._ask_for_more()
            try:
                async with asyncio.timeout(seconds):
                    await lost.wait()
            except TimeoutError:
                # In a cluster, it also dies with a node that this process is not connected to.
                if len(self._bus.client.servers) == 1:
                    seconds = min(2 * seconds, IDLE_RENEW_SECONDS)
            else:
                seconds = RENEW_SECONDS
                await asyncio.sleep(0.1)  # the stream may not have been declared yet

    async def _report_progress(self) -> None:
        """Keeps the broker from handing slow work to a second worker."""
        while self._at_once and await self._has_work.wait():
            await asyncio.sleep(RENEW_SECONDS)
            if not self._working:
                self._has_work.clear()
            elif self._bus.client.is_connected:
                for message in list(self._working.values()):
                    await message.in_progress()

    async def _ask_for_more(self) -> None:
        room = self._at_once - len(self._working) - self._asked
        nanoseconds = int(1e9 * (self._renewal - time.monotonic()))
        if room > 0 and room >= self._asked and nanoseconds > 0:
            self._asked += room
            request = json.dumps({"batch": room, "expires": nanoseconds}).encode()
            subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._queue.stream}.{self._bus.name}"
            await self._bus.client.publish(subject, request, self._inbox)

    async def _work(self, number: int, slots: asyncio.Semaphore) -> None:
        message = self._working[number]
        retry_in: float | None = 0  # if this process is stopping, another may start on it at once
        try:
            async with slots:
                began = time.monotonic()
                outcome, retry_in = await self._try(message)
                self._tries[outcome].inc()
                self._seconds.observe(time.monotonic() - began)
        finally:
            del self._working[number]
            with contextlib.suppress(nats.errors.Error):  # left unacknowledged, it comes again
                await (message.ack() if retry_in is None else message.nak(retry_in))
                await self._ask_for_more()

    async def _try(self, message: Msg) -> tuple[str, float | None]:
        """Handles the message. Gives the outcome, and the seconds until any next try."""
        try:
            await self._handle(message)
        except OUTAGES as outage:
            log.warning("%s waits: %s", self._queue.pattern, outage)
            return "waiting", 1
        except Exception as error:
            number = message.metadata.sequence.stream
            tries = self._failures[number] = self._failures.get(number, 0) + 1
            log.exception("%s failed on try %d", self._queue.pattern, tries)
            if tries >= self._most_tries:
                with contextlib.suppress(*OUTAGES):
                    await self._give_up(message, error)
                    return "given_up", None
            return "failed", min(timing.backoff * tries**2, 60)
        return "handled", None


async def outlast_outages(step: Callable[[], Awaitable[T]]) -> T:
    """Repeats a step until no outage stops it.

    It is for a step after paid work, which a redelivery of the message would pay for again.
    """
    while True:
        with contextlib.suppress(*OUTAGES):
            return await step()
        await asyncio.sleep(0.25)
