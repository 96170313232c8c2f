"""An agent's requests to the tools service, which it makes under its own key."""

import asyncio
import time

from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.config.settings import Settings
from evomesh.messages.agent import Solving
from evomesh.messages.tools import ToolReply, ToolRequest

RESEND_SECONDS = 1  # a request is lost if the service is away, and refused until it is permitted
RESTART_SECONDS = 20


class ToolClient:
    def __init__(self, bus: Bus, settings: Settings) -> None:
        self.most_calls = settings.limits.tool_calls
        self._bus = bus
        self._settings = settings
        self._waiting: dict[str, asyncio.Future[ToolReply]] = {}

    def servers_for(self, work: Solving) -> tuple[str, ...]:
        """Names the servers on offer. Work whose answer is thrown away gets none."""
        if work.exam or work.spec.drill:
            return ()
        return self._settings.tool_servers(work.spec.tenant, work.spec.niche)

    async def ask(self, server: str, request: ToolRequest) -> ToolReply:
        reply = self._waiting[request.id] = asyncio.Future[ToolReply]()
        # The service lists the server's tools before each call, and either may take its time.
        deadline = time.monotonic() + 2 * self._settings.limits.tool_seconds + RESTART_SECONDS
        try:
            while not reply.done():
                if time.monotonic() > deadline:
                    return ToolReply(id=request.id, failure="The tools service does not answer.")
                await self._bus.publish(subjects.TOOL, request, self._bus.name, server)
                await asyncio.wait([reply], timeout=RESEND_SECONDS)
            return reply.result()
        finally:
            del self._waiting[request.id]

    async def on_reply(self, reply: ToolReply, _: str) -> None:
        if (waiting := self._waiting.get(reply.id)) and not waiting.done():
            waiting.set_result(reply)
