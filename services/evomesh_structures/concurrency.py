"""The limit on how many tasks an agent takes at once."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator

from evomesh.messages.work import Team


class AgentLimiter:
    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._taken: Counter[str] = Counter()
        self._freed = asyncio.Event()

    @contextlib.asynccontextmanager
    async def seat(self, team: Team) -> AsyncIterator[Team]:
        """Waits until all members are free at once, and gives those that were busy."""
        crowded = self._full(team)
        while self._full(team):
            await self._freed.wait()
        self._taken += Counter(team)
        try:
            yield crowded
        finally:
            self._taken -= Counter(team)
            self._freed.set()
            self._freed = asyncio.Event()

    def _full(self, team: Team) -> Team:
        return tuple(m for m in team if self._limit and self._taken[m] >= self._limit)
