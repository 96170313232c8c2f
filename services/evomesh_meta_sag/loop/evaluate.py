"""Evaluate: from what has been observed to a structured report."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from statistics import fmean
from typing import Literal

import networkx as nx
from pydantic import Field

from evomesh.api.agents import Role, State
from evomesh.api.graph import Edge
from evomesh.config.method import MetaSettings
from evomesh.data import Data
from evomesh.messages.graph import Lease
from evomesh.messages.monitoring import Observation
from evomesh.records import Isolation, Profile
from evomesh_meta_sag.topology.graph import Graph

WINDOW = 100  # sessions


class Finding(Data):
    """What an examination or the clock has established. No change of state goes without one."""

    calls_for: Literal["isolate", "probation", "restore", "retire"]
    evidence: str
    isolation: Isolation | None = None
    relapse: bool = False  # it ends a probation


class AgentReport(Data):
    state: State
    role: Role
    success_rate: float | None = None
    seconds: float | None = None
    quality: float | None = None
    waited_for: int = 0  # recent tasks that had to wait for it


class GraphReport(Data):
    agents: dict[str, AgentReport] = Field(default_factory=dict)
    findings: dict[str, Finding] = Field(default_factory=dict)
    bottlenecks: tuple[str, ...] = ()
    most_delegates: int = MetaSettings().most_delegates
    relieved: tuple[str, ...] = ()  # managers for whose group no task has lately waited
    redundant_edges: tuple[Edge, ...] = ()
    held_edges: tuple[Edge, ...] = ()
    islands: tuple[str, ...] = ()
    single_points_of_failure: tuple[str, ...] = ()


class Activity:
    """The latest sessions."""

    def __init__(self) -> None:
        self.sessions: deque[Observation] = deque(maxlen=WINDOW)
        self._since_sharing: deque[Observation] = deque(maxlen=WINDOW)

    def add(self, observation: Observation) -> None:
        self.sessions.append(observation)
        self._since_sharing.append(observation)

    def note_load_shared(self) -> None:
        self._since_sharing.clear()

    def waits_for(self, agents: Collection[str], *, since_sharing: bool = False) -> int:
        sessions = self._since_sharing if since_sharing else self.sessions
        return sum(any(agent in agents for agent in session.crowded) for session in sessions)


def evaluate(
    graph: Graph,
    activity: Activity,
    profiles: Mapping[str, Profile],
    findings: Mapping[str, Finding],
    rules: MetaSettings,
) -> GraphReport:
    def describe(agent: str) -> AgentReport:
        outcome = [
            session.members[agent] for session in activity.sessions if agent in session.members
        ]
        tried = [known for known in profiles.get(agent, Profile()).niches.values() if known.tasks]
        return AgentReport(
            state=graph.statuses[agent].state,
            role=graph.statuses[agent].role,
            success_rate=_mean(c.fault is None for c in outcome),
            seconds=_mean(c.seconds for c in outcome),
            quality=_mean(known.value for known in tried),
            waited_for=activity.waits_for([agent]),
        )

    managers = {a: (a, *s.delegates) for a, s in graph.statuses.items() if s.delegates}
    settled = len(activity.sessions) == WINDOW
    links = nx.Graph(sorted(graph.edges))
    return GraphReport(
        agents={agent: describe(agent) for agent in sorted(graph.statuses)},
        findings=still_valid(findings, graph),
        bottlenecks=bottlenecks(graph, activity, rules),
        most_delegates=rules.most_delegates,
        relieved=tuple(
            a for a, group in managers.items() if settled and not activity.waits_for(group)
        ),
        redundant_edges=tuple(sorted(graph.edges - graph.held)),
        held_edges=tuple(sorted(graph.held)),
        islands=tuple(sorted(islands(graph))),
        single_points_of_failure=tuple(sorted(nx.articulation_points(links))),
    )


def still_valid(findings: Mapping[str, Finding], graph: Graph) -> dict[str, Finding]:
    """Drops the findings that the operator or the lifecycle has overtaken, or past the limit."""
    room, kept = room_for_quality(graph), {}
    for agent, finding in findings.items():
        status = graph.statuses.get(agent)
        if status is None or status.state == "retired":
            continue
        is_new_fault = finding.isolation is not None and not finding.relapse
        if status.isolation is None and not (status.state == "active" and is_new_fault):
            continue
        if status.state == "active" and finding.isolation and finding.isolation.whole_model:
            if not any(map(graph.is_active, graph.statuses.keys() - findings.keys())):
                continue
        elif status.state == "active" and finding.isolation and finding.isolation.fault == "wrong":
            room -= 1
            if room < 0:
                continue
        kept[agent] = finding
    return kept


def room_for_quality(graph: Graph) -> int:
    """Counts how many more may be isolated for wrong answers.

    Half the pool at most may be, since beyond that the references are in doubt. A model that
    failed stored cases which another passed is cut whatever its size, and is no part of that pool.
    """
    living = [
        status
        for status in graph.statuses.values()
        if status.state != "retired" and not (status.isolation and status.isolation.whole_model)
    ]
    out = sum(s.isolation is not None and s.isolation.fault == "wrong" for s in living)
    return len(living) // 2 - out


def bottlenecks(graph: Graph, activity: Activity, rules: MetaSettings) -> tuple[str, ...]:
    """Names the agents that tasks wait for most, of those that can still share their load."""
    helping = {delegate for status in graph.statuses.values() for delegate in status.delegates}
    waits = {
        agent: activity.waits_for([agent], since_sharing=True)
        for agent, status in graph.statuses.items()
        if status.state == "active"
        and agent not in helping
        and len(status.delegates) < rules.most_delegates
    }
    crowded = sorted(
        (a for a in waits if waits[a] >= rules.bottleneck_waits), key=lambda a: -waits[a]
    )
    return tuple(crowded[:2])  # a team's anchor and its complement


def islands(graph: Graph) -> set[str]:
    """Finds members of a running team that cannot reach its anchor. An idle agent is no island."""
    return {member for lease in graph.leases for member in _stranded(lease, graph)}


def _stranded(lease: Lease, graph: Graph) -> set[str]:
    team: nx.DiGraph[str] = nx.DiGraph(sorted(graph.edges.intersection(lease.edges)))
    team.add_nodes_from(lease.members)
    lead, *others = lease.members
    speaking = {m for m in others if m in graph.statuses and not graph.statuses[m].cut}
    return speaking - nx.ancestors(team, lead)


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return round(fmean(listed), 2) if listed else None
