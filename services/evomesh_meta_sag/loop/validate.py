"""Validate: the logic of a candidate, and then a simulation of it on the graph."""

from collections import Counter
from collections.abc import Sequence

import networkx as nx

from evomesh.api.agents import ROLES
from evomesh.api.graph import Change
from evomesh.messages.graph import Lease
from evomesh_meta_sag.loop.evaluate import GraphReport, islands, room_for_quality
from evomesh_meta_sag.topology.graph import Graph, apply

MOST_CHANGES = 1000


def validate(graph: Graph, changes: Sequence[Change], report: GraphReport) -> list[str]:
    """Says why the candidate may not be deployed, in words that its proposer can act on."""
    if len(changes) > MOST_CHANGES:
        return [f"A candidate holds at most {MOST_CHANGES} operations."]
    errors = [
        f"{change}: {why}." for change in changes if (why := _objection(change, graph, report))
    ]
    errors += _conflicts(changes)
    if errors:
        return errors
    isolations = {
        a: finding.isolation for a, finding in report.findings.items() if finding.isolation
    }
    after = apply(graph, changes, isolations)
    errors = [
        f"{manager} would have more than {report.most_delegates} secondary managers."
        for manager in sorted({change.agent for change in changes if change.op == "move_work"})
        if len(after.statuses[manager].delegates) > report.most_delegates
    ]
    return errors + _simulate(graph, after)


def omissions(changes: Sequence[Change], report: GraphReport) -> list[str]:
    """Lists what the report calls for and the candidate leaves undone."""
    done = {(change.op, change.agent) for change in changes}
    due = [(finding.calls_for, agent) for agent, finding in report.findings.items()]
    missing = [*due, *(("move_work", agent) for agent in report.bottlenecks[:1])]
    missing += [("set_role", agent) for agent in report.relieved if agent not in report.findings]
    return [
        f"The report calls for {op} {agent}." for op, agent in missing if (op, agent) not in done
    ]


def may_lease(lease: Lease, graph: Graph) -> bool:
    """Tells whether a lease passes the same checks as any other change."""
    within_team = all({*edge} <= {*lease.members} for edge in lease.edges)
    asked = [Change(op="add_edge", agent=sender, to=receiver) for sender, receiver in lease.edges]
    sound = not any(_edge_objection(change, graph) for change in asked)
    return within_team and sound and all(map(graph.is_active, lease.members))


def _objection(change: Change, graph: Graph, report: GraphReport) -> str | None:
    agent, to = change.agent, change.to
    if change.op == "admit":
        return None if agent in graph.roster else "it is not on the roster"
    if agent not in graph.statuses:
        return "there is no such agent"
    match change.op:
        case "add_edge" | "drop_edge":
            return _edge_objection(change, graph)
        case "set_role":
            if to not in ROLES:
                return f"the role must be one of {', '.join(ROLES)}"
            if to == "manager":
                return "only move_work makes a manager"
            return None if graph.is_active(agent) else "only an active agent has a role"
        case "move_work":
            if agent not in report.bottlenecks:
                return "the report does not name it as a bottleneck"
            return None if graph.is_active(to) else "work moves only to an active agent"
    finding = report.findings.get(agent)
    if finding is None or finding.calls_for != change.op:
        return "the report holds no evidence for that"
    return (
        "it is in the middle of a task" if change.op == "retire" and agent in graph.busy else None
    )


def _edge_objection(change: Change, graph: Graph) -> str | None:
    edge = (change.agent, change.to)
    if change.op == "drop_edge":
        if graph.static is not None or edge not in graph.edges:
            return "there is no such edge to drop"
        if not graph.is_active(change.to):
            return "an isolated agent keeps its inbound edges"
        return "a running task holds it" if edge in graph.held else None
    if change.agent == change.to or not all(map(graph.is_active, edge)):
        return "an edge joins two active agents"
    return None if graph.static is None or edge in graph.static else "the graph is static"


def _conflicts(changes: Sequence[Change]) -> list[str]:
    roles = {(c.agent, c.to) for c in changes if c.op == "set_role"}
    roles |= {(end, "manager") for c in changes if c.op == "move_work" for end in (c.agent, c.to)}
    errors = [f"{a} is given two roles." for a, n in Counter(a for a, _ in roles).items() if n > 1]
    leaving = {change.agent for change in changes if change.op in ("isolate", "retire")}
    working = {agent for agent, _ in roles} | {c.agent for c in changes if c.op == "add_edge"}
    return errors + [f"{a} is both put out and put to work." for a in sorted(leaving & working)]


def _simulate(before: Graph, after: Graph) -> list[str]:
    errors = [f"{member} could not reach its team." for member in islands(after) - islands(before)]
    delegation = [(a, to) for a, status in after.statuses.items() for to in status.delegates]
    if not nx.is_directed_acyclic_graph(nx.DiGraph(delegation)):
        errors.append("Work would be delegated in a loop.")
    if room_for_quality(after) < min(0, room_for_quality(before)) and _out(after) > _out(before):
        errors.append("More than half the pool would be isolated for quality.")
    return errors


def _out(graph: Graph) -> int:
    out = (status for status in graph.statuses.values() if status.state != "active")
    return sum(not (status.isolation and status.isolation.whole_model) for status in out)
