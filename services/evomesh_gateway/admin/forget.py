"""Finishes a `forget`: memory has deleted the tasks, and the rest of the pool must follow."""

import asyncio

from evomesh.bus import subjects
from evomesh.config.timing import timing
from evomesh.messages.admin import Erasure
from evomesh.runtime.service import Service
from evomesh_gateway.admin.compaction import rewrite_store_file, wait_for_stream_files
from evomesh_gateway.nats.backlog import wait_for_queues
from evomesh_gateway.queries.learning import WORK, memory_status, wait_for_learning


class Forgetter:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._bus = service.bus
        self.has_work = asyncio.Event()

    async def finish_pending(self) -> None:
        """Finishes any `forget` under way. Memory keeps it till then, so a crash only delays it."""
        while erasure := (await memory_status(self._service)).erasure:
            await self._erase(erasure)
            await wait_for_queues(self._bus.jetstream, WORK)
            await asyncio.sleep(timing.report)
            if not self._service.settings.dormant:
                await wait_for_learning(self._service)
            await self._erase(erasure)  # again, now that all which was on its way has landed
            await wait_for_stream_files(self._bus.jetstream)
            await rewrite_store_file(self._service.redis)
            await self._bus.ask(subjects.SCRUB, erasure, seconds=3600)
            await self._bus.emit("forgotten", tasks=len(erasure.tasks))

    async def is_done(self, tenant: str) -> bool:
        return not (await memory_status(self._service)).is_forgetting(tenant)

    async def _erase(self, erasure: Erasure) -> None:
        for service in subjects.ERASE.subscribers:
            await self._bus.ask(subjects.ERASE, erasure, service, seconds=120)
