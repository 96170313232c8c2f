"""Tools that a model may call, and its calls."""

import json
from typing import Annotated, Self

from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator
from pydantic_core import from_json

from evomesh.data import Data

MAX_TOOLS = 128  # as many as OpenAI takes

ToolName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,128}$")]


class Tool(Data):
    """A function, with the JSON schema of its arguments."""

    model_config = ConfigDict(extra="forbid")

    name: ToolName
    description: str = ""
    parameters: dict[str, JsonValue] = Field(default={"type": "object", "properties": {}})


class Toolset(Data):
    """The tools on offer for one reply."""

    model_config = ConfigDict(extra="forbid")

    functions: tuple[Tool, ...] = Field(min_length=1, max_length=MAX_TOOLS)
    required: bool = False  # the reply must be a call
    parallel: bool = True  # one reply may hold several calls

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({tool.name for tool in self.functions}) < len(self.functions):
            raise ValueError("two functions have the same name")
        return self


class ToolCall(Data):
    """One call of a tool. OpenAI's way to write it is read too."""

    name: str
    arguments: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _unwrapped(cls, call: object) -> object:
        return call.get("function", call) if isinstance(call, dict) else call

    @field_validator("arguments", mode="before")
    @classmethod
    def _decoded(cls, arguments: object) -> object:
        if isinstance(arguments, str):
            return from_json(arguments.strip() or "{}", allow_inf_nan=False)
        return arguments


class ToolCalls(Data):
    """A reply that calls tools."""

    tool_calls: tuple[ToolCall, ...] = Field(min_length=1)

    @property
    def text(self) -> str:
        """Spells the calls as an answer."""
        return json.dumps(self.model_dump(), ensure_ascii=False)


class ToolFailure(Exception):
    """One of the pool's tools gave no result, through no fault of the agent that called it."""
