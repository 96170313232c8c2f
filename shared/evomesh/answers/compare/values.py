"""Writes JSON so that what a schema makes equal is spelt the same: sets, decimals and formats."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Context, Decimal
from typing import Any, cast

from pydantic import JsonValue

from evomesh.answers.compare.sets import with_sets_sorted
from evomesh.answers.schema.formats import FORMATS
from evomesh.answers.schema.time_limit import time_limit
from evomesh.answers.schema.validator import canonical
from evomesh.answers.spec.fitting import JsonPath, Value, mended, replaced, without_rows
from evomesh.answers.spec.schemas import UNCHECKABLE, Schema, errors_in, with_branches

# A leading zero marks a code, such as a postcode.
_NUMERAL = re.compile(
    r"[-+]?(?!0\d)(?:\d{1,99}\.?\d{0,99}|\.\d{1,99})(?:[Ee][-+]?\d\d?)?", re.ASCII
)
_PYDANTIC_DECIMAL = "^(?!^[-+.]*$)"  # how its pattern for a Decimal starts
_EXACT = Context(prec=200)


@time_limit()
def comparable(value: Value, schema: Schema | None) -> Value:
    """Returns the value for comparing only: it may no longer fit the schema."""
    value = mended(value, schema)
    return with_sets_sorted(cast(Value, replaced(value, _meanings(value, schema))), schema)


@time_limit()
def spelt_alike(values: Sequence[Value], schema: Schema | None) -> list[Value]:
    """Gives equal parts of the values one spelling, the first that they have."""
    first: dict[tuple[JsonPath, str], JsonValue] = {}

    def respelt(value: Value) -> Value:
        meanings = _meanings(value, schema)
        spellings = {
            path: first.setdefault((without_rows(path), canonical(meanings.get(path, own))), own)
            for path, own in _scalars(value)
        }
        return with_sets_sorted(cast(Value, replaced(value, spellings)), schema)

    return list(map(respelt, values))


def decimal_paths(value: JsonValue, schema: Schema) -> set[JsonPath]:
    """Finds the places where a text stands for a number, as in pydantic's Decimal."""
    described = _descriptions(value, schema, [path for path, _ in _scalars(value)])
    return {path for path, parts in described.items() if _is_decimal(parts)}


def _meanings(value: JsonValue, schema: Schema | None) -> dict[JsonPath, JsonValue]:
    """Gives one spelling for each text that the schema makes a decimal, a date or the like."""
    has_formats = "format" in str(schema)
    texts = {
        path: text
        for path, text in _scalars(value)
        if isinstance(text, str) and (has_formats or _NUMERAL.fullmatch(text))
    }
    meanings: dict[JsonPath, JsonValue] = {}
    for path, parts in _descriptions(value, schema or {}, list(texts)).items():
        if _is_decimal(parts) and _NUMERAL.fullmatch(texts[path]):
            meanings[path] = _number(Decimal(texts[path]))
        for known in filter(None, (FORMATS.get(part.get("format", "")) for part in parts)):
            if (meant := known.value_of(texts[path])) is not None:
                meanings[path] = str(meant)
    return meanings


def _descriptions(
    value: JsonValue, schema: Schema, paths: Sequence[JsonPath]
) -> dict[JsonPath, list[Schema]]:
    """Finds the subschemas that give a type to each of these places.

    The schema is shown a value of no type there, so $ref and anyOf need no code here.
    """
    found: dict[JsonPath, list[Schema]] = {path: [] for path in paths}
    with suppress(*UNCHECKABLE):
        probe: Any = replaced(value, dict.fromkeys(paths, ...))
        for error in with_branches(errors_in(probe, schema) if paths else ()):
            if error.validator == "type" and error.instance is ...:
                found[tuple(error.absolute_path)].append(cast(Schema, error.schema))
    return found


def _is_decimal(parts: Sequence[Schema]) -> bool:
    kinds = [p["type"] if isinstance(p["type"], list) else [p["type"]] for p in parts]
    return all(any(name in one for one in kinds) for name in ("number", "string")) or any(
        part.get("format") == "decimal" or part.get("pattern", "").startswith(_PYDANTIC_DECIMAL)
        for part in parts
    )


def _number(exact: Decimal) -> JsonValue:
    if exact == exact.to_integral_value():
        return int(exact)
    return float(exact) if Decimal(repr(float(exact))) == exact else str(exact.normalize(_EXACT))


def _scalars(value: JsonValue, path: JsonPath = ()) -> Iterator[tuple[JsonPath, JsonValue]]:
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _scalars(inner, (*path, step))
    else:
        yield path, value
