"""Prodigy's exports, Parquet's lists of labels, and cells that hold dates and numbers."""

import json

import pyarrow
import pyarrow.parquet
import pytest
from typer.testing import CliRunner

from evomesh.errors import UserError
from evomesh.grading.examples import stated_answer
from evomesh.grading.expectation import answer_form, answer_key
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import read_tasks
from evomesh_cli.main import app

OPTIONS = [{"id": 0, "text": "late"}, {"id": "broken", "text": "It is broken"}]
CLASSES = {"_type": "ClassLabel", "names": ["late", "broken", "lost"]}
FIELDS = {
    "due": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
    "sent": {"type": "string", "format": "date-time"},
    "at": {"type": "string", "format": "time"},
    "total": {"type": "number"},
    "price": {"anyOf": [{"type": "number"}, {"type": "string"}]},
    "code": {"type": "string"},
}


def taught(path, given=None, **flags):
    """Gives what `learn` would store for each row."""
    tasks = [row.task for row in read_tasks(path, given or {}, Layout(**flags))]
    keys = [answer_key(task) for task in tasks]
    return [key and stated_answer(key, answer_form(t)) for t, key in zip(tasks, keys, strict=True)]


@pytest.fixture
def prodigy(tmp_path):
    def read(rows, given=None, **flags):
        lines = (json.dumps({"text": f"Ann paid $5 to Bo {n}"} | row) for n, row in enumerate(rows))
        (tmp_path / "export.jsonl").write_text("\n".join(lines))
        return taught(tmp_path / "export.jsonl", given, **flags)

    return read


@pytest.mark.parametrize("flags", [{}, {"reference_column": "label"}, {"ignored": ("answer",)}])
def test_only_prodigys_accepted_labels_are_right(prodigy, flags):
    said = [("A", "accept"), ("B", "reject"), ("B", "ignore"), ("B", "accept")]
    rows = [{"label": label, "answer": answer, "spans": []} for label, answer in said]
    assert prodigy(rows, **flags) == ["A", None, None, "B"]
    by_field = prodigy(rows, {"schema": {"properties": {"label": {"type": "string"}}}})
    assert by_field == ['{"label": "A"}', None, None, '{"label": "B"}']


def test_prodigy_asks_about_each_label_of_a_text(prodigy):
    rows = [{"text": "x", "label": label, "answer": "accept"} for label in "AB"]
    assert prodigy(rows) == ['["A", "B"]'] * 2
    rows = [{"label": "SPAM", "answer": answer} for answer in ("accept", "reject", "ignore")]
    with pytest.raises(UserError, match=r"Prodigy.*'SPAM'.*--reference-column answer"):
        prodigy(rows)
    assert prodigy(rows, reference_column="answer") == ["accept", "reject", None]


def test_a_users_own_accept_and_reject_are_labels(prodigy):
    assert prodigy([{"answer": "accept"}, {"answer": "reject"}]) == ["accept", "reject"]


def test_prodigys_choices(prodigy):
    said = [([0], "accept"), (["broken"], "accept"), ([], "accept"), ([0, "broken"], "reject")]
    rows = [{"options": OPTIONS, "accept": ids, "answer": answer} for ids, answer in said]
    assert prodigy(rows) == ["late", "broken", None, None]
    assert prodigy(rows, {"choices": ["late", "It is broken"]})[1] == "It is broken"
    rows[-1]["answer"] = "accept"
    assert prodigy(rows) == ['["late"]', '["broken"]', "[]", '["late", "broken"]']
    with pytest.raises(UserError, match=r"Prodigy.*'late', 'broken' at once"):
        prodigy(rows, {"choices": ["late", "broken"]})


def test_prodigys_spans_fill_the_fields_of_their_names(prodigy):
    marks = [(15, 17, "PERSON"), (0, 3, "PERSON"), (9, 11, "SUM")]
    spans = [{"start": start, "end": end, "label": label} for start, end, label in marks]
    rows = [{"spans": spans, "answer": "accept"}, {"answer": "accept"}]
    rows += [{"spans": spans, "answer": "reject"}]
    rows += [{"spans": spans[2:], "answer": "accept", "_view_id": "ner"}]
    with pytest.raises(UserError, match=r"Prodigy.*--schema.*'PERSON', 'SUM'"):
        prodigy(rows)
    fields = {"person": {"type": "array"}, "sum": {"type": ["number", "null"]}}
    assert prodigy(rows, {"schema": {"properties": fields}}) == [
        '{"person": ["Ann", "Bo"], "sum": 5}',
        '{"person": [], "sum": null}',
        None,
        '{"sum": 5}',
    ]
    with pytest.raises(UserError, match=r"'person' in row 1.*array"):
        prodigy(rows, {"schema": {"properties": {"person": {"type": "string"}}}})


def parquet(folder, feature, cells):
    table = pyarrow.table({"text": ["x"] * len(cells), "label": cells})
    described = json.dumps({"info": {"features": {"label": feature}}})
    path = folder / "set.parquet"
    pyarrow.parquet.write_table(table.replace_schema_metadata({"huggingface": described}), path)
    return path


