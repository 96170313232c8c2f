"""One chat request, and its body on the wire."""

import json
from collections.abc import Container, Set
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from evomesh.config.endpoint import Endpoint
from evomesh.llm.caching import cache_key, with_breakpoint, with_fixed_part_alone
from evomesh.llm.strict_schema import can_be_strict
from evomesh.llm.turns import Turn, as_turns, calls_schema, tool_parameters, tools_as_text
from evomesh.llm.types import Message
from evomesh.task import Sampling
from evomesh.tools import Toolset

_ANY_OBJECT = {"type": "json_object"}
_SHAPES = ("properties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref", "enum", "const")


@dataclass(frozen=True)
class ChatRequest:
    messages: tuple[Message, ...]
    schema: str | None = None  # as JSON text, so that it can be a key
    max_tokens: int | None = None
    # The standard features that this request does without, since the endpoint refuses them.
    without: frozenset[str] = frozenset()
    plain: bool = False  # without the endpoint's extra_body
    sampling: Sampling | None = None
    tools: Toolset | None = None

    @property
    def prompt_characters(self) -> int:
        tools = len(self.tools.model_dump_json()) if self.tools else 0
        return tools + sum(len(message.content) for message in self.messages)

    @property
    def task_options(self) -> dict[str, Any]:
        """Gives the parameters that come from the task, and not from the endpoint's settings."""
        options = self.sampling.model_dump(exclude_none=True) if self.sampling else {}
        if self.tools and not self.tools.parallel and "tools" not in self.without:
            options["parallel_tool_calls"] = False
        return options

    def lacking(self, features: Set[str]) -> "ChatRequest":
        """Does without these features too. A schema then binds a call that is required."""
        schema = self.schema
        if "tools" in features and self.tools and self.tools.required:
            schema = json.dumps(calls_schema(self.tools), ensure_ascii=False)
        return replace(self, schema=schema, without=self.without | features)

    def features(self, endpoint: Endpoint) -> dict[str, object]:
        """Gives all that it asks for and a server might refuse, each with its value."""
        tools = None if "tools" in self.without else self.tools
        has_results = any(message.call for message in self.messages)
        is_cached = cache_key(self.messages, self.tools, self.schema) is not None
        is_open = self.schema and _response_format(self.schema) == _ANY_OBJECT
        in_words = self.tools and not tools
        used = {
            "json_object": is_open,
            "max_tokens": self.max_tokens is not None,
            "system": in_words or any(message.role == "system" for message in self.messages),
            "name": any(message.name for message in self.messages),
            "prompt_cache_key": is_cached,
            "prompt_cache_breakpoint": is_cached,
            "reasoning_with_tools": tools,
            "calls_without_reasoning": tools,
            "unsigned_calls": tools and has_results,
            "thoughts": tools and any(message.thought for message in self.messages),
        }
        values = {
            **{name: True for name, is_used in used.items() if is_used},
            "temperature": endpoint.temperature,
            "seed": endpoint.seed,
            "response_format": None if is_open else self.schema,
            "tools": tools and (tools.model_dump_json(), has_results),
            **self.task_options,
        }
        return {k: v for k, v in values.items() if v is not None and k not in self.without}

    def body(self, endpoint: Endpoint) -> dict[str, Any]:
        features, key = self.features(endpoint), cache_key(self.messages, self.tools, self.schema)
        # Ollama ignores max_completion_tokens without a word, so the older name goes first.
        limit = "max_completion_tokens" if "max_tokens" in self.without else "max_tokens"
        options: dict[str, Any] = {
            "temperature": features.get("temperature"),
            "seed": features.get("seed"),
            limit: self.max_tokens,
            "prompt_cache_key": key if "prompt_cache_key" in features else None,
            **(tool_parameters(self.tools) if self.tools and "tools" in features else {}),
        }
        if self.schema and features.keys() & {"response_format", "json_object"}:
            options["response_format"] = _response_format(self.schema)
        body = {
            "model": endpoint.model,
            "messages": self.turns(features, is_cached=key is not None),
            **{k: v for k, v in options.items() if v is not None},
            **({} if self.plain else endpoint.extra_body),
            **{k: v for k, v in self.task_options.items() if k not in self.without},
        }
        if "tools" in features and "reasoning_with_tools" not in features:
            body["reasoning_effort"] = "none"  # to name no effort is to ask for the model's own
        return body

    def turns(self, features: Container[str], *, is_cached: bool = False) -> list[Turn]:
        messages = with_fixed_part_alone(self.messages) if is_cached else self.messages
        if self.tools and "tools" not in features:
            messages = (tools_as_text(self.tools), *messages)
        if self.schema and "response_format" not in features:
            wish = f"Reply with only JSON that fits this schema: {self.schema}"
            messages = (*messages, Message(role="user", content=wish))
        turns = as_turns(messages, features)
        if "prompt_cache_breakpoint" in features:
            turns[0] = with_breakpoint(turns[0], self.messages[0].content)
        return turns


@lru_cache(maxsize=256)
def _response_format(schema_text: str) -> dict[str, Any]:
    schema = json.loads(schema_text)
    if _has_open_object(schema):  # held to that, some models can write only {}
        return _ANY_OBJECT
    strict = {"strict": True} if can_be_strict(schema) else {}
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema, **strict}}


def _has_open_object(part: object) -> bool:
    """Tells whether a schema has, anywhere, an object that says nothing of its fields."""
    if not isinstance(part, dict):
        return isinstance(part, list) and any(map(_has_open_object, part))
    kind = part.get("type")
    is_object = "object" in (kind if isinstance(kind, list) else [kind])
    is_shaped = any(map(part.get, _SHAPES)) or part.get("additionalProperties") not in (
        None,
        True,
        {},
    )
    return (is_object and not is_shaped) or any(map(_has_open_object, part.values()))
