"""Follows a running pool's time, tokens for learning, and edges."""

import asyncio
import contextlib
import time

from evomesh.client import Client
from evomesh.errors import Unavailable
from evomesh_compare.journal import Reading


class Meter:
    def __init__(self, client: Client, earlier_seconds: float) -> None:
        self._client = client
        self._began = time.monotonic() - earlier_seconds
        self._latest = Reading()
        self._used = asyncio.Event()

    def read(self) -> Reading:
        """Gives the meters. The counts date from just after the last reading, so no task waits."""
        self._used.set()
        return self._latest.replace(seconds=round(time.monotonic() - self._began, 3))

    async def refresh(self) -> None:
        learning = await self._client.learning(cases_only=True)  # the same tokens, for less work
        topology = await self._client.topology()
        self._latest = Reading(
            learning_tokens=learning.tokens, learning_cost=learning.cost, edges=len(topology.edges)
        )

    async def keep_fresh(self) -> None:
        while await self._used.wait():
            self._used.clear()
            with contextlib.suppress(Unavailable):
                await self.refresh()
