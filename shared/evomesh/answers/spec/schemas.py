"""Checks a task's JSON schema, checks answers against it, and nests it in a reply's."""

import json
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import lru_cache
from typing import Any

from jsonschema import SchemaError, ValidationError
from jsonschema.exceptions import best_match
from pydantic import JsonValue
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from evomesh.answers.schema.patterns import compiled
from evomesh.answers.schema.time_limit import TooSlow, seconds_left, time_limit
from evomesh.answers.schema.validator import ANSWER_FORMATS, PATTERN_FORMAT, validator_class
from evomesh.errors import UserError

Schema = dict[str, Any]

UNCHECKABLE = (RecursionError, Unresolvable, OverflowError, TooSlow)
_DEFINITIONS = ("$defs", "definitions")


def check_schema(schema: Schema) -> None:
    """Raises a UserError that says why answers could not be checked against this schema."""
    _check_schema_text(json.dumps(schema))


@lru_cache(maxsize=64)
@time_limit()
def _check_schema_text(text: str) -> None:
    schema = json.loads(text)
    try:
        if not isinstance(schema.get("$schema", ""), str):
            raise SchemaError("$schema must be text")
        words = {word for part in _checked_parts(schema) for word in part}
        # jsonschema would match those patterns itself, with no limit.
        if {"patternProperties", "unevaluatedProperties"} <= words:
            raise UserError(
                "schema: it cannot have both patternProperties and unevaluatedProperties; "
                "use additionalProperties"
            )
        errors_in(None, schema)
    except SchemaError as error:
        cause = f": {error.cause}" if error.cause else ""
        raise UserError(f"schema: not a valid JSON schema ({error.message:.200}{cause})") from error
    except (Unresolvable, ValueError) as error:
        raise UserError("schema: a $ref points to nothing in this schema") from error
    except RecursionError as error:
        raise UserError("schema: it is nested too deeply, or a $ref points to itself") from error


def _checked_parts(schema: Schema) -> Iterator[Schema]:
    """Checks and yields each part, also one that only a $ref makes a schema."""
    draft: Any = validator_class(schema)
    resolver = Registry().resolver_with_root(_resource(schema))
    waiting, seen = [schema], set[int]()
    for root in waiting:
        if id(root) in seen:
            continue
        draft.check_schema(root, format_checker=PATTERN_FORMAT)
        for part in _parts(root):
            seen.add(id(part))
            yield part
            for pattern in part.get("patternProperties", ()):  # older drafts leave them unchecked
                _check_pattern(pattern)
            for target in filter(None, (part.get("$ref"), part.get("$dynamicRef"))):
                seconds_left()
                if not str(target).startswith("#"):
                    raise UserError(f"schema: {target!r:.80} is never fetched; put it in $defs")
                if isinstance(found := resolver.lookup(target).contents, dict):
                    waiting.append(found)
                elif not isinstance(found, bool):
                    raise UserError(f"schema: {target!r:.80} does not point to a schema")


def _check_pattern(pattern: str) -> None:
    seconds_left()
    try:
        compiled(pattern)
    except ValueError as error:
        raise SchemaError(f"{pattern!r} is not a 'regex'", cause=error) from error


@time_limit()
def errors_in(value: JsonValue, schema: Schema, *, formats: bool = True) -> list[ValidationError]:
    """Lists all that the schema finds wrong with the value. It may raise any of UNCHECKABLE."""
    # An empty registry, because the default one fetches what it does not know.
    validator = validator_class(schema)(
        schema, registry=Registry(), format_checker=ANSWER_FORMATS if formats else None
    )
    return list(validator.iter_errors(value))


def with_branches(errors: Iterable[ValidationError]) -> Iterator[ValidationError]:
    for error in errors:
        yield error
        yield from with_branches(error.context)


def worded(errors: Iterable[ValidationError]) -> str | None:
    if not (error := best_match(errors)):
        return None
    advice = f"; {error.cause}" if error.cause else ""
    return f"at {error.json_path:.100}, {error.message:.200}{advice}"


def nested_as_answer(schema: Schema) -> Schema:
    """Nests a schema in {"answer": ...}. Definitions move to the root, where endpoints look."""
    inner = deepcopy(schema)
    parts = list(_parts(inner))
    for word in ("$schema", "$id"):
        inner.pop(word, None)
    root = {word: inner.pop(word) for word in _DEFINITIONS if word in inner}
    moved = tuple(f"#/{word}/" for word in root)
    name = "answer"
    while name in root.get("$defs", ()):
        name += "_"
    answer = inner
    for part in parts:
        target = part.get("$ref", "")
        if (target == "#" or target.startswith("#/")) and not target.startswith(moved):
            part["$ref"] = f"#/$defs/{name}{target[1:]}"
            root.setdefault("$defs", {})[name] = inner
            answer = {"$ref": f"#/$defs/{name}"}
    closed = {"required": ["answer"], "additionalProperties": False}
    return {"type": "object", "properties": {"answer": answer}} | closed | root


def misfit(value: JsonValue, schema: Schema | None, *, lenient: bool = False) -> str | None:
    """Says what the schema finds wrong with the value, if anything.

    To be `lenient` is to overlook `format`, which a value that is already stored may miss.
    """
    if schema is None:
        return None
    try:
        errors = errors_in(value, schema)
        return worded(errors_in(value, schema, formats=False) if errors and lenient else errors)
    except UNCHECKABLE:
        return "it is too deep or too large to check in time"


def declared_fields(schema: Schema | None) -> frozenset[str]:
    """Returns the names of its properties, at any depth."""
    return frozenset(name for part in _parts(schema or {}) for name in part.get("properties", ()))


def has_free_keys(schema: Schema) -> bool:
    """Tells whether some object in it is meant to hold keys that it does not name."""
    return any(
        part.get("additionalProperties", False) is not False
        or "patternProperties" in part
        or (part.get("type") == "object" and "properties" not in part)
        for part in _parts(schema)
    )


def _resource(schema: Schema) -> Resource[Any]:
    return Resource.from_contents(schema, default_specification=DRAFT202012)


def _parts(schema: Schema) -> Iterator[Schema]:
    """Yields the schema and each one inside it, but not data such as a `const` with "$ref"."""
    waiting = [_resource(schema)]
    while waiting:
        resource = waiting.pop()
        if isinstance(resource.contents, dict):
            yield resource.contents
            waiting.extend(resource.subresources())
