"""Confidence, audits and the shortlist, through a pool."""

import csv
import json

import pytest

from tests.support.scripts import agreeable

PARCELS = {"niche": "parcels", "choices": ["late", "broken"]}
COMPLAINTS = [
    {"prompt": f"My {thing} {fault} {label}", "reference": label, **PARCELS}
    for thing in ("lamp", "mug", "desk", "chair", "vase", "phone", "kettle", "clock")
    for fault in ("is", "was", "came")
    for label in PARCELS["choices"]
]


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_each_field_of_json_gets_its_own_confidence(learner, model, preset):
    model.script = lambda request: (
        {"answer": {"name": "Ann", "seats": 2}}
        if request.fields == {"answer"}
        else agreeable(request)
    )
    pool = learner(preset=preset, codream={"enabled": False})
    fields = {"name": {"type": "string"}, "seats": {"type": "integer"}}
    job = {"niche": "bookings", "structure": "voting"}
    job["schema"] = {"type": "object", "properties": fields}
    for n in range(16):
        first = pool.solve(f"Ann, table {n}", reference={"name": "Ann", "seats": 2 + n % 2}, **job)
        assert n or (first["confidence"], first["needs_review"]) == (None, True)
    result = pool.solve("Ann, table 99", **job)
    by_field = result["field_confidence"]
    assert by_field["name"] > 0.8
    assert result["confidence"] <= by_field["seats"] < 0.7
    assert result["needs_review"]


def test_confidence_follows_learn_a_restart_and_a_rollback(learner):
    pool = learner(review={"below": 1})
    before = pool.snapshot()
    pool.post("/v1/cases", {"cases": COMPLAINTS})
    for _ in range(2):
        result = pool.solve("My mug is broken", **PARCELS)
        assert (result["path"], result["answer"]) == ("recall", "broken")
        assert result["confidence"] > 0.9
        assert result["needs_review"] == (result["confidence"] < 1)
        pool.kill("memory")
        pool.wait_until_healthy()
    pool.roll_back(before)
    result = pool.solve("My mug is broken", **PARCELS)
    assert (result["answer"], result["confidence"], result["cases"]) == ("late", None, [])


def test_an_answer_is_not_trusted_while_its_grade_says_that_it_is_wrong(pool):
    def trust(result):
        assert result["confidence"] > 0.9
        return not result["needs_review"], "review_reason" in result

    pool.post("/v1/cases", {"cases": COMPLAINTS})
    assert trust(pool.solve("My vase is late", reference="late", **PARCELS)) == (True, False)
    assert trust(pool.solve("My desk is late", reference="broken", **PARCELS)) == (False, True)
    task_id = pool.solve("My clock is broken", **PARCELS)["id"]
    pool.tell(task_id, reward=0)
    pool.settle()
    assert trust(pool.result(task_id)) == (False, True)
    pool.undo_last_feedback(task_id)
    assert trust(pool.result(task_id)) == (True, False)


def test_confidence_reaches_the_commands_and_the_openai_api(pool):
    pool.post("/v1/cases", {"cases": COMPLAINTS})
    tasks = pool.place.write_tasks([{"prompt": "My mug is broken", **PARCELS}])
    pool.place.output("run", tasks, "--out", "results.csv")
    with (pool.place.folder / "results.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert (row["needs_review"], row["alternatives"]) == ("False", "late")
    chat = {"model": "any", "messages": [{"role": "user", "content": "My mug is broken"}]}
    result = pool.post("/v1/chat/completions", chat | PARCELS)["evomesh"]
    assert result["confidence"] == float(row["confidence"]) > 0.9
    assert result["cases"] == row["cases"].split() != []
    flags = ("--niche", "parcels", "--choices", json.dumps(PARCELS["choices"]))
    assert (
        f"confidence {result['confidence']:.2f}"
        in pool.place.call("ask", "My mug is broken", *flags).stderr
    )


@pytest.mark.slow
def test_answered_audits_give_a_confidence_where_corrections_alone_do_not(learner):
    pool = learner(review={"audit_share": 0.125}, codream={"enabled": False}, learning=False)
    for niche in ("corrected", "audited"):
        job, audits = PARCELS | {"niche": niche, "structure": "voting"}, 0
        while audits < 14:
            result = pool.solve("My mug?", **job)
            audits += result["audit"]
            if result["audit"] and niche == "audited":
                pool.tell(result["id"], reward=1)
            elif niche == "corrected" and audits % 2:
                pool.tell(result["id"], reference="broken")
        pool.settle()
        assert (pool.solve("My mug?", **job)["confidence"] is None) == (niche == "corrected")


def test_long_list_of_choices_is_shortened_for_the_model(learner, model):
    pool, choices = learner(thrift=0), [f"topic_{a}{b}" for a in "abcdefg" for b in "abcdefg"]
    cases = [
        {"prompt": f"{opening} {label[-2:] * 3}", "reference": label, "choices": choices}
        for label in choices
        for opening in ("Tell me about", "Tell me more about", "Please tell me about")
    ]
    pool.post("/v1/cases", {"cases": cases})
    pool.solve("Tell me about cdcdcd", choices=choices)
    listed = [one for one in choices if f"- {one}\n" in model.requests[0].text]
    assert len(listed) == 20
    assert "topic_cd" in listed


def test_doctor_says_when_the_tasks_need_a_multilingual_embedder(new_pool):
    pool = new_pool(embedding=None)
    pool.post("/v1/cases", {"cases": [{"prompt": "我的包裹晚了", "reference": "late", **PARCELS}]})
    findings = json.loads(pool.place.call("doctor", "--json").stdout)["findings"]
    [language] = [finding for finding in findings if finding["check"] == "language"]
    assert "multilingual" in language["detail"]
