import json

import pytest

from evomesh.errors import UserError
from evomesh.grading.expectation import answer_form, answer_key
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import read_tasks
from evomesh.task import Task
from evomesh_cli.inputs.choices import read_choices
from evomesh_grader.graders.builtin import grade
from tests.support.datasets import dataset


@pytest.fixture
def read(tmp_path):
    def tasks(text, name="tasks.csv", **layout):
        (tmp_path / name).write_text(text, "utf-8")
        return [row.task for row in read_tasks(tmp_path / name, {}, Layout(**layout))]

    return tasks


def test_template_joins_columns_and_leaves_braces_in_cells_alone(read):
    text = "Context,My Question,answer\nA {context}\\n.,Why?,So"
    (task,) = read(text, template=r"{{{context}}}\n{my question}")
    assert task == Task(prompt="{A {context}\\n.}\nWhy?", reference="So")


def test_template_writes_lists_as_lines(read):
    row = {"pages": [["Rome", ["Old.", " Big."]], ["Oslo", ["Cold."]]], "question": 7}
    (task,) = read(json.dumps(row), "tasks.jsonl", template="{pages} {question}")
    assert task.prompt == "Rome\nOld.\nBig.\n\nOslo\nCold. 7"


def test_column_that_the_template_shows_is_no_reference_or_instruction(read):
    text = "category,instruction,text\nfood,Sum up,Soup"
    assert read(text, template="{category} {instruction} {text}") == [
        Task(prompt="food Sum up Soup")
    ]


def test_named_columns_outrank_the_usual_ones(read):
    layout = {"prompt_column": "Body", "reference_column": "team", "ignored": ("ID",)}
    text = "id,text,answer,body,team\n1,a,b,Help,x | y"
    assert read(text, **layout, reference_separator="|") == [
        Task(prompt="Help", reference=["x", "y"])
    ]


@pytest.mark.parametrize(
    ("layout", "problem"),
    [
        ({}, r"pass --template '\{context\}\\n\\n\{question\}' if it is, or --prompt-column"),
        ({"template": "{contxt} {question}"}, "--template names 'contxt', but the columns are"),
        ({"prompt_column": "question", "reference_column": "gold"}, "--reference-column names"),
        ({"template": "{question} {answer}", "reference_column": "Answer"}, "would see the answer"),
        ({"template": "question"}, "must name a column in braces"),
        ({"template": "Read: {context}"}, r"the prompt \(column 'context'\) is blank"),
    ],
)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tasks.csv", "context,question,answer\n,Why?,So"),
        ("tasks.jsonl", '{"context": null, "question": "Why?", "answer": "So"}'),
    ],
)
def test_unclear_layout_is_refused_with_the_flag_to_mend(read, name, text, layout, problem):
    with pytest.raises(UserError, match=problem):
        read(text, name, **layout)


def test_comma_in_a_number_among_semicolons_is_not_guessed_at(read):
    text = "prompt;answer\na;1.234,5\nb;2.000\nc;1, 2"
    with pytest.raises(UserError, match=r"line 2: .*'1\.234,5' .*pass --decimal-mark"):
        read(text)
    assert [t.reference for t in read(text, decimal_mark=",")] == ["1234.5", "2000", "1, 2"]
    assert [t.reference for t in read(text, decimal_mark=".")] == ["1.234,5", "2.000", "1, 2"]


@pytest.mark.parametrize("content", ["a, b\r\nc\r\n\r\n", '[\n"a, b", "c"]'])
def test_choices_may_come_from_a_file(tmp_path, content):
    (tmp_path / "labels").write_text(content, "utf-8-sig")
    assert read_choices(str(tmp_path / "labels")) == ["a, b", "c"]


def test_choices_joined_by_commas_are_not_taken_for_one_choice():
    with pytest.raises(UserError, match=r"--choices takes 'a\|b\|c'"):
        read_choices("billing,login")


@pytest.mark.parametrize(
    ("name", "count", "grader", "layout"),
    [
        ("bbh_date_understanding.json", 100, None, Layout()),
        ("bbh_logical_deduction_five_objects.json", 100, None, Layout()),
        ("gsm8k_model_solutions.jsonl", 300, None, Layout()),
        ("hotpotqa_distractor.jsonl", 60, "f1", Layout(r"{context}\n\n{question}")),
        ("drop_dev.jsonl", 100, "f1", Layout(None, "context", "ref_text", "|")),
    ],
)
async def test_public_task_set_needs_only_flags(name, count, grader, layout):
    tasks = [row.task for row in read_tasks(dataset(name), {"grader": grader}, layout)]
    assert len(tasks) == count
    for task in tasks:
        key, form = answer_key(task), answer_form(task)
        right = await grade(f"Answer: {key.references[-1]}", key, form, task.prompt, None)
        assert right.reward == 1, task.references
