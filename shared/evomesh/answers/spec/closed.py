"""Tells whether an answer is closed: made only of values that its task lists."""

from functools import cache

from pydantic import JsonValue

CLOSED_TYPES = ("boolean", "null")  # a number is not, since it can be someone's account


def is_closed_schema(root: dict[str, JsonValue] | None) -> bool:
    """Says no to whatever it does not follow, such as a schema that refers to itself."""
    following: set[str] = set()

    @cache
    def leads_to_closed(reference: str) -> bool:
        start, *path = reference.split("/")
        if start != "#" or reference in following:
            return False
        following.add(reference)
        part: JsonValue = root
        for name in path:
            part = part.get(name) if isinstance(part, dict) else None
        return closed(part)

    def closed(part: JsonValue) -> bool:
        if not isinstance(part, dict):
            return part is False
        if "$id" in part and part is not root:
            return False
        if "$ref" in part:
            return leads_to_closed(str(part["$ref"]))
        if "enum" in part or "const" in part or any(map(closed, _listed(part.get("allOf")))):
            return True
        if branches := _listed(part.get("anyOf") or part.get("oneOf")):
            return all(map(closed, branches))
        types = _listed(part.get("type"))
        return bool(types) and all(closed_as(kind, part) for kind in types)

    def closed_as(kind: JsonValue, part: dict[str, JsonValue]) -> bool:
        if kind == "array":
            return closed(part.get("items")) and all(map(closed, _listed(part.get("prefixItems"))))
        if kind == "object" and isinstance(fields := part.get("properties"), dict):
            is_fixed = part.get("additionalProperties") is False and "patternProperties" not in part
            return is_fixed and all(map(closed, fields.values()))
        return kind in CLOSED_TYPES

    try:
        return closed(root)
    except RecursionError:
        return False


def _listed(value: JsonValue) -> list[JsonValue]:
    return value if isinstance(value, list) else [] if value is None else [value]
