"""A task's result as a Responses object, whole or as a stream of events."""

import json
import time
from collections.abc import Iterator
from itertools import count
from typing import Any, Literal, get_args

import openai
from fastapi.sse import ServerSentEvent
from openai.types import responses as api
from openai.types.responses.response import IncompleteDetails
from openai.types.responses.response_usage import InputTokensDetails, OutputTokensDetails

from evomesh.task import Result, Sampling, Task
from evomesh_gateway.openai.call_ids import calls_by_id
from evomesh_gateway.openai.errors import failure_body, is_error
from evomesh_gateway.openai.references import call_item_id, message_item_id
from evomesh_gateway.openai.request import ApiCall

Item = api.ResponseOutputMessage | api.ResponseFunctionToolCall


def _pairs(task: Task) -> dict[str, str]:
    """Gives as much of the metadata as OpenAI's type can hold."""
    given = task.metadata if isinstance(task.metadata, dict) else {}
    return {name: value for name, value in given.items() if isinstance(value, str)}


class ResponsesReply:
    def __init__(self, call: ApiCall, task_id: str) -> None:
        self._task = call.task
        self._numbers = count()
        tools, sampling = call.task.tools, call.task.sampling or Sampling()
        self._begun = api.Response(
            id=task_id,
            object="response",
            created_at=int(time.time()),
            model=call.model,
            status="in_progress",
            output=[],
            error=None,
            incomplete_details=None,
            instructions=call.task.instruction,
            metadata=_pairs(call.task),
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            parallel_tool_calls=tools is None or tools.parallel,
            tool_choice="required" if tools and tools.required else "auto",
            tools=[
                api.FunctionTool(type="function", strict=True, **tool.model_dump())
                for tool in (tools.functions if tools else ())
            ],
        )

    def whole(self, result: Result) -> api.Response:
        usage = api.ResponseUsage(
            input_tokens=result.tokens.prompt,
            input_tokens_details=InputTokensDetails(
                cached_tokens=result.tokens.cached, cache_write_tokens=result.tokens.cache_write
            ),
            output_tokens=result.tokens.completion,
            output_tokens_details=OutputTokensDetails(reasoning_tokens=0),
            total_tokens=result.tokens.total,
        )
        ended: dict[str, object] = {
            "status": _status(result),
            "output": self._items(result),
            "usage": usage,
        }
        if result.partial is not None:
            ended["incomplete_details"] = IncompleteDetails(reason="max_output_tokens")
        return self._begun.model_copy(update=ended | {"evomesh": result.model_dump(mode="json")})

    def first_events(self) -> Iterator[ServerSentEvent]:
        yield self._event(api.ResponseCreatedEvent, response=self._begun)
        yield self._event(api.ResponseInProgressEvent, response=self._begun)

    def last_events(self, result: Result) -> Iterator[ServerSentEvent]:
        if is_error(result):
            yield from self._failure_events(result)
            return
        for index, item in enumerate(self._items(result)):
            empty: dict[str, Any] = {"content": []} if item.type == "message" else {"arguments": ""}
            begun = item.model_copy(update={"status": "in_progress", **empty})
            yield self._event(api.ResponseOutputItemAddedEvent, output_index=index, item=begun)
            if item.type == "message":
                yield from self._text_events(result, item_id=item.id, output_index=index)
            else:
                yield from self._call_events(item, item_id=item.id, output_index=index)
            yield self._event(api.ResponseOutputItemDoneEvent, output_index=index, item=item)
        end = api.ResponseCompletedEvent if result.partial is None else api.ResponseIncompleteEvent
        yield self._event(end, response=self.whole(result))

    def _items(self, result: Result) -> list[Item]:
        calls: list[Item] = [
            api.ResponseFunctionToolCall(
                type="function_call",
                id=call_item_id(result, place),
                call_id=call_id,
                name=call.name,
                arguments=json.dumps(call.arguments, ensure_ascii=False),
                status="completed",
            )
            for place, (call_id, call) in enumerate(calls_by_id(self._task, result).items())
        ]
        return calls or [
            api.ResponseOutputMessage(
                type="message",
                id=message_item_id(result),
                role="assistant",
                content=[_text(_said(result))],
                status=_status(result),
            )
        ]

    def _text_events(self, result: Result, **place: object) -> Iterator[ServerSentEvent]:
        text, place = _said(result), place | {"content_index": 0}
        yield self._event(api.ResponseContentPartAddedEvent, part=_text(""), **place)
        yield self._event(api.ResponseTextDeltaEvent, delta=text, logprobs=[], **place)
        yield self._event(api.ResponseTextDoneEvent, text=text, logprobs=[], **place)
        yield self._event(api.ResponseContentPartDoneEvent, part=_text(text), **place)

    def _call_events(
        self, call: api.ResponseFunctionToolCall, **place: object
    ) -> Iterator[ServerSentEvent]:
        done = {"name": call.name, "arguments": call.arguments, **place}
        yield self._event(
            api.ResponseFunctionCallArgumentsDeltaEvent, delta=call.arguments, **place
        )
        yield self._event(api.ResponseFunctionCallArgumentsDoneEvent, **done)

    def _failure_events(self, result: Result) -> Iterator[ServerSentEvent]:
        problem = failure_body(result).error
        # The official client raises an error only for an event with the field `error`.
        said = problem.model_dump(exclude={"type"}) | {"error": problem.model_dump()}
        yield self._event(api.ResponseErrorEvent, **said)
        error = api.ResponseError(code="server_error", message=problem.message)
        failed = self._begun.model_copy(update={"status": "failed", "error": error})
        yield self._event(api.ResponseFailedEvent, response=failed)

    def _event(self, kind: type[openai.BaseModel], **fields: object) -> ServerSentEvent:
        [name] = get_args(kind.model_fields["type"].annotation)
        event = kind.model_validate(fields | {"type": name, "sequence_number": next(self._numbers)})
        return ServerSentEvent(event=name, raw_data=event.to_json(indent=None))


def _status(result: Result) -> Literal["completed", "incomplete"]:
    return "completed" if result.partial is None else "incomplete"


def _said(result: Result) -> str:
    return result.answer or result.partial or ""


def _text(text: str) -> api.ResponseOutputText:
    return api.ResponseOutputText(type="output_text", text=text, annotations=[], logprobs=[])
