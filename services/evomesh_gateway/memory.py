"""The gateway's requests to the memory service."""

import asyncio
import time

from evomesh.bus.connection import Bus
from evomesh.bus.subjects import M, R, Rpc
from evomesh.errors import NoAnswer, Unavailable, Unconfirmed

TRY_SECONDS = 10
RETRY_SECONDS = 25  # longer than a restart takes
ORDER_SECONDS = 1200


class MemoryClient:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    async def ask(self, rpc: Rpc[M, R], message: M, seconds: float = TRY_SECONDS) -> R:
        """Sends a request that is safe to repeat, and rides out a restart of memory.

        It raises Unconfirmed if any of its tries may have been carried out.
        """
        deadline, doubt = time.monotonic() + RETRY_SECONDS, None
        while True:
            try:
                if not self._bus.client.is_connected:  # it would be kept, and sent at any time
                    raise NoAnswer("NATS does not answer.")
                return await self._bus.ask(rpc, message, seconds=seconds)
            except Unavailable as error:
                doubt = error if isinstance(error, Unconfirmed) else doubt
                if not isinstance(error, NoAnswer) or time.monotonic() > deadline:
                    raise (doubt or error) from None
            await asyncio.sleep(0.1)

    async def order(self, rpc: Rpc[M, R], message: M, seconds: float = ORDER_SECONDS) -> R:
        """Sends a request that may take long, once. It fails within seconds if memory dies."""
        return await self._bus.ask(rpc, message, seconds=seconds)
