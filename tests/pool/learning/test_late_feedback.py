import json

import pytest

from tests.support.learned import cases, records, seats
from tests.support.scripted_model import error
from tests.support.scripts import COLOURS, agreeable


def test_late_feedback_that_covers_a_success_teaches_as_references_would_have_and_once(pool):
    pool.learn("The sky?", reference="blue", niche="at once", **COLOURS)
    task_id = pool.learn("The sky?", niche="late", **COLOURS)["id"]
    assert pool.place.json("feedback", task_id, "--reference", "blue")["reward"] == 0
    pool.tell(task_id, reference="blue")
    assert cases(pool, "late") == cases(pool, "at once") == {("The sky?", "blue")}
    assert records(pool, "late") == []
    success = pool.learn("Blood?", niche="late", **COLOURS)["id"]
    for one, colour in {success: "red", task_id: "blue"}.items():
        pool.tell(one, reference=colour)
    assert seats(pool, "late") == 2 * seats(pool, "at once") == 6


def test_second_correction_takes_back_what_the_first_one_taught(pool):
    task_id = pool.learn("A rose?", reference="blue", niche="mended", **COLOURS)["id"]
    pool.tell(task_id, reference="red")
    assert records(pool, "mended") == [(1, pytest.approx(0.65))] * 3
    assert cases(pool, "mended") == {("A rose?", "red")}
    assert pool.result(task_id)["reward"] == 1


async def test_reward_and_comment_come_by_bus(pool):
    task_id = pool.solve("Greet me.", niche="bus")["id"]
    feedback = {"id": task_id, "reward": 0, "comment": "Always greet in Welsh."}
    async with pool.connect(pool.secret("gateway", "client-seed")) as client:
        await client.request("tasks.feedback", json.dumps(feedback).encode(), 30)
        refused = await client.request("tasks.feedback", b'{"id": "nobody", "reward": 1}', 30)
    pool.settle()
    assert pool.result(task_id)["reward"] == 0
    assert len(pool.get("/v1/lessons", search="welsh")) == 1
    assert "nobody" in json.loads(refused.data)["error"]


def test_bad_feedback_is_refused_with_its_cause(pool):
    task_id = pool.solve("The sky?", **COLOURS)["id"]
    bad = {"needs a reward": {}, "reward": {"reward": 5}, "choices": {"reference": "pink"}}
    for cause, feedback in bad.items():
        response = pool.http.post(f"/v1/tasks/{task_id}/feedback", json=feedback)
        assert (response.status_code, cause in response.json()["detail"]) == (422, True), cause


def test_late_short_reference_is_found_in_an_answer_given_as_prose(pool, model):
    model.script = lambda r: agreeable(r) if r.fields else "The capital is Paris. Not Lyon."
    for reference, reward in {"Paris": 1, "Lyon": 0}.items():
        task_id = pool.solve("The capital of France?", niche="prose")["id"]
        pool.tell(task_id, reference=reference)
        assert pool.get("/v1/learning", wait=60)["stored"]
        assert pool.result(task_id)["reward"] == reward


def test_judges_rubric_is_no_answer_and_a_grade_lost_to_an_outage_comes_on_resubmission(
    pool, model
):
    task = {"id": "rubric", "reference": "RUBRIC: apologise", "grader": "judge", "niche": "judged"}
    model.script = lambda r: error(401, "No.") if "verdict" in r.fields else agreeable(r)
    assert pool.learn("Reply to a complaint.", **task)["reward"] is None
    model.script = lambda r: (
        {"reason": "Cold.", "verdict": "incorrect"} if "verdict" in r.fields else agreeable(r)
    )
    pool.learn("Reply to a complaint.", **task)
    assert (pool.result("rubric")["reward"], pool.result("rubric")["error"]) == (0, None)
    assert cases(pool, "judged") == {("Reply to a complaint.", "Answer: 4")}
    assert pool.get("/v1/lessons", search="apologise")
