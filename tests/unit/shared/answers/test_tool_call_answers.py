"""A call of the caller's tools is read, compared, graded and corrected like any other answer."""

import json

import pytest

from evomesh.errors import UserError
from evomesh.grading.corrections import whole_correction
from evomesh.grading.expectation import answer_form, answer_key
from evomesh.kinds.answers import read_answer, same_answer
from evomesh.validation import parse_task
from evomesh_grader.graders.builtin import grade

ORDER = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
FUNCTIONS = [{"name": name, "parameters": ORDER} for name in ("track", "refund")]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def task(tools=None, **fields):
    return parse_task({"prompt": "?", "tools": {"functions": FUNCTIONS, **(tools or {})}} | fields)


def calls(*named, order=7):
    return json.dumps({"tool_calls": [{"name": n, "arguments": {"id": order}} for n in named]})


@pytest.mark.parametrize("shape", [{}, {"schema": CITY}, {"choices": ["yes", "no"]}])
async def test_call_is_an_answer_whatever_else_the_task_takes(shape):
    graded = task(reference=json.loads(calls("track")), **shape)
    form, key = answer_form(graded), answer_key(graded)
    assert form == answer_form(task(**shape))
    assert read_answer(f"Let me see.\n```json\n{calls('track')}\n```", form) == calls("track")
    others = ("yes", '{"city": "Oslo"}', calls("refund"), calls("track", order=8))
    rewards = [(await grade(a, key, form, "?", None)).reward for a in (calls("track"), *others)]
    assert rewards == [1, 0, 0, 0, 0]


async def test_call_earns_nothing_where_words_were_right():
    graded = task(reference="Name the id to track.")
    form, key = answer_form(graded), answer_key(graded)
    assert (await grade(calls("track"), key, form, "?", None)).reward == 0
    assert (await grade("Name the id to track.", key, form, "?", None)).reward == 1


async def test_parallel_calls_are_one_vote_in_any_order():
    form = answer_form(task())
    assert await same_answer(calls("track", "refund"), calls("refund", "track"), form)
    assert not await same_answer(calls("track", "track"), calls("track"), form)


@pytest.mark.parametrize(
    ("tools", "reply", "advice"),
    [
        ({}, calls("cancel"), "no tool named 'cancel'"),
        ({}, calls("track", order="seven"), "arguments of track do not fit"),
        ({}, calls("track")[:-3], "not valid"),
        ({"required": True}, "Hello", "must call a tool"),
        ({"parallel": False}, calls("track", "refund"), "only one"),
    ],
)
def test_call_that_the_caller_could_not_run_goes_back_to_the_model(tools, reply, advice):
    with pytest.raises(ValueError, match=advice):
        read_answer(reply, answer_form(task(tools)))


def test_reference_may_be_written_as_openai_writes_a_call():
    call = {"id": "c", "type": "function", "function": {"name": "track", "arguments": '{"id":7}'}}
    assert answer_key(task(reference={"tool_calls": [call]})).references == (calls("track"),)
    with pytest.raises(UserError, match=r"reference: .*no tool named"):
        task(reference=calls("cancel"))


def test_correction_replaces_a_call_whole():
    form, city = answer_form(task(schema=CITY)), {"city": "Oslo"}
    call = json.loads(calls("track"))
    assert whole_correction(city, calls("track"), form, None, ()) == city
    assert whole_correction(call, json.dumps(city), form, None, ()) == call
