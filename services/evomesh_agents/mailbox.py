"""The notes that teammates have sent one agent in one session."""

import asyncio
import time
from collections import defaultdict, deque

from evomesh.messages.agent import Note

NOTES_PER_SENDER = 64


class Mailbox:
    def __init__(self) -> None:
        self.opened = time.monotonic()
        self._notes: dict[str, deque[Note]] = defaultdict(deque)
        self._absent: set[str] = set()
        self._changed = asyncio.Event()

    def deliver(self, sender: str, note: Note) -> None:
        if sender not in self._absent and len(self._notes[sender]) < NOTES_PER_SENDER:
            self._notes[sender].append(note)
            self._changed.set()

    def set_absent(self, sender: str) -> None:
        self._absent.add(sender)
        self._changed.set()

    async def take(self, sender: str) -> Note | None:
        """Waits for the sender's next note. Gives None if nothing more will come."""
        while not self._notes[sender]:
            if sender in self._absent:
                return None
            self._changed.clear()
            await self._changed.wait()
        return self._notes[sender].popleft()
