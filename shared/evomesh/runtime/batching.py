"""Gathers concurrent calls into one, so that they share a transaction and a sync to disk."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from evomesh.bus.consumer import OUTAGES

T = TypeVar("T")
R = TypeVar("R")
MOST_IN_BATCH = 64
LINGER_SECONDS = 0.01


class Batcher(Generic[T, R]):
    def __init__(self, work: Callable[[Sequence[T]], Awaitable[Sequence[R | Exception]]]) -> None:
        """Sets up batches for `work`, which gives an outcome for each item and can be repeated."""
        self._work = work
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._running: asyncio.Task[None] | None = None

    async def __call__(self, item: T) -> R:
        outcome: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, outcome))
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._drain())
        return await outcome

    async def _drain(self) -> None:
        while wanted := [waiting for waiting in self._waiting if not waiting[1].cancelled()]:
            batch, self._waiting = wanted[:MOST_IN_BATCH], wanted[MOST_IN_BATCH:]
            outcomes = await self._try([item for item, _ in batch])
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
            if 1 < len(batch) + len(self._waiting) < MOST_IN_BATCH:  # more are on their way
                await asyncio.sleep(LINGER_SECONDS)

    async def _try(self, items: Sequence[T]) -> Sequence[R | Exception]:
        try:
            return await self._work(items)
        except Exception as error:  # noqa: BLE001 - it is raised in the caller whose item it is
            if len(items) == 1 or isinstance(error, OUTAGES):
                return [error] * len(items)
        return [(await self._try([item]))[0] for item in items]
