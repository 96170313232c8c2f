"""Reads the value that fits a schema, and respells it where only a format is missed."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar, cast

from pydantic import JsonValue

from evomesh.answers.parse.json_text import find_json
from evomesh.answers.schema.formats import FORMATS
from evomesh.answers.schema.time_limit import seconds_left, time_limit
from evomesh.answers.spec.schemas import (
    UNCHECKABLE,
    Schema,
    declared_fields,
    errors_in,
    misfit,
    with_branches,
)

JsonPath = tuple[str | int, ...]
Value = TypeVar("Value", bound=JsonValue)


def without_rows(path: JsonPath) -> tuple[str, ...]:
    return tuple(step for step in path if isinstance(step, str))


def respelt(text: str, format_name: str) -> str | None:
    return FORMATS[format_name].respelt(text)


@time_limit()
def mended(
    value: Value, schema: Schema | None, respell: Callable[[str, str], str | None] = respelt
) -> Value:
    """Respells each text that misses its format, such as 14 March 2025 for a date."""
    if schema is None or "format" not in str(schema):
        return value
    better: dict[JsonPath, JsonValue] = {}
    with suppress(*UNCHECKABLE):  # whoever checks the result says so
        for error in with_branches(errors_in(value, schema)):
            seconds_left()
            if error.validator == "format" and (
                text := respell(str(error.instance), str(error.validator_value))
            ):
                better.setdefault(tuple(error.absolute_path), text)
    return cast(Value, replaced(value, better))


def replaced(value: object, new: Mapping[JsonPath, object], path: JsonPath = ()) -> object:
    """Returns the value with the `new` ones at their paths."""
    if isinstance(value, dict):
        return {key: replaced(inner, new, (*path, key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [replaced(inner, new, (*path, index)) for index, inner in enumerate(value)]
    return new.get(path, value)


@time_limit()
def read_json(reply: str, schema: Schema | None, *, lenient: bool = False) -> str:
    """Reads the JSON value that fits the schema, with or without {"answer": ...} around it."""
    layers = [find_json(reply)]
    while isinstance(outer := layers[-1], dict) and outer.keys() == {"answer"}:
        layers.append(outer["answer"])
    # The task's own schema may have a field named answer, so the schema says which layer is meant.
    if isinstance(outer, dict) and "answer" in outer and misfit(outer, schema, lenient=True):
        return read_json(json.dumps({"answer": outer["answer"]}), schema, lenient=lenient)
    # Where no field is required, the wrapper around a wrong answer would fit in its place.
    if layers[1:] and not lenient and "answer" not in (declared_fields(schema) or {"answer"}):
        del layers[0]
    problems = []
    for value in (mended(layer, schema) for layer in reversed(layers)):
        if not (problem := misfit(value, schema, lenient=lenient)):
            return json.dumps(value, ensure_ascii=False)
        problems.append(problem)
    raise ValueError(f"The answer does not fit the schema: {problems[0]}.")
