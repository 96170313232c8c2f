"""Files that other tools write, and numbers as spreadsheets write them."""

import datetime
import json

import pyarrow
import pyarrow.parquet
import pytest

from evomesh.errors import UserError
from evomesh.grading.expectation import answer_key
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import read_tasks
from evomesh.task import Task
from evomesh_cli.inputs.feedback_file import read_feedback

SYSTEM = {"role": "system", "content": "Route it."}
ASKED = {"role": "user", "content": "Late parcel"}
REPLY = {"role": "assistant", "content": "shipping"}
UNGRADED = Task(prompt="Late parcel", instruction="Route it.")
GRADED = UNGRADED.replace(reference="shipping")
LABELS = {"type": "array", "uniqueItems": True}


@pytest.fixture
def read(tmp_path):
    def tasks(content, kind="jsonl", defaults=None, **flags):
        path = tmp_path / f"tasks.{kind}"
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return [row.task for row in read_tasks(path, defaults or {}, Layout(**flags))]

    return tasks


@pytest.mark.parametrize("cell", ["\x1b[31mERROR\x1b[0m", "\x1b[1mé\x1b(B\x1b[m", "50%\b\b\b99%\a"])
@pytest.mark.parametrize("rows", [1, 300])
def test_control_codes_in_cells_are_text(read, cell, rows):
    tasks = read("text,label\n" + f"{cell},bug\n" * rows, "csv")
    assert tasks == [Task(prompt=cell, reference="bug")] * rows


@pytest.mark.parametrize(
    ("cell", "mark"), [("0,5", ","), ("0,5", None), ("0.5", ","), ("50%", None), ("50,0 %", ",")]
)
def test_reward_is_read_as_a_spreadsheet_writes_it(tmp_path, cell, mark):
    (path := tmp_path / "feedback.csv").write_text(f"id;reward\na;{cell}\n")
    assert read_feedback(path, Layout(decimal_mark=mark)).rows[2].reward == 0.5


@pytest.mark.parametrize(
    ("cell", "mark", "number"),
    [
        ("(40)", ".", "-40"),
        ("40-", ".", "-40"),
        ("$(1,234.50)", ".", "-$1,234.50"),
        ("(1.234,5)", ",", "-1234.5"),
        ("40,5- €", ",", "-40.5 €"),
        ("€ 3,50", ",", "€3.50"),
        ("1,5E-03", ",", "1.5E-03"),
    ],
)
def test_flags_make_a_plain_number_of_a_reference(read, cell, mark, number):
    (task,) = read(f"question;answer\nNet?;{cell}", "csv", accounting=True, decimal_mark=mark)
    assert task.reference == number


@pytest.mark.parametrize("row", ["question,answer\nNet?,(40)", "question;answer\nNet?;(40,5)"])
def test_bracketed_number_needs_the_flag(read, row):
    with pytest.raises(UserError, match=r"line 2: .*--accounting"):
        read(row, "csv")


def test_decimal_mark_changes_numbers_but_not_choices(read):
    text, choices = "text;label;max_tokens\nDose?;0,5;1.000", {"choices": ["0,5", "1,5"]}
    (task,) = read(text, "csv", choices, decimal_mark=",")
    assert (task.reference, task.max_tokens) == ("0,5", 1000)


@pytest.mark.parametrize(
    ("row", "task"),
    [
        ({"messages": [SYSTEM, ASKED, REPLY]}, GRADED),
        ({"messages": [SYSTEM, ASKED]}, UNGRADED),
        ({"messages": [SYSTEM, ASKED], "label": "shipping"}, GRADED),
        ({"messages": [SYSTEM, ASKED, REPLY | {"weight": 0}]}, UNGRADED),
        (
            {"messages": [SYSTEM, ASKED, REPLY, ASKED, REPLY]},
            Task(**GRADED.model_dump() | {"earlier_turns": [ASKED, REPLY]}),
        ),
        ({"input": {"messages": [SYSTEM, ASKED]}, "preferred_output": [REPLY]}, GRADED),
        ({"input": [SYSTEM, ASKED], "ideal": "shipping"}, GRADED),
        ({"prompt": [SYSTEM, ASKED], "completion": [REPLY]}, GRADED),
        ({"prompt": "Late parcel", "completion": "shipping"}, GRADED.replace(instruction=None)),
        ({"prompt": "Mine", "messages": [ASKED, REPLY]}, Task(prompt="Mine")),
        (
            {
                "system": "Route it.",
                "conversations": [
                    {"from": "human", "value": "Late parcel"},
                    {"from": "gpt", "value": "shipping"},
                ],
            },
            GRADED,
        ),
        (
            {
                "custom_id": "r-1",
                "url": "/v1/chat/completions",
                "body": {
                    "model": "gpt-4o",
                    "messages": [SYSTEM, ASKED],
                    "max_tokens": 9,
                    "response_format": {"type": "json_object"},
                },
            },
            UNGRADED.replace(id="r-1", max_tokens=9, json_schema={"type": "object"}),
        ),
        (
            {
                "custom_id": "r-1",
                "url": "/v1/responses",
                "body": {"instructions": "Route it.", "input": "Late parcel"},
            },
            UNGRADED.replace(id="r-1"),
        ),
        (
            {"custom_id": "r-1", "params": {"system": "Route it.", "messages": [ASKED]}},
            UNGRADED.replace(id="r-1"),
        ),
    ],
)
def test_conversation_is_read_with_no_flags(read, row, task):
    assert read(row) == [task]


