"""The pool as one OpenAI-compatible model."""

import asyncio
import contextlib
import json
import secrets
import time
from collections.abc import AsyncIterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from evomesh.bus.consumer import OUTAGES
from evomesh.errors import NotFound
from evomesh.task import Result
from evomesh.validation import decode_fields
from evomesh_gateway.openai.errors import ERRORS, NO_RETRY, OpenAIRoute, error_body
from evomesh_gateway.openai.request import MODEL, check_model, read_chat
from evomesh_gateway.tasks.service import Deferred, TaskService

KEEP_ALIVE_SECONDS = 15
FAILED = 502  # the status of a task that got no answer
MODEL_CARD = {"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}


def openai_routes(tasks: TaskService) -> APIRouter:
    routes = APIRouter(prefix="/v1", route_class=OpenAIRoute, responses=ERRORS)

    @routes.get("/models")
    async def list_models() -> dict[str, object]:
        return {"object": "list", "data": [MODEL_CARD]}

    @routes.get("/models/{model}")
    async def get_model(model: str) -> dict[str, object]:
        check_model(model)
        return MODEL_CARD

    @routes.post("/chat/completions")
    async def complete_chat(request: Request) -> Response:
        chat = read_chat(decode_fields(await request.body(), "the request"))
        result = Result(id=chat.task.id or secrets.token_hex(8), status="queued")
        with contextlib.suppress(Deferred):
            result = await tasks.accept(result.id, chat.task, waits_for_model=False)
        head = {"id": result.id, "created": int(time.time()), "model": MODEL}
        headers = {"x-request-id": result.id}
        if chat.stream:
            events = _stream(tasks, result, head, with_usage=chat.stream_usage)
            return StreamingResponse(events, headers=headers, media_type="text/event-stream")
        while not result.final:
            result = await _later(tasks, result)
        if result.status == "failed":
            return JSONResponse(_failure(result), FAILED, headers | NO_RETRY)
        return JSONResponse(head | _completion(result), headers=headers)

    @routes.post("/responses", include_in_schema=False)
    @routes.post("/completions", include_in_schema=False)
    @routes.post("/embeddings", include_in_schema=False)
    async def other_api() -> None:
        raise NotFound("Of OpenAI's calls, evomesh answers /v1/chat/completions and /v1/models.")

    return routes


async def _later(tasks: TaskService, result: Result) -> Result:
    """Rides out an outage: the task is on disk, and a caller who tried again would pay twice."""
    try:
        return await tasks.result(result.id, KEEP_ALIVE_SECONDS)
    except OUTAGES:
        await asyncio.sleep(1)
        return result


def _completion(result: Result) -> dict[str, object]:
    message = {"role": "assistant", "content": result.answer, "refusal": None}
    return {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}],
        "usage": _usage(result),
        "evomesh": result.model_dump(mode="json"),
    }


async def _stream(
    tasks: TaskService, result: Result, head: dict[str, object], *, with_usage: bool
) -> AsyncIterator[str]:
    """No word of the answer is known until the team agrees, so it comes in one piece."""

    def chunk(**fields: object) -> str:
        return _event(head | {"object": "chat.completion.chunk"} | fields)

    def choice(finish_reason: str | None = None, **delta: object) -> list[object]:
        return [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}]

    yield chunk(choices=choice(role="assistant", content=""))
    while not (result := await _later(tasks, result)).final:
        yield ": working\n\n"
    if result.status == "failed":
        yield _event(_failure(result))
        return
    yield chunk(choices=choice(content=result.answer))
    yield chunk(choices=choice("stop"), evomesh=result.model_dump(mode="json"))
    if with_usage:
        yield chunk(choices=[], usage=_usage(result))
    yield "data: [DONE]\n\n"


def _event(body: dict[str, object]) -> str:
    return f"data: {json.dumps(body)}\n\n"


def _usage(result: Result) -> dict[str, int]:
    tokens = result.tokens
    return {
        "prompt_tokens": tokens.prompt,
        "completion_tokens": tokens.completion,
        "total_tokens": tokens.total,
    }


def _failure(result: Result) -> dict[str, object]:
    return error_body(FAILED, f"Task {result.id} failed: {result.error}", result.failure)
