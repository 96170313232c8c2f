"""The format that a request wants its answer in."""

from evomesh.errors import UserError


def answer_schema(wanted: object, where: str) -> object:
    """Returns the schema that a format asks for. Chat Completions nests what Responses does not."""
    match wanted:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "object"}
        case {"type": "json_schema", "json_schema": {"schema": dict(schema), **labels}} | {
            "type": "json_schema",
            "schema": dict(schema),
            **labels,
        }:
            purpose = labels.get("description")
            return {"description": purpose} | schema if purpose else schema
    raise UserError(f"{where}: must be text, json_object, or json_schema with a schema")
