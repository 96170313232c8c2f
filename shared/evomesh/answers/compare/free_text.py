"""The fields of a JSON answer that could be worded in another way and still be right."""

from collections.abc import Iterator

from pydantic import JsonValue

from evomesh.answers.compare.fields import field_name
from evomesh.answers.compare.sets import Place
from evomesh.answers.spec.schemas import UNCHECKABLE, Schema, errors_in, with_branches


def free_fields(answer: JsonValue, schema: Schema | None) -> set[str]:
    """Those that hold a string, even in a list, which no enum or pattern binds.

    The schema is shown nonsense in place of each string, so $ref and anyOf need no code here.
    """
    if not isinstance(answer, dict):
        return set()
    nonsense = _as_nonsense(answer)
    try:
        errors = with_branches(errors_in(nonsense, schema or {}))
        bound = {tuple(error.absolute_path) for error in errors}
    except UNCHECKABLE:
        bound = set()
    return {field for field, place in _strings(nonsense) if place not in bound}


def _as_nonsense(value: JsonValue) -> JsonValue:
    """A null or an empty list may stand where a string could."""
    if isinstance(value, dict):
        return {key: _as_nonsense(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_as_nonsense(inner) for inner in value or [None]]
    if value is None or isinstance(value, str):
        return "\n" * max(2, len(value or ""))
    return value


def _strings(value: JsonValue, place: Place = (), field: str = "") -> Iterator[tuple[str, Place]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _strings(inner, (*place, key), field)
        return
    field = field or field_name(tuple(map(str, place)))
    if isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _strings(inner, (*place, index), field)
    elif isinstance(value, str):
        yield field, place
