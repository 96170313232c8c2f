"""No pattern, schema, formula or reply takes more than a moment of its caller's thread."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from jsonschema import Draft202012Validator

from evomesh.answers.schema import time_limit
from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.schemas import check_schema, misfit
from evomesh.errors import UserError
from evomesh.grading.corrections import whole_correction
from evomesh.grading.expectation import answer_key
from evomesh.kinds.answers import read_answer
from evomesh.task import Task
from tests.support.grading import reward

WORDS = "^([A-Za-z0-9]+ ?)+$"
NAME = "Maria Alexandra Fernanda de los Santos Rodriguez Villanueva, the Third"
AMBIGUOUS, NEARLY = "^(a|a)*$", "a" * 60 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.fixture(autouse=True)
def is_quick(monkeypatch):
    monkeypatch.setattr(time_limit, "CHECK_SECONDS", 0.3)
    began = time.thread_time()
    yield
    assert time.thread_time() - began < 2


def doubling(keyword, last, depth=40):
    """A small schema that stands for 2 ** depth copies of `last`, for the field x."""
    steps = {str(n): {keyword: [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(depth)}
    return {"properties": {"x": {"$ref": "#/$defs/0"}}, "$defs": steps | {str(depth): last}}


def test_name_with_a_comma_does_not_match_a_pattern_of_words():
    form = AnswerForm(kind="json", json_schema={"properties": {"name": {"pattern": WORDS}}})
    with pytest.raises(ValueError, match=r"at \$.name, 'Maria .* does not match"):
        read_answer(json.dumps({"name": NAME}), form)
    right = json.dumps({"name": NAME.replace(",", "")})
    assert read_answer(right, form) == right


@pytest.mark.parametrize(
    ("schema", "value", "problem"),
    [
        ({"pattern": AMBIGUOUS}, NEARLY, "does not match"),
        ({"pattern": f"{AMBIGUOUS}|!$"}, NEARLY, None),
        ({"not": {"pattern": AMBIGUOUS}}, NEARLY, None),
        ({"propertyNames": {"pattern": AMBIGUOUS}}, {NEARLY: 1}, "does not match"),
        ({"patternProperties": {AMBIGUOUS: False}}, {NEARLY: 1}, None),
        (
            {"patternProperties": {AMBIGUOUS: {}}, "additionalProperties": False},
            {NEARLY: 1, "a": 2},
            f"{NEARLY}' was unexpected",
        ),
        ({"items": {"$schema": DRAFT_7, "pattern": AMBIGUOUS}}, [NEARLY], "does not match"),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": AMBIGUOUS}, [NEARLY], "not match"),
        ({"pattern": r"^(?!x)(\w)\1\p{L}$"}, "ééa", None),
        ({"pattern": r"^\w{1,100000}$"}, "José", None),
        ({"format": "regex"}, "((a{9999}){9999}){9999}", None),
        ({"uniqueItems": True}, [{"n": n} for n in range(10_000)], None),
        ({"uniqueItems": True}, [{"n": n} for n in (*range(10_000), 7.0)], "non-unique"),
        ({"uniqueItems": True}, [1, True, "1", [1], [True]], None),
        ({"multipleOf": 1e-300}, 10**4000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_costly_schema_gets_its_true_verdict(schema, value, problem):
    check_schema(schema)
    found = misfit(value, schema)
    assert found is None if problem is None else problem in found


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": "^((?!x)a|a)*$"}, NEARLY),
        (doubling("anyOf", {"type": "string"}), {"x": 1}),
        (doubling("allOf", {}), {"x": 1}),
        ({"items": {"anyOf": [False] * 500}}, [list(range(30_000))]),
        ({"items": {}, "unevaluatedItems": False}, [0] * 90_000),
        ({"items": {"enum": list(range(20_000))}}, [19_999] * 20_000),
    ],
    ids=lambda value: str(value)[:30],
)
def test_answer_that_cannot_be_checked_in_time_does_not_fit(schema, value):
    check_schema(schema)
    with pytest.raises(ValueError, match="too large to check in time"):
        read_answer(json.dumps(value), AnswerForm(kind="json", json_schema=schema))


def test_walk_for_unevaluated_properties_keeps_to_the_limit():
    def step(n):
        return {"dependentSchemas": {key: {"$ref": f"#/$defs/{n + 1}"} for key in "ab"}}

    steps = {str(n): step(n) for n in range(40)} | {"40": {}}
    schema = {"unevaluatedProperties": False, "$ref": "#/$defs/0", "$defs": steps}
    assert "in time" in misfit({"a": 1, "b": 2}, schema)


def test_layers_of_an_answer_share_one_limit():
    schema = {"additionalProperties": {"$ref": "#"}, "pattern": "^((?!x)a|a)*$"}
    reply = '{"answer": ' * 50 + json.dumps(NEARLY) + "}" * 50
    with pytest.raises(ValueError, match="in time"):
        read_answer(reply, AnswerForm(kind="json", json_schema=schema))


def test_limit_holds_in_any_thread():
    with ThreadPoolExecutor() as threads:
        assert "in time" in threads.submit(misfit, {"x": 1}, doubling("allOf", {})).result(30)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"schema": {"pattern": "((a{999}){999}){999}"}}, "repeats written out"),
        ({"schema": {"pattern": "(" * 40 + "a" + ")+" * 40}}, "repeats written out"),
        ({"schema": {"pattern": "(?x)a{9 999 999}"}}, "no flag x"),
        ({"schema": {"$ref": "#/mine", "mine": {"pattern": "a{99999999}"}}}, "written out"),
        ({"schema": {"$ref": "#/mine", "mine": {"items": 5}}}, "not a valid JSON schema"),
        ({"schema": {"anyOf": [{}] * 50_000}}, "takes over"),
        ({"schema": {"required": [{"n": n} for n in range(15_000)]}}, "schema"),
        ({"schema": doubling("anyOf", {"type": "string"}) | {"$ref": "#/$defs/0"}}, "takes over"),
        (
            {
                "schema": {
                    "allOf": [{"patternProperties": {WORDS: {}}}],
                    "unevaluatedProperties": {},
                }
            },
            "use additionalProperties",
        ),
        ({"schema": {"pattern": WORDS}, "reference": NAME}, "does not match"),
        (
            {
                "schema": doubling("allOf", {}, 9) | {"type": "object"},
                "reference": [{"x": 1}] * 5000,
            },
            "in time",
        ),
        ({"choices": [f"c{n}" for n in range(9000)], "reference": ["C5"] * 9000}, "takes over"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_task_that_is_too_costly_to_check_is_refused(fields, problem):
    with pytest.raises(UserError, match=problem):
        answer_key(Task(prompt="?", **fields))


def test_correction_is_checked_against_a_pattern_at_once():
    form = AnswerForm(kind="json", json_schema={"properties": {"name": {"pattern": WORDS}}})
    with pytest.raises(UserError, match="does not match"):
        whole_correction({"name": NAME}, '{"name": "Ada"}', form, None, ())


@pytest.mark.parametrize("value", [{"ab": 1, "c": "x"}, {"ab": "x"}, {"c": 1}, {"d": 1}, [1, 1.0]])
@pytest.mark.parametrize("others", [False, {"type": "string"}])
def test_replaced_keywords_agree_with_the_library(value, others):
    schema = {
        "properties": {"d": {}},
        "patternProperties": {"^a": {"type": "integer"}},
        "additionalProperties": others,
        "uniqueItems": True,
    }
    assert (misfit(value, schema) is None) == Draft202012Validator(schema).is_valid(value)


async def test_reply_is_read_against_thousands_of_choices():
    choices = [f"label {n} here" for n in range(3000)]
    reply = "label " * 30_000 + "so it is label 2999 here, I think"
    assert await reward(reply, choices=choices, reference=choices[-1]) == 1
