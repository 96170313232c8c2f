import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evomesh.answers.parse.json_text import find_json

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (' {"a": 1} ', {"a": 1}),
        ("null", None),
        ('```json\n{"a": 1}\n```', {"a": 1}),
        ('```json\n"yes"\n```', "yes"),
        ('Sure: {"a": {"b": [1]}}. Anything else?', {"a": {"b": [1]}}),
        ('First {"a": 1}, or better {"a": 2}', {"a": 2}),
        ('For x in [0, 1) and {y}, I get {"a": "}"}', {"a": "}"}),
        ('{"a": 1} as shown in [1]', {"a": 1}),
        ("It's 5\" long: [1, 2]", [1, 2]),
        ('{"code": "a\nb"}', {"code": "a\nb"}),
        ('```json\n{"a": \n```\nSorry:\n```json\n{"a": 2}\n```', {"a": 2}),
    ],
)
def test_json_is_found_where_models_put_it(text, value):
    assert find_json(text) == value


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No JSON here.",
        '{"a": {"b": 1}, "c": ',
        '[{"a": oops}, {"a": 2}]',
        '{"a": NaN}',
        '{"a": 1e999}',
        '{"a": "\\ud800"}',
    ],
)
def test_broken_json_is_refused_and_no_part_of_it_is_taken(text):
    with pytest.raises(ValueError, match="Reply with one"):
        find_json(text)


@given(st.dictionaries(st.text(), values), st.sampled_from(["{}", "So: {}.", "```json\n{}\n```"]))
def test_any_object_is_found_again(value, frame):
    assert find_json(frame.format(json.dumps(value, ensure_ascii=False))) == value
