"""A request that memory fails on every time holds up no task and no follower."""

import pytest

from evomesh_memory.handlers import advisor
from evomesh_memory.ledger.lessons import teaching
from tests.support.scripts import COLOURS


def bug(*_, **__):
    raise KeyError("Alice")


def given_up(pool):
    return {(one["service"], one["queue"]) for one in pool.get("/v1/status")["dead_letters"]}


def test_answer_that_memory_cannot_weigh_is_returned_for_review(pool, monkeypatch):
    monkeypatch.setattr(advisor, "assess", bug)
    result = pool.solve("The sea?", niche="unweighed", **COLOURS)
    assert (result["status"], result["answer"]) == ("done", "red")
    assert (result["confidence"], result["needs_review"]) == (None, True)
    assert "memory service failed (KeyError)" in result["review_reason"]
    assert ("memory", "work.unassessed") in given_up(pool)


@pytest.mark.slow
def test_lesson_that_memory_cannot_store_stalls_no_follower(new_pool, monkeypatch):
    pool = new_pool(agents=3, preset="paper")
    monkeypatch.setattr(teaching, "teach", bug)
    pool.solve("The sky?", reference="blue", **COLOURS)
    pool.settle()
    assert given_up(pool) == {("structures", "learn.graded"), ("codream", "memory.teach")}
