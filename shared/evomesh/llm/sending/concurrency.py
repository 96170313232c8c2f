"""Finds how many calls a server bears at once, and lets no more through."""

import asyncio
import contextlib
import heapq
import itertools
import time
from collections import deque
from collections.abc import AsyncIterator

FIRST_LIMIT = 16
GROWTH_PER_REPLY = 4


class Throughput:
    """The limit on calls, by Little's law: as many as the server answers in an acceptable time.

    A server with one slot queues the rest, so more calls would only time out there.
    """

    def __init__(self, most: int, call_seconds: float) -> None:
        self.limit = min(FIRST_LIMIT, most)
        self.in_flight = 0
        self.latency = 0.0  # of the latest reply, with its time in the server's queue
        self._most = most
        self._call_seconds = call_seconds
        self._busy = self._counted = 0.0  # a clock that runs while a call is in flight
        self._replies: deque[float] = deque(maxlen=most)  # by that clock
        self._lone_seconds: deque[float] = deque(maxlen=4)  # of calls with none ahead of them

    def count(self, change: int, now: float) -> None:
        """Counts a call that begins (1) or ends (-1)."""
        self._busy += now - self._counted if self.in_flight else 0
        self._counted = now
        self.in_flight += change

    def note_reply(self, seconds: float, now: float, *, lone: bool) -> None:
        self.count(0, now)
        self._replies.append(self._busy)
        self.latency = seconds
        if lone:
            # Calls sent with it may reach the server first, so it counts until the first reply.
            began = self._busy - seconds
            first = min((reply for reply in self._replies if reply > began), default=self._busy)
            self._lone_seconds.append(first - began)
        self.update(now)

    def update(self, now: float) -> None:
        self.count(0, now)
        # A model that is slow even alone is not queueing, and must not be held back for it.
        acceptable = max(self._call_seconds / 4, 2 * max(self._lone_seconds, default=0))
        acceptable = min(acceptable, 0.9 * self._call_seconds)
        recent = sum(self._busy - reply < acceptable for reply in self._replies)
        borne = int(recent * acceptable / max(min(self._busy, acceptable), 1e-6))
        self.limit = max(1, min(borne, self.limit + GROWTH_PER_REPLY, self._most))


class Slots:
    """A semaphore whose size follows the throughput. Older work goes first, so that some ends."""

    def __init__(self, most: int, call_seconds: float) -> None:
        self.throughput = Throughput(most, call_seconds)
        self._waiting: list[tuple[float, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    @contextlib.asynccontextmanager
    async def take(self, since: float) -> AsyncIterator[None]:
        """Holds a slot. A call that is cancelled keeps it until its reply would have come.

        The server may go on with such a call. If its slot were free at once, tasks that run out of
        time together would each send their calls and abandon them, and so flood the server.
        """
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[None] = loop.create_future()
        heapq.heappush(self._waiting, (since, next(self._arrivals), waiter))
        self._admit()
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():
                self._release()
            raise
        began, still_busy = time.monotonic(), 0.0
        try:
            yield
        except asyncio.CancelledError:
            still_busy = began + self.throughput.latency - time.monotonic()
            raise
        finally:
            if still_busy > 0:
                loop.call_later(still_busy, self._release)
            else:
                self._release()

    def _release(self) -> None:
        self.throughput.count(-1, time.monotonic())
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self.throughput.in_flight < self.throughput.limit:
            *_, waiter = heapq.heappop(self._waiting)
            if not waiter.cancelled():
                self.throughput.count(1, time.monotonic())
                waiter.set_result(None)
