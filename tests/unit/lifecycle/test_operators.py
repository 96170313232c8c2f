import pytest
from hypothesis import given
from hypothesis import strategies as st

from evomesh.config.method import LifecycleSettings
from evomesh.config.settings import Settings
from evomesh.embeddings.vectors import pack
from evomesh.messages.learning import Reorganisation
from evomesh.records import Agent, Competence, LifecycleState, NicheRecord, Operation, Profile
from evomesh.stats.paired import Gain
from evomesh_lifecycle import operators
from evomesh_lifecycle.pool_state import PoolState, RecentResults
from evomesh_lifecycle.rounds import BIRTHS, plan_retirement, plan_round
from evomesh_teams.inheritance import reorganise

RULES = LifecycleSettings()


def profile(**values):
    return Profile(
        niches={n: Competence(value=v, tasks=11, evidence=11) for n, v in values.items()}
    )


def pool_state(profiles, **rest):
    agents = {name: Agent(id=name, model="m") for name in profiles}
    return PoolState(**{"size": len(agents), "agents": agents, "profiles": profiles} | rest)


def test_top_tenth_of_a_niche_forks_and_a_strong_agent_specializes_in_its_best_niche():
    profiles = {
        "a": profile(x=0.9),
        "b": profile(x=0.8, y=0.9),
        "c": profile(x=0.7),
        "d": profile(),
    }
    rewards = {"a": (1,) * 5, "b": (1, 1, 1, 1, 0), "c": (1, 1, 1, 0, 0), "d": (1,) * 4}
    pool = pool_state(
        profiles, size=20, recent={a: RecentResults(rewards={"x": r}) for a, r in rewards.items()}
    )
    assert operators.due_to_fork(pool, RULES) == [("a", "x"), ("b", "x")]
    assert operators.due_to_specialize(pool, RULES) == [("a", "x"), ("c", "x")]


def test_raw_cosine_finds_opposites_alike_and_centring_does_not():
    pool = pool_state({"a": profile(x=0.8, y=0.6), "b": profile(x=0.6, y=0.8)})
    assert operators.raw_likeness(pool, "a", "b", 0.5) == pytest.approx(0.96)
    assert operators.centred_likeness(pool, "a", "b") == pytest.approx(-1)
    assert len(operators.due_to_merge(pool, RULES, 0.5, raw_cosine=True)) == 1
    assert operators.due_to_merge(pool, RULES, 0.5, raw_cosine=False) == []


def test_default_merge_also_needs_shared_memories_and_the_stronger_stays():
    profiles = {"a": profile(x=0.8), "b": profile(x=0.9), "c": profile(x=0.1)}
    shared = pool_state(profiles, memories={"a": frozenset("12"), "b": frozenset("2345")})
    assert operators.memory_overlap(shared, "a", "b") == 0.5
    assert operators.due_to_merge(shared, RULES, 0.5, raw_cosine=False) == [("b", "a")]
    apart = pool_state(profiles, memories={"a": frozenset("1"), "b": frozenset("2")})
    assert operators.due_to_merge(apart, RULES, 0.5, raw_cosine=False) == []


def test_agent_is_pruned_in_its_tenth_weak_round_in_a_row():
    # The mean is 0.5, so the bar is 0.4.
    values = {"a": 0.39, "b": 0.3, "c": 0.41, "d": 0.9}
    recent = {
        "a": RecentResults(weak_rounds=9),
        "b": RecentResults(weak_rounds=8),
        "c": RecentResults(weak_rounds=9),
    }
    pool = pool_state(
        {a: profile(x=v) for a, v in values.items()} | {"new": profile()}, recent=recent
    )
    assert operators.count_weak_rounds(pool, RULES) == {"a": 10, "b": 9, "c": 0, "d": 0}
    assert operators.due_to_prune(pool, RULES) == ["a"]


@pytest.mark.parametrize(("lead", "acts"), [(4, set()), (20, {"fork", "specialize", "prune"})])
def test_default_acts_only_on_leads_that_chance_does_not_explain(lead, acts):
    def leads(sign):
        return {"x": Gain(trials=40, reward=sign * lead, squares=20)}

    pool = pool_state(
        {"a": profile(x=0.9), "b": profile(x=0.5), "c": profile(x=0.1)},
        recent={"a": RecentResults(rewards={"x": (1,) * 5}), "c": RecentResults(weak_rounds=9)},
        leads={"a": leads(1), "c": leads(-1)},
    )
    settings = Settings(agents=2)
    assert {step.operator for step in plan_round(pool, LifecycleState(), settings)} == acts
    paper = plan_round(pool, LifecycleState(), Settings(agents=2, preset="paper"))
    assert "prune" in {step.operator for step in paper}


