import math
from random import Random

import pytest

from evomesh.config.method import MetaSettings
from evomesh.messages.monitoring import CallOutcome, Observation
from evomesh.messages.work import Attempt
from evomesh.records import Agent, AgentStatus, Isolation
from evomesh.stats.cusum import surprise
from evomesh_lifecycle.founding import model_for_newcomer
from evomesh_meta_sag.detection.examination import ExamCase, SequentialTest, order_cases
from evomesh_meta_sag.detection.probation import judge_probation, probation_test
from evomesh_meta_sag.detection.screening import Screen
from evomesh_meta_sag.loop.evaluate import Activity, evaluate
from evomesh_meta_sag.topology.graph import Graph
from tests.support.samples import graded, spec

RULES = MetaSettings()
ISOLATION = Isolation(fault="errors", reason="", since=0, next_try=0)


def session(crowded=(), **faults):
    """A member's model is named by the first letter of its id."""
    members = {m: CallOutcome(model=m[0], fault=fault, seconds=1) for m, fault in faults.items()}
    return Observation(spec=spec(), members=members, crowded=crowded)


def suspects(*sessions):
    screen = Screen(RULES.suspect_at)
    return {suspect.name for one in sessions for suspect in screen.hear_session(one)}


def examined(fault, outcomes, usual=0.5):
    test = SequentialTest(fault, RULES.condemn_at, clear_at=-1.5, usual=usual)
    while test.verdict is None:
        test = test.after(next(outcomes))
    return test


def test_surprise_is_the_log_likelihood_ratio():
    assert surprise(False, 0.6) == pytest.approx(math.log(0.95 / 0.4))
    assert surprise(True, 0.6) == pytest.approx(math.log(0.05 / 0.6))


def test_agents_that_share_an_endpoint_pool_their_evidence():
    assert suspects(session(a1=None, b1="errors")) == set()
    assert suspects(session(a1=None, b1="errors"), session(a1=None, b2="hangs")) == {"b"}


def test_failure_is_no_evidence_where_every_teammate_fails_too():
    assert suspects(*[session(a1="errors", b1="errors")] * 50) == set()


def test_one_bad_agent_does_not_bring_its_endpoint_under_suspicion():
    assert suspects(*[session(a1=None, a2="malformed")] * 9) == {"a2"}


@pytest.mark.parametrize(("fault", "losses"), [("errors", 6), ("wrong", 13)])
def test_agent_that_never_passes_is_condemned(fault, losses):
    test = examined(fault, iter(["loss", "void"] * 20))
    assert (test.verdict, test.losses) == ("faulty", losses)


@pytest.mark.parametrize("accuracy", [0.1, 0.3, 0.6, 0.9])
def test_healthy_agent_is_hardly_ever_condemned_at_any_base_accuracy(accuracy):
    dice = Random(0)

    def outcome():
        return (
            "pass" if dice.random() < accuracy else "loss" if dice.random() < accuracy else "void"
        )

    verdicts = [examined("wrong", iter(outcome, None)).verdict for _ in range(3000)]
    assert verdicts.count("faulty") <= 3


def test_suspect_first_gets_what_it_once_solved_and_last_what_it_failed():
    def case(name, niche, solved="", failed=""):
        return ExamCase(
            spec=spec(id=name, niche=niche), solved_by=list(solved), failed_by=list(failed)
        )

    cases = [
        case("own", "x", "s"),
        case("y1", "y"),
        case("z1", "z"),
        case("z2", "z"),
        case("bad", "z", failed="s"),
    ]
    assert [p.spec.id for p in order_cases(cases, {"s"})] == ["own", "z2", "y1", "z1", "bad"]


@pytest.mark.parametrize(
    ("strikes", "outcomes", "calls_for", "wait"),
    [
        (0, ["pass"] * 3, "restore", None),
        (0, ["loss"] * 3, "isolate", 120),
        (2, ["void"], "isolate", 240),
        (11, ["loss"] * 3, "retire", None),
    ],
)
def test_probation_ends_in_restore_a_longer_wait_or_retirement(strikes, outcomes, calls_for, wait):
    test = probation_test(ISOLATION)
    for outcome in outcomes:
        test = test.after(outcome)
    finding = judge_probation(ISOLATION.replace(strikes=strikes), test, RULES, now=0)
    assert (finding.calls_for, finding.isolation and finding.isolation.next_try) == (
        calls_for,
        wait,
    )


def test_genesis_passes_over_a_faulty_endpoint_however_scarce_it_is():
    agents = {name: Agent(id=name, model=name[0]) for name in ("a1", "a2", "b1")}
    statuses = {
        "a1": AgentStatus(),
        "a2": AgentStatus(),
        "b1": AgentStatus(state="isolated", isolation=ISOLATION),
    }
    assert model_for_newcomer({"a": 2, "b": 9, "c": 9}, agents, statuses) == "a"


def test_report_names_rates_bottlenecks_idle_edges_and_single_points_of_failure():
    activity = Activity()
    for fault in (None, None, None, None, "errors"):
        activity.add(session(crowded=("hub",), hub=None, x=fault))
    edges = (("x", "hub"), ("y", "hub"))
    graph = Graph(dict.fromkeys(("hub", "x", "y"), AgentStatus()), frozenset(edges))
    report = evaluate(graph, activity, {}, {}, RULES)
    assert (report.agents["x"].success_rate, report.agents["y"].success_rate) == (0.8, None)
    assert report.bottlenecks == report.single_points_of_failure == ("hub",)
    assert report.redundant_edges == edges


def marked(own_rewards, reward=1, **changes):
    attempts = dict.fromkeys(own_rewards, Attempt(answer="4"))
    return graded(reward, own_rewards, attempts=attempts, **changes)


def stream_of_grades(weak, strong, dice):
    """The verdicts on an endpoint whose agents sit beside those of a stronger one."""
    screen, models = Screen(RULES.suspect_at), {"w": "weak", "s": "strong"}

    def outcome():
        return "pass" if dice.random() < weak else "loss" if dice.random() < strong else "void"

    for _ in range(1000):
        own = {"w": float(dice.random() < weak), "s": float(dice.random() < strong)}
        for suspect in screen.hear_grade(marked(own), models):
            test = examined("wrong", iter(outcome, None), suspect.usual)
            screen.start_over(suspect, passed=test.verdict == "sound")
            yield test.verdict


@pytest.mark.parametrize(("weak", "strong"), [(0.3, 0.9), (0.2, 0.8)])
def test_weaker_model_is_seldom_examined_and_hardly_ever_condemned(weak, strong):
    runs = [list(stream_of_grades(weak, strong, Random(seed))) for seed in range(20)]
    assert sum("faulty" in verdicts for verdicts in runs) <= 1
    assert max(map(len, runs)) < 30


def test_critic_is_suspected_on_its_teams_failures_from_the_time_of_the_first():
    screen, task = Screen(RULES.suspect_at), marked({"g": 1}, reward=0, team=("g", "c"))
    found = [s for _ in range(9) for s in screen.hear_grade(task, {"g": "m", "c": "m"})]
    assert {(s.name, s.since) for s in found} == {("c", task.answered.spec.submitted)}
