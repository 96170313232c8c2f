"""The fields of the form in which a JSON answer is corrected: its own, and those of its schema."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from evomesh.answers.compare.fields import FieldPath, Fields, field_name
from evomesh.answers.spec.schemas import Schema
from evomesh.text import sha256_hex

MOST_FIELDS = 200  # past these, an object that the answer lacks is one box of JSON
MOST_SHAPES = 256
_VALUES: dict[str, list[JsonValue]] = {"boolean": [True, False], "null": [None]}


@dataclass(frozen=True)
class AnswerField:
    path: FieldPath
    value: JsonValue
    nullable: bool  # it may be null, or be left out
    options: Sequence[JsonValue] = ()  # all its values, if the schema lists them
    inner: Sequence["AnswerField"] = ()  # the fields of an object

    @property
    def name(self) -> str:
        return field_name(self.path)

    @property
    def key(self) -> str:
        """Names its control, in letters that the browser's sanitizer leaves alone."""
        return sha256_hex(self.name)[:16]


def answer_fields(answer: Fields, schema: Schema) -> list[AnswerField]:
    form = _Form(schema)
    return form.fields(answer, form.shapes(schema), (), ())


def means_null(text: str) -> bool:
    return text.strip().lower() == "null"  # a phone capitalises it


def in_box(value: JsonValue) -> str:
    """Writes a value as it would be typed. The word "null" keeps its quotes."""
    if value is None or (isinstance(value, str) and not means_null(value)):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def least_certain(fields: Iterable[AnswerField], chances: Mapping[str, float]) -> AnswerField:
    return min(_boxes(fields), key=lambda field: chances.get(field.name, 2))


def _boxes(fields: Iterable[AnswerField]) -> Iterator[AnswerField]:
    for field in fields:
        yield from _boxes(field.inner) if field.inner else (field,)


class _Form:
    def __init__(self, schema: Schema) -> None:
        self._resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        self._followed: dict[str, list[Schema]] = {}
        self._count = 0

    def fields(
        self, given: Fields, shapes: list[Schema], path: FieldPath, above: tuple[object, ...]
    ) -> list[AnswerField]:
        """Lists an object's fields. `above` holds the shapes of the objects round it."""
        objects = [shape for shape in shapes if "properties" in shape]
        keys = dict.fromkeys((*(key for one in objects for key in one["properties"]), *given))
        self._count += len(keys)
        found = []
        for key in keys:
            parts = [one["properties"][key] for one in objects if key in one["properties"]]
            own = [shape for part in parts or [{}] for shape in self.shapes(part)]
            optional = not objects or any(key not in _listed(o, "required") for o in objects)
            found.append(self._field(given.get(key), own, (*path, key), above, optional=optional))
        return found

    def _field(
        self,
        value: JsonValue,
        shapes: list[Schema],
        path: FieldPath,
        above: tuple[object, ...],
        *,
        optional: bool,
    ) -> AnswerField:
        nullable = optional or any(map(_takes_null, shapes))
        listed = list(map(_values, shapes))
        if all(listed):
            every = [*(one for some in listed for one in some), value, *[None] * nullable]
            return AnswerField(path, value, nullable, [*{json.dumps(o): o for o in every}.values()])
        is_object = all("properties" in one or _values(one) == [None] for one in shapes)
        # A schema that refers to itself would have no end of empty boxes.
        has_room = shapes not in above and self._count < MOST_FIELDS
        if isinstance(value, dict) or (value is None and is_object and has_room):
            inner = self.fields(value or {}, shapes, path, (*above, shapes))
            return AnswerField(path, value, nullable, inner=inner)
        return AnswerField(path, value, nullable)

    def shapes(self, part: Any) -> list[Schema]:
        """Gives a schema's alternatives, each with its $ref and its allOf merged in."""
        if not isinstance(part, dict):
            return [{}]
        demands = [self._follow(part["$ref"])] if "$ref" in part else []
        demands += map(self.shapes, _listed(part, "allOf"))
        for branches in filter(None, (_listed(part, "anyOf"), _listed(part, "oneOf"))):
            demands.append([shape for branch in branches for shape in self.shapes(branch)])
        found = [part]
        for either in demands:
            found = [_merged(one, other) for one in found for other in either]
            found = found if len(found) <= MOST_SHAPES else [part]
        return found

    def _follow(self, reference: str) -> list[Schema]:
        if reference not in self._followed:
            self._followed[reference] = [{}]  # for one that leads back to itself
            with suppress(Unresolvable):
                self._followed[reference] = self.shapes(self._resolver.lookup(reference).contents)
        return self._followed[reference]


def _merged(one: Schema, other: Schema) -> Schema:
    both = one | other | {"required": {*_listed(one, "required"), *_listed(other, "required")}}
    if "properties" in one and "properties" in other:
        both["properties"] = one["properties"] | other["properties"]
    return both


def _values(shape: Schema) -> list[JsonValue]:
    """Gives all that fits the shape, or nothing if that cannot be listed."""
    if "const" in shape or "enum" in shape:
        return [shape["const"]] if "const" in shape else _listed(shape, "enum")
    listed = [_VALUES.get(str(kind), []) for kind in _listed(shape, "type")]
    return [one for some in listed for one in some] if all(listed) else []


def _takes_null(shape: Schema) -> bool:
    return None in values if (values := _values(shape)) else "null" in shape.get("type", "null")


def _listed(shape: Schema, word: str) -> list[Any]:
    found = shape.get(word, [])
    return list(found) if isinstance(found, list | set) else [found]
