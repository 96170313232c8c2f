"""From the options of a command to its arguments."""

import tomllib

import pytest
from openpyxl import Workbook
from typer.testing import CliRunner

from evomesh.errors import UserError
from evomesh.inputs.layout import Layout
from evomesh.task import Feedback
from evomesh_cli.commands import compare, feedback, run
from evomesh_cli.main import app
from tests.support.manual import ROOT


def arguments_of(monkeypatch, module, step, *words):
    """Runs a command up to this step, and gives what the step was called with."""

    def stop(*given):
        raise UserError(given)

    monkeypatch.setattr(module, step, stop)
    with pytest.raises(UserError) as stopped:
        CliRunner().invoke(app, words, catch_exceptions=False)
    return stopped.value.args[0]


@pytest.mark.parametrize(("module", "command"), [(run, "run"), (compare, "compare")])
def test_options_become_defaults_and_a_layout(monkeypatch, tmp_path, module, command):
    (schema := tmp_path / "schema.json").write_text('{"type": "object"}')
    words = (
        "t.csv",
        "--schema",
        str(schema),
        "--max-tokens",
        "9",
        "--ignore",
        "id",
        "--sheet",
        "B",
    )
    _, defaults, layout, *_ = arguments_of(monkeypatch, module, "read_tasks", command, *words)
    assert defaults == {"max_tokens": 9, "schema": {"type": "object"}}
    assert layout == Layout(ignored=("id",), sheet="B")


def test_options_become_the_fields_of_an_asked_task(monkeypatch):
    words = ("Which?", "--choices", "a|b", "--reference", "a")
    [fields] = arguments_of(monkeypatch, run, "parse_task", "ask", *words)
    assert fields == {"prompt": "Which?", "reference": "a", "choices": ["a", "b"]}


def test_feedback_reads_the_sheet_that_is_named(monkeypatch, tmp_path):
    book, files = Workbook(), []
    for day in ("Monday", "Tuesday"):
        sheet = book.create_sheet(day)
        sheet.append(["id", "reward"])
        sheet.append([day, 1])
    book.save(path := tmp_path / "week.xlsx")
    monkeypatch.setattr(feedback, "from_file", lambda _, file, *__, **___: files.append(file))
    words = ["feedback", "--file", str(path), "--sheet", "Tuesday"]
    CliRunner().invoke(app, words, catch_exceptions=False)
    assert [file.rows for file in files] == [{2: Feedback(id="Tuesday", reward=1)}]


@pytest.mark.parametrize(
    "option",
    [
        "--reference-column=a",
        "--ignore=a",
        "--sheet=a",
        "--decimal-mark=,",
        "--encoding=a",
        "--skip-bad",
    ],
)
def test_feedback_on_one_task_refuses_the_options_of_a_file(monkeypatch, option):
    monkeypatch.delattr(feedback, "for_task")
    with pytest.raises(UserError, match="need --file"):
        CliRunner().invoke(app, ["feedback", "t1", "--reward=1", option], catch_exceptions=False)


def test_version_is_the_projects():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    shown = CliRunner().invoke(app, ["--version"])
    assert (shown.exit_code, shown.output) == (0, f"evomesh {version}\n")
