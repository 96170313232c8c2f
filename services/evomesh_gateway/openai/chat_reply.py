"""A task's result as a chat completion, whole or as a stream."""

import json
import time
from collections.abc import Iterator
from typing import Any

from fastapi.sse import ServerSentEvent
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from evomesh.task import Result
from evomesh_gateway.openai.call_ids import calls_by_id
from evomesh_gateway.openai.errors import failure_body, is_error
from evomesh_gateway.openai.request import ApiCall


class ChatReply:
    def __init__(self, call: ApiCall, task_id: str) -> None:
        self._call = call
        self._head = {"id": task_id, "created": int(time.time()), "model": call.model}

    def whole(self, result: Result) -> ChatCompletion:
        said, finish_reason = self._said(result)
        message = {"role": "assistant", "content": None, "refusal": None, **said}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": finish_reason}
        return ChatCompletion.model_validate(
            self._head
            | {"object": "chat.completion", "choices": [choice], "usage": _usage(result)}
            | {"evomesh": result.model_dump(mode="json")}
        )

    def first_events(self) -> Iterator[ServerSentEvent]:
        yield self._chunk(choices=_choices({"role": "assistant", "content": ""}))

    def last_events(self, result: Result) -> Iterator[ServerSentEvent]:
        if is_error(result):
            yield ServerSentEvent(data=failure_body(result))
            return
        said, finish_reason = self._said(result)
        for index, call in enumerate(said.get("tool_calls", ())):
            call["index"] = index
        yield self._chunk(choices=_choices(said))
        yield self._chunk(
            choices=_choices({}, finish_reason), evomesh=result.model_dump(mode="json")
        )
        if self._call.stream_usage:
            yield self._chunk(choices=[], usage=_usage(result))
        yield ServerSentEvent(raw_data="[DONE]")

    def _said(self, result: Result) -> tuple[dict[str, Any], str]:
        """Returns the message's fields, and the reason why it ends."""
        if result.partial is not None:
            return {"content": result.partial}, "length"
        functions = {
            key: {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
            for key, call in calls_by_id(self._call.task, result).items()
        }
        if not functions:
            return {"content": result.answer}, "stop"
        if self._call.single_function:
            return {"function_call": next(iter(functions.values()))}, "function_call"
        calls = [{"id": key, "type": "function", "function": f} for key, f in functions.items()]
        return {"tool_calls": calls}, "tool_calls"

    def _chunk(self, **fields: object) -> ServerSentEvent:
        chunk = ChatCompletionChunk.model_validate(
            self._head | {"object": "chat.completion.chunk"} | fields
        )
        return ServerSentEvent(raw_data=chunk.to_json(indent=None))


def _choices(delta: dict[str, Any], finish_reason: str | None = None) -> list[object]:
    return [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}]


def _usage(result: Result) -> dict[str, object]:
    tokens = result.tokens
    return {
        "prompt_tokens": tokens.prompt,
        "prompt_tokens_details": {
            "cached_tokens": tokens.cached,
            "cache_write_tokens": tokens.cache_write,
        },
        "completion_tokens": tokens.completion,
        "total_tokens": tokens.total,
    }
