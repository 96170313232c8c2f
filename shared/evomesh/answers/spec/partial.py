"""Checks a reference that names only some fields. In it, null means that a field has no value."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from functools import reduce
from itertools import groupby
from operator import getitem
from typing import Any

from jsonschema import ValidationError
from pydantic import JsonValue

from evomesh.answers.spec.schemas import (
    UNCHECKABLE,
    Schema,
    declared_fields,
    errors_in,
    has_free_keys,
    misfit,
    with_branches,
    worded,
)


def partial_violation(named: JsonValue, schema: Schema | None) -> str | None:
    """Says what is wrong with these fields, other than that some are left out."""
    if schema is None:
        return None
    try:
        errors = errors_in(without_refused_nulls(named, schema), schema)
        return stray_field(named, schema) or worded(e for e in errors if not _is_omission(e, named))
    except UNCHECKABLE:
        return misfit(named, schema)


def missing_fields(named: JsonValue, schema: Schema) -> list[tuple[str, ...]]:
    """Gives the path of each required field that has no value."""
    errors = with_branches(errors_in(without_refused_nulls(named, schema), schema))
    paths = (
        (*map(str, error.absolute_path), key)
        for error in errors
        if error.validator == "required" and isinstance(error.validator_value, list)
        for key in error.validator_value
        if isinstance(error.instance, dict) and key not in error.instance
    )
    return list(dict.fromkeys(paths))


def stray_field(named: JsonValue, schema: Schema | None, answer: JsonValue = None) -> str | None:
    """Names a field that the schema lacks.

    Most schemas allow any further field, so a misspelt name would be valid, and be learned.
    """
    declared = declared_fields(schema)
    if schema is None or not declared or has_free_keys(schema):
        return None
    known = declared.union(_keys(answer))
    stray = next((key for key in _keys(named) if key not in known), None)
    return None if stray is None else f"it has no field {stray!r:.80}"


def without_refused_nulls(value: JsonValue, schema: Schema | None) -> JsonValue:
    """Leaves out each field whose null the schema does not take."""
    if schema is None:
        return value
    kept = deepcopy(value)
    with suppress(*UNCHECKABLE):  # whoever checks the result says so
        for error in with_branches(errors_in(value, schema)):
            *above, key = error.absolute_path or [0]
            if error.instance is None and isinstance(key, str):
                _at(kept, above).pop(key, None)
    return kept


def _is_omission(error: ValidationError, named: JsonValue) -> bool:
    if _in_a_list(error):  # a reference's rows must be whole
        return False
    if error.context:  # anyOf or oneOf
        branches = groupby(error.context, key=lambda inner: inner.relative_schema_path[0])
        return any(all(_is_omission(inner, named) for inner in one) for _, one in branches)
    if error.validator == "required":
        nulled = _at(named, error.absolute_path).keys() - error.instance
        # There is an error for each missing field, and only its message says which.
        return not any(error.message.startswith(repr(key)) for key in nulled)
    return error.validator in ("minProperties", "dependentRequired")


def _in_a_list(error: ValidationError) -> bool:
    return any(isinstance(step, int) for step in error.absolute_path)


def _at(value: Any, path: Iterable[str | int]) -> Any:
    return reduce(getitem, path, value)


def _keys(value: JsonValue) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield key
            yield from _keys(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _keys(inner)
