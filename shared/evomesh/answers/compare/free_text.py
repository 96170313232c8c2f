"""Finds the fields of a JSON answer that could be worded in another way and still be right."""

from collections.abc import Iterator

from pydantic import JsonValue

from evomesh.answers.compare.fields import field_name, has_fields
from evomesh.answers.compare.tables import is_table
from evomesh.answers.spec.fitting import JsonPath
from evomesh.answers.spec.schemas import UNCHECKABLE, Schema, errors_in, with_branches


def free_fields(answer: JsonValue, schema: Schema | None) -> set[str]:
    """Names the fields with a string, even in a list, that no enum, pattern or format binds.

    The schema is shown nonsense in place of each string, so $ref and anyOf need no code here.
    """
    if not has_fields(answer):
        return set()
    nonsense = _as_nonsense(answer)
    try:
        errors = with_branches(errors_in(nonsense, schema or {}))
        bound = {tuple(error.absolute_path) for error in errors}
    except UNCHECKABLE:
        bound = set()
    return {field for field, path in _strings(nonsense) if path not in bound}


def _as_nonsense(value: JsonValue) -> JsonValue:
    """Replaces each string by nonsense, and each null or empty list, where one could stand."""
    if isinstance(value, dict):
        return {key: _as_nonsense(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_as_nonsense(inner) for inner in value or [None]]
    if value is None or isinstance(value, str):
        return "\n" * max(2, len(value or ""))
    return value


def _strings(
    value: JsonValue, path: JsonPath = (), field: str = ""
) -> Iterator[tuple[str, JsonPath]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _strings(inner, (*path, key), field)
        return
    field = field or ("" if is_table(value) else field_name(path))
    if isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _strings(inner, (*path, index), field)
    elif isinstance(value, str):
        yield field, path
