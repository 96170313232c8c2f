"""Reads the feed of results for HTTP, the bus and the webhooks, and waits for it to grow."""

import asyncio
import contextlib
import time

from evomesh.api.tasks import FeedRequest, ResultPage
from evomesh.bus import subjects
from evomesh.messages.admin import Ping
from evomesh.messages.requests import FeedEntry, FeedQuery
from evomesh_gateway.memory import MemoryClient
from evomesh_gateway.tasks import RECHECK_SECONDS


class ResultFeed:
    def __init__(self, memory: MemoryClient) -> None:
        self._memory = memory
        self._waiting: dict[asyncio.Event, str] = {}  # with each reader's tenant

    async def page(self, tenant: str, wanted: FeedRequest) -> ResultPage:
        query = FeedQuery(tenant=tenant, after=int(wanted.after or 0), limit=wanted.limit)
        entries = await self.entries(query, wanted.wait)
        cursor = entries[-1].number if entries else query.after
        return ResultPage(results=tuple(entry.result for entry in entries), next=str(cursor))

    async def entries(self, query: FeedQuery, wait: float) -> tuple[FeedEntry, ...]:
        deadline, may_have_grown = time.monotonic() + wait, asyncio.Event()
        self._waiting[may_have_grown] = query.tenant
        try:
            while True:
                may_have_grown.clear()
                found = (await self._memory.ask(subjects.FEED, query)).items
                if found or (left := deadline - time.monotonic()) <= 0:
                    return found
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(left, RECHECK_SECONDS)):
                        await may_have_grown.wait()
        finally:
            del self._waiting[may_have_grown]

    def wake(self, tenant: str) -> None:
        for reader, its_tenant in self._waiting.items():
            if its_tenant == tenant:
                reader.set()

    async def hear_revision(self, _: Ping, __: str) -> None:
        for reader in self._waiting:
            reader.set()
