"""Decimals, dates and the other formats, from a reply to its grade."""

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from pydantic import BaseModel, TypeAdapter

from evomesh.answers.compare.free_text import free_fields
from evomesh.answers.spec.checks import with_values
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.answers.spec.schemas import misfit
from evomesh.errors import UserError
from evomesh.grading.corrections import right_answers
from evomesh.grading.expectation import answer_form, answer_key
from evomesh.kinds.answers import read_answer, same_answer
from evomesh.kinds.registry import kind_of
from evomesh.llm.strict_schema import can_be_strict
from evomesh.messages.agent import Note
from evomesh.structures.tally import _merged
from evomesh.task import Task
from evomesh_grader.graders.builtin import grade
from tests.support.grading import reward


class Line(BaseModel):
    price: Decimal


class Invoice(BaseModel):
    due: date | None
    total: Decimal
    code: str = ""
    lines: list[Line] = []


SCHEMA = Invoice.model_json_schema()
FORM = AnswerForm(kind="json", json_schema=SCHEMA)


def form_of(kind):
    return AnswerForm(kind="json", json_schema=TypeAdapter(kind).json_schema())


@pytest.mark.parametrize("draft", ["draft-04/schema#", "draft/2020-12/schema"])
def test_multiples_are_decimal(draft):
    cents = {"$schema": f"http://json-schema.org/{draft}", "multipleOf": 0.01}
    assert not any(misfit(n / 100, cents) for n in (*range(-50, 2100), 10**14 + 1))
    assert all(misfit(number, cents) for number in (19.995, 0.001, 1e-30))
    assert not misfit(1e308, cents) and not misfit(0.3, {"multipleOf": 0.1})
    assert misfit(10**17 + 1, {"multipleOf": 2.0})


@pytest.mark.parametrize(
    ("kind", "written", "read"),
    [
        (date, "14 March 2025", "2025-03-14"),
        (date, "Friday, Sept. 5th, 2025", "2025-09-05"),
        (date, "the 1st of August 2025", "2025-08-01"),
        (date, "14-OCT-2025", "2025-10-14"),
        (date, "14.03.2025", "2025-03-14"),
        (date, "3/14/2025", "2025-03-14"),
        (date, "04/04/2025", "2025-04-04"),
        (date, "2025/3/4", "2025-03-04"),
        (date, "20250304", "2025-03-04"),
        (date, "2025年3月4日", "2025-03-04"),
        (date, "2025-03-14T00:00:00Z", "2025-03-14"),
        (datetime, "March 14, 2025 at 5:30 p.m.", "2025-03-14T17:30:00"),
        (datetime, "2025-03-14 17:30 GMT+02:00", "2025-03-14T17:30:00+02:00"),
        (datetime, "Fri, 14 Mar 2025 17:30:05 GMT", "2025-03-14T17:30:05Z"),
        (datetime, "2025-03-14T17:30:00.5-05:00", "2025-03-14T17:30:00.5-05:00"),
        (time, "5pm", "17:00:00"),
        (time, "9:05", "09:05:00"),
        (timedelta, "3 days", "P3D"),
        (UUID, "123E4567E89B42D3A456426614174000", "123e4567-e89b-42d3-a456-426614174000"),
    ],
)
def test_a_format_is_repaired_if_the_text_has_one_meaning(kind, written, read):
    answer = read_answer(json.dumps({"answer": written}), form_of(kind))
    assert json.loads(answer) == read
    TypeAdapter(kind).validate_json(answer)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        *(("date", text) for text in ("03/04/2025", "14/03/25", "March 2025", "14 March", "")),
        *(("date", text) for text in ("2025-02-30", "2025-13-01", "2025-03-14T10:00:00", "soon")),
        ("date-time", "2025-03-14 17:30 EST"),
        ("time", "25:00:00"),
        ("duration", "1:30"),
        ("email", "Ann <ann@example.com>"),
        ("hostname", "a host"),
        ("ipv4", "1.2.3"),
        ("uri", "example.com"),
        ("uuid4", "1234"),
    ],
)
def test_the_model_is_told_of_any_other_miss(name, written):
    field = {"anyOf": [{"type": "string", "format": name}, {"type": "null"}]}
    form = AnswerForm(kind="json", json_schema={"properties": {"x": field}})
    with pytest.raises(ValueError, match=rf"at \$\.x, .* '{name}'; write it in the form"):
        read_answer(json.dumps({"answer": {"x": written}}), form)


