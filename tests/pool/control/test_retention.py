import pytest

from tests.support.learned import cases, seats
from tests.support.pools import until
from tests.support.ticket_world import DESKS

SECONDS = 4 / 86_400

pytestmark = pytest.mark.slow


def wait_until_expired(pool, task_id):
    until(lambda: pool.http.get(f"/v1/tasks/{task_id}").status_code == 404)


def test_ungraded_task_expires_and_frees_its_id_and_a_graded_ones_case_stays(ticket_pool):
    pool = ticket_pool(retention={"result_days": SECONDS})
    pool.learn("invoice", choices=DESKS, reference="login", niche="kept")
    pool.solve("parcel", id="brief", choices=DESKS, niche="kept")
    wait_until_expired(pool, "brief")
    assert "days" in pool.http.get("/v1/tasks/brief").json()["detail"]
    assert pool.http.get("/v1/tasks/brief/trace").status_code == 404
    assert (cases(pool, "kept"), seats(pool, "kept")) == ({("invoice", "login")}, 3)
    pool.learn("refund", id="brief", choices=DESKS, reference="returns", niche="kept")
    assert seats(pool, "kept") == 6


def test_feedback_that_a_freeze_holds_outlasts_its_task_and_spares_one_with_its_id(ticket_pool):
    pool = ticket_pool(retention={"result_days": SECONDS})
    pool.post("/v1/freeze")
    pool.solve("invoice", id="reused", choices=DESKS, niche="held")
    pool.tell("reused", reference="login")
    wait_until_expired(pool, "reused")
    pool.restart(retention={"result_days": 30})
    pool.solve("parcel", id="reused", choices=DESKS, niche="held")
    pool.post("/v1/thaw")
    assert cases(pool, "held") == {("invoice", "login")}
    assert pool.result("reused")["reward"] is None


def test_tag_finds_an_expired_tasks_case_and_spares_a_task_that_reuses_its_id(ticket_pool):
    pool = ticket_pool(retention={"result_days": SECONDS})
    pool.learn("zqold", id="reused", choices=DESKS, reference="login", tags=["gone"])
    wait_until_expired(pool, "reused")
    pool.restart(retention={"result_days": 30})
    pool.solve("unrelated", id="reused", choices=DESKS)
    assert pool.post("/v1/forget", {"tags": ["gone"]}, wait=60)["done"]
    assert (pool.files_with("zqold"), pool.result("reused")["status"]) == ([], "done")
