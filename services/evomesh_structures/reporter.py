"""Tells meta_sag how sessions went. Uneventful ones travel together, and can be lost in a crash."""

import asyncio
import secrets

from evomesh.bus import subjects
from evomesh.config.timing import timing
from evomesh.messages.monitoring import Observation, Observations
from evomesh.runtime.service import Service

MOST_UNTOLD = 500


class SessionReporter:
    def __init__(self, service: Service) -> None:
        self._bus = service.bus
        self._untold: list[Observation] = []
        self._has_news = asyncio.Event()
        service.every(None, self._tell_soon, self._has_news)

    async def note(self, session: Observation) -> None:
        spec = session.spec
        self._untold.append(session)
        self._has_news.set()
        is_eventful = session.crowded or any(member.fault for member in session.members.values())
        if is_eventful or spec.unhurried or spec.drill or len(self._untold) >= MOST_UNTOLD:
            await self._tell()

    async def _tell_soon(self) -> None:
        await asyncio.sleep(timing.report)
        await self._tell()

    async def _tell(self) -> None:
        if self._untold:
            news = Observations(sessions=tuple(self._untold))
            self._untold = []
            await self._bus.enqueue(subjects.OBSERVED, news, secrets.token_hex(8))
