"""Compares JSON answers field by field. Objects are opened at any depth; a list is one value."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce

from pydantic import JsonValue

from evomesh.answers.compare.sameness import json_difference

Fields = dict[str, JsonValue]
FieldPath = tuple[str, ...]


def field_name(path: FieldPath) -> str:
    """Names a field, as in customer.name. A key with a dot is quoted, so no two names clash."""
    return ".".join(
        json.dumps(key, ensure_ascii=False) if "." in key or '"' in key else key for key in path
    )


def leaves(fields: Fields, above: FieldPath = ()) -> Iterator[tuple[FieldPath, JsonValue]]:
    """Gives each field that holds no others, with its value."""
    for key, value in fields.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*above, key))
        else:
            yield (*above, key), value


def field_grades(
    reference: Fields, answer: JsonValue, declared: Collection[str]
) -> dict[str, bool]:
    """Tells whether each field is right, but for a `declared` one that the reference omits."""
    return {field_name(path): right for path, right in _grades(reference, answer, declared, ())}


def _grades(
    reference: Fields, answer: JsonValue, declared: Collection[str], above: FieldPath
) -> Iterator[tuple[FieldPath, bool]]:
    given = answer if isinstance(answer, dict) else {}
    for key, expected in reference.items():
        if isinstance(expected, dict) and expected:
            yield from _grades(expected, given.get(key), declared, (*above, key))
        else:
            yield (*above, key), isinstance(answer, dict) and _same(expected, given.get(key))
    for key, value in given.items():
        if key not in reference and key not in declared and value is not None:
            yield (*above, key), False


def overlaid(answer: JsonValue, named: JsonValue) -> JsonValue:
    """Returns the answer, with the named fields in place of its own."""
    if isinstance(answer, dict) and isinstance(named, dict) and named:
        return answer | {key: overlaid(answer.get(key), value) for key, value in named.items()}
    return named


def with_leaves(answer: JsonValue, values: Mapping[FieldPath, JsonValue]) -> JsonValue:
    """Returns the answer, with these values at their paths."""
    for path, value in values.items():
        named: JsonValue = reduce(lambda inner, key: {key: inner}, reversed(path), value)
        answer = overlaid(answer, named)
    return answer


def majority_by_field(answers: Sequence[Fields], favourite: Fields) -> Fields:
    """Merges answers by each field's majority.

    A field without a majority is the favourite's. To leave a field out is to vote for null.
    """
    merged: Fields = {}
    for key in dict.fromkeys(key for answer in (*answers, favourite) for key in answer):
        votes, own = [answer.get(key) for answer in answers], favourite.get(key)
        objects = [vote for vote in votes if isinstance(vote, dict)]
        if 2 * len(objects) > len(votes):
            merged[key] = majority_by_field(objects, own if isinstance(own, dict) else objects[0])
            continue
        winners = [
            answer
            for answer in answers
            if 2 * sum(_same(answer.get(key), vote) for vote in votes) > len(votes)
        ]
        if key in (source := winners[0] if winners else favourite):
            merged[key] = source[key]
    return merged


def _same(one: JsonValue, other: JsonValue) -> bool:
    return json_difference(one, other) is None
