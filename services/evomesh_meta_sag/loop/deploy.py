"""Deploy: makes the broker agree with the statuses and the leases, and records each change."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from evomesh.api.graph import Change, Decision, Edge, Topology, Trigger
from evomesh.bus import subjects
from evomesh.bus.auth_config import BrokerRules
from evomesh.bus.consumer import OUTAGES
from evomesh.messages.admin import Ping
from evomesh.records import AgentStatus
from evomesh.runtime.service import Service
from evomesh.storage import pool
from evomesh_meta_sag.broker.single import Broker
from evomesh_meta_sag.loop.validate import may_lease
from evomesh_meta_sag.store import GraphStore
from evomesh_meta_sag.topology.graph import Graph, follow_roster, tool_users, wanted_edges

log = logging.getLogger(__name__)


class Deployer:
    """The one writer of the graph. Whoever calls it holds `lock`."""

    def __init__(self, service: Service, broker: Broker) -> None:
        self.lock = asyncio.Lock()
        self.has_settled = self.has_leases = False
        self._redis = service.redis
        self._bus = service.bus
        self._broker = broker
        self._tool_servers = tuple(service.settings.tools)
        self._records = GraphStore(service.redis, service.settings)
        self._published: Topology | None = None
        self.tenant_keys = broker.rules.tenants

    @property
    def is_published(self) -> bool:
        return self._published is not None and self._broker.confirmed

    @property
    def enforces_keys(self) -> bool:
        return self._broker.confirmed and self._broker.rules.tenants == self.tenant_keys

    async def graph(self) -> Graph:
        return await self._records.read(self._broker.rules.edges)

    async def deploy(self, before: Graph, after: Graph, decision: Decision) -> Topology:
        began = time.perf_counter()
        added, dropped = after.edges - before.edges, before.edges - after.edges
        changed = {a: s for a, s in after.statuses.items() if before.statuses.get(a) != s}
        await self.write_statuses(changed, added)
        try:
            return await self.settle(added, dropped)
        finally:  # if the broker is away, the decision stands and the next tick enforces it
            with contextlib.suppress(*OUTAGES):
                await self._record(decision, began)

    async def write_statuses(
        self, statuses: Mapping[str, AgentStatus], added: Collection[Edge] = ()
    ) -> None:
        await self._records.write_intent(statuses, added)
        await self._bus.publish(subjects.ROSTER_CHANGED, Ping())

    async def settle(
        self, added: Collection[Edge] = (), dropped: Collection[Edge] = ()
    ) -> Topology:
        began, rules = time.perf_counter(), self._broker.rules
        graph = await self.graph()
        statuses, edges = _target(graph, added, dropped)
        if leaving := graph.edges - edges:
            # A holder may have taken one of them since the leases were read.
            self._published = None
            graph = await self._records.read(rules.edges, withdrawing=leaving)
            statuses, now_wanted = _target(graph, added, dropped)
            edges |= now_wanted
        issued = await pool.IDENTITIES.some(self._redis, statuses)
        known = rules.agents | {agent: identity.public_key for agent, identity in issued.items()}
        keys = {agent: known[agent] for agent in statuses if agent in known}
        edges = {edge for edge in edges if keys.keys() >= set(edge)}
        users = tool_users(replace(graph, statuses=statuses), rules.tools)
        tools = {user: self._tool_servers for user in users if self._tool_servers and user in keys}
        wanted = rules.replace(
            agents=keys, tenants=self.tenant_keys, edges=tuple(sorted(edges)), tools=tools
        )
        if wanted != rules or not self._broker.confirmed:
            await self._broker.deploy(wanted)
            await self._record_routine(_differences(rules, wanted), began)
        topology = Topology(
            generation=self._broker.rules.generation, edges=wanted.edges, tools=tools
        )
        if topology != self._published or statuses != graph.statuses:
            await self._records.publish(topology, statuses)
            self._published = topology
        if statuses != graph.statuses:
            await self._bus.publish(subjects.ROSTER_CHANGED, Ping())
        self.has_settled, self.has_leases = True, bool(graph.leases)
        return topology

    async def _record_routine(self, changes: Sequence[Change], began: float) -> None:
        rules = self._broker.rules
        await self._bus.emit("topology", generation=rules.generation, edges=len(rules.edges))
        causes: dict[str, Trigger] = {
            "admit": "new agent",
            "retire": "roster",
            "add_edge": "lease",
            "drop_edge": "release",
        }
        if changes:
            decision = Decision(
                trigger=causes[changes[0].op], proposer="rules", changes=tuple(changes)
            )
            await self._record(decision, began)

    async def _record(self, decision: Decision, began: float) -> None:
        taken = round(1000 * (time.perf_counter() - began), 1)
        generation = self._broker.rules.generation
        await self._records.record(decision.replace(generation=generation, enforced_ms=taken))
        said = "; ".join(map(str, decision.changes[:20])) or "nothing"
        log.info("Generation %d (%s): %s", generation, decision.trigger, said)


def _target(
    graph: Graph, added: Collection[Edge], dropped: Collection[Edge]
) -> tuple[dict[str, AgentStatus], set[Edge]]:
    statuses = follow_roster(graph)
    graph = replace(graph, statuses=statuses, lately_used=graph.lately_used - {*dropped})
    leased = [edge for lease in graph.leases if may_lease(lease, graph) for edge in lease.edges]
    return statuses, wanted_edges(graph, [*leased, *added])


def _differences(old: BrokerRules, new: BrokerRules) -> list[Change]:
    return [
        *(Change(op="admit", agent=agent) for agent in sorted(new.agents.keys() - old.agents)),
        *(Change(op="retire", agent=agent) for agent in sorted(old.agents.keys() - new.agents)),
        *(Change(op="add_edge", agent=a, to=b) for a, b in sorted({*new.edges} - {*old.edges})),
        *(Change(op="drop_edge", agent=a, to=b) for a, b in sorted({*old.edges} - {*new.edges})),
    ]
