import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.api.status import PoolStatus
from evomesh.messages.agent import Fault, Report
from evomesh.messages.work import Accepted, TaskSpec, Teamed
from evomesh_dashboard.rendering import render
from evomesh_structures.outcome import observe
from evomesh_teams.outages import LONGEST_PAUSE_SECONDS, wait_for_model

DAY, NOW = 86_400, 1_000_000
DOWN = {"a": "A is down."}
TASK = Accepted(spec=TaskSpec(id="t", prompt="Hi", niche="n", form=AnswerForm(kind="text")))


def test_task_waits_a_day_for_the_only_model():
    wait = wait_for_model(TASK, {"a"}, DOWN, DAY, NOW)
    assert (wait.until, wait.ends_on_recovery) == (NOW + DAY, True)
    assert "A is down." in wait.reason
    assert wait_for_model(wait.task, {"a"}, DOWN, DAY, NOW + 60).until == NOW + DAY
    ended = wait_for_model(wait.task, {"a"}, DOWN, DAY, NOW + DAY).result
    assert (ended.status, ended.failure) == ("failed", "endpoint")
    assert "24 hours" in ended.error


def test_task_that_has_waited_tries_every_model_again():
    tried = TASK.replace(outages={"a": "A is down.", "b": "Wrong key."}, may_recover=("a",))
    wait = wait_for_model(tried, {"a", "b"}, DOWN, DAY, NOW)
    assert wait.task.key != tried.key
    assert wait_for_model(wait.task, {"a", "b"}, {}, DAY, wait.until) is None


def test_task_that_alone_meets_an_outage_is_tried_ever_more_rarely():
    task, now, pauses = TASK, NOW, []
    for _ in range(12):
        wait = wait_for_model(task.replace(outages=DOWN, may_recover=("a",)), {"a"}, {}, DAY, now)
        pauses.append(wait.until - now)
        task, now = wait.task, wait.until
    assert pauses[:4] == [1, 2, 4, 8]
    assert pauses[-1] == LONGEST_PAUSE_SECONDS


@pytest.mark.parametrize(
    ("task", "models", "down", "seconds"),
    [
        (TASK, {"a", "b"}, DOWN, DAY),
        (TASK.replace(outages={"a": "Wrong key."}), {"a"}, {}, DAY),
        (TASK.replace(spec=TASK.spec.replace(waits_for_model=False)), {"a"}, DOWN, DAY),
        (TASK, {"a"}, DOWN, 0),
        (TASK, set(), DOWN, DAY),
    ],
    ids=["another model", "wrong key", "open call", "turned off", "no agents"],
)
def test_task_does_not_wait(task, models, down, seconds):
    assert wait_for_model(task, models, down, seconds, NOW) is None


@pytest.mark.parametrize("other_model", [False, True])
def test_outage_of_the_only_model_is_held_against_no_agent(other_model):
    task = Teamed(spec=TASK.spec, team=("a01",), may_move=other_model)
    fault = Fault(kind="errors", error="A is down.", may_pass=True)
    report = Report(session="s", model="a", model_seconds=8, fault=fault)
    assert bool(observe(task, {"a01": report}, (), ()).members) is other_model


def test_dashboard_shows_the_reason_as_text():
    status = PoolStatus(backlog=3, capacity=1, services=(), outages={"a": "<b>Down"}, waiting=3)
    page = render("pool/services", status=status, backlogs={})
    assert "&lt;b&gt;Down" in page
    assert "waiting for a model: 3" in page
