import json

import pytest

from evomesh.errors import UserError
from evomesh.grading.expectation import answer_key
from evomesh.inputs.reading import read_tasks
from evomesh.task import Task
from tests.support.datasets import dataset, records


@pytest.fixture
def from_csv(tmp_path):
    def read(text, name="tasks.csv", **defaults):
        (tmp_path / name).write_text(text, "utf-8")
        return [row.task for row in read_tasks(tmp_path / name, defaults)]

    return read


@pytest.fixture
def from_jsonl(from_csv):
    return lambda *rows: from_csv("\n".join(map(json.dumps, rows)), "tasks.jsonl")


@pytest.mark.parametrize(
    "header", ["Question,Answer", "PROBLEM,target", "input,Label", "text,category"]
)
def test_usual_column_names_are_known_and_others_ignored(from_csv, header):
    assert from_csv(f"{header},notes\nWhy?,so,mine") == [Task(prompt="Why?", reference="so")]


def test_tasks_own_names_come_before_the_usual_ones(from_csv):
    assert from_csv("text,prompt,answer,reference\na,b,c,d") == [Task(prompt="b", reference="d")]


def test_category_is_no_reference_in_a_file_that_has_answers(from_jsonl):
    tasks = from_jsonl(
        {"question": "Capital?", "answer": "Paris", "category": "geography"},
        {"question": "River?", "category": "geography"},
    )
    assert [task.reference for task in tasks] == ["Paris", None]


@pytest.mark.parametrize(
    ("header", "problem"),
    [
        (
            "message,team",
            r"no column holds the prompt \(found 'message', 'team'\); pass --prompt-c",
        ),
        ("question,text", "which of the columns 'question', 'text' is the prompt"),
        ("prompt,prompt", "which of the columns 'prompt', 'prompt' is the prompt"),
        ("text,answer,label", "which of the columns 'answer', 'label' is the reference"),
    ],
)
def test_unclear_header_is_reported_once_with_the_columns_found(from_csv, header, problem):
    with pytest.raises(UserError, match=f"line 1: .*{problem}") as refusal:
        from_csv(f"{header}\na,b\nc,d\n")
    assert "\n" not in str(refusal.value)


def test_defaults_fill_only_what_a_row_leaves_blank(from_csv):
    text = "prompt,niche,choices,Max Tokens\none,own,x|y,9\ntwo,,,\nthree"
    assert from_csv(text, niche="given", choices=["a", "b"], grader=None) == [
        Task(prompt="one", niche="own", choices=("x", "y"), max_tokens=9),
        Task(prompt="two", niche="given", choices=("a", "b")),
        Task(prompt="three", niche="given", choices=("a", "b")),
    ]


@pytest.mark.parametrize(
    ("column", "cell", "value"),
    [
        ("choices", "a | b|c", ["a", "b", "c"]),
        ("choices", '["a|b", "c"]', ["a|b", "c"]),
        ("tags", '["x", "y"]', ["x", "y"]),
        ("tags", "x|y", ["x|y"]),
        ("tests", '["assert f()"]', ["assert f()"]),
        ("schema", '{"type": "object"}', {"type": "object"}),
        ("reference", '["UK", "Britain"]', ["UK", "Britain"]),
        ("reference", "[0, 1]", "[0, 1]"),
        ("reference", "[sic]", "[sic]"),
        ("reference", "null", "null"),
    ],
)
def test_cell_is_read_as_its_column_asks(from_csv, column, cell, value):
    expected = Task.model_validate({"prompt": "hi", column: value})
    assert from_csv(f"prompt\t{column}\nhi\t{cell}", "tasks.tsv") == [expected]


def test_zero_and_false_are_references(from_jsonl):
    tasks = from_jsonl({"prompt": "a", "answer": 0}, {"prompt": "b", "answer": False})
    assert [task.references for task in tasks] == [("0",), ("false",)]


def test_ids_that_cannot_be_task_ids_get_distinct_and_stable_ones(from_jsonl):
    own = ["007", 12, "Set/0", "Set.0", "任务", "x" * 200]
    rows = [{"id": one, "prompt": "hi"} for one in own]
    ids = [task.id for task in from_jsonl(*rows)]
    assert ids[:2] == ["007", "12"]
    assert ids[2].startswith("Set-0-")
    assert len(set(ids)) == len(own)
    assert ids == [task.id for task in reversed(from_jsonl(*reversed(rows)))]


def test_repeated_row_with_the_same_id_is_kept(from_csv):
    assert from_csv("id,prompt\na,hi\na,hi") == [Task(id="a", prompt="hi")] * 2


def test_check_function_is_called_on_the_entry_point(from_jsonl):
    test = "def check(candidate):\n    assert candidate(2) == 4"
    (task,) = from_jsonl({"prompt": "def double(n):", "test": test, "entry_point": "double"})
    assert task.tests == (f"{test}\n\ncheck(double)",)


def test_column_named_test_is_the_users_own_without_an_entry_point(from_csv):
    assert from_csv("prompt,test,code\nhi,yes,E42") == [Task(prompt="hi")]


def test_prompt_learns_the_tested_signature_but_not_the_solution(from_jsonl):
    (task,) = from_jsonl(
        {
            "prompt": "Halve a number.",
            "code": "def two():\n  return 2\ndef halve(n):\n  return n / two()",
            "test_imports": ["import math"],
            "test_list": ["assert math.isclose(halve(3), 1.5)"],
        }
    )
    assert task.prompt == "Halve a number.\nDefine `halve(n)`."
    assert task.tests == ("import math\nassert math.isclose(halve(3), 1.5)",)


@pytest.mark.parametrize(
    ("name", "count", "grader"),
    [
        ("banking77_test.csv", 3080, "exact"),
        ("gsm8k_test.jsonl", 300, "math"),
        ("math500_level45.jsonl", 200, "math"),
        ("humaneval.jsonl", 164, "code"),
        ("mbpp_sanitized.jsonl", 200, "code"),
    ],
)
def test_public_task_set_is_read_as_it_is(name, count, grader):
    rows = read_tasks(dataset(name), {})
    assert [answer_key(row.task).grader for row in rows] == [grader] * count


def test_worked_solution_is_graded_by_its_final_number():
    rows = read_tasks(dataset("gsm8k_test.jsonl"), {})
    finals = [record["answer"].split("#### ")[1] for record in records("gsm8k_test.jsonl")]
    read = [answer_key(row.task).references[0] for row in rows]
    assert [one.replace(",", "") for one in read] == [one.replace(",", "") for one in finals]
