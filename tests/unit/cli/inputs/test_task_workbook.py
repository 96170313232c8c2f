from datetime import date

import pytest
from openpyxl import Workbook

from evomesh.errors import UserError
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import read_tasks

HEADER = ["Question", "Answer"]


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


@pytest.fixture
def read(tmp_path):
    def pairs(book, **layout):
        book.save(tmp_path / "tasks.xlsx")
        rows = read_tasks(tmp_path / "tasks.xlsx", {}, Layout(**layout))
        return [(row.task.prompt, row.task.reference) for row in rows]

    return pairs


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        ("007", "@", "007"),
        (7, "000", "007"),
        ("NA", "General", "NA"),
        (42.0, "General", "42"),
        (0.1 + 0.2, "General", "0.3"),
        (0.07, "0%", "7%"),
        (True, "General", "TRUE"),
        (date(2024, 2, 1), "dd/mm/yyyy", "2024-02-01"),
    ],
)
def test_cell_is_read_as_text(read, value, number_format, text):
    book = workbook(tasks=[HEADER, ["Why?", value]])
    book["tasks"]["B2"].number_format = number_format
    assert read(book) == [("Why?", text)]


def test_table_is_found_behind_notes_and_below_a_title(read):
    rows = [["Spring quiz"], [], [None, *HEADER], [], [None, "Why?", "So"]]
    assert read(workbook(notes=[["Made by", "us"]], tasks=rows)) == [("Why?", "So")]


def test_label_merged_over_rows_belongs_to_each(read):
    book = workbook(tasks=[HEADER, ["One?", "yes"], ["Two?"]])
    book["tasks"].merge_cells("B2:B3")
    assert read(book) == [("One?", "yes"), ("Two?", "yes")]


def test_two_sheets_of_tasks_need_one_named_or_the_other_hidden(read):
    book = workbook(May=[HEADER, ["May?", "a"]], June=[HEADER, ["June?", "b"]])
    with pytest.raises(UserError, match=r"pass --sheet .*'May', 'June'"):
        read(book)
    assert read(book, sheet="june") == [("June?", "b")]
    book["June"].sheet_state = "hidden"
    assert read(book) == [("May?", "a")]


def test_formula_without_a_value_is_refused_only_where_a_task_needs_it(read):
    assert read(workbook(tasks=[[*HEADER, "notes"], ["Why?", "So", "=1+1"]])) == [("Why?", "So")]
    with pytest.raises(UserError, match="row 2: the formula in B2 has no value"):
        read(workbook(tasks=[HEADER, ["Why?", "=1+1"]]))


@pytest.mark.parametrize(
    ("top", "merged"),
    [
        ([["Input", None, "Output"], ["question", "note", "answer"]], ["A1:B1"]),
        ([["question", "Review", "answer"], [None, "by"]], ["A1:A2", "C1:C2"]),
        ([["question", "Review", "answer"], [None, "by", "(text)"]], ["A1:A2"]),
        ([["question", "Expected"], [None, "unit", "answer"]], ["A1:A2", "B1:C1"]),
    ],
)
def test_header_of_two_rows_is_one_header(read, top, merged):
    book = workbook(tasks=[*top, ["Why?", "x", "So"]])
    for cells in merged:
        book["tasks"].merge_cells(cells)
    assert read(book) == [("Why?", "So")]


def test_pasted_error_is_refused_only_where_a_task_needs_it(read):
    assert read(workbook(tasks=[[*HEADER, "notes"], ["Why?", "So", "#N/A"]])) == [("Why?", "So")]
    with pytest.raises(UserError, match="row 2: the cell B2 holds the error #DIV/0!"):
        read(workbook(tasks=[HEADER, ["Why?", "#DIV/0!"]]))


def test_decimal_comma_leaves_a_workbooks_own_numbers_alone(read):
    book = workbook(tasks=[HEADER, ["a", 1.125], ["b", "3,5"]])
    assert read(book, decimal_mark=",") == [("a", "1.125"), ("b", "3.5")]


def test_file_that_is_no_workbook_is_refused(tmp_path):
    (tmp_path / "tasks.xlsx").write_text("question,answer\n")
    with pytest.raises(UserError, match="no Excel workbook"):
        read_tasks(tmp_path / "tasks.xlsx", {})
