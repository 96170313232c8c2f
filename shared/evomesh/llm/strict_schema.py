"""Which schemas OpenAI takes with `strict`. It refuses the whole call for any other."""

from typing import Any

_KEYWORDS = {
    *("type", "title", "description", "enum", "const", "anyOf", "$defs", "$ref"),
    *("properties", "required", "additionalProperties", "items", "minItems", "maxItems"),
    *("pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    "format",
}
_FORMATS = ("date", "date-time", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


def can_be_strict(schema: dict[str, Any]) -> bool:
    return schema.get("type") == "object" and "anyOf" not in schema and _is_closed(schema)


def _is_closed(schema: object) -> bool:
    if not isinstance(schema, dict) or not schema.keys() <= _KEYWORDS:
        return False
    if not schema.keys() & {"type", "anyOf", "$ref"}:
        return False
    if "format" in schema and schema["format"] not in _FORMATS:
        return False
    kind = schema.get("type")
    kinds = kind if isinstance(kind, list) else [kind]
    match {"properties": {}, "required": [], "$defs": {}, "anyOf": []} | schema:
        case {
            "properties": dict(fields),
            "required": list(required),
            "$defs": dict(definitions),
            "anyOf": list(options),
        }:
            parts = [*fields.values(), *definitions.values(), *options]
        case _:
            return False
    if "array" in kinds:
        parts.append(schema.get("items"))
    sealed = schema.get("additionalProperties") is False and all(f in required for f in fields)
    return (sealed or "object" not in kinds) and all(map(_is_closed, parts))
