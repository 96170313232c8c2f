"""Reads the references of a task whose answer is JSON."""

import json
from contextlib import suppress

from pydantic import JsonValue

from evomesh.answers.parse.json_text import decoded
from evomesh.answers.spec.fitting import mended, read_json
from evomesh.answers.spec.partial import partial_violation
from evomesh.answers.spec.schemas import Schema
from evomesh.errors import UserError


def json_references(
    reference: JsonValue, schema: Schema | None, *, by_field: bool
) -> tuple[str, ...]:
    read = _named_fields if by_field else _json
    if reference is None:
        return ()
    if not isinstance(reference, list):
        return (read(reference, schema),)
    # A list is one answer if it can be. With no schema to tell, a list of objects is several.
    if schema is not None or not any(isinstance(decoded(one), dict | list) for one in reference):
        with suppress(UserError):
            return (_json(reference, schema),)
    try:
        return tuple(read(one, schema) for one in reference)
    except UserError:
        if schema is not None and schema.get("type") == "array":
            return (_json(reference, schema),)  # fails too, with the more telling message
        raise


def _named_fields(reference: JsonValue, schema: Schema | None) -> str:
    """Reads a whole answer, or only some of its fields."""
    try:
        return _json(reference, schema)
    except UserError:
        if not isinstance(named := decoded(reference), dict) or not named:
            raise
    if problem := partial_violation(named := mended(named, schema), schema):
        raise UserError(f"reference: it does not fit the schema ({problem})")
    return json.dumps(named, ensure_ascii=False)


def _json(reference: JsonValue, schema: Schema | None) -> str:
    unread = decoded(reference)
    if schema is None and isinstance(unread, str) and unread.lstrip().startswith(("{", "[")):
        raise UserError("reference: it starts like JSON, but is not valid JSON")
    problems = []
    for value in (decoded(reference), reference):
        try:
            return read_json(json.dumps(value), schema)
        except ValueError as error:
            problems.append(str(error).partition(": ")[2].removesuffix("."))
    raise UserError(f"reference: it does not fit the schema ({problems[0] or 'not valid JSON'})")
