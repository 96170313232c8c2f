"""Reads what a schema allows in one place, through its $ref, allOf, anyOf and oneOf."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pydantic import JsonValue
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from evomesh.answers.schema.time_limit import seconds_left

Shape = dict[str, Any]  # one alternative, with all that it refers to merged in

MOST_SHAPES = 256
_VALUES: dict[str, list[JsonValue]] = {"boolean": [True, False], "null": [None]}


class Shapes:
    def __init__(self, schema: Shape) -> None:
        self._resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        self._followed: dict[str, list[Shape]] = {}

    def of(self, part: Any) -> list[Shape]:
        """Gives the alternatives of the schema, or of a part of it."""
        if not isinstance(part, dict):
            return [{}]
        demands = [self._follow(part["$ref"])] if "$ref" in part else []
        demands += map(self.of, _listed(part, "allOf"))
        for branches in filter(None, (_listed(part, "anyOf"), _listed(part, "oneOf"))):
            demands.append([shape for branch in branches for shape in self.of(branch)])
        found = [part]
        for either in demands:
            seconds_left()
            is_small = len(found) * len(either) <= MOST_SHAPES
            found = [_merged(a, b) for a in found for b in either] if is_small else [part]
        return found

    def of_field(self, shapes: list[Shape], key: str) -> tuple[list[Shape], bool]:
        """Gives the alternatives of an object's field, and whether it may be null or left out."""
        objects = [shape for shape in shapes if "properties" in shape]
        parts = [one["properties"][key] for one in objects if key in one["properties"]]
        own = [shape for part in parts or [{}] for shape in self.of(part)]
        optional = not objects or any(key not in _listed(one, "required") for one in objects)
        return own, optional or any(map(_takes_null, own))

    def _follow(self, reference: str) -> list[Shape]:
        if reference not in self._followed:
            self._followed[reference] = [{}]  # for one that leads back to itself
            with suppress(Unresolvable):
                self._followed[reference] = self.of(self._resolver.lookup(reference).contents)
        return self._followed[reference]


def keys_of(shapes: Iterable[Shape]) -> list[str]:
    return list(dict.fromkeys(key for shape in shapes for key in shape.get("properties", ())))


def is_object(shapes: Iterable[Shape]) -> bool:
    return all("properties" in one or is_null(one) for one in shapes)


def is_null(shape: Shape) -> bool:
    return _values(shape) == [None]


def values_of(shapes: Iterable[Shape]) -> list[JsonValue]:
    """Gives all that fits the alternatives, or nothing if that cannot be listed."""
    listed = list(map(_values, shapes))
    return [one for some in listed for one in some] if all(listed) else []


def _merged(one: Shape, other: Shape) -> Shape:
    both = one | other | {"required": {*_listed(one, "required"), *_listed(other, "required")}}
    if "properties" in one and "properties" in other:
        both["properties"] = one["properties"] | other["properties"]
    return both


def _values(shape: Shape) -> list[JsonValue]:
    if "const" in shape or "enum" in shape:
        return [shape["const"]] if "const" in shape else _listed(shape, "enum")
    listed = [_VALUES.get(str(kind), []) for kind in _listed(shape, "type")]
    return [one for some in listed for one in some] if all(listed) else []


def _takes_null(shape: Shape) -> bool:
    return None in values if (values := _values(shape)) else "null" in shape.get("type", "null")


def _listed(shape: Shape, word: str) -> list[Any]:
    found = shape.get(word, [])
    return list(found) if isinstance(found, list | set) else [found]
