"""`run` with a schema: references in columns, and the report by field."""

import csv
import json

import pytest

from evomesh.batch.results_file import results_file
from evomesh.errors import UserError
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import read_tasks
from evomesh.inputs.schema import read_schema
from evomesh.task import Result, Task
from evomesh_cli.output.summary import Summary
from tests.support.manual import ROOT

EXAMPLES = ROOT / "examples"
SCHEMA = {
    "properties": {
        "category": {"enum": ["billing", "shipping"]},
        "id": {"type": "string"},
        "total": {"type": "number"},
        "refund": {"type": "boolean"},
        "customer": {"properties": {"name": {"type": "string"}}},
    },
    "required": ["category", "id"],
}


def rows_of(folder, text, name="tasks.csv", **layout):
    (folder / name).write_text(text)
    return read_tasks(folder / name, {"schema": SCHEMA}, Layout(**layout))


def test_a_column_for_each_field_makes_a_typed_reference(tmp_path):
    text = "text,Category,id,total,refund,Customer.Name\nA,billing,12,12,TRUE,Ada\nB,,,null,,\nC\n"
    first, second, third = (row.task for row in rows_of(tmp_path, text))
    assert first.reference == {
        "category": "billing",
        "id": "12",
        "total": 12,
        "refund": True,
        "customer": {"name": "Ada"},
    }
    assert (first.id, second.reference, third.reference) == (None, {"total": None}, None)


@pytest.mark.parametrize(
    ("text", "options", "reference"),
    [
        ('text,answer,total\nA,"{""id"": ""7""}",1\n', {}, '{"id": "7"}'),
        ('{"text": "A", "total": 2}', {"name": "tasks.jsonl"}, {"total": 2}),
        ("text;total\nA;1,5\n", {"decimal_mark": ","}, {"total": 1.5}),
        ("text,id,total\nA,7,1\n", {"ignored": ("id",)}, {"total": 1}),
        ("text,id,total\nA,7,1\n", {"template": "{id}: {text}"}, {"total": 1}),
    ],
)
def test_other_ways_to_give_a_reference(tmp_path, text, options, reference):
    assert rows_of(tmp_path, text, **options)[0].task.reference == reference


def test_a_cell_that_does_not_fit_names_its_line_and_field(tmp_path):
    with pytest.raises(UserError, match=r"line 3: reference: .*total, 'lots' is not of type"):
        rows_of(tmp_path, "text,total\nA,1\nB,lots\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "not valid JSON"), ("[]", "must be a JSON object"), ('{"type": 1}', "not a valid JSON")],
)
def test_a_bad_schema_file_is_refused(tmp_path, text, message):
    (tmp_path / "schema.json").write_text(text)
    with pytest.raises(UserError, match=message):
        read_schema(tmp_path / "schema.json")


def test_the_example_has_every_field_of_every_ticket():
    schema = read_schema(EXAMPLES / "ticket.schema.json")
    for row in read_tasks(EXAMPLES / "tickets.csv", {"schema": schema}):
        assert list(row.task.reference) == schema["required"]
        assert row.task.reference["order"] in row.task.prompt


def test_accuracy_counts_whole_answers_and_a_failure_is_wrong_in_every_field():
    task, summary = Task(prompt="?", schema=SCHEMA, reference={"id": "1", "total": 2}), Summary()
    done = Result(id="t", status="done")
    summary.count(task, done.replace(reward=1, fields={"id": True, "total": True}))
    for _ in range(2):
        summary.count(task, done.replace(reward=0.5, fields={"id": True, "total": False}))
    summary.count(task, Result(id="t", status="failed"))
    assert summary.as_json()["accuracy"] == 0.25
    assert summary.as_json()["fields"]["id"] == {"accuracy": 0.75, "graded": 4}
    assert summary.as_text().splitlines()[1:4] == [
        "accuracy  25.0% of 4 graded have every field right",
        "  id      75.0% of 4",
        "  total   25.0% of 4",
    ]


def test_a_table_of_results_has_a_column_for_each_field_and_no_formula(tmp_path):
    rows = rows_of(tmp_path, "text,id\nA,7\nB,8\n")
    answer = json.dumps({"category": "billing", "id": "=1+1"})
    with results_file(tmp_path / "out.csv", rows) as write:
        write(rows[0], Result(id="a", status="done", answer=answer, fields={"id": False}))
        write(rows[1], Result(id="b", status="failed"))
    done, failed = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (done["answer.id"], done["wrong_fields"], failed["answer.id"]) == ("'=1+1", "id", "")
