import csv
import json

import pytest

from evomesh.batch.results_file import results_file
from evomesh.errors import UserError
from evomesh.inputs.reading import Row
from evomesh.task import Result, Task


def write(target, *values, answer="Paris"):
    rows = [Row(line, Task(prompt="?"), own) for line, own in enumerate(values, start=2)]
    with results_file(target, rows) as write_result:
        for row in rows:
            write_result(row, Result(id="t", status="done", answer=answer, reward=0.5))


def table(target, separator=","):
    with target.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))


def test_json_line_keeps_the_users_columns_beside_the_result(tmp_path):
    write(tmp_path / "out.jsonl", {"answer": "=mine", "input_answer": 1, "notes": [1]})
    line = json.loads((tmp_path / "out.jsonl").read_text())
    kept = {"answer": "Paris", "input_input_answer": "=mine", "input_answer": 1, "notes": [1]}
    assert line.items() >= kept.items()


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("OUT.TSV", "\t")])
def test_table_has_every_column_that_any_row_has(tmp_path, name, separator):
    (tmp_path / name).write_text("earlier\n")
    write(tmp_path / name, {"Answer": "007", "text": 'é, "b"\nc'}, {"late": ["x"]})
    first, second = table(tmp_path / name, separator)
    assert list(first)[:6] == ["line", "input_Answer", "text", "late", "answer", "reward"]
    assert list(first.values())[:6] == ["2", "007", 'é, "b"\nc', "", "Paris", "0.5"]
    assert second["late"] == '["x"]'


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =A1", "\tx", "\rx", "\n=1"])
def test_no_heading_cell_or_answer_becomes_a_formula(tmp_path, text):
    write(tmp_path / "out.csv", {text: text}, answer=text)
    (row,) = table(tmp_path / "out.csv")
    assert row[f"'{text}"] == row["answer"] == f"'{text}"


def test_negative_number_stays_a_number(tmp_path):
    write(tmp_path / "out.csv", {"change": -2}, answer="-1.5")
    (row,) = table(tmp_path / "out.csv")
    assert (row["change"], row["answer"]) == ("-2", "-1.5")


def test_workbook_is_not_overwritten_with_text(tmp_path):
    with pytest.raises(UserError, match=r"end its name in \.csv"):
        write(tmp_path / "out.xlsx", {})
    assert not (tmp_path / "out.xlsx").exists()
