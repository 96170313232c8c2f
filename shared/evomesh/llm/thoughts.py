"""Holds the reasoning behind tool calls for a while, since servers want it back with the results.

It stays in this process, and returns only to the model and the conversation that it came from.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from cachetools import TTLCache
from pydantic import ValidationError

from evomesh.llm.types import Message, Thought
from evomesh.text import sha256_hex
from evomesh.tools import ToolCall

# DeepSeek's, vLLM's, OpenRouter's and Gemini's fields.
_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
_KEPT_SECONDS = 600
_KEPT_CHARACTERS = 20_000_000

Calls = tuple[tuple[ToolCall, Thought], ...]


def thoughts_in(message: dict[str, Any]) -> Calls:
    """Gives a reply's tool calls with what came with each, or none if nothing did."""
    with suppress(ValidationError, KeyError, TypeError):
        calls = message["tool_calls"]
        if not any(_only(_FIELDS, one) for one in (message, *calls)):
            return ()
        return tuple(
            (
                ToolCall.model_validate(call),
                Thought(
                    of_call=_only(("id", *_FIELDS), call),
                    of_turn=None if place else _only(_FIELDS, message),
                ),
            )
            for place, call in enumerate(calls)
        )
    return ()


class Thoughts:
    def __init__(self) -> None:
        self._kept: TTLCache[str, Calls] = TTLCache(
            _KEPT_CHARACTERS, _KEPT_SECONDS, getsizeof=lambda calls: len(repr(calls))
        )

    def keep(self, asked: Sequence[Message], calls: Calls) -> None:
        if calls:
            with suppress(ValueError):  # too large to keep
                self._kept[_key(asked, calls[0][0])] = calls

    def restored(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        """Gives each tool's result the thought behind its call, if that is known."""
        restored: list[Message] = []
        rest: Calls = ()  # the calls of the same turn that are still to come
        for message in messages:
            if message.call is None:
                rest = ()
            elif not rest or rest[0][0] != message.call:
                rest = self._kept.get(_key(restored, message.call), ())
            restored.append(message.replace(thought=rest[0][1]) if rest else message)
            rest = rest[1:]
        return tuple(restored)


def _key(before: Sequence[Message], call: ToolCall) -> str:
    conversation = [message.conversation for message in before if message.conversation]
    results = [message.content for message in before if message.call]
    return sha256_hex(json.dumps([conversation, results, call.model_dump()], sort_keys=True))


def _only(names: Sequence[str], fields: object) -> dict[str, Any]:
    given = fields if isinstance(fields, dict) else {}
    return {name: given[name] for name in names if given.get(name)}
