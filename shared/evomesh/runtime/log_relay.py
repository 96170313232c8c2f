"""Copies this service's log to the bus, but only while someone watches it."""

import asyncio
import contextlib
import logging
import time

import nats.errors

from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.hosting import resources
from evomesh.messages.admin import Ping
from evomesh.telemetry.logs import JsonLines

RENEW_SECONDS = 2  # how often a watcher says that it is still there
LAPSE_SECONDS = 3 * RENEW_SECONDS


class LogRelay(logging.Handler):
    def __init__(self, bus: Bus) -> None:
        super().__init__()
        self.setFormatter(JsonLines(bus.name))
        self._bus = bus
        self._loop = asyncio.get_running_loop()
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        self._wanted_until = 0.0

    async def on_watcher(self, _: Ping, __: str) -> None:
        self._wanted_until = time.monotonic() + LAPSE_SECONDS

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() < self._wanted_until:  # any thread may log
            self._loop.call_soon_threadsafe(self._lines.put_nowait, self.format(record))

    async def run(self) -> None:
        log = resources.current.get().log
        log.addHandler(self)
        try:
            while True:
                line = await self._lines.get()
                with contextlib.suppress(nats.errors.Error):
                    await self._bus.client.publish(subjects.LOG.at(self._bus.name), line.encode())
        finally:
            log.removeHandler(self)
