"""A pool with tight limits."""

import asyncio
import json

import pytest

from tests.support.scripted_model import completion, error
from tests.support.scripts import Gate, agreeable

SETTINGS = """
meta.evaluate = false
tasks_at_once = 1
limits = {queue = 6, task_tokens = 3000, day_tokens = 1_000_000}
agents = 3
"""


@pytest.fixture
def model(own_model):
    return own_model


@pytest.fixture
def pool(new_pool):
    return new_pool(SETTINGS)


def refusal(pool, prompt="2 + 2?"):
    response = pool.http.post("/v1/tasks", json={"prompt": prompt})
    return response.status_code, response.json().get("detail")


async def refusal_on_the_bus(pool):
    async with pool.connect(pool.secret("gateway", "client-seed")) as client:
        reply = await client.request("tasks.submit", b'{"prompt": "2 + 2?"}', timeout=30)
    return json.loads(reply.data)


def test_full_queue_refuses_new_tasks_at_both_doors_and_loses_none(pool, model):
    model.script = gate = Gate()
    accepted = [pool.submit("2 + 2?", id=f"queued{n}") for n in range(6)]
    try:
        status, cause = refusal(pool)
        assert (status, "limits.queue" in cause) == (429, True)
        on_the_bus = asyncio.run(refusal_on_the_bus(pool))
        assert (on_the_bus["failure"], on_the_bus["error"]) == ("limit", cause)
        assert pool.submit("2 + 2?", id="queued0") == "queued0"
    finally:
        gate.open()
    assert {pool.result(task_id)["status"] for task_id in accepted} == {"done"}


def test_task_too_long_for_its_tokens_is_refused_unspent(pool, model):
    status, cause = refusal(pool, "word " * 1000)
    assert (status, "limits.task_tokens" in cause, model.requests) == (413, True, [])


def test_team_stops_at_its_tokens_and_answers_with_what_it_has(pool, model):
    answers = iter(range(100))
    model.script = lambda _: completion(f"Answer: {next(answers)}", usage=(100, 880))
    result = pool.solve("2 + 2?", structure="debate", grader="math")
    assert (result["status"], len(model.requests)) == ("done", 3)
    assert all(request.body["max_tokens"] < 1000 for request in model.requests)
    assert any("limits.task_tokens" in entry["text"] for entry in pool.trace(result["id"]))


def test_spent_day_refuses_new_tasks_and_fails_waiting_ones_until_they_are_retried(pool, model):
    costly = completion("Answer: 4", usage=(400_000, 1))
    later = Gate(lambda _: costly, holds=lambda request: "Task 0" not in request.last_user)
    model.script = gate = Gate(later)
    ids = [pool.submit(f"Task {n}: 2 + 2?", structure="voting") for n in range(6)]
    gate.open()
    pool.result(ids[0])  # its tokens are counted before the queue moves on
    later.open()
    results = [pool.result(task_id) for task_id in ids]
    status, cause = refusal(pool)
    assert (status, "limits.day_tokens" in cause) == (402, True)
    assert results[-1]["failure"] == "limit"
    pool.restart(limits={"day_tokens": 10**9})
    model.script = agreeable
    assert ids[-1] in [result["id"] for result in pool.get("/v1/tasks", status="failed")]
    pool.post(f"/v1/tasks/{ids[-1]}/retry")
    assert pool.result(ids[-1])["status"] == "done"
    assert ids[-1] not in [result["id"] for result in pool.get("/v1/tasks", status="failed")]
    assert pool.http.post(f"/v1/tasks/{ids[-1]}/retry").status_code == 409


def test_hopeless_task_fails_with_its_cause_and_blocks_no_other(pool, model):
    too_long = error(400, "This model's maximum context length is 4096 tokens.")
    model.script = lambda request: too_long if "hopeless" in request.text else agreeable(request)
    hopeless, other = pool.submit("A hopeless task."), pool.submit("2 + 2?")
    assert pool.result(other)["status"] == "done"
    assert "context" in pool.result(hopeless)["error"]
    assert pool.get("/v1/tasks", limit=1) == [pool.result(other)]


@pytest.mark.parametrize("field", ["instruction", "earlier_turns"])
def test_retried_task_is_sized_by_all_that_its_team_reads(new_pool, model, field):
    pool, long = new_pool(agents=3), "word " * 1000
    fields = {"instruction": long, "earlier_turns": [{"role": "user", "content": long}]}
    model.script = lambda _: error(401, "No.")
    failed = pool.solve("2 + 2?", **{field: fields[field]})
    pool.restart(limits={"task_tokens": 1000})
    assert pool.http.post(f"/v1/tasks/{failed['id']}/retry").status_code == 413
