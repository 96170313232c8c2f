"""Files as people save them give the clean file's tasks, or a sentence that says why not."""

import pytest

from evomesh.errors import UserError
from evomesh.inputs.layout import Layout
from evomesh.inputs.reading import read_tasks

CLEAN = "question,answer\na,b\n"
WRAPPED = '{"prompt": "Be brief", "examples": [{"input": "a", "target": "b"}]}'
SUM = "What is 5 \u00d7 3?"


@pytest.fixture
def read(tmp_path):
    def pairs(text, kind="csv", saved_as="utf-8", **layout):
        path = tmp_path / f"tasks.{kind}"
        path.write_text(text, saved_as)
        return [(r.task.prompt, *r.task.references) for r in read_tasks(path, {}, Layout(**layout))]

    return pairs


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("Question,Correct Answer,Category\na,b,c", {"reference_column": "correct answer"}),
        (f"Problem,Set 3\n\n{CLEAN}", {}),
        (f"Question\n{CLEAN}", {}),
        (f"Input,Target\n{CLEAN}", {}),
        (f'{CLEAN}\ufeff"question","answer"\nQuestion,ANSWER,\n', {}),
        ("Name, Vorname, Ort;text;label\nMeier, Anna;a;b", {}),
        ("text\tlabel\tNotes (who, when, why, how)\na\tb\tc", {"kind": "tsv"}),
        (WRAPPED, {"kind": "json", "sheet": "examples"}),
        (WRAPPED, {"kind": "jsonl", "sheet": "examples"}),
        ('[{"question": "a", "answer": "b", "grader": NaN}]', {"kind": "json"}),
        ("""question,choices,answer\na,"['b', 'c']",b""", {}),
    ],
)
def test_untidy_file_reads_as_the_clean_one(read, text, flags):
    assert read(text, **flags) == [("a", "b")]


@pytest.mark.parametrize(
    ("text", "flags", "problem"),
    [
        ("Question,Correct Answer,Category\na,b,c", {}, "--reference-column .* --ignore 'Cat"),
        ('{"text": "a", "answers": ["b"], "category": "c"}', {"kind": "jsonl"}, "'answers', 'cat"),
        ("Problem,Set 3\nquestion,notes\na,b", {}, "line 2: .* a header too"),
        (f"{CLEAN}answer,question\nb,a", {}, "line 3: .* a header too"),
        ("question\tanswer\na\t3,5", {}, "--decimal-mark"),
        ('question,answer\na,"3,5"', {}, "--decimal-mark"),
        ("question;answer\na;1.500", {}, "--decimal-mark"),
        (WRAPPED, {"kind": "json"}, "'examples'; pass --sheet"),
        ('{"a": 1, "b": 2}\n{"a": 1}', {"kind": "jsonl", "template": "{a}{b}"}, "2: .*'b'.* lacks"),
        ("question,answer\na,#N/A", {}, "the error #N/A"),
        (CLEAN, {"encoding": "western"}, "--encoding 'western' is unknown"),
        (SUM, {"saved_as": "cp1252", "encoding": "utf-8"}, "not text in utf-8"),
    ],
)
def test_unclear_file_is_refused_with_its_cause(read, text, flags, problem):
    with pytest.raises(UserError, match=problem):
        read(text, **flags)


def test_names_of_columns_in_a_task_do_not_make_it_a_header(read):
    assert read("text,label\nWhy?,question\nHi,x") == [("Why?", "question"), ("Hi", "x")]
    assert read("text,label\nproblem,noun", prompt_column="text") == [("problem", "noun")]
    assert read("prompt\nSort: a, text, id\nWhy?") == [("Sort: a, text, id",), ("Why?",)]


def test_tasks_with_no_answer_above_a_repeated_header_are_no_title(read):
    assert read(f"question,answer\nWhy?,\n{CLEAN}") == [("Why?",), ("a", "b")]


@pytest.mark.parametrize("space", [" ", "\u00a0", "\u202f"])
def test_french_numbers_are_converted(read, space):
    text = f"question;answer\na;1{space}234,5|3,5"
    assert read(text, decimal_mark=",", reference_separator="|") == [("a", "1234.5", "3.5")]


@pytest.mark.parametrize("cell", ["['UK', 'Britain']", "['UK' 'Britain']"])
def test_list_from_pandas_is_several_references(read, cell):
    assert read(f"question\tanswer\na\t{cell}") == [("a", "UK", "Britain")]


def test_nan_is_a_blank_except_inside_a_text(read):
    assert read('{"question": "Is NaN a number?", "answer": NaN}', "jsonl") == [
        ("Is NaN a number?",)
    ]


@pytest.mark.parametrize(
    ("prompt", "encoding"),
    [(SUM, "cp1252"), ("Сколько дней в неделе?", "cp1251"), ("日本の首都はどこですか", "cp932")],
)
def test_code_page_is_detected_and_the_flag_named(read, capsys, prompt, encoding):
    assert read("prompt\n" + f"{prompt}\n" * 200, saved_as=encoding) == [(prompt,)] * 200
    assert "--encoding" in capsys.readouterr().err


def test_named_encoding_is_used(read):
    assert read("prompt\n" + "Почему?", saved_as="koi8-r", encoding="koi8-r") == [("Почему?",)]
