"""A folder of PDF and text files is a file of tasks."""

import io
import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from evomesh.batch.examples import examples_in
from evomesh.batch.names import batch_name
from evomesh.errors import UserError
from evomesh.inputs.files import Upload
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import read_tasks
from evomesh.job import Job
from evomesh_dashboard.files.reading import read_table
from tests.support.invoices import invoice, invoice_schema, write_pdf


def test_each_document_is_a_task_with_the_reference_beside_it(tmp_path):
    (tmp_path / "old").mkdir()
    write_pdf(tmp_path / "a.PDF", "Invoice INV-7", "Part 0x")
    (tmp_path / "a.json").write_text(json.dumps(invoice(1)))
    (tmp_path / "old" / "b.txt").write_text("Invoice, number\n8, 9\n")
    for other in (".DS_Store", "results.csv"):
        (tmp_path / other).write_text("x")
    rows = read_tasks(tmp_path, {"schema": invoice_schema()}, refuse=pytest.fail)
    assert [(row.values["file"], row.task.prompt, row.task.reference) for row in rows] == [
        ("a.PDF", "Invoice INV-7\n\nPart 0x", invoice(1)),
        ("old/b.txt", "Invoice, number\n8, 9", None),
    ]
    assert examples_in(tmp_path, rows) == [rows[0].task]
    with pytest.raises(UserError, match=r"in NAME\.json"):
        examples_in(tmp_path, rows[1:])
    [alone] = read_tasks(tmp_path / "a.PDF", {}, Layout(template="{file}: {text}"))
    assert alone.task.prompt.startswith("a.PDF: Invoice")
    before = batch_name(tmp_path, None)
    (tmp_path / "a.json").write_text(json.dumps(invoice(2)))
    assert batch_name(tmp_path, None) != before


def test_a_schemas_fields_may_be_named_file_and_text(tmp_path):
    (tmp_path / "a.txt").write_text("Hello")
    [row] = read_tasks(tmp_path, {"schema": {"properties": {"file": {}, "text": {}}}})
    assert (row.task.prompt, row.task.reference) == ("Hello", None)


def test_a_bad_file_is_refused_by_name_and_the_rest_go_on(tmp_path):
    write_pdf(tmp_path / "good.pdf", "Fine")
    write_pdf(tmp_path / "scan.pdf", "")
    write_pdf(tmp_path / "book.pdf", *["Page"] * 201)
    write_pdf(tmp_path / "locked.pdf", "Secret", password="x")
    texts = {"torn.pdf": "%PDF-1.4 oops", "photo.png": "x", "long.txt": "word " * 60_000}
    texts |= {"typo.txt": "Fine", "typo.json": "{", "huge.txt": "x" * 20_000_001}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    refused = []
    assert [row.task.prompt for row in read_tasks(tmp_path, {}, refuse=refused.append)] == ["Fine"]
    causes = {
        "book.pdf": "200 pages",
        "huge.txt": "20 MB",
        "locked.pdf": "password",
        "long.txt": "256 KiB",
        "photo.png": "no images",
        "scan.pdf": "OCR",
        "torn.pdf": "no readable PDF",
        "typo.txt": "typo.json is not valid JSON",
    }
    for told, (name, cause) in zip(refused, causes.items(), strict=True):
        assert f"{name} is refused" in told
        assert cause in told


def test_the_page_takes_a_pdf_or_a_zipped_folder(tmp_path):
    (folder := tmp_path / "inbox").mkdir()
    write_pdf(folder / "a.pdf", "Invoice INV-7")
    write_pdf(folder / "scan.pdf", "")
    (folder / "a.json").write_text(json.dumps(invoice(1)))
    (folder / "b.txt").write_text("Invoice 8")
    packed = Path(shutil.make_archive(str(folder), "zip", tmp_path, "inbox")).read_bytes()
    table, job = (
        read_table(Upload("inbox.zip", packed)),
        Job(name="bills", schema=invoice_schema(), version=1, niche_in_use="bills"),
    )
    assert table.notes == ["inbox/scan.pdf is refused: it holds no text; a scan needs OCR first."]
    rows = table.rows(job, [table.likely("prompt")], table.likely("reference"))
    assert [(row.task.prompt, row.task.reference) for row in rows] == [
        ("Invoice INV-7", invoice(1)),
        ("Invoice 8", None),
    ]
    assert len(read_table(Upload("a.pdf", (folder / "a.pdf").read_bytes())).records) == 1
    for name, problem in (("x.pdf", "x.pdf is refused"), ("x.zip", "Cannot unpack x.zip")):
        with pytest.raises(UserError, match=problem):
            read_table(Upload(name, b"torn"))


def test_an_uploaded_files_name_is_no_reference_for_a_field_named_id():
    with ZipFile(packed := io.BytesIO(), "w") as folder:  # as tar names them
        folder.writestr("./a.txt", "Invoice 7")
        folder.writestr("./b.txt", "Invoice 8")
        folder.writestr("./b.json", '{"id": "8"}')
    schema = {"properties": {"id": {}, "file": {}, "text": {}}}
    job = Job(name="bills", schema=schema, version=1, niche_in_use="bills")
    table = read_table(Upload("inbox.zip", packed.getvalue()))
    for label, references in ((None, [None, None]), ("reference", [None, {"id": "8"}])):
        tasks = [row.task for row in table.rows(job, ["text"], label)]
        assert [task.reference for task in tasks] == references
        assert [task.id[0] for task in tasks] == ["a", "b"]
