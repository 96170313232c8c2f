import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evomesh.errors import UserError
from evomesh.inputs.formats.csv_text import csv_records
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import read_tasks
from evomesh.task import Task
from evomesh.validation import MAX_BODY_BYTES

CLEAN = 'prompt,reference\n"Où est le café, s\u2019il vous plaît ?",007\n"Say ""é""\nnow; go",NA\n'
TASKS = [
    Task(prompt="Où est le café, s\u2019il vous plaît ?", reference="007"),
    Task(prompt='Say "é"\nnow; go', reference="NA"),
]


def read(tmp_path, content, name="tasks.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_tasks(path, {})


def separated(separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("prompt,reference", ' Prompt , "REFERENCE"'),
        CLEAN.replace("reference", "reference,,"),
        f"\n{CLEAN},\n \n\n",
        CLEAN.rstrip(),
        f"```csv\n{CLEAN}```\n",
        f"Spring quiz, part one\n{CLEAN}",
        f'"Spring" quiz;\nBy:;us\n;\n{separated(";")}',
        f"sep=;\n{separated(';')}",
        f"{CLEAN}prompt,reference\n",
        *map(separated, ";\t|"),
    ],
)
def test_table_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    assert [row.task for row in read(tmp_path, text.encode(encoding))] == TASKS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_jsonl_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = "\r\n\r\n".join(task.model_dump_json() for task in TASKS)
    rows = read(tmp_path, text.encode(encoding), "TASKS.JSONL")
    assert [(row.line, row.task) for row in rows] == [(1, TASKS[0]), (3, TASKS[1])]


@pytest.mark.parametrize("name", ["tasks.json", "tasks.jsonl"])
def test_json_reads_the_same_as_a_list_inside_an_object_or_as_lines(tmp_path, name):
    items = [task.model_dump(exclude_defaults=True) for task in TASKS]
    wrapped = json.dumps({"version": 1, "tags": ["quiz"], "examples": items}, indent=2)
    for text in (json.dumps(items), wrapped, "\n".join(map(json.dumps, items))):
        assert [row.task for row in read(tmp_path, text, name)] == TASKS


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('[\n{"prompt": "a"},\n]', "not valid JSON .*line 3"),
        ('[{"prompt": "a"}, "b"]', "item 2: a task must be a JSON object"),
        ('{"train": [{}], "test": [{}]}', "pass --sheet .*'train', 'test'"),
    ],
)
def test_bad_json_is_refused_with_its_cause(tmp_path, text, problem):
    with pytest.raises(UserError, match=problem):
        read(tmp_path, text, "tasks.json")


def test_columns_with_no_name_or_anothers_are_kept(tmp_path):
    (row,) = read(tmp_path, ",prompt,note,note,\n0,Hi,a,b,\n")
    assert row.values == {"column_1": "0", "prompt": "Hi", "note": "a", "note_4": "b"}


@pytest.mark.parametrize(
    ("text", "encoding", "guessed"),
    [(CLEAN, "cp1252", True), (CLEAN, "utf-16", False), ("prompt\nplain", "ascii", False)],
)
def test_only_a_guessed_code_page_is_announced(tmp_path, capsys, text, encoding, guessed):
    read(tmp_path, text.encode(encoding))
    assert ("save it as UTF-8" in capsys.readouterr().err) == guessed


def test_accent_late_in_a_long_file_is_read(tmp_path):
    text = "prompt\n" + f"{'plain words ' * 100}\n" * 300 + "café crème\n"
    assert read(tmp_path, text)[-1].task.prompt == "café crème"


def test_unicode_line_separator_does_not_end_a_row(tmp_path):
    (row,) = read(tmp_path, '{"prompt": "one\u2028two"}', "tasks.jsonl")
    assert row.task.prompt == "one\u2028two"


def test_row_has_the_line_on_which_it_starts(tmp_path):
    rows = read(tmp_path, 'prompt,answer\n"one\n\ntwo",a\n\nthree,b\n')
    assert [row.line for row in rows] == [2, 6]


def test_single_column_keeps_its_commas(tmp_path):
    rows = read(tmp_path, 'prompt\nWell, why; how?\n"So, what?"\n')
    assert [row.task.prompt for row in rows] == ["Well, why; how?", "So, what?"]


