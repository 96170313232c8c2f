"""What the form of a JSON answer shows, and the right answer that is stored for its input."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel

from evomesh.answers.spec.form import AnswerForm
from evomesh.api.review import FeedbackView, TaskDetails
from evomesh.errors import UserError
from evomesh.grading.corrections import whole_correction
from evomesh.task import Result
from evomesh_dashboard.controls import Press
from evomesh_dashboard.corrections import feedback_from, fields_of
from evomesh_dashboard.rendering import render
from tests.support.invoices import invoice, invoice_schema


class Address(BaseModel):
    city: str
    postcode: str
    floor: int | None = None


class Order(BaseModel):
    item: str
    note: str | None
    paid: bool
    speed: Literal["slow", "fast"] | None
    ship_to: Address | None
    bill_to: Address | None
    replaces: "Order | None" = None


SCHEMA = Order.model_json_schema()
OSLO = {"city": "Oslo", "postcode": "0150"}
ANSWER = {"item": "pan", "note": "ring", "paid": False, "speed": "slow"}
ANSWER |= {"ship_to": OSLO, "bill_to": None}


def task_with(answer=ANSWER, schema=SCHEMA, **more):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    blank = {"references": (), "label": None, "feedback": (), "cases": (), "submitted": 0}
    names = {"id": "t", "uid": "u", "prompt": "?", "expired": False, "had_context": False}
    blank |= {"instruction": None, "earlier_turns": (), "choices": ()}
    result = Result(id="t", status="done", answer=text)
    return TaskDetails(schema=schema, result=result, **names, **blank | more)


def by_name(fields):
    return {n: one for f in fields for n, one in ({f.name: f} | by_name(f.inner or f.rows)).items()}


def corrected(task, typed):
    """Gives the task with the feedback that the form sends, before the grader has scored it."""
    keys = {by_name(fields_of(task))[name].key: text for name, text in typed.items()}
    sent = feedback_from(Press(act="correct", typed=keys), task).reference
    form = AnswerForm(kind="json", json_schema=task.json_schema)
    return told(
        task, json.dumps(whole_correction(sent, task.result.answer, form, None, task.references))
    )


def told(task, reference):
    blank = dict.fromkeys(("given_by", "reward", "comment", "batch"))
    piece = FeedbackView(
        number=1, time=0, state="pending", by_silence=False, references=(reference,), **blank
    )
    return task.replace(feedback=(piece,))


def stored(task):
    return json.loads(task.standing_answer)


@pytest.mark.parametrize(
    ("typed", "change"),
    [
        *(({"note": text}, {"note": None}) for text in ("null", " Null", "NULL", "")),
        ({"note": '"null"'}, {"note": "null"}),
        ({"note": "12"}, {"note": "12"}),
        ({"note": '"soon"'}, {"note": '"soon"'}),
        ({"paid": "0", "speed": "2"}, {"paid": True, "speed": None}),
        ({"ship_to": "on", "ship_to.city": "Bergen"}, {"ship_to": None}),
        ({"ship_to.floor": "3"}, {"ship_to": OSLO | {"floor": 3}}),
        (
            {"bill_to.city": "Berlin", "bill_to.postcode": "10115"},
            {"bill_to": {"city": "Berlin", "postcode": "10115"}},
        ),
    ],
)
def test_stored_answer_is_what_was_meant(typed, change):
    assert stored(corrected(task_with(), typed)) == ANSWER | change


def test_null_is_refused_where_the_schema_needs_a_value():
    with pytest.raises(UserError, match="item cannot be null"):
        corrected(task_with(), {"item": "null"})


def test_models_word_null_shows_in_quotes_and_can_be_made_null():
    task = task_with(ANSWER | {"note": "null"})
    assert "&#34;null&#34;</textarea>" in render(
        "tasks/form", task=task, fields=fields_of(task), sent=0
    )
    assert stored(corrected(task, {"note": "null"}))["note"] is None


def test_form_lists_closed_values_and_ends_where_the_schema_repeats():
    fields = by_name(fields_of(task_with()))
    assert fields["paid"].options == [True, False]
    assert fields["speed"].options == ["slow", "fast", None]
    assert not fields["note"].options
    assert fields["replaces.ship_to"].inner and not fields["replaces.replaces"].inner


def test_each_correction_keeps_those_before_it():
    task = corrected(task_with(), {"item": "pot", "ship_to": "on"})
    task = corrected(task, {"note": "knock"})
    assert stored(task) == ANSWER | {"item": "pot", "note": "knock", "ship_to": None}
    task = corrected(task, {"item": "pan", "ship_to.city": "Oslo", "ship_to.postcode": "1"})
    assert stored(task) == ANSWER | {"note": "knock", "ship_to": OSLO | {"postcode": "1"}}


def test_second_correction_does_not_bring_back_a_reference_that_the_first_overruled():
    label = json.dumps(ANSWER | {"item": "pot"})
    task = corrected(task_with(references=('{"item": "pot"}',), label=label), {"item": "pan"})
    assert stored(corrected(task, {"note": "knock"})) == ANSWER | {"note": "knock"}


def test_corrected_text_is_where_the_next_correction_starts():
    task = told(task_with("Lyon", None), "Paris")
    assert ">Paris</textarea>" in render("tasks/form", task=task, fields=[], sent=0)
    assert feedback_from(Press(act="correct", typed={"answer": "Lyon"}), task).reference == "Lyon"


@pytest.mark.parametrize("name", ["items", ""])
def test_a_list_of_objects_is_edited_as_a_table(name):
    answer, schema = invoice(3), invoice_schema()
    task = (
        task_with(answer, schema)
        if name
        else task_with(answer["items"], schema["properties"]["items"])
    )
    typed = {"[0]": "on", "[1].qty": "7", "[3].name": "12", "[3].qty": "1", "[3].price": "2.5"}
    typed = {name + cell: text for cell, text in typed.items()}
    keys = {by_name(fields_of(task))[cell].key: text for cell, text in typed.items()}
    sent = feedback_from(Press(act="correct", typed=keys), task).reference
    _, second, third = answer["items"]
    rows = [second | {"qty": 7}, third, {"name": "12", "qty": 1, "price": 2.5}]
    assert (sent["items"] if name else json.loads(sent)) == rows
    page = render("tasks/form", task=task, fields=fields_of(task), sent=0)
    assert all(f'data-typed="{key}"' in page for key in keys)
    assert feedback_from(Press(act="accept"), task).reward == 1
    with pytest.raises(UserError, match="not both"):
        corrected(task, typed | {name: "[]"})
