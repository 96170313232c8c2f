import json

import pytest

from evomesh.structures.registry import all_structures
from tests.support.scripts import agreeable

SCHEMA = {
    "type": "object",
    "properties": {name: {"type": "integer"} for name in "abc"},
    "required": list("abc"),
}
RIGHT = {"a": 1, "b": 2, "c": 3}


def answering(answer_of):
    return lambda r: {"answer": answer_of(r)} if "answer" in r.fields else agreeable(r)


@pytest.mark.parametrize("structure", all_structures())
def test_every_structure_gives_valid_json_or_says_what_did_not_fit(trio, model, structure):
    model.script = answering(lambda _: RIGHT)
    assert json.loads(trio.solve("?", schema=SCHEMA, structure=structure)["answer"]) == RIGHT
    model.script = answering(lambda _: RIGHT | {"b": "two"})
    result = trio.solve("?", schema=SCHEMA, structure=structure)
    assert (result["status"], result["failure"], result["answer"]) == ("failed", "no_answer", None)
    assert "$.b, 'two' is not of type 'integer'" in result["error"]


def test_fields_are_voted_on_and_then_corrected_one_by_one(trio, model):
    slips = {"a01": {"a": 0}, "a02": {"b": 0}, "a03": {"c": 0}}
    model.script = answering(lambda request: RIGHT | slips[request.model])
    result = trio.solve("A ticket.", schema=SCHEMA, structure="voting")
    assert json.loads(result["answer"]) == RIGHT
    feedback = f"/v1/tasks/{result['id']}/feedback"
    refused = trio.http.post(feedback, json={"reference": {"c": "four"}})
    assert refused.status_code == 422
    assert "does not fit the schema" in refused.json()["detail"]
    trio.post(feedback, {"reference": {"c": 4}})
    trio.settle()
    result = trio.result(result["id"])
    assert result["fields"] == {"a": True, "b": True, "c": False}
    assert result["reward"] == pytest.approx(2 / 3)


def test_undo_brings_back_the_reward_that_was_stated(trio, model):
    model.script = answering(lambda _: RIGHT)
    task_id = trio.solve("A ticket.", schema=SCHEMA)["id"]
    seen = []
    for feedback in ({"reward": 0.25, "reference": {"c": 4}}, {"reference": {"a": 0, "b": 0}}):
        trio.tell(task_id, **feedback)
        trio.settle()
        seen.append(trio.result(task_id))
    trio.undo_last_feedback(task_id)
    assert (seen[0]["reward"], seen[1]["reward"]) == (0.25, pytest.approx(1 / 3))
    assert trio.result(task_id) == seen[0]


def test_run_reports_accuracy_by_field(trio, model, tmp_path):
    model.script = answering(lambda _: RIGHT)
    tasks, schema = tmp_path / "tasks.csv", tmp_path / "schema.json"
    tasks.write_text("text,a,b\nOne.,1,2\nTwo.,1,9\n")
    schema.write_text(json.dumps(SCHEMA))
    summary = trio.place.json("run", tasks, "--schema", schema, "--out", tmp_path / "out.csv")
    assert summary["accuracy"] == 0.5
    assert summary["fields"] == {
        "a": {"accuracy": 1, "graded": 2},
        "b": {"accuracy": 0.5, "graded": 2},
    }


def test_a_date_is_repaired_or_asked_for_again(trio, model):
    schema = {"type": "object", "properties": {"due": {"type": "string", "format": "date"}}}
    for first in ("14 March 2025", "next Friday"):
        model.script = answering(
            lambda r, first=first: {"due": "2025-03-14" if "not a 'date'" in str(r.body) else first}
        )
        result = trio.solve(f"Pay by {first}.", schema=schema, reference={"due": "14/03/2025"})
        assert (json.loads(result["answer"]), result["reward"]) == ({"due": "2025-03-14"}, 1)
