"""The graph's state, and what each operation makes of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evomesh.api.agents import ROLES
from evomesh.api.graph import Change, Edge
from evomesh.messages.graph import Lease, Order
from evomesh.records import AgentStatus, Isolation


@dataclass(frozen=True)
class Graph:
    statuses: Mapping[str, AgentStatus]
    edges: frozenset[Edge] = frozenset()
    leases: tuple[Lease, ...] = ()
    lately_used: frozenset[Edge] = frozenset()
    roster: Collection[str] = field(default_factory=tuple)
    static: frozenset[Edge] | None = None

    @property
    def held(self) -> set[Edge]:
        return {edge for lease in self.leases for edge in lease.edges}

    @property
    def busy(self) -> set[str]:
        return {member for lease in self.leases for member in lease.members}

    def is_active(self, agent: str) -> bool:
        return agent in self.statuses and self.statuses[agent].state == "active"


def apply(graph: Graph, changes: Sequence[Change], isolations: Mapping[str, Isolation]) -> Graph:
    """Applies the changes. `isolations` gives the grounds for each agent that may be isolated."""
    statuses, edges, used = dict(graph.statuses), set(graph.edges), set(graph.lately_used)
    for change in changes:
        agent, to = change.agent, change.to
        if change.op == "admit" and agent in graph.roster:
            statuses.setdefault(agent, AgentStatus())
        if agent not in statuses:
            continue
        was = statuses[agent]
        match change.op:
            case "add_edge" if to in statuses and to != agent:
                edges.add((agent, to))
                used.add((agent, to))
            case "drop_edge":
                edges.discard((agent, to))
                used.discard((agent, to))
            case "set_role" if to in ROLES:
                delegates = was.delegates if to == "manager" else ()
                statuses[agent] = was.replace(role=to, delegates=delegates)
            case "move_work" if to in statuses:
                delegates = tuple(dict.fromkeys((*was.delegates, to)))
                statuses[agent] = was.replace(role="manager", delegates=delegates)
                statuses[to] = statuses[to].replace(role="manager")
            case "isolate":
                statuses[agent] = AgentStatus(
                    state="isolated", cut=was.cut, isolation=isolations.get(agent)
                )
            case "probation":
                statuses[agent] = was.replace(state="probation")
            case "restore":
                statuses[agent] = AgentStatus()
            case "retire":
                statuses[agent] = was.replace(state="retired")
    return replace(graph, statuses=statuses, edges=frozenset(edges), lately_used=frozenset(used))


def obey(order: Order, status: AgentStatus) -> AgentStatus:
    """Gives the status after an order. Only the operator can end the operator's isolation."""
    if order.action == "restore":
        return status if status.state == "active" else AgentStatus()
    return AgentStatus(state="isolated", cut=status.cut or order.now)


def follow_roster(graph: Graph) -> dict[str, AgentStatus]:
    """Admits newcomers. One that has left the roster stays until its tasks have ended."""
    known, busy = graph.statuses, graph.busy
    leaving = {agent: known[agent].replace(state="retired") for agent in known if agent in busy}
    return _regrouped(leaving | {agent: known.get(agent, AgentStatus()) for agent in graph.roster})


def _regrouped(statuses: dict[str, AgentStatus]) -> dict[str, AgentStatus]:
    """Drops delegates that are not active, and makes a manager with none an executor."""
    active = {agent for agent, status in statuses.items() if status.state == "active"}
    managers = {agent: s for agent, s in statuses.items() if s.role == "manager"}
    delegates = {
        agent: tuple(one for one in status.delegates if {agent, one} <= active)
        for agent, status in managers.items()
    }
    helping = {one for group in delegates.values() for one in group}
    return statuses | {
        agent: status.replace(
            delegates=delegates[agent],
            role="manager" if delegates[agent] or agent in helping else "executor",
        )
        for agent, status in managers.items()
    }


def wanted_edges(graph: Graph, granted: Collection[Edge]) -> set[Edge]:
    """Gives the edges that should stand.

    An isolated agent keeps its inbound edges, and the outbound ones that running tasks hold.
    """
    held = graph.held

    def stays(edge: Edge) -> bool:
        sender, receiver = (graph.statuses.get(end) for end in edge)
        if sender is None or receiver is None or sender.cut:
            return False
        if graph.static is None:
            wanted = edge in graph.lately_used or receiver.state in ("isolated", "probation")
        else:
            wanted = edge in graph.static
        return (edge in held and edge in graph.edges) or (sender.state == "active" and wanted)

    return {*granted, *filter(stays, graph.edges | (graph.static or frozenset()))}


def tool_users(graph: Graph, before: Collection[str]) -> list[str]:
    """Lists who may call tools. An isolated agent's running tasks keep that, like their edges."""
    finishing = graph.busy.intersection(before)
    return sorted(
        agent
        for agent, status in graph.statuses.items()
        if not status.cut and (status.state == "active" or agent in finishing)
    )
