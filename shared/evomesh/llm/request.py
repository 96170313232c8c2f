"""One chat request, and its body on the wire."""

import json
from collections.abc import Set
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from evomesh.config.endpoint import Endpoint
from evomesh.llm.strict_schema import can_be_strict
from evomesh.llm.turns import as_turns, calls_schema, tool_parameters, tools_as_text
from evomesh.llm.types import Message
from evomesh.task import Sampling
from evomesh.tools import Toolset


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

    def uses(self, feature: str, endpoint: Endpoint) -> bool:
        wanted = {
            "max_tokens": self.max_tokens is not None,
            "temperature": endpoint.temperature is not None,
            "seed": endpoint.seed is not None,
            "system": any(message.role == "system" for message in self.messages),
            "response_format": self.schema is not None,
            "tools": self.tools is not None,
        }
        is_wanted = wanted.get(feature) or feature in self.task_options
        return is_wanted and feature not in self.without

    def body(self, endpoint: Endpoint) -> dict[str, Any]:
        messages = self.messages
        # Ollama ignores max_completion_tokens without a word, so the older name goes first.
        limit = "max_completion_tokens" if "max_tokens" in self.without else "max_tokens"
        options: dict[str, Any] = {
            "temperature": endpoint.temperature,
            "seed": endpoint.seed,
            limit: self.max_tokens,
        }
        if self.schema and "response_format" in self.without:
            wish = f"Reply with only JSON that fits this schema: {self.schema}"
            messages = (*messages, Message(role="user", content=wish))
        elif self.schema:
            options["response_format"] = _response_format(self.schema)
        takes_tools = self.uses("tools", endpoint)
        if self.tools and takes_tools:
            options |= tool_parameters(self.tools)
        elif self.tools:
            messages = (tools_as_text(self.tools), *messages)
        system_role = "system" not in self.without
        body = {
            "model": endpoint.model,
            "messages": as_turns(messages, system_role=system_role, tool_role=takes_tools),
            **{k: v for k, v in options.items() if v is not None and k not in self.without},
            **({} if self.plain else endpoint.extra_body),
            **{k: v for k, v in self.task_options.items() if k not in self.without},
        }
        # A lone surrogate has no UTF-8 form, and servers refuse its escape.
        return dict(json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace")))


@lru_cache(maxsize=256)
def _response_format(schema_text: str) -> dict[str, Any]:
    schema = json.loads(schema_text)
    strict = {"strict": True} if can_be_strict(schema) else {}
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema, **strict}}
