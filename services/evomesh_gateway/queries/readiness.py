"""Whether a task could be served now, for `/healthz`."""

import asyncio
import contextlib
import time

from evomesh.bus.consumer import OUTAGES
from evomesh.config.timing import timing
from evomesh.identities import SERVING
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh_gateway.queries.pool import health_of


class Readiness:
    """The check behind `/healthz`. It takes no token, so calls within a moment share one check."""

    def __init__(self, gateway: Service) -> None:
        self._gateway = gateway
        self._checking = asyncio.Lock()
        self._missing: list[str] = []
        self._fresh_until = 0.0

    async def waiting_for(self) -> list[str]:
        async with self._checking:
            if time.monotonic() >= self._fresh_until:
                self._missing = await self._check()
                self._fresh_until = time.monotonic() + timing.readiness
            return self._missing

    async def _check(self) -> list[str]:
        servers = {"nats": self._gateway.bus.client.is_connected, "redis": await self._can_write()}
        services = await asyncio.gather(*(health_of(name, self._gateway) for name in SERVING))
        ready = servers | {service.name: service.ready for service in services}
        return [name for name in ready if not ready[name]]

    async def _can_write(self) -> bool:
        """Tells whether Redis takes writes.

        The key never exists, so nothing is written, but a full or read-only Redis refuses anyway.
        """
        with contextlib.suppress(*OUTAGES):
            async with asyncio.timeout(2):
                await self._gateway.redis.set(store.PROBES.key("write"), "", xx=True)
                return True
        return False
