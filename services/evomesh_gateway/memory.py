"""The gateway's requests to the memory service."""

import asyncio
import time

from evomesh.bus.connection import Bus
from evomesh.bus.subjects import M, R, Rpc
from evomesh.errors import NoAnswer

TRY_SECONDS = 10
RETRY_SECONDS = 25  # longer than a restart takes
ORDER_SECONDS = 1200


class MemoryClient:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    async def ask(self, rpc: Rpc[M, R], message: M) -> R:
        """Sends a quick request that is safe to repeat, and rides out a restart of memory."""
        deadline = time.monotonic() + RETRY_SECONDS
        while True:
            try:
                return await self._bus.ask(rpc, message, seconds=TRY_SECONDS)
            except NoAnswer:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.1)

    async def order(self, rpc: Rpc[M, R], message: M) -> R:
        """Sends a request that may take long, once."""
        return await self._bus.ask(rpc, message, seconds=ORDER_SECONDS)
