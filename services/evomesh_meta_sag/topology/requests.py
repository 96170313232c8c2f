"""What needs no judgement: leases, the operator's orders, and edges that expire."""

import logging
from dataclasses import replace

from evomesh.api.graph import Change, Decision, Topology
from evomesh.errors import UserError
from evomesh.messages.admin import Ping, Receipt
from evomesh.messages.agent import Denial
from evomesh.messages.graph import Grant, Lease, Order
from evomesh.records import Roster
from evomesh.runtime.service import Service
from evomesh.storage.tokens import BUS_KEYS
from evomesh_meta_sag.detection.triggers import Triggers
from evomesh_meta_sag.loop.deploy import Deployer
from evomesh_meta_sag.loop.validate import may_lease
from evomesh_meta_sag.topology.graph import obey

log = logging.getLogger(__name__)


class GraphRequests:
    def __init__(self, service: Service, deployer: Deployer, triggers: Triggers) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._deployer = deployer
        self._triggers = triggers

    async def on_restore(self, roster: Roster) -> Receipt:
        """Takes the statuses of the agents that a rollback or an import has brought in."""
        async with self._deployer.lock:
            await self._deployer.write_statuses(
                {
                    agent: status.replace(suspended=False, doubted=False)
                    for agent, status in roster.statuses.items()
                }
            )
            await self._deployer.settle()
            self._triggers.after_rollback()
        return Receipt()

    async def admit_keys(self, _: Ping | None = None) -> Receipt:
        """Has the broker take the tenants' bus keys that stand, and disconnect the others."""
        async with self._deployer.lock:
            keys = await BUS_KEYS.all(self._redis)
            self._deployer.tenant_keys = {key: str(one.tenant) for key, one in keys.items()}
            if not self._deployer.enforces_keys:
                await self._deployer.settle()
        return Receipt()

    async def on_tick(self) -> bool:
        """Settles the graph. Gives True while a lease is held, whose end may free some edges."""
        async with self._deployer.lock:
            await self._deployer.settle()
        return self._deployer.has_leases

    async def on_lease(self, lease: Lease) -> Grant:
        """Grants or refuses a lease. It is already stored, so one reload serves all who wait."""
        async with self._deployer.lock:
            graph = await self._deployer.graph()
            if not (self._deployer.is_published and graph.edges.issuperset(lease.edges)):
                await self._deployer.settle()
                graph = await self._deployer.graph()
        granted = may_lease(lease, graph) and graph.edges.issuperset(lease.edges)
        if not granted:
            await self._triggers.ask_for_review("blocked")
        return Grant(granted=granted)

    async def on_order(self, order: Order) -> Topology:
        async with self._deployer.lock:
            graph = await self._deployer.graph()
            status = graph.statuses.get(order.agent)
            if status is None or status.state == "retired":
                raise UserError(f"{order.agent} is no longer in the pool.")
            after = replace(graph, statuses={order.agent: obey(order, status)})
            decision = Decision(
                trigger="operator",
                proposer="operator",
                evidence={
                    order.agent: "The operator ordered it" + (", at once." if order.now else ".")
                },
                changes=(Change(op=order.action, agent=order.agent),),
            )
            topology = await self._deployer.deploy(graph, after, decision)
        await self._bus.emit(order.action, agent=order.agent, now=order.now)
        return topology

    async def on_denial(self, denial: Denial, agent: str) -> None:
        log.info("The broker refused a message from %s to %r", agent, denial.receiver[:100])
        await self._bus.emit("denied", sender=agent, receiver=denial.receiver[:100])
