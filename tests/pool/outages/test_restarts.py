import pytest

from evomesh.identities import SERVICES
from tests.support.pools import until
from tests.support.scripts import Gate


@pytest.mark.slow
def test_task_in_flight_is_answered_whichever_service_or_server_stops(new_pool, own_model):
    pool = new_pool(agents=3, structure="voting", solo=False)
    for name in (*SERVICES, "redis"):
        own_model.script = gate = Gate()
        task_id = pool.submit("2 + 2?", reference="4")
        until(lambda gate=gate: gate.held)
        pool.kill(name)
        gate.open()
        pool.wait_until_healthy()
        assert pool.result(task_id)["reward"] == 1, name


def test_task_waits_for_a_stopped_service(new_pool):
    pool = new_pool(agents=3)
    pool.stop("teams")
    task_id = pool.submit("2 + 2?", reference="4")
    assert pool.get(f"/v1/tasks/{task_id}", wait=0.2)["status"] == "queued"
    pool.start("teams")
    assert pool.result(task_id)["reward"] == 1


@pytest.mark.parametrize("changes", [{}, {"embedding": None}], ids=["same", "new embedder"])
def test_results_and_lessons_survive_a_restart(new_pool, changes):
    pool = new_pool(agents=3)
    result = pool.learn("2 + 3?", reference="5")
    lessons = pool.place.json("lessons")
    pool.restart(**changes)
    assert pool.result(result["id"]) == result
    assert pool.place.json("lessons") == lessons != []
    assert pool.place.call("show", "nothing").returncode == 1