def test_last_agent_of_a_weak_model_stays():
    pool = pool_state(
        {"a": profile(x=0.9), "b": profile(x=0.9), "c": profile(x=0.1)},
        recent={"c": RecentResults(weak_rounds=9)},
        leads={"c": {"x": Gain(trials=40, reward=-20, squares=20)}},
    )
    pool.agents["c"] = Agent(id="c", model="cheap")
    assert plan_round(pool, LifecycleState(), Settings(agents=2)) == ()


def test_new_niche_gets_a_fresh_agent_only_if_it_is_far_from_everyones_best():
    centres = {"old": pack("m", [1, 0]), "near": pack("m", [3, 4]), "far": pack("m", [5, 12])}
    pool = pool_state({"a": profile(old=0.6, far=0.9)}, centres=centres, new_niches=("near", "far"))
    assert operators.niches_due_a_genesis(pool, RULES) == ["far"]  # cosines 0.6 and 0.38


def test_heir_inherits_estimates_but_no_tasks():
    merge = Operation(id="1", operator="merge", agent="a", other="b")
    own, other = Competence(value=0.9, tasks=3), Competence(value=0.7, tasks=5)
    for before, after in (({"a": own, "b": other}, own), ({"b": other}, Competence(value=0.7))):
        merged = reorganise(NicheRecord(competence=before), Reorganisation(operation=merge))
        assert merged.competence["a"] == after


@given(
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12)), min_size=3, max_size=6),
    st.sampled_from(["default", "paper"]),
    st.integers(1, 3),
)
def test_pool_stays_between_floor_and_ceiling_at_every_step(agents, preset, per_round):
    rules = LifecycleSettings(floor=3, ceiling=6, per_round=per_round)
    named = {f"a0{n}": agent for n, agent in enumerate(agents, start=1)}
    pool = pool_state(
        {name: profile(x=value) for name, (value, _) in named.items()},
        recent={
            n: RecentResults(rewards={"x": (v,) * 5}, weak_rounds=weak)
            for n, (v, weak) in named.items()
        },
        leads={n: {"x": Gain(reward=99 * (v - 0.5), squares=9)} for n, (v, _) in named.items()},
        memories=dict.fromkeys(named, frozenset("1")),
    )
    living = set(named)
    for step in plan_round(
        pool, LifecycleState(born=6), Settings(agents=3, preset=preset, lifecycle=rules)
    ):
        assert (step.agent in living) != (step.operator in BIRTHS)
        assert step.other is None or step.other in living
        living.add(step.agent)
        living.discard({"prune": step.agent, "merge": step.other}.get(step.operator))
        assert 3 <= len(living) <= 6


def test_repeated_order_to_retire_plans_no_second_successor():
    settings = Settings(agents=3)
    steps = plan_retirement("a01", 3, LifecycleState(born=3), settings)
    assert [(step.operator, step.agent) for step in steps] == [
        ("genesis", "a04"),
        ("retire", "a01"),
    ]
    interrupted = LifecycleState(born=4, pending=steps)
    assert plan_retirement("a01", 3, interrupted, settings) == ()
    assert plan_retirement("a02", 3, interrupted, settings)[0].agent == "a05"


def test_in_a_shared_pool_one_tenants_record_removes_nobody_and_takes_no_persona():
    profiles = {"a": profile(x=0.9), "b": profile(x=0.9), "c": profile(x=0.1), "d": profile(x=0.9)}
    recent = {"c": RecentResults(weak_rounds=20), "d": RecentResults(rewards={"x": (1,) * 5})}
    settings = Settings(preset="paper", agents=4, lifecycle={"floor": 1, "per_round": 2})

    def planned(**changes):
        pool = pool_state(profiles, recent=recent, tenant="acme", **changes)
        return {(o.operator, o.tenant) for o in plan_round(pool, LifecycleState(), settings)}

    assert {"prune", "merge"} <= {operator for operator, _ in planned()}
    assert planned(shared=True) == {("fork", "acme")}
    assert planned(shared=True, frozen=True) == set()
    full = {"shared": True, "size": settings.lifecycle.ceiling}
    assert planned(**full) == {("specialize", "acme")}
    taken = {name: Agent(id=name, model="m", persona="Yours.", tenant="zeta") for name in profiles}
    assert planned(**full, agents=taken) == set()
