"""A named user's text, and a task's context, stay out of other tasks' prompts."""

import json

import pytest

from tests.support.tenants import markers_in, parrot

SETTINGS = """
meta.every = 0
codream.to_everyone = true
lifecycle = {every = 1, least_tasks = 1, floor = 3, ceiling = 3}
"""
CLOSED = {"choices": ["red", "green"], "niche": "desk"}
OPEN = {"niche": "desk"}


@pytest.fixture
def preset():
    return "default"


@pytest.fixture
def pool(preset, new_pool, own_model):
    own_model.script = parrot
    return new_pool(SETTINGS, agents=3, preset=preset)


@pytest.fixture
def read_by(pool, own_model):
    """Gives the markers in all that a task's answer and its learning put before a model."""

    def read(**fields):
        own_model.requests.clear()
        result = pool.learn("Where is my parcel?", **fields)
        return markers_in(" ".join([json.dumps(result), *(r.text for r in own_model.requests)]))

    return read


def plant(pool, **private):
    """Leaves a case, a correction, a comment, a reflection and on paper a dream's insight."""
    prompt = "Where is my parcel?" if "context" in private else "Where is my parcel, MARKann?"
    pool.learn(prompt, reference="5", **OPEN, **private)
    pool.learn(f"{prompt} Hurry.", reference="6", **OPEN, **private)
    told = pool.solve(f"{prompt} Please.", **OPEN, **private)["id"]
    pool.tell(told, reference="At MARKann's door.", comment="Ask MARKann.")
    example = {"prompt": f"{prompt} Now.", "reference": "With MARKann.", **OPEN, **private}
    if "context" not in private:
        pool.post("/v1/cases", {"cases": [example]})
    pool.settle()


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_users_text_reaches_others_only_where_the_answer_is_closed(pool, read_by):
    plant(pool, user="ann")
    assert ("insight" in {one["kind"] for one in pool.get("/v1/lessons")}) == (
        pool.settings.preset == "paper"
    )
    free_json = {"schema": {"type": "object", "properties": {"note": {"type": "string"}}}}
    for job in (OPEN, {}, OPEN | free_json, CLOSED | {"tools": {"functions": [{"name": "f"}]}}):
        assert read_by(user="bo", **job) == read_by(**job) == set()
    assert read_by(user="ann", **OPEN) == read_by(user="bo", **CLOSED) == {"ann"}


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["paper"])  # test_clusters.py has the default's dreams
def test_dream_about_a_closed_task_does_not_carry_another_users_text_out(pool, own_model, read_by):
    plant(pool, user="ann")

    def aloud(request):  # a member may repeat in its reply what it was shown
        if request.fields == {"answer"} and "enum" in json.dumps(request.schema):
            return f"I read {' '.join(f'MARK{m}' for m in markers_in(request.text))}.\nAnswer: red"
        reply = parrot(request)
        return (
            {"lesson": f"Green pleases {reply['lesson'].split()[4]}."}
            if "lesson" in reply
            else reply
        )

    own_model.script = aloud
    for user in (None, "bo"):
        assert read_by(user=user, reference="green", **CLOSED) == {"ann"}
    export = pool.get("/v1/export")
    assert any(one["closed_only"] and markers_in(one["text"]) for one in export["lessons"])
    assert read_by(user="bo", **OPEN) == read_by(**OPEN) == set()
    pool.post("/v1/import", export, tenant="copy")
    own_model.requests.clear()
    pool.post("/v1/tasks", {"id": "t", "prompt": "Where is my parcel?", **OPEN}, tenant="copy")
    assert pool.get("/v1/tasks/t", tenant="copy", wait=60)["status"] == "done"
    assert markers_in(" ".join(one.text for one in own_model.requests)) == set()


@pytest.mark.slow
def test_context_reaches_no_other_prompt_though_its_answer_quotes_it(pool, read_by):
    plant(pool, context="The record of MARKann.", user="ann")
    plant(pool, context="The record of MARKann.")
    for job in (OPEN, CLOSED, {}):
        assert read_by(user="ann", **job) == read_by(reference="green", **job) == set()


def test_result_names_no_case_of_another_user(pool, own_model):
    pool.learn("Where is my parcel, MARKann?", id="anns", reference="green", user="ann", **CLOSED)
    own_model.requests.clear()
    assert pool.solve("Where is my parcel?", user="bo", **CLOSED)["cases"] == []
    assert any("MARKann" in request.text for request in own_model.requests)
    assert pool.solve("Where is my parcel?", user="ann", **CLOSED)["cases"] == ["anns"]


@pytest.mark.parametrize("door", ["chat/completions", "responses"])
def test_call_that_is_not_to_be_stored_is_private(pool, read_by, door):
    said = [{"role": "user", "content": "Where is my parcel, MARKann?"}]
    call = {"messages" if "chat" in door else "input": said, "store": False, "id": "hers", **OPEN}
    for _ in range(2):  # it can be sent again
        pool.post(f"/v1/{door}", call)
    pool.tell("hers", reward=1)
    pool.settle()
    assert read_by(user="bo", **OPEN) == read_by(**OPEN) == set()
    assert read_by(user="bo", **CLOSED) == {"ann"}
