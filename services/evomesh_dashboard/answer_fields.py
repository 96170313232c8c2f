"""The fields of the form in which a JSON answer is corrected: its own, and those of its schema."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath, Fields, field_name
from evomesh.answers.schema.shapes import Shapes, is_object, keys_of, values_of
from evomesh.answers.spec.schemas import Schema
from evomesh.text import sha256_hex

MOST_FIELDS = 200  # past these, an object that the answer lacks is one box of JSON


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
    return form.fields(answer, form.shapes.of(schema), (), ())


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
        self.shapes = Shapes(schema)
        self._count = 0

    def fields(
        self, given: Fields, shapes: list[Schema], path: FieldPath, above: tuple[object, ...]
    ) -> list[AnswerField]:
        """Lists an object's fields. `above` holds the shapes of the objects round it."""
        keys = dict.fromkeys((*keys_of(shapes), *given))
        self._count += len(keys)
        found = []
        for key in keys:
            own, nullable = self.shapes.of_field(shapes, key)
            found.append(self._field(given.get(key), own, (*path, key), above, nullable=nullable))
        return found

    def _field(
        self,
        value: JsonValue,
        shapes: list[Schema],
        path: FieldPath,
        above: tuple[object, ...],
        *,
        nullable: bool,
    ) -> AnswerField:
        if listed := values_of(shapes):
            every = [*listed, value, *[None] * nullable]
            return AnswerField(path, value, nullable, [*{json.dumps(o): o for o in every}.values()])
        # A schema that refers to itself would have no end of empty boxes.
        has_room = shapes not in above and self._count < MOST_FIELDS
        if isinstance(value, dict) or (value is None and is_object(shapes) and has_room):
            inner = self.fields(value or {}, shapes, path, (*above, shapes))
            return AnswerField(path, value, nullable, inner=inner)
        return AnswerField(path, value, nullable)
