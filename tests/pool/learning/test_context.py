"""A task's context, and its caller's tools' results, are read once and not kept."""

import json

import pytest

from tests.support.learned import cases, seats
from tests.support.pools import until

SECRET = "Account 4711 is overdrawn."
RESULT = {"role": "tool", "call": {"name": "account"}, "content": SECRET}
JOB = {"niche": "bank", "choices": ["lend", "refuse"], "structure": "voting"}


@pytest.mark.parametrize(
    "carrier", [{"context": SECRET}, {"later_turns": [RESULT]}, {"earlier_turns": [RESULT]}]
)
def test_context_is_read_and_graded_but_reaches_no_later_prompt(new_pool, own_model, carrier):
    pool = new_pool(agents=3)
    result = pool.learn("May Ann borrow?", reference="refuse", **JOB, **carrier)
    assert [SECRET in request.text for request in own_model.requests] == [True] * 3
    assert (result["reward"], seats(pool, "bank"), cases(pool, "bank")) == (0, 3, set())
    own_model.requests.clear()
    pool.learn("May Bo borrow?", reference="refuse", **JOB)
    assert not any(
        "Ann" in request.text or SECRET in request.text for request in own_model.requests
    )
    kept = pool.get("/v1/prompts", task=result["id"]), pool.trace(result["id"])
    assert SECRET not in json.dumps(kept) + pool.http.get("/v1/export").raise_for_status().text


def test_task_with_context_or_the_callers_tools_is_not_answered_from_memory(new_pool):
    pool, job = new_pool(agents=3, paths={"recall_only": True}), {"choices": ["lend", "refuse"]}
    assert pool.solve("May Ann borrow?", **job)["path"] == "recall"
    assert pool.solve("May Ann borrow?", context=SECRET, **job)["path"] != "recall"
    tools = {"functions": [{"name": "account"}]}
    assert pool.solve("May Ann borrow?", tools=tools, **job)["path"] != "recall"


def test_context_leaves_the_disk_soon_after_its_task_has_ended(new_pool):
    pool = new_pool(agents=3)
    pool.learn("May Ann borrow?", reference="refuse", context=SECRET, **JOB)
    until(lambda: not pool.files_with(SECRET), 15)
