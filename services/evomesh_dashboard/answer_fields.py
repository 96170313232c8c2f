"""The fields of the form in which a JSON answer is corrected: its own, and those of its schema."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from evomesh.answers.compare.fields import Fields, field_name
from evomesh.answers.compare.tables import is_table, rows_of
from evomesh.answers.schema.shapes import Shapes, is_object, keys_of, values_of
from evomesh.answers.spec.fitting import JsonPath
from evomesh.answers.spec.schemas import Schema
from evomesh.text import sha256_hex

MOST_FIELDS = 200  # past these, an object that the answer lacks is one box of JSON
MOST_CELLS = 5000  # and so is a larger table


@dataclass(frozen=True)
class AnswerField:
    path: JsonPath
    value: JsonValue
    nullable: bool  # it may be null, or be left out
    options: Sequence[JsonValue] = ()  # all its values, if the schema lists them
    inner: Sequence["AnswerField"] = ()  # the fields of an object
    rows: Sequence["AnswerField"] = ()  # of a table, and a blank one to add
    types: frozenset[str] = frozenset()  # of a cell, if the schema names them

    @property
    def name(self) -> str:
        return field_name(self.path)

    @property
    def key(self) -> str:
        """Names its control, in letters that the browser's sanitizer leaves alone."""
        return sha256_hex(self.name)[:16]


def answer_fields(answer: JsonValue, schema: Schema) -> list[AnswerField]:
    """An answer that is a table is one field with no name."""
    form = _Form(schema)
    if not isinstance(answer, dict):
        rows = form.rows(answer, form.shapes.of(schema), ())
        return [AnswerField((), answer, nullable=False, rows=rows)] if rows else []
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
        inner = field.inner or field.rows
        yield from _boxes(inner) if inner else (field,)


class _Form:
    def __init__(self, schema: Schema) -> None:
        self.shapes = Shapes(schema)
        self._count = 0

    def fields(
        self, given: Fields, shapes: list[Schema], path: JsonPath, above: tuple[object, ...]
    ) -> list[AnswerField]:
        """Lists an object's fields. `above` holds the shapes of the objects round it."""
        keys = dict.fromkeys((*keys_of(shapes), *given))
        self._count += len(keys)
        found = []
        for key in keys:
            own, nullable = self.shapes.of_field(shapes, key)
            found.append(self._field(given.get(key), own, (*path, key), above, nullable=nullable))
        return found

    def rows(self, table: JsonValue, shapes: list[Schema], path: JsonPath) -> list[AnswerField]:
        """Gives none unless the value is a table, or the schema wants one in its place."""
        of_row = [one for s in shapes if "items" in s for one in self.shapes.of(s["items"])]
        given: list[Fields | None] = [*rows_of(table), None]
        keys = dict.fromkeys((*keys_of(of_row), *(key for row in given for key in row or ())))
        if (
            not (is_table(table) or table in (None, []))
            or not 0 < len(keys) * len(given) <= MOST_CELLS
        ):
            return []
        columns = {key: self.shapes.of_field(of_row, key) for key in keys}
        return [
            AnswerField(
                (*path, number),
                row,
                nullable=True,
                inner=[
                    _cell((*path, number, key), (row or {}).get(key), *column)
                    for key, column in columns.items()
                ],
            )
            for number, row in enumerate(given)
        ]

    def _field(
        self,
        value: JsonValue,
        shapes: list[Schema],
        path: JsonPath,
        above: tuple[object, ...],
        *,
        nullable: bool,
    ) -> AnswerField:
        if options := _options(value, shapes, nullable):
            return AnswerField(path, value, nullable, options)
        # A schema that refers to itself would have no end of empty boxes.
        has_room = shapes not in above and self._count < MOST_FIELDS
        if isinstance(value, dict) or (value is None and is_object(shapes) and has_room):
            inner = self.fields(value or {}, shapes, path, (*above, shapes))
            return AnswerField(path, value, nullable, inner=inner)
        return AnswerField(path, value, nullable, rows=self.rows(value, shapes, path))


def _cell(path: JsonPath, value: JsonValue, shapes: list[Schema], nullable: bool) -> AnswerField:
    named = (shape.get("type", []) for shape in shapes)
    types = frozenset(one for some in named for one in ([some] if isinstance(some, str) else some))
    return AnswerField(path, value, nullable, _options(value, shapes, nullable), types=types)


def _options(value: JsonValue, shapes: list[Schema], nullable: bool) -> list[JsonValue]:
    every = [*listed, value, *[None] * nullable] if (listed := values_of(shapes)) else []
    return [*{json.dumps(one): one for one in every}.values()]
