"""A pydantic class as the schema that binds a reply, and as the reader of that reply."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError, WithJsonSchema
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from evomesh.answers.parse.json_text import find_json
from evomesh.errors import explain

M = TypeVar("M", bound=BaseModel)


# The schema stops a small model's rambling. An endpoint that ignores it is clipped, not refused.
Sentence = Annotated[
    str,
    WithJsonSchema({"type": "string", "maxLength": 240}),
    AfterValidator(lambda text: text.strip()[:600]),
]


class _ClosedSchema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        model = _unlabelled(super().model_schema(schema))
        if "properties" not in model:
            return model
        return model | {"required": list(model["properties"]), "additionalProperties": False}

    def enum_schema(self, schema: core_schema.EnumSchema) -> JsonSchemaValue:
        return _unlabelled(super().enum_schema(schema))


def _unlabelled(schema: JsonSchemaValue) -> JsonSchemaValue:
    return {word: value for word, value in schema.items() if word not in ("title", "description")}


@cache
def schema_of(cls: type[BaseModel]) -> dict[str, Any]:
    """Gives a closed schema, with every field required and in order.

    It is shared: do not change it.
    """
    return cls.model_json_schema(schema_generator=_ClosedSchema)


def reader_of(cls: type[M]) -> Callable[[str], M]:
    """Makes a reader of replies, whose ValueError is a sentence that the model can act on."""

    def read(reply: str) -> M:
        found = find_json(reply)
        if not isinstance(found, dict):
            raise ValueError(f"The reply must be a JSON object with {', '.join(cls.model_fields)}.")
        try:
            return cls.model_validate(found)
        except ValidationError as error:
            raise ValueError(f"The JSON has the wrong shape ({explain(error)}).") from None

    return read
