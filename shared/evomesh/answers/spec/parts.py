"""A part is what is learned and weighed by itself: a label has one, and an object its fields."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath, field_name
from evomesh.answers.schema.shapes import Shape, Shapes, is_null, is_object, keys_of, values_of
from evomesh.answers.schema.time_limit import time_limit
from evomesh.answers.schema.validator import canonical
from evomesh.answers.spec.schemas import UNCHECKABLE, Schema

MOST_PARTS = 200  # past these, an object is not opened


@dataclass(frozen=True)
class Part:
    path: FieldPath = ()  # empty for a whole answer
    values: tuple[JsonValue, ...] = ()  # all that it can be, if the form lists them; null too
    several: bool = False  # its value is a set of those, as a list

    @property
    def name(self) -> str:
        return field_name(self.path)


def parts_in(schema: Schema) -> tuple[Part, ...]:
    """Lists the leaf fields that a schema declares, or else one part for the whole value."""
    return _parts_in(json.dumps(schema))


@lru_cache(maxsize=256)
@time_limit()
def _parts_in(text: str) -> tuple[Part, ...]:
    schema = json.loads(text)
    shapes, found = Shapes(schema), list[Part]()

    def add(own: list[Shape], path: FieldPath, nullable: bool, above: list[object]) -> None:
        keys = keys_of(own) if is_object(own) else []
        declared = [shape.get("properties") for shape in own if "properties" in shape]
        # A schema that refers to itself would have no end of parts.
        if keys and declared not in above and len(found) < MOST_PARTS:
            for key in keys:
                inner, may_lack = shapes.of_field(own, key)
                add(inner, (*path, key), may_lack or nullable, [*above, declared])
        elif values := values_of(own):
            found.append(Part(path, _distinct([*values, *[None] * nullable])))
        else:
            sets = [shape for shape in own if not is_null(shape)]
            items = [item for shape in sets for item in shapes.of(shape.get("items"))]
            values = values_of(items) if all(shape.get("uniqueItems") for shape in sets) else []
            found.append(Part(path, _distinct(values), several=bool(values)))

    with suppress(*UNCHECKABLE):
        add(shapes.of(schema), (), False, [])
        return tuple(found)
    return (Part(),)


def _distinct(values: list[JsonValue]) -> tuple[JsonValue, ...]:
    return tuple({canonical(one): one for one in values}.values())
