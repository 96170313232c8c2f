"""The pool as an OpenAI-compatible model."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from fastapi.sse import EventSourceResponse, ServerSentEvent
from openai.types import Model

from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.errors import NotFound
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import Named
from evomesh.openai_format.conversation import Fields
from evomesh.task import Result, Task
from evomesh.validation import decode_fields, validated
from evomesh_gateway.access.requests import Who, tenant_of_task
from evomesh_gateway.access.roles import APP
from evomesh_gateway.memory import MemoryClient
from evomesh_gateway.openai.chat_reply import ChatReply
from evomesh_gateway.openai.errors import (
    ERRORS,
    FAILED,
    NO_RETRY,
    OpenAIRoute,
    failure_body,
    is_error,
)
from evomesh_gateway.openai.references import with_items_in_full
from evomesh_gateway.openai.request import MODEL, ApiCall, read_chat, read_responses
from evomesh_gateway.openai.responses_reply import ResponsesReply
from evomesh_gateway.tasks import TaskService

WAIT_SECONDS = 60

Reply = ChatReply | ResponsesReply


def openai_routes(tasks: TaskService, memory: MemoryClient) -> APIRouter:
    routes = APIRouter(prefix="/v1", route_class=OpenAIRoute, responses=ERRORS)

    async def read_body(request: Request) -> tuple[str, Fields]:
        """Gives the tenant and the body, in which a model that names a job is that job."""
        body = decode_fields(await request.body(), "the request")
        tenant = tenant_of_task(
            request, validated(Task, {"prompt": "?", "tenant": body.get("tenant")})
        )
        if isinstance(model := body.get("model"), str) and model != MODEL and not body.get("job"):
            with contextlib.suppress(NotFound):
                job = await memory.ask(subjects.JOB, Named(tenant=tenant, name=model[:256]))
                return tenant, {**body, "job": job.name}
        return tenant, body

    @routes.get("/models", openapi_extra=APP)
    async def list_models(who: Who) -> dict[str, object]:
        jobs = (await memory.ask(subjects.NAMED_JOBS, ForTenant(tenant=who.tenant))).items
        names = (MODEL, *(job.name for job in jobs))
        return {"object": "list", "data": list(map(_model_card, names))}

    @routes.get("/models/{model:path}", openapi_extra=APP)
    async def get_model(model: str) -> dict[str, object]:
        return _model_card(model)

    @routes.post("/chat/completions", openapi_extra=APP)
    async def complete_chat(request: Request) -> Response:
        _, body = await read_body(request)
        return await _serve(tasks, request, read_chat(body), ChatReply)

    @routes.post("/responses", openapi_extra=APP)
    async def create_response(request: Request) -> Response:
        tenant, body = await read_body(request)
        call = read_responses(await with_items_in_full(body, partial(tasks.result, tenant)))
        return await _serve(tasks, request, call, ResponsesReply)

    @routes.api_route(
        "/responses/{_:path}",
        methods=["GET", "POST", "DELETE"],
        include_in_schema=False,
        openapi_extra=APP,
    )
    @routes.post("/completions", include_in_schema=False, openapi_extra=APP)
    @routes.post("/embeddings", include_in_schema=False, openapi_extra=APP)
    async def other_api() -> None:
        raise NotFound(
            "Of OpenAI's calls, evomesh answers /v1/chat/completions, /v1/responses and /v1/models."
        )

    return routes


async def _serve(
    tasks: TaskService, request: Request, call: ApiCall, kind: type[Reply]
) -> Response:
    tenant, task_id = tenant_of_task(request, call.task), call.task.id or secrets.token_hex(8)
    wait = 0 if call.stream else WAIT_SECONDS
    result = await tasks.accept(tenant, task_id, call.task, waits_for_model=False, wait=wait)
    reply = kind(call, result.id)
    if call.stream:
        request.state.events = _events(tasks, tenant, reply, result)
        response = await _stream(request)
    elif is_error(result := await _final(tasks, tenant, result)):
        response = JSONResponse(failure_body(result).model_dump(), FAILED, NO_RETRY)
    else:
        response = Response(reply.whole(result).to_json(indent=None), media_type="application/json")
    response.headers["x-request-id"] = result.id
    return response


async def _final(tasks: TaskService, tenant: str, result: Result) -> Result:
    """Waits for the result through any outage, since a caller who tried again would pay twice."""
    while not result.final:
        try:
            result = await tasks.result(tenant, result.id, WAIT_SECONDS)
        except OUTAGES:
            await asyncio.sleep(1)
    return result


async def _events(
    tasks: TaskService, tenant: str, reply: Reply, result: Result
) -> AsyncIterator[ServerSentEvent]:
    """Gives the id at once, and the answer in one piece when the team has agreed."""
    for event in reply.first_events():
        yield event
    for event in reply.last_events(await _final(tasks, tenant, result)):
        yield event


async def _relay(request: Request) -> AsyncIterator[ServerSentEvent]:
    async for event in request.state.events:
        yield event


# FastAPI frames events and keeps them alive only for a route that always streams. Here the body
# decides, so a request that asks for a stream is handed on to such a route.
_stream = APIRoute("/", _relay, response_class=EventSourceResponse).get_route_handler()


def _model_card(name: str) -> dict[str, object]:
    return Model(id=name, object="model", created=0, owned_by=MODEL).to_dict()
