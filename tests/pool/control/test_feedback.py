import asyncio
import json
import re

import pytest

from tests.support.learned import answers_held, knowledge, records, seats
from tests.support.pools import until
from tests.support.scripted_model import error
from tests.support.scripts import Gate, agreeable
from tests.support.ticket_world import (
    DESKS,
    follow_examples,
    run_with_late_corrections,
)


@pytest.mark.slow
def test_late_corrections_alone_raise_accuracy_and_count_against_nobody(pool):
    accuracies = run_with_late_corrections(pool, 72, lag=24, step=12, niche="late")
    assert max(accuracies[:2]) < 0.5 < 0.9 < accuracies[-1]
    assert {agent["state"] for agent in pool.agents().values()} == {"active"}
    assert records(pool, "late") == []
    assert {len(agent["lineage"]) for agent in pool.agents().values()} == {1}
    assert {lesson["record"]["uses"] for lesson in knowledge(pool)["lessons"].values()} == {0}


def test_new_feedback_withdraws_the_old_reference_and_comment(pool):
    task_id = pool.solve("tax", choices=DESKS, niche="replaced")["id"]
    pool.tell(task_id, reference="login", comment="Ask the astrologer.")
    pool.settle()
    assert pool.get("/v1/lessons", search="astrologer")
    pool.tell(task_id, reward=1)
    assert "astrologer" not in json.dumps(knowledge(pool))
    assert "login" not in answers_held(pool, "replaced")


def test_bad_rows_are_named_before_any_is_sent(pool):
    task_id = pool.solve("tax", choices=DESKS, niche="rows")["id"]
    rows = [(task_id, "login"), ("expired", "login"), (task_id, "nowhere")]
    name = pool.place.write_tasks([{"id": one, "reference": desk} for one, desk in rows])
    refusal = pool.place.call("feedback", "--file", name).stderr
    assert re.search(r"line 2: .* open to feedback, for 30 days.*\n.*line 3: .*choices", refusal)
    assert answers_held(pool, "rows") == set()
    assert pool.place.json("feedback", "--file", name, "--skip-bad")["sent"] == 1
    assert answers_held(pool, "rows") == {"login"}


def test_silence_is_acceptance_and_a_correction_replaces_it(ticket_pool):
    pool = ticket_pool(feedback={"accept_after_days": 1e-5})
    wrong, right = (pool.solve(text, choices=DESKS, niche="quiet")["id"] for text in "xy")
    pool.tell(wrong, reference="login")
    until(lambda: pool.result(right)["reward"] == 1)
    assert (seats(pool, "quiet"), pool.result(wrong)["reward"]) == (6, 0)


def test_grade_that_fails_leaves_newer_feedback_alone(pool, own_model):
    own_model.script = agreeable
    task_id = pool.solve("Reply to a complaint.", grader="judge", reference="Apologise.")["id"]
    own_model.script = gate = Gate(holds=lambda request: "verdict" in request.fields)
    pool.tell(task_id, reference="Offer a refund.")
    until(lambda: gate.held)
    pool.tell(task_id, reward=0.75)
    gate.open(lambda r: error(400, "No.") if "verdict" in r.fields else agreeable(r))
    pool.settle()
    assert (pool.result(task_id)["reward"], pool.result(task_id)["error"]) == (0.75, None)


async def test_newest_feedback_on_the_bus_wins_though_its_task_was_still_running(pool, own_model):
    own_model.script = gate = Gate(follow_examples)
    task_id = pool.submit("invoice", choices=DESKS, niche="n")

    async def send(desk):
        body = json.dumps({"id": task_id, "reference": desk}).encode()
        return await client.request("tasks.feedback", body, timeout=60)

    async with pool.connect(pool.secret("gateway", "client-seed")) as client:
        older = asyncio.create_task(send("login"))
        await asyncio.to_thread(until, lambda: "no answer to judge" in pool.log("gateway"))
        gate.open()  # the older one is now waiting to be tried again, so the newer overtakes it
        pool.result(task_id)
        await asyncio.gather(send("returns"), older)
    assert answers_held(pool, "n") == {"returns"}
