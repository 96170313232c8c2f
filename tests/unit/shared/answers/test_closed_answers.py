import pytest

from evomesh.answers.spec.form import AnswerForm
from evomesh.kinds.registry import kind_of

ENUM, TEXT = {"enum": ["a", "b"]}, {"type": "string"}


def record(**fields):
    return {"type": "object", "properties": fields, "additionalProperties": False}


@pytest.mark.parametrize(
    "schema",
    [
        ENUM,
        {"type": ["boolean", "null"]},
        {"type": "array", "items": ENUM},
        record(label=ENUM, urgent={"anyOf": [{"type": "boolean"}, {"type": "null"}]}),
        record(a={"$ref": "#/$defs/Label"}, b={"$ref": "#/$defs/Label"})
        | {"$defs": {"Label": ENUM}},
    ],
)
def test_answer_made_only_of_listed_values_is_closed(schema):
    assert kind_of(AnswerForm(kind="json", json_schema=schema)).is_closed


@pytest.mark.parametrize(
    "schema",
    [
        None,
        {},
        TEXT,
        {"type": "integer"},
        {"type": "array"},
        {"type": "array", "items": ENUM, "prefixItems": [TEXT]},
        {"anyOf": [ENUM, TEXT]},
        {"type": "object", "properties": {"label": ENUM}},
        record(label=ENUM, reason=TEXT),
        record(label=ENUM) | {"patternProperties": {"^x": ENUM}},
        record(next={"$ref": "#"}),
        {"$ref": "#/$defs/Missing"},
    ],
)
def test_answer_with_room_for_any_other_value_is_open(schema):
    assert not kind_of(AnswerForm(kind="json", json_schema=schema)).is_closed
