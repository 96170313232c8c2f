"""Ends a process whose event loop is stuck, so that the launcher or Docker starts it again."""

import asyncio
import contextlib
import faulthandler

from evomesh.config.settings import Settings

BEATS = 6  # within the limit
STARTING_FACTOR = 5  # imports and loading may hold the loop for longer than work does


class Watchdog:
    """A timer that the event loop keeps resetting, however slow its work or long its queue."""

    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.hang_seconds
        self._limit = STARTING_FACTOR * self._seconds
        process = settings.process
        self._heartbeat_file = settings.folder.heartbeat_file(process) if process else None

    def note_started(self) -> None:
        self._limit = self._seconds
        self._beat()

    async def run(self) -> None:
        try:
            while True:
                self._beat()
                await asyncio.sleep(self._seconds / BEATS)
        finally:
            faulthandler.cancel_dump_traceback_later()

    def _beat(self) -> None:
        # Its timer needs no GIL, which a regular expression can hold for ever.
        faulthandler.dump_traceback_later(self._limit, exit=True)
        if self._heartbeat_file and self._limit == self._seconds:
            # For the launcher: a process that is suspended cannot end itself.
            with contextlib.suppress(OSError):
                self._heartbeat_file.touch()
