"""What the OpenAPI description cannot work out from the routes' signatures."""

from typing import Any

from pydantic import BaseModel

from evomesh.data import Data


class Refusal(Data):
    detail: str


REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "Refused, with the cause"},
    "5XX": {"model": Refusal, "description": "A part of the pool is away, or its disk is full"},
}


def takes(body: type[BaseModel]) -> dict[str, Any]:
    """For a route that reads its body itself, so as to stop at the limit on size."""
    schema = body.model_json_schema()
    for definition in schema.pop("$defs", ()):  # only that of any JSON value
        schema = _without(schema, {"$ref": f"#/$defs/{definition}"})
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _without(schema: Any, reference: dict[str, str]) -> Any:
    if isinstance(schema, dict):
        kept = (item for item in schema.items() if item not in reference.items())
        return {word: _without(value, reference) for word, value in kept}
    return [_without(one, reference) for one in schema] if isinstance(schema, list) else schema
