"""Tells the other services that memory has changed."""

import asyncio
import contextlib

from evomesh.bus import subjects
from evomesh.config.timing import timing
from evomesh.messages.admin import Ping
from evomesh.messages.learning import Cursor
from evomesh.runtime.service import Service
from evomesh_memory.database.engine import Database


def give_notices(service: Service, database: Database) -> None:
    async def tell_of_news() -> None:
        """Spaces the notices out, since each sends every follower to the log."""
        database.is_awaited.clear()
        await service.bus.publish(subjects.ADVANCED[service.name], Cursor(seq=0))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timing.linger):
                await database.is_awaited.wait()

    async def tell_of_revision() -> None:
        await service.bus.publish(subjects.REVISED, Ping())

    for tell, due in ((tell_of_news, database.has_news), (tell_of_revision, database.was_revised)):
        service.bus.set_on_reconnect(due)
        service.every(None, tell, due)
