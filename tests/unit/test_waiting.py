import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.messages.work import Accepted, TaskSpec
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
