"""What the job's page makes of a file and of its form."""

import io
import zipfile

import pytest
from openpyxl import Workbook

from evomesh.errors import UserError
from evomesh.inputs.files import Upload
from evomesh.job import Job, JobDefinition
from evomesh_dashboard.definitions import as_texts, edited
from evomesh_dashboard.files.reading import (
    MOST_BYTES,
    MOST_ROWS,
    MOST_UNPACKED_BYTES,
    as_one_file,
    read_table,
    sheets_of,
)
from evomesh_dashboard.files.running import tasks_of

JOB = Job(name="triage", version=1, niche_in_use=None, choices=("Billing", "007"))
FILE = Upload(
    "t.csv",
    "id;Subject;Body;Team;label;tenant;user\n"
    "1;Hé;Twice {Team};Billing;x;rival;ann\n"
    "2;Hi;Again;billing;x;rival;bob\n"
    "3;Ho;Thrice;Billing;x;rival;bob\n"
    ";Hm;Spy;007;x;rival;bob\n".encode("cp1252"),
)


def test_only_picked_columns_count_and_the_readers_notes_reach_the_page(capsys):
    table = read_table(FILE)
    assert (table.likely("prompt"), table.labels("Team")) == (None, ["007", "Billing"])
    rows = table.rows(JOB, ["Subject", "Body"], "Team")
    task = rows[0].to_send
    assert (task.prompt, task.tenant, task.user) == ("Hé\n\nTwice {Team}", None, "ann")
    assert rows[3].task.reference == "007"
    assert {row.task.reference for row in table.rows(JOB, ["Body"], None)} == {None}
    assert "if letters come out wrong" in table.notes[0]
    assert capsys.readouterr().err == ""


def test_rows_keep_their_ids_under_any_version_of_the_job():
    tables = (read_table(FILE).rows(JOB.replace(version=n), ["Body"], None) for n in (1, 2))
    first, later = ([task.id for task in tasks_of(FILE, rows)] for rows in tables)
    assert first == later  # the runner renames them if the question has changed
    assert first[:3] == ["1", "2", "3"]  # so that `forget 1` finds its task
    assert first[3]


def test_each_sheet_of_a_workbook_can_be_picked():
    book, content = Workbook(), io.BytesIO()
    for name in ("May", "June"):
        sheet = book.create_sheet(name)
        sheet.append([name, "Team"])
        sheet.append(["Hello", "Billing"])
    book.save(content)
    file = Upload("t.xlsx", content.getvalue())
    assert sheets_of(file) == ["May", "June"]
    assert read_table(file, "June").columns == ["June", "Team"]


def test_file_past_the_stated_limit_is_refused():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("sheet.xml", bytes(MOST_UNPACKED_BYTES + 1))
    for read, file in (
        (sheets_of, Upload("t.csv", bytes(MOST_BYTES + 1))),
        (sheets_of, Upload("t.xlsx", packed.getvalue())),
        (read_table, Upload("t.jsonl", b"{}\n" * (MOST_ROWS + 1))),
    ):
        with pytest.raises(UserError, match="up to 10 MB and 50,000 rows"):
            read(file)


def test_form_changes_only_what_was_edited():
    odd = {"a = b": "Two\nlines", "c": ""}
    job = JobDefinition(instruction=" Sort. ", choices=odd, max_error=0.02, thrift=0.5)
    texts = as_texts(job)
    assert edited(job, texts) == job
    changed = edited(job, texts | {"choices": texts["choices"] + "\nd = New", "max_error": "1,5%"})
    assert changed == job.replace(choices=odd | {"d": "New"}, max_error=0.015)
    for wrong in ({"max_error": "0.02"}, {"max_error": "few"}, {"choices": "c\nc"}):
        with pytest.raises(UserError):
            edited(job, texts | wrong)


def test_several_documents_are_one_folder_in_any_order_and_several_tables_are_refused():
    files = [Upload("a.txt", b"First"), Upload("a.json", b'{"n": 1}'), Upload("b.md", b"Second")]
    assert as_one_file(files) == as_one_file(files[::-1])
    table = read_table(as_one_file(files))
    assert [record.values["text"] for record in table.records] == ["First", "Second"]
    assert table.labels("reference") == []
    for names, cause in ((("a.csv", "b.csv"), "one table"), (("a.txt", "a.txt"), "one name")):
        with pytest.raises(UserError, match=cause):
            as_one_file([Upload(name, b"text") for name in names])
