import json

from tests.support.parcels import PARCELS, SCHEMA, answer_of, parcel
from tests.support.scripts import agreeable

NOTE = "Please send order XY-4242 to Dover this week."
RIGHT = {"order": "XY-4242", "town": "Dover"}


def taught(new_pool, cases=None, **settings):
    pool = new_pool(agents=3, **settings)
    pool.place.output("learn", pool.place.write_tasks(cases or [parcel(n) for n in range(80)]))
    return pool


def answering(first, second=None):
    def script(request):
        if "answer" in request.fields:
            return {"answer": first}
        return second if second and request.fields <= RIGHT.keys() else agreeable(request)

    return script


def test_memory_extracts_alone_until_a_correction_or_a_lesson_speaks_against_it(new_pool, model):
    pool = taught(new_pool)
    result = pool.solve(NOTE, **PARCELS)
    assert (answer_of(result), result["path"], model.requests) == (RIGHT, "recall", [])
    assert result["confidence"] > 0.9
    assert result["field_confidence"].keys() == RIGHT.keys()
    assert result["cases"]

    corrected = RIGHT | {"town": None}
    model.script = answering(corrected)
    pool.tell(result["id"], reference={"town": None})
    pool.settle()
    assert answer_of(pool.solve(NOTE, **PARCELS)) == corrected

    other = "Order XY-1111 came broken."
    assert pool.solve(other, **PARCELS)["path"] == "recall"
    pool.place.output("lessons", "add", "Give each order in lower case.")
    lowered = {"order": "xy-1111", "town": None}
    model.script = answering(lowered)
    assert answer_of(pool.solve(other, **PARCELS)) == lowered


def test_members_are_held_to_the_checks_and_an_answer_that_fails_one_is_marked(new_pool, model):
    pool = taught(new_pool, recall=False)
    model.script = answering({"order": "xy-4242", "town": "Calais"}, {"town": "Dover"})
    result = pool.solve(NOTE, **PARCELS)
    assert answer_of(result) == RIGHT
    assert "fails a learned check" in json.dumps(pool.trace(result["id"]))

    longer = {"order": "XY-42424", "town": None}
    for number in range(80, 110):
        task = parcel(number)
        model.script = answering(task["reference"])
        last = pool.learn(**task)
    assert not last["needs_review"]
    model.script = answering(longer, {"order": "XY-42424"})
    result = pool.solve("Order XY-42424 came broken.", **PARCELS)
    assert (answer_of(result), result["needs_review"]) == (longer, True)


def test_correction_that_breaks_a_check_is_in_use_though_the_check_lives_on(new_pool, model):
    pool = taught(new_pool, [parcel(n) for n in range(200)])
    corrected = RIGHT | {"town": "Dover, Kent"}
    pool.tell(pool.solve(NOTE, **PARCELS)["id"], reference=corrected)
    pool.settle()
    model.script = answering(corrected, {"town": "Dover"})
    assert answer_of(pool.solve(NOTE, **PARCELS)) == corrected


def test_memory_mends_the_fields_that_it_can_read_and_leaves_the_others(new_pool, model):
    job = {"schema": SCHEMA | {"properties": SCHEMA["properties"] | {"late": {"type": "boolean"}}}}
    cases = [parcel(n) | job for n in range(80)]
    pool = taught(new_pool, [c | {"reference": c["reference"] | {"late": False}} for c in cases])
    model.script = answering({"order": "XY-4242", "town": "week", "late": True})
    result = pool.solve(NOTE, **PARCELS | job)
    assert answer_of(result) == RIGHT | {"late": True}
    assert json.loads(result["alternatives"][0]["answer"])["town"] == "week"


def test_paper_preset_has_neither_checks_nor_a_tagger(new_pool, model):
    pool, invented = taught(new_pool, preset="paper"), {"order": "none", "town": "Calais"}
    model.script = answering(invented)
    assert answer_of(pool.solve(NOTE, **PARCELS, structure="voting")) == invented


def test_run_says_who_answered_and_review_lists_what_is_doubtful(new_pool, model):
    pool, odd = taught(new_pool, review={"audit_share": 0}), "[red]What is the capital of Peru?"
    model.script = answering({"order": None, "town": "Peru"})
    tasks = pool.place.write_tasks([{"prompt": one, **PARCELS} for one in (NOTE, odd)], "new.jsonl")
    summary = pool.place.output("run", tasks, "--out", "out.jsonl")
    assert "answered  1 by memory, for no tokens; 1 by one agent" in summary
    assert [task["prompt"] for task in pool.place.json("review")["tasks"]] == [odd]
    assert "[red]What" in pool.place.output("review")
