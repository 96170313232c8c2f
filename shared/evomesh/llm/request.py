"""One chat request, and its body on the wire."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from evomesh.config.endpoint import Endpoint
from evomesh.llm.strict_schema import can_be_strict
from evomesh.llm.truncation import as_turns
from evomesh.llm.types import Message


@dataclass(frozen=True)
class ChatRequest:
    messages: tuple[Message, ...]
    schema: str | None = None  # as JSON text, so that it can be a key
    max_tokens: int | None = None
    # The standard features that this request does without, since the endpoint refuses them.
    without: frozenset[str] = frozenset()
    plain: bool = False  # without the endpoint's extra_body

    @property
    def prompt_characters(self) -> int:
        return sum(len(message.content) for message in self.messages)

    def uses(self, feature: str, endpoint: Endpoint) -> bool:
        wanted = {
            "max_tokens": self.max_tokens is not None,
            "temperature": endpoint.temperature is not None,
            "seed": endpoint.seed is not None,
            "system": any(message.role == "system" for message in self.messages),
            "response_format": self.schema is not None,
        }
        return wanted[feature] and feature not in self.without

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
        body = {
            "model": endpoint.model,
            "messages": as_turns(messages, system_role="system" not in self.without),
            **{k: v for k, v in options.items() if v is not None and k not in self.without},
            **({} if self.plain else endpoint.extra_body),
        }
        # A lone surrogate has no UTF-8 form, and servers refuse its escape.
        return dict(json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace")))


@lru_cache(maxsize=256)
def _response_format(schema_text: str) -> dict[str, Any]:
    schema = json.loads(schema_text)
    strict = {"strict": True} if can_be_strict(schema) else {}
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema, **strict}}
