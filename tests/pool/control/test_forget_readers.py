"""`forget` reaches the later tasks whose prompts held the case, since a model may quote it."""

import json

import pytest

from tests.support.learned import load_trial_cases, seats
from tests.support.pools import assert_one_sentence, until
from tests.support.scripts import Gate, agreeable, filled
from tests.support.ticket_world import DESKS

MARKER = "zqxjkvwmarker"
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def quoting(request):
    """Repeats the marker in every reply that has room for it, once a prompt has held it."""
    if MARKER not in request.text:
        return agreeable(request)
    if "answer" in request.fields and "enum" not in request.schema["properties"]["answer"]:
        return {"answer": {"n": MARKER}}
    said = f"As {MARKER} said."
    return filled(request.schema, said) if request.fields else f"{said}\nAnswer: {MARKER}"


@pytest.fixture(params=["default", "paper"])
def pool(request, new_pool, own_model):
    """Its first task holds the marker."""
    own_model.script = quoting
    running = new_pool(
        agents=3, recall=False, structure="voting", preset=request.param, codream={"cluster": 1}
    )
    running.learn(f"invoice {MARKER}", id="source", choices=DESKS, reference="billing", niche="n")
    return running


def forget_source(pool, own_model):
    forgotten = pool.post("/v1/forget", {"ids": ["source"]}, wait=60)
    assert (forgotten["tasks"], forgotten["done"]) == (["source"], True)
    assert pool.files_with(MARKER) == []
    own_model.requests.clear()
    pool.learn("invoice at last", choices=DESKS, reference="billing", niche="after")
    pool.solve("invoice at last", niche="n")
    assert MARKER not in "".join(request.text for request in own_model.requests)


def leave_only_a_quotation(pool):
    quoter = pool.learn("invoice in words", niche="n")["id"]
    pool.tell(quoter, reward=1)
    pool.settle()
    [source] = [
        lesson
        for lesson in pool.get("/v1/lessons", experiences=True)
        if lesson["source"]["task"] == "source"
    ]
    pool.http.delete(f"/v1/lessons/{source['id']}").raise_for_status()


def test_later_tasks_lose_their_words_and_keep_their_grades_and_closed_answers(pool, own_model):
    closed = pool.learn("invoice again", choices=DESKS, reference="login", niche="n")
    prose = pool.learn("invoice in words", niche="n")
    pool.tell(prose["id"], reward=1)  # which makes the model's words a right answer
    unfit = pool.learn("invoice as a number", schema=NUMBER, niche="n")
    spelt_out = {"reference": "five", "grader": "exact", "niche": "n"}
    if pool.settings.preset == "default":
        load_trial_cases(pool, spelt_out)
    dreamt = pool.learn("invoice", **spelt_out)
    before = seats(pool, "n")
    assert MARKER in prose["answer"]
    assert MARKER in unfit["error"]
    assert MARKER in json.dumps(pool.trace(prose["id"]))
    if pool.settings.preset == "default":  # which gives no lesson to three agents who are equal
        assert pool.get("/v1/lessons", search=f"{MARKER} {dreamt['id']}", rejected=True)

    forget_source(pool, own_model)
    after = [pool.result(result["id"]) for result in (closed, prose, unfit)]
    assert [(r["status"], r["reward"]) for r in after] == [
        ("done", 0),
        ("done", 1),
        ("failed", None),
    ]
    assert after[0]["answer"] == closed["answer"]
    assert seats(pool, "n") == before - 3
    assert pool.get(f"/v1/cases/{closed['id']}")["reward"] == 0


def test_task_that_read_only_a_quotation_loses_its_words_too(pool, own_model):
    leave_only_a_quotation(pool)
    own_model.requests.clear()
    assert MARKER in pool.learn("invoice in other words", niche="n")["answer"]
    assert not any(f"invoice {MARKER}" in request.text for request in own_model.requests)
    forget_source(pool, own_model)


@pytest.mark.parametrize("reads", ["the case", "a quotation"])
def test_task_in_flight_keeps_nothing_of_what_is_forgotten_meanwhile(pool, own_model, reads):
    if reads == "a quotation":
        leave_only_a_quotation(pool)
    own_model.script = gate = Gate(quoting)
    reader = pool.submit("invoice in words", niche="n")
    until(lambda: len(gate.held) == 3)
    assert MARKER in gate.held[0].text
    pool.post("/v1/forget", {"ids": ["source"]}, wait=0)
    gate.open()
    until(lambda: not pool.get("/v1/status")["forgetting"])
    assert (pool.result(reader)["status"], pool.files_with(MARKER)) == ("done", [])
    assert pool.result(reader)["erased"]


def test_only_a_quotation_is_erased_and_every_door_says_so(new_pool, own_model):
    def reply(request):
        said = MARKER if MARKER in request.text and "mine" in request.text else "It leaves soon."
        return {"answer": said} if "answer" in request.fields else said

    own_model.script, pool = reply, new_pool(agents=3, recall=False)
    for name in (MARKER, "Bo", "Cy"):
        pool.learn(f"Where is the parcel of {name}?", id=name[0], niche="n")
        pool.tell(name[0], reward=1)
        pool.settle()
    task = {"id": "quoter", "prompt": "Where is the parcel of mine?", "niche": "n"}
    assert MARKER in pool.learn(**task)["answer"]
    kept = [pool.result(name)["answer"] for name in "BC"]

    assert "erased for quoting them: 1." in pool.place.output("cases", "delete", MARKER[0])
    assert pool.files_with(MARKER) == []
    assert [pool.result(name)["answer"] for name in "BC"] == kept
    assert [pool.get(f"/v1/cases/{name}")["label"] for name in "BC"] == kept
    assert "erased" in pool.place.output("show", "quoter")
    pool.place.call("run", pool.place.write_tasks([task]), "--out", "results.csv")
    assert "was erased" in (pool.place.folder / "results.csv").read_text()
    chat = {"id": "quoter", "niche": "n", "messages": [{"role": "user", "content": task["prompt"]}]}
    refusal = pool.http.post("/v1/chat/completions", json=chat)
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (502, "erased")

    pool.solve("Hello", id="anns", user="ann")
    assert_one_sentence(pool.place.call("forget", "--tag", "ann"), "No task has")
    assert pool.place.json("forget", "--user", "ann")["tasks"] == ["anns"]
    assert pool.http.post("/v1/forget", json={"users": ["ann"]}).status_code == 404


@pytest.mark.usefixtures("all_to_the_grader")
def test_no_result_names_a_forgotten_task_even_if_it_was_being_graded(new_pool):
    pool, job = new_pool(agents=3, recall=False, structure="voting"), {"niche": "n"}
    pool.learn("invoice one", id="gone", choices=DESKS, reference="billing", **job)
    pool.learn("invoice two", id="kept", choices=DESKS, reference="billing", **job)
    ended = pool.solve("invoice three", choices=DESKS, **job)
    assert set(ended["cases"]) == {"gone", "kept"}
    pool.stop("grader")
    late = pool.submit("invoice four", choices=DESKS, reference="billing", **job)
    until(lambda: "has ended" in pool.log("structures").partition(late)[2])
    pool.post("/v1/forget", {"ids": ["gone"]}, wait=0)
    pool.start("grader")
    assert [pool.result(task_id)["cases"] for task_id in (ended["id"], late)] == [["kept"]] * 2
