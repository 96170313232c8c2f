"""What all of memory's handlers share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from evomesh.bus.subjects import M, R, Rpc
from evomesh.hosting.resources import thread_pool
from evomesh.records import DEFAULT_TENANT
from evomesh.runtime.service import Service
from evomesh.storage.tokens import other_tenants_have_tokens
from evomesh_memory.advisor.embedder import Embedder
from evomesh_memory.advisor.retrieval.index import CaseIndex
from evomesh_memory.database.engine import Database
from evomesh_memory.database.transaction import Reader, Writer
from evomesh_memory.ledger.sharing import other_tenants_have_cases

T = TypeVar("T")


@dataclass(frozen=True)
class Memory:
    service: Service
    database: Database
    embedder: Embedder
    # Each wakes the loop that empties one outbox: of tasks, and of grades.
    outboxes: list[asyncio.Event] = field(default_factory=list)
    index: CaseIndex = field(default_factory=CaseIndex)
    index_thread: ThreadPoolExecutor = field(default_factory=lambda: thread_pool(1, "index"))

    async def search(self, work: Callable[[Reader, CaseIndex], T]) -> T:
        """Runs `work` with the index as of the same moment as the database."""

        def run(db: Reader) -> T:
            self.index.catch_up(db)
            return work(db, self.index)

        return await self.database.read_on(self.index_thread, run)

    async def catch_up(self) -> None:
        """Brings the index up to date, which also deletes the fits that `forget` has outdated."""
        await self.search(lambda *_: None)

    async def is_shared(self, tenant: str = DEFAULT_TENANT) -> bool:
        """Tells whether the agents work for others than this tenant. The default always exists."""
        return (
            tenant != DEFAULT_TENANT
            or await other_tenants_have_tokens(self.service.redis)
            or await self.database.read(other_tenants_have_cases)
        )

    async def answer_by_reading(self, rpc: Rpc[M, R], read: Callable[[Reader, M], R]) -> None:
        await self.service.answer(rpc, lambda message: self.database.read(read, message))

    async def answer_by_writing(self, rpc: Rpc[M, R], write: Callable[[Writer, M], R]) -> None:
        await self.service.answer(rpc, lambda message: self.database.write(write, message))