def test_tool_calls_references_and_tagged_values_are_held_to_formats():
    tools = {"functions": [{"name": "bill", "parameters": SCHEMA}]}
    form = answer_form(Task(prompt="?", tools=tools))
    call = '{"tool_calls": [{"name": "bill", "arguments": {"due": "%s", "total": 1}}]}'
    assert read_answer(call % "14 March 2025", form) == read_answer(call % "2025-03-14", form)
    with pytest.raises(ValueError, match="not a 'date'"):
        read_answer(call % "soon", form)
    task = Task(prompt="?", schema=SCHEMA, reference={"due": "14 March 2025"})
    assert answer_key(task).references == ('{"due": "2025-03-14"}',)
    with pytest.raises(UserError, match=r"\$\.due"):
        answer_key(task.replace(reference={"due": "03/04/2025"}))
    assert "2025-03-14" in with_values('{"total": 1}', {("due",): "14 March 2025"}, FORM)
    assert with_values('{"total": 1}', {("due",): "soon"}, FORM) is None
    assert free_fields({"due": "2025-03-14", "code": "a"}, SCHEMA) == {"code"}


async def test_what_was_stored_in_another_format_keeps_its_worth():
    for due in ("soon", "14 March 2025"):
        stored = json.dumps({"due": due, "total": 1})
        key = AnswerKey(grader="json", references=(stored,))
        assert (await grade(stored, key, FORM, "?", None)).reward == 1
        assert right_answers(key, None, FORM) == (stored,)
        corrected = key.replace(references=('{"due": "2025-01-01", "total": 1}',))
        assert (await grade(stored, corrected, FORM, "?", None)).reward == 0.5


def test_a_format_that_openai_knows_keeps_a_schema_strict():
    assert can_be_strict(kind_of(form_of(date | None)).reply_schema)
    assert not can_be_strict(
        kind_of(
            AnswerForm(kind="json", json_schema={"type": "string", "format": "uri"})
        ).reply_schema
    )


@pytest.mark.parametrize(
    ("kind", "one", "other", "same"),
    [
        (Decimal, 1249.5, "1249.50", True),
        (Decimal | None, "1200.00", "1.2E+3", True),
        (list[Line], [{"price": "0.10"}], [{"price": 0.1}], True),
        (set[Decimal], ["10.0", 9], ["9.00", 10], True),
        (Decimal, "0.10000000000000000001", 0.1, False),
        (Decimal, "1249.51", 1249.5, False),
        (str, "1.10", "1.1", False),
        (int | str, "7", 7, False),
        (datetime, "2025-03-14T10:00:00Z", "2025-03-14T12:00:00.000+02:00", True),
        (datetime, "2025-03-14T10:00:00Z", "2025-03-14T10:00:00+02:00", False),
        (timedelta, "PT90M", "PT1H30M", True),
    ],
)
async def test_values_compare_by_what_they_stand_for(kind, one, other, same):
    schema = TypeAdapter(dict[str, kind]).json_schema()
    one, other = json.dumps({"x": one}), json.dumps({"x": other})
    assert await reward(one, schema=schema, reference=other) == same
    assert await same_answer(one, other, AnswerForm(kind="json", json_schema=schema)) == same


def test_two_spellings_of_a_decimal_outvote_a_third_value():
    votes = [(7, "a"), ("1249.50", "a"), (1249.5, "b")]
    notes = [Note(answer=json.dumps({"due": None, "total": t, "code": c})) for t, c in votes]
    merged = json.loads(_merged(notes, notes[0], FORM))
    assert merged == {"due": None, "total": "1249.50", "code": "a"}