@pytest.mark.parametrize(
    "feature", [[CLASSES], *({"_type": kind, "feature": CLASSES} for kind in ("Sequence", "List"))]
)
def test_a_list_of_class_numbers_is_one_answer_of_their_names(tmp_path, feature):
    path = parquet(tmp_path, feature, [[0, 1], [2], [], None, [-1]])
    names = ['["late", "broken"]', '["lost"]', "[]", None, None]
    assert taught(path) == taught(path, {"schema": {"type": "array"}}) == names
    with pytest.raises(UserError, match=r"row 1: the column 'label' gives 'late', 'broken'"):
        taught(path, {"choices": CLASSES["names"]})


def test_class_numbers_for_each_word_and_inside_objects(tmp_path):
    assert taught(parquet(tmp_path, [CLASSES], [[1, 0, 1]])) == ['["broken", "late", "broken"]']
    nested = {"_type": "Sequence", "feature": {"kind": CLASSES, "n": {"_type": "Value"}}}
    path = parquet(tmp_path, nested, [{"kind": [2], "n": [2]}])
    assert taught(path) == ['{"kind": ["lost"], "n": [2]}']


def cell_read(folder, field, cell, **flags):
    (folder / "cells.csv").write_text(f'text,{field}\nx,"{cell}"\n', "utf-8")
    [answer] = taught(folder / "cells.csv", {"schema": {"properties": FIELDS}}, **flags)
    return json.loads(answer)[field]


@pytest.mark.parametrize(
    ("field", "cell", "flags", "value"),
    [
        ("due", "14/03/2024", {}, "2024-03-14"),
        ("due", "45365", {}, "2024-03-14"),
        ("due", "03/04/2024", {"date_order": "dmy"}, "2024-04-03"),
        ("due", "3/4/24", {"date_order": "mdy"}, "2024-03-04"),
        ("sent", "45365.75", {}, "2024-03-14T18:00:00"),
        ("sent", "14.03.2024 9:30", {}, "2024-03-14T09:30:00"),
        ("at", "0.5", {}, "12:00:00"),
        ("code", "45365", {}, "45365"),
        ("total", "15,000", {"decimal_mark": "."}, 15000),
        ("total", "1,249.5", {"decimal_mark": "."}, 1249.5),
        ("total", "1,24,950", {"decimal_mark": "."}, 124950),
        ("total", "1'249.50", {}, 1249.5),
        ("total", "\N{MINUS SIGN}5.5", {}, -5.5),
        ("total", "€\N{EN DASH}1.234", {"decimal_mark": ","}, -1234),
        ("total", "($1,200.00)", {"accounting": True}, -1200),
        ("price", "1,249.50", {"decimal_mark": "."}, "1249.50"),
        ("price", "1.249,50", {"decimal_mark": ","}, "1249.50"),
    ],
)
def test_a_cell_is_read_as_its_field_means_it(tmp_path, field, cell, flags, value):
    assert cell_read(tmp_path, field, cell, **flags) == value


@pytest.mark.parametrize(
    ("field", "cell", "flags", "advice"),
    [
        ("due", "03/04/2024", {}, "'03/04/2024' is ambiguous; pass --date-order"),
        ("due", "14-Mar-24", {}, "--date-order"),
        ("due", "14/03/2024", {"date_order": "mdy"}, "'14/03/2024' is not mdy"),
        ("due", "2024", {}, "due"),
        ("total", "15,000", {}, "--decimal-mark"),
        ("price", "(40.25)", {}, "--accounting"),
        ("total", "1,5", {"decimal_mark": "."}, "total"),
    ],
)
def test_a_cell_is_never_guessed(tmp_path, field, cell, flags, advice):
    with pytest.raises(UserError, match=f"line 2: .*{advice}"):
        cell_read(tmp_path, field, cell, **flags)


def test_the_reference_column_is_read_by_the_schema_too(tmp_path):
    path = tmp_path / "cells.csv"
    path.write_text('text,answer\nx,"15,000"\n')
    assert taught(path, {"schema": FIELDS["total"]}, decimal_mark=".") == ["15000"]
    path.write_text("text,answer\nx,45365\n")
    assert taught(path, {"schema": FIELDS["sent"]}) == ['"2024-03-14T00:00:00"']
    path.write_text('text,answer\nx,"{""due"": ""3/4/2024""}"\n')
    schema = {"properties": FIELDS}
    assert taught(path, {"schema": schema}, date_order="dmy") == ['{"due": "2024-04-03"}']


def test_learn_names_the_row_and_the_fields_that_are_blank(tmp_path):
    (tmp_path / "a.csv").write_text("text,code,total,to.name,to.city\nx,A,1,Al,Oslo\ny,B,,,Oslo\n")
    to = {"properties": {"name": {}, "city": {}}, "required": ["name"]}
    schema = {"properties": FIELDS | {"to": to}, "required": ["code", "total"]}
    (file := tmp_path / "schema.json").write_text(json.dumps(schema))
    with pytest.raises(UserError, match=r"a.csv, line 3: .* no value for 'to.name', 'total'\."):
        CliRunner().invoke(
            app, ["learn", str(tmp_path / "a.csv"), "--schema", str(file)], catch_exceptions=False
        )
