"""Counts that every task changes. They are kept in RAM, so a crash loses the last second's."""

import asyncio
import contextlib
from collections import Counter

from evomesh.bus.consumer import OUTAGES, outlast_outages
from evomesh.runtime.service import Service

SAVE_SECONDS = 1


class Counters:
    def __init__(self, service: Service, key: str) -> None:
        self._service = service
        self._key = key
        self._saved: dict[str, int] = {}  # with what other replicas had added by then
        self._unsaved: Counter[str] = Counter()
        self._has_changed = asyncio.Event()

    async def open(self) -> None:
        stored = await outlast_outages(lambda: self._service.redis.hgetall(self._key))
        self._saved = {str(name): int(count) for name, count in stored.items()}
        self._service.every(None, self._save_soon, self._has_changed)
        self._service.closing.push_async_callback(self._close)

    def add(self, name: str, step: int) -> int:
        self._unsaved[name] += step
        self._has_changed.set()
        return self._saved.get(name, 0) + self._unsaved[name]

    async def _save_soon(self) -> None:
        await asyncio.sleep(SAVE_SECONDS)
        await self._save()

    async def _close(self) -> None:
        with contextlib.suppress(*OUTAGES):
            async with asyncio.timeout(1):
                await self._save()

    async def _save(self) -> None:
        steps = {name: step for name, step in self._unsaved.items() if step}
        async with self._service.redis.pipeline() as transaction:
            for name, step in steps.items():
                transaction.hincrby(self._key, name, step)
            self._saved.update(zip(steps, await transaction.execute(), strict=True))
        self._unsaved.subtract(steps)
