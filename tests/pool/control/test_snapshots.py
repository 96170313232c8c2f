import json

import pytest

from tests.support.learned import answers_held
from tests.support.pools import until
from tests.support.ticket_world import DESKS, route, tickets


def test_snapshots_are_taken_on_schedule(ticket_pool):
    pool = ticket_pool(snapshots={"every_hours": 1e-4})
    pool.learn("invoice", choices=DESKS, reference="billing")
    assert until(lambda: {one["kind"] for one in pool.get("/v1/snapshots")}) == {"scheduled"}


def test_named_snapshots_stay_until_they_are_deleted_and_the_others_make_room(ticket_pool):
    def named(kind):
        return [one["name"] for one in pool.get("/v1/snapshots") if one["kind"] == kind]

    pool = ticket_pool(snapshots={"keep": 2})
    names = [pool.snapshot(f"day-{n}") for n in range(9)]
    undos = [pool.roll_back(names[0]) for _ in range(3)]
    assert (named("manual"), named("undo")) == (names, undos[1:])
    pool.http.delete(f"/v1/snapshots/{names[0]}").raise_for_status()
    assert named("manual") == names[1:]
    assert pool.http.post(f"/v1/snapshots/{names[0]}/rollback").status_code == 404


@pytest.mark.usefixtures("all_to_the_grader")
def test_snapshot_holds_feedback_that_was_accepted_and_not_yet_graded(pool):
    task_id = pool.solve("invoice", choices=DESKS, niche="n")["id"]
    pool.stop("grader")
    pool.tell(task_id, reference="login")
    name = pool.snapshot()
    pool.start("grader")
    pool.settle()
    pool.tell(task_id, reference="returns")
    assert answers_held(pool, "n") == {"returns"}
    pool.roll_back(name)
    assert answers_held(pool, "n") == {"login"}


async def test_snapshot_holds_feedback_that_was_still_on_the_bus(pool):
    ids = [result["id"] for result in route(pool, tickets(12), niche="n")]
    async with pool.connect(pool.secret("gateway", "client-seed")) as client:
        for task_id in ids:
            feedback = {"id": task_id, "reference": "login"}
            await client.publish("tasks.feedback", json.dumps(feedback).encode())
        await client.flush()
        await client.flush()  # the first one's ping can overtake what was sent before it
    pool.roll_back(pool.snapshot())
    pool.settle()
    assert pool.get("/v1/cases", label="login")["total"] == 12


def test_imported_pool_answers_from_the_cases_that_it_was_given(ticket_pool):
    old, new = ticket_pool(), ticket_pool()
    old.learn("password one", choices=DESKS, reference="login", niche="n")
    new.post("/v1/import", old.get("/v1/export"))
    assert new.learn("password two", choices=DESKS, reference="login", niche="n")["reward"] == 1
