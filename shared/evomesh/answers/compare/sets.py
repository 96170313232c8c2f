"""Puts the lists that a schema makes sets in one order, so that equal sets compare equal."""

from collections.abc import Collection
from contextlib import suppress
from typing import cast

from pydantic import JsonValue

from evomesh.answers.schema.validator import canonical
from evomesh.answers.spec.fitting import JsonPath, Value
from evomesh.answers.spec.schemas import UNCHECKABLE, Schema, errors_in, with_branches


class SortedSet(list[JsonValue]):
    """A list whose order means nothing. Its rows are still numbered as they were written."""

    def __init__(self, items: list[JsonValue]) -> None:
        super().__init__(sorted(items, key=canonical))
        self.as_written = items


def with_sets_sorted(value: Value, schema: Schema | None) -> Value:
    """Sorts each list that has uniqueItems, unless the schema gives its positions a meaning.

    The schema is shown duplicates in every list, so $ref and anyOf need no code here.
    """
    if schema is None or "uniqueItems" not in str(schema):
        return value
    with suppress(*UNCHECKABLE):
        sets = {
            tuple(error.absolute_path)
            for error in with_branches(errors_in(_with_duplicates(value), schema))
            if error.validator == "uniqueItems" and not _is_tuple(error.schema)
        }
        return cast(Value, _sorted_at(sets, value, ()))
    return value


def _is_tuple(schema: object) -> bool:
    match schema:
        case {"prefixItems": _} | {"items": list()}:
            return True
    return False


def _with_duplicates(value: JsonValue) -> JsonValue:
    if isinstance(value, dict):
        return {key: _with_duplicates(inner) for key, inner in value.items()}
    return [*map(_with_duplicates, value), None, None] if isinstance(value, list) else value


def _sorted_at(sets: Collection[JsonPath], value: JsonValue, path: JsonPath) -> JsonValue:
    if isinstance(value, dict):
        return {key: _sorted_at(sets, inner, (*path, key)) for key, inner in value.items()}
    if isinstance(value, list):
        items = [_sorted_at(sets, inner, (*path, index)) for index, inner in enumerate(value)]
        return SortedSet(items) if path in sets else items
    return value
