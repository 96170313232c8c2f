import pytest

from tests.support.learned import answers_held, cases, knowledge, seats
from tests.support.pools import until
from tests.support.scripted_model import error
from tests.support.scripts import agreeable
from tests.support.ticket_world import DESKS


def test_frozen_pool_uses_what_it_knows_and_keeps_feedback_for_the_thaw(pool, own_model):
    pool.learn("repair one", choices=DESKS, reference="returns", niche="ice")
    pool.post("/v1/freeze")
    before = knowledge(pool)
    pool.kill("gateway")
    pool.wait_until_healthy()
    assert pool.learn("repair two", choices=DESKS, reference="returns", niche="ice")["reward"] == 1
    pool.learn("lockout", choices=DESKS, reference="shipping", niche="new while frozen")
    own_model.script = agreeable  # or a team of dissenters would answer "shipping"
    task_id = pool.solve("captcha", choices=DESKS, niche="ice")["id"]
    pool.tell(task_id, reference="login")
    name = pool.snapshot()
    pool.tell(task_id, reference="shipping")
    pool.roll_back(name)
    assert (knowledge(pool), pool.result(task_id)["reward"]) == (before, 0)
    assert pool.get("/v1/status")["held_feedback"] == 1
    assert pool.post("/v1/thaw") == {"frozen": False, "feedback": 1}
    assert answers_held(pool, "ice") == {"returns", "login"}


def test_task_that_is_graded_on_resubmission_teaches_nothing_while_frozen(pool, own_model):
    task = {"id": "again", "reference": "Apologise.", "grader": "judge", "niche": "judged"}
    own_model.script = lambda r: error(401, "No.") if "verdict" in r.fields else agreeable(r)
    assert pool.learn("Reply to a complaint.", **task)["reward"] is None
    pool.post("/v1/freeze")
    own_model.script = agreeable
    pool.learn("Reply to a complaint.", **task)
    pool.post("/v1/thaw")
    assert pool.result("again")["reward"] == 1
    assert (seats(pool, "judged"), cases(pool, "judged")) == (0, set())


@pytest.mark.parametrize(("rolled_back", "counted"), [(False, 3), (True, 0)])
def test_acceptance_counts_at_the_thaw_unless_it_was_rolled_back(ticket_pool, rolled_back, counted):
    pool = ticket_pool(feedback={"accept_after_days": 1e-5})
    pool.post("/v1/freeze")
    name = pool.snapshot()
    task_id = pool.solve("invoice", choices=DESKS, niche="quiet")["id"]
    until(lambda: pool.result(task_id)["reward"] == 1)
    assert seats(pool, "quiet") == 0
    if rolled_back:
        pool.roll_back(name)
    pool.post("/v1/thaw")
    assert seats(pool, "quiet") == counted
