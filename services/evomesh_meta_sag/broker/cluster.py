"""Rules for a NATS cluster: they go to Redis, and the sidecar of each node confirms them."""

import asyncio
import time
from typing import Self

import nats.errors

from evomesh.bus.auth_config import BrokerRules
from evomesh.bus.connection import Bus
from evomesh.errors import Unavailable
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh.storage.cluster import (
    GENERATION_KEY,
    NODES,
    RULES_KEY,
    WARDEN_SECONDS,
    Node,
    alive_key,
)
from evomesh_meta_sag.broker.single import Broker


class BrokerCluster(Broker):
    def __init__(self, system: Bus, service: Service) -> None:
        super().__init__(system, service.settings)
        self._redis = service.redis
        self._size = service.settings.nats_nodes

    async def resume(self) -> Self:
        if stored := await store.read_one(self._redis, RULES_KEY, BrokerRules):
            self.rules = stored.replace(identities=self.rules.identities)
        return self

    async def _enforce(self, rules: BrokerRules) -> None:
        self.rules = rules  # some node may take them, whatever happens next
        await self._redis.mset(
            {RULES_KEY: rules.model_dump_json(), GENERATION_KEY: rules.generation}
        )
        deadline = time.monotonic() + WARDEN_SECONDS + 5
        while waiting_for := await self._behind(rules.generation):
            if time.monotonic() > deadline:
                raise Unavailable(f"The new rules are not confirmed by {', '.join(waiting_for)}.")
            await asyncio.sleep(0.01)

    async def _behind(self, generation: int) -> list[str]:
        nodes = await NODES.all(self._redis)
        if len(nodes) < self._size:
            return [f"{self._size - len(nodes)} of the {self._size} nodes, which have no warden"]
        behind = (name for name, node in nodes.items() if node.generation < generation)
        return [name for name in behind if await self._may_run(name, nodes[name])]

    async def _may_run(self, name: str, node: Node) -> bool:
        """Tells whether a node may be up. If not, its sidecar gives it the rules at its start."""
        if await self._redis.exists(alive_key(name)):
            return True
        if node.server_id is None:
            return False
        try:  # a sidecar that is frozen has not stopped its node
            await self._system.client.request(f"$SYS.REQ.SERVER.{node.server_id}.IDZ", timeout=2)
        except (nats.errors.NoRespondersError, TimeoutError):
            return False
        return True