def test_last_turn_that_calls_a_tool_is_the_reference(read):
    call = {"id": "1", "type": "function", "function": {"name": "track", "arguments": '{"n": 7}'}}
    row = {
        "messages": [ASKED, {"role": "assistant", "tool_calls": [call]}],
        "tools": [{"type": "function", "function": {"name": "track"}}],
    }
    (reference,) = answer_key(read(row)[0]).references
    assert json.loads(reference) == {"tool_calls": [{"name": "track", "arguments": {"n": 7}}]}


def test_no_flag_puts_a_conversations_answer_into_the_prompt(read):
    row = {"messages": [SYSTEM, ASKED, REPLY]}
    assert read(row, prompt_column="messages") == [GRADED]
    cell = json.dumps(row["messages"]).replace('"', '""')
    assert read(f'messages\n"{cell}"', "csv", prompt_column="messages") == [GRADED]
    with pytest.raises(UserError, match="would put the answer"):
        read(row, template="{messages}")


def annotation(*labels, name="team", **marks):
    result = {"from_name": name, "to_name": "text", "value": {"choices": labels}}
    return {"result": [result], **marks}


def exported(*annotations, **data):
    predictions = [annotation("login")]
    data = data or {"text": "Late parcel"}
    return [{"id": 7, "data": data, "annotations": annotations, "predictions": predictions}]


@pytest.mark.parametrize(
    ("export", "reference"),
    [
        (exported(annotation("shipping")), "shipping"),
        (exported(annotation("shipping"), ticket="Late parcel", year=2020), "shipping"),
        (exported(annotation("billing", was_cancelled=True), annotation("shipping")), "shipping"),
        (exported(*map(annotation, ["billing", "shipping", "shipping"])), "shipping"),
        (exported(annotation("billing"), annotation("shipping", ground_truth=True)), "shipping"),
        (exported(annotation("billing"), annotation("shipping")), None),
        (exported(), None),
    ],
)
def test_label_studio_export_is_read_with_no_flags(read, export, reference):
    assert read(export, "json") == [Task(id="7", prompt="Late parcel", reference=reference)]


def test_several_labels_or_controls_are_not_taken_for_one_answer(read):
    both = exported(annotation("late", "broken"))
    with pytest.raises(UserError, match="--schema of an array"):
        read(both, "json")
    assert read(both, "json", {"schema": LABELS})[0].reference == ["broken", "late"]
    two = exported({"result": annotation("a")["result"] + annotation("b", name="tone")["result"]})
    with pytest.raises(UserError, match=r"'team', 'tone' .*--reference-column"):
        read(two, "json")
    assert read(two, "json", reference_column="tone")[0].reference == "b"
    schema = {"properties": {"team": {}, "tone": LABELS}}
    assert read(two, "json", {"schema": schema})[0].reference == {"team": "a", "tone": ["b"]}


@pytest.mark.parametrize(
    "flags",
    [
        {"prompt_column": "data.Title", "reference_column": "gold.texts[0]"},
        {"template": "{data.title}", "reference_column": "gold.texts.0"},
    ],
)
def test_flags_name_nested_fields(read, flags):
    rows = [
        {"data": {"title": "Why?"}, "gold": {"texts": ["So", "Thus"]}},
        {"data": {"title": "How?"}, "gold": {"texts": []}},
    ]
    assert read(rows, "json", **flags) == [Task(prompt="Why?", reference="So"), Task(prompt="How?")]


def test_reference_inside_a_column_of_the_prompt_is_refused():
    with pytest.raises(UserError, match="would see the answer"):
        Layout(template="{data}", reference_column="data.label")


def test_columns_named_like_newer_fields_stay_the_users_where_they_must(read):
    text = "question,context,tools\nWhy?,A passage,hammer"
    assert read(text, "csv", prompt_column="question") == [Task(prompt="Why?")]
    row = {"prompt": "Why?", "context": "A record", "user": "ann"}
    assert read(row) == [Task(**row)]


def test_parquet_is_read_with_its_types_and_class_names(tmp_path):
    features = {"label": {"_type": "ClassLabel", "names": ["billing", "shipping"]}}
    columns = {
        "text": ["Late parcel", "Hello"],
        "label": [1, -1],
        "tags": [["a"], None],
        "day": [datetime.date(2024, 2, 1)] * 2,
        "scan": [b"\xff", None],
        "score": [float("nan"), 1.5],
    }
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    path = tmp_path / "tasks.parquet"
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), path)
    first, second = read_tasks(path, {})
    assert first.task == Task(prompt="Late parcel", reference="shipping", tags=["a"])
    assert second.task == Task(prompt="Hello")
    assert (first.values["day"], first.values["score"]) == ("2024-02-01", None)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match="damaged, or no Parquet"):
        read_tasks(path, {})
