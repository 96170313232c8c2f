from dataclasses import replace

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evomesh.api.agents import ROLES
from evomesh.api.graph import Change
from evomesh.messages.graph import Lease
from evomesh.records import AgentStatus, Isolation
from evomesh_meta_sag.loop.evaluate import AgentReport, Finding, GraphReport, islands, still_valid
from evomesh_meta_sag.loop.generate import apply_rules
from evomesh_meta_sag.loop.validate import may_lease, omissions, validate
from evomesh_meta_sag.topology.graph import Graph, apply, follow_roster, wanted_edges
from evomesh_meta_sag.topology.static import static_edges

AGENTS = tuple("abcdef")
BOTH_WAYS = frozenset({("a", "b"), ("b", "a")})
LEASE = Lease(members=("a", "b"), edges=tuple(BOTH_WAYS), expires=0)
ACTIVE = dict.fromkeys(AGENTS, AgentStatus())
HELD = Graph(ACTIVE, BOTH_WAYS, leases=(LEASE,), roster=AGENTS)
IDLE = Graph(ACTIVE, BOTH_WAYS, lately_used=BOTH_WAYS, roster=AGENTS)
WRONG = Isolation(fault="wrong", reason="", since=0, next_try=0)
FAULTY = Finding(calls_for="isolate", evidence="", isolation=WRONG)


def isolating_a(graph, **status):
    return replace(graph, statuses=ACTIVE | {"a": AgentStatus(state="isolated", **status)})


def changes(text):
    return [
        Change(**dict(zip(("op", "agent", "to"), c.split(), strict=False))) for c in text.split(";")
    ]


def test_edge_outlives_its_lease_only_while_lately_used():
    assert wanted_edges(IDLE, []) == BOTH_WAYS
    assert wanted_edges(Graph(ACTIVE, BOTH_WAYS), []) == set()


def test_isolated_agent_keeps_inbound_edges_and_held_ones_unless_it_is_cut():
    assert wanted_edges(isolating_a(Graph(ACTIVE, BOTH_WAYS)), []) == {("b", "a")}
    assert wanted_edges(isolating_a(HELD), []) == BOTH_WAYS
    assert wanted_edges(isolating_a(HELD, cut=True), []) == {("b", "a")}


def test_no_lease_is_granted_for_an_isolated_member_an_outsider_or_off_a_static_graph():
    assert may_lease(LEASE, IDLE)
    assert not may_lease(LEASE, isolating_a(IDLE))
    assert not may_lease(LEASE.replace(members=("a",)), IDLE)
    assert not may_lease(LEASE, replace(IDLE, static=frozenset({("a", "b")})))


def test_agent_retires_only_after_its_task():
    assert follow_roster(replace(HELD, roster=["b"]))["a"].state == "retired"
    assert follow_roster(replace(IDLE, roster=["b"])) == {"b": AgentStatus()}


@pytest.mark.parametrize(("shape", "links"), [("star", 5), ("tree", 5), ("ring", 6), ("full", 15)])
def test_static_graph_joins_every_agent_both_ways(shape, links):
    graph = nx.DiGraph(static_edges(shape, AGENTS))
    assert (len(graph), graph.size(), nx.is_strongly_connected(graph)) == (6, 2 * links, True)


def test_island_is_a_member_of_a_running_team_and_never_an_idle_agent():
    assert islands(HELD) == set()
    assert islands(replace(HELD, edges=frozenset({("a", "b")}))) == {"b"}


@pytest.mark.parametrize(
    ("proposal", "error"),
    [
        ("isolate a", "no evidence"),
        ("retire d", "no evidence"),
        ("isolate nobody", "no such agent"),
        ("admit nobody", "not on the roster"),
        ("drop_edge a b", "holds it"),
        ("add_edge a a", "two active agents"),
        ("set_role a king", "role must be"),
        ("set_role a manager; set_role a reviewer", "two roles"),
        ("set_role c manager", "only move_work"),
        (
            "move_work a b; move_work a c; move_work a d; move_work a e; move_work a f",
            "more than 4",
        ),
        ("move_work c a", "bottleneck"),
        ("move_work a b; move_work b a", "loop"),
        ("isolate d; move_work a d", "put out and put to work"),
        ("isolate c; isolate d; isolate e; isolate f", "More than half"),
    ],
)
def test_invalid_candidate_is_rejected_with_its_reason(proposal, error):
    report = GraphReport(findings=dict.fromkeys("cdef", FAULTY), bottlenecks=("a", "b"))
    assert error in " ".join(validate(HELD, changes(proposal), report))


def test_candidate_that_ignores_a_finding_is_incomplete():
    assert omissions([], GraphReport(findings={"d": FAULTY})) == ["The report calls for isolate d."]


def test_findings_stop_at_half_the_pool_and_yield_to_the_operator():
    assert list(still_valid(dict.fromkeys(AGENTS, FAULTY), isolating_a(IDLE))) == ["b", "c", "d"]


def test_undecided_probation_does_not_undo_the_operators_restore():
    assert still_valid({"a": FAULTY.replace(relapse=True)}, IDLE) == {}


@pytest.mark.parametrize("out", "ab")
def test_group_dissolves_when_its_manager_or_its_only_helper_is_out(out):
    graph = apply(IDLE, changes(f"move_work a b; isolate {out}"), {})
    assert {(s.role, s.delegates) for s in follow_roster(graph).values()} == {("executor", ())}


names = st.sampled_from([*AGENTS, "nobody"])
any_change = st.builds(
    Change,
    op=st.sampled_from(Change.model_fields["op"].annotation.__args__),
    agent=names,
    to=names | st.sampled_from(ROLES),
)
some_agents = st.sets(st.sampled_from(AGENTS), max_size=4)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.lists(any_change, max_size=3), some_agents, some_agents), max_size=8))
def test_no_sequence_of_proposals_deploys_an_invalid_graph(turns):
    graph, ever_faulty = HELD, set()
    for proposal, faulty, crowded in turns:
        ever_faulty |= faulty
        report = GraphReport(
            agents=dict.fromkeys(AGENTS, AgentReport(state="active", role="executor")),
            findings=still_valid(dict.fromkeys(sorted(faulty), FAULTY), graph),
            bottlenecks=tuple(a for a in sorted(crowded) if graph.is_active(a)),
        )
        by_rules = apply_rules(graph, report)
        assert validate(graph, by_rules, report) == []
        deployed = by_rules if validate(graph, proposal, report) else proposal
        graph = apply(graph, deployed, dict.fromkeys(report.findings, WRONG))
        graph = replace(graph, edges=frozenset(wanted_edges(graph, [])))

        out = {agent for agent in AGENTS if not graph.is_active(agent)}
        delegation = [(a, to) for a in AGENTS for to in graph.statuses[a].delegates]
        assert graph.statuses.keys() == set(AGENTS)
        assert out <= ever_faulty and len(out) <= 3
        assert graph.edges >= BOTH_WAYS
        assert all(a != b and a not in out and b in AGENTS for a, b in graph.edges - BOTH_WAYS)
        assert nx.is_directed_acyclic_graph(nx.DiGraph(delegation))
