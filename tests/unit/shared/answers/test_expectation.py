import pytest

from evomesh.errors import UserError
from evomesh.grading.expectation import answer_form, answer_key
from evomesh.task import Task

OPTIONS = "Which is in France?\n(A) Rome\n(B) Paris"
NUMBERS = {"type": "array", "items": {"type": "integer"}}


def task(prompt="A question.", **fields):
    return Task(prompt=prompt, **fields)


@pytest.mark.parametrize(
    ("fields", "grader", "kind"),
    [
        ({"tests": "assert f(1)"}, "code", "code"),
        ({"choices": ["a", "b"], "reference": "a"}, "choice", "choice"),
        ({"prompt": OPTIONS, "reference": "B"}, "choice", "choice"),
        ({"schema": NUMBERS, "grader": "json"}, "json", "json"),
        ({"reference": {"a": 1}}, "json", "json"),
        ({"reference": '{"a": 1}'}, "json", "json"),
        *[
            ({"reference": one}, "math", "math")
            for one in (0, 2.5, "$1,200", "3/4", "25%", "\\pi", "x^2 + 1", "So 9 * 2.\n#### 18")
        ],
        *[
            ({"reference": one}, "exact", "short")
            for one in (
                *("Paris", True, "(B)", "02134", "2024-01-05", "12/25/1937", "1990-95", "3:30"),
                *("1.2.3", "N/A", "C++", "top_up", "e-mail", "COVID-19", "a@b.io", "en-US"),
            )
        ],
        ({"reference": ["7", "several thousand"]}, "f1", "short"),
        ({"reference": "2 March 1972"}, "f1", "short"),
        ({"reference": "word " * 50}, "f1", "text"),
        ({"grader": "judge"}, "judge", "text"),
    ],
)
def test_the_grader_and_form_follow_from_the_task(fields, grader, kind):
    assert answer_key(task(**fields)).grader == grader
    assert answer_form(task(**fields)).kind == kind


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({}, "text"),
        ({"reference": []}, "text"),
        ({"choices": ["a", "b"]}, "choice"),
        ({"grader": "math"}, "math"),
        ({"grader": "code"}, "code"),
        ({"grader": "json"}, "json"),
        ({"grader": "f1"}, "short"),
    ],
)
def test_a_task_with_nothing_to_grade_against_still_has_a_form(fields, kind):
    assert answer_key(task(**fields)) is None
    assert answer_form(task(**fields)).kind == kind


def test_the_form_is_the_same_whichever_answer_is_right():
    for one, other in (("(A)", "(B)"), (1, 2), ({"a": 1}, {"b": [2]}), ("Rome", "Paris")):
        first, second = (answer_form(task(OPTIONS, reference=it)) for it in (one, other))
        assert first == second


@pytest.mark.parametrize(
    ("fields", "references"),
    [
        ({"choices": ["top_up", "other"], "reference": "Top up"}, ("top_up",)),
        ({"choices": ["Rome", "Paris"], "reference": "B"}, ("Paris",)),
        ({"choices": [1, 2], "reference": 2}, ("2",)),
        ({"schema": NUMBERS, "reference": [1, 2]}, ("[1, 2]",)),
        ({"schema": NUMBERS, "reference": [[1], [2]]}, ("[1]", "[2]")),
        ({"schema": {"type": "string"}, "reference": "12"}, ('"12"',)),
        ({"grader": "json", "reference": [1, 2]}, ("[1, 2]",)),
    ],
)
def test_a_reference_is_spelled_as_a_right_answer_would_be(fields, references):
    assert answer_key(task(**fields)).references == references


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"choices": ["a", "b"], "reference": "zebra"}, "reference: 'zebra' is not one of"),
        ({"choices": ["Rome", "Paris"], "reference": 1}, "reference: '1' is not one of"),
        ({"prompt": OPTIONS, "reference": "(F)"}, "reference: .* is not one of"),
        ({"reference": " "}, "reference: must not be blank"),
        ({"grader": "math", "reference": "It is not known to anyone."}, "reference: the math"),
        ({"schema": NUMBERS, "reference": ["x"]}, "reference: it does not fit the schema"),
        ({"grader": "json", "reference": "{broken"}, "reference: .*JSON"),
        ({"grader": "code", "reference": "def f(): ..."}, "tests: the code grader needs tests"),
        ({"tests": ["assert f(1)", "assert f("]}, "tests.1: not valid Python"),
        ({"tests": "def verify(f):\n    assert f(1)"}, "tests: nothing is checked"),
        ({"tests": "assert f(1)", "grader": "exact"}, "grader: only the code grader"),
        ({"tests": "assert f(1)", "choices": ["a"]}, "tests: .* both tests and choices"),
        ({"schema": {"type": "text"}}, "schema: not a valid JSON schema"),
        ({"schema": {"pattern": "("}}, "schema: not a valid JSON schema"),
        ({"schema": {"$schema": []}}, "schema: not a valid JSON schema"),
        ({"schema": {"items": {"$ref": "other.json"}}}, "schema: .* is never fetched"),
        ({"schema": {"items": {"$ref": "#/$defs/absent"}}}, "schema: a .ref points to nothing"),
        ({"schema": {"$ref": "#"}}, "schema: .* points to itself"),
    ],
)
def test_a_task_that_cannot_be_graded_is_refused_by_field(fields, message):
    with pytest.raises(UserError, match=f"^{message}"):
        answer_key(task(**fields))