def test_long_cell_within_the_task_limit_is_read(tmp_path):
    assert len(read(tmp_path, f"prompt\n{'x' * 200_000}")[0].task.prompt) == 200_000


@given(st.lists(st.text('ab ,;|\t"\n').map(str.strip).filter(bool)), st.sampled_from(",;\t|"))
def test_any_prompt_that_a_csv_writer_wrote_is_read_back(prompts, separator):
    text = io.StringIO(newline=None)
    rows = [("prompt", "note"), *((prompt, "x") for prompt in prompts)]
    csv.writer(text, delimiter=separator).writerows(rows)
    records = csv_records(text.getvalue().splitlines(keepends=True), Layout())
    assert [record.values["prompt"] for record in records] == prompts


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ('prompt,answer\nfine,a\n"open,b\nlost,c\n', "line 3: a quote in this row is not closed"),
        ('prompt,answer\n"open,b\nlost,c\n"x, y",d\n', "line 2: a quote in this row is not closed"),
        ("prompt,answer\nWell, why?,a\n", "line 2: the row has 3 cells but the header has 2"),
        ("Text,answer\n ,a\n", r"line 2: the prompt \(column 'Text'\) is blank"),
        ("prompt,grader\nhi,lenient\n", "line 2: grader: "),
        ("prompt,choices\nhi,['a\n", "line 2: choices: the cell is not valid JSON"),
        ("prompt,choices,answer\nhi,a|b,z\n", "line 2: reference: 'z' is not one of the choices"),
        ("id,prompt\na,one\na,two\n", "line 3: line 2 has the same id but a different task"),
        ("body,kind\nHelp,bug\nWhy?,question\nHi,x\n", "line 1: no column .*'body', 'kind'"),
        ("Tickets\nbody;kind\nHelp;bug\n", "line 2: no column .*'body', 'kind'"),
        ("", "holds no tasks"),
        ("prompt,answer\n,\n", "holds no tasks"),
        (b"PK\x03\x04\xff" + bytes(200), "is not text"),
    ],
)
def test_bad_table_is_refused_with_its_cause(tmp_path, content, problem):
    with pytest.raises(UserError, match=rf"tasks\.csv,? {problem}"):
        read(tmp_path, content)


def test_rows_between_two_stray_quotes_draw_a_warning(tmp_path, capsys):
    read(tmp_path, 'prompt,answer\n"Hi,\nwell, hello",a\n"open,b\nlost,c\na pipe of 6",d\n')
    (warning,) = capsys.readouterr().err.splitlines()
    assert "lines 4 to 6 are read as one task" in warning


@pytest.mark.parametrize(
    ("line", "problem"),
    [('{"prompt": "a",}', "not valid JSON: .* at column 16"), ('["a"]', "must be a JSON object")],
)
def test_bad_jsonl_row_is_refused_with_its_cause(tmp_path, line, problem):
    with pytest.raises(UserError, match=f"line 2: .*{problem}"):
        read(tmp_path, f'{{"prompt": "fine"}}\n{line}\n', "tasks.jsonl")


@pytest.mark.parametrize("name", ["tasks.csv", "tasks.jsonl"])
def test_huge_line_is_named_but_not_repeated(tmp_path, name):
    with pytest.raises(UserError, match="line 1: the task is larger") as refusal:
        read(tmp_path, "x" * (MAX_BODY_BYTES + 1), name)
    assert len(str(refusal.value)) < 500


def test_first_bad_rows_are_named_in_order_and_the_rest_counted(tmp_path):
    lines = [json.dumps({"prompt": "fine"}), *['{"prompt": ""}', "{"] * 4]
    with pytest.raises(UserError) as refusal:
        read(tmp_path, "\n".join(lines), "tasks.jsonl")
    *named, rest = str(refusal.value).splitlines()
    assert [line.split(", line ")[1][0] for line in named] == list("23456")
    assert "3 more bad rows" in rest


def test_unreadable_path_is_refused_with_its_cause(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        read_tasks(tmp_path / "absent.csv", {})
    with pytest.raises(UserError, match="holds no tasks"):
        read_tasks(tmp_path, {})
    with pytest.raises(UserError, match=r"save it as \.jsonl"):
        read(tmp_path, CLEAN, "tasks.doc")
