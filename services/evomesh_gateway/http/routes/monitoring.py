"""The calls under `/v1` for those who watch the pool, as the dashboard does."""

import re
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent

from evomesh.api.status import Progress
from evomesh.api.tasks import PromptView
from evomesh.bus import subjects
from evomesh.messages.requests import FiguresQuery, PromptQuery
from evomesh.runtime.service import Service
from evomesh.task import ID_PATTERN, MAX_TASK_BYTES
from evomesh_gateway.access.requests import Who
from evomesh_gateway.access.roles import OPERATOR, REVIEW
from evomesh_gateway.http.routes.traffic import stream_hops
from evomesh_gateway.memory import MemoryClient
from evomesh_gateway.queries.pool import view_backlogs


def watching_routes(service: Service, memory: MemoryClient) -> APIRouter:
    routes = APIRouter(prefix="/v1")

    @routes.get("/progress", openapi_extra=REVIEW)
    async def get_progress(who: Who, job: str | None = None) -> Progress:
        return await memory.ask(subjects.PROGRESS, FiguresQuery(tenant=who.tenant, job=job))

    @routes.get("/backlog", openapi_extra=OPERATOR)
    async def get_backlog() -> dict[str, dict[str, int]]:
        return await view_backlogs(service)

    @routes.get("/prompts", openapi_extra=REVIEW)
    async def get_prompts(
        who: Who,
        task: Annotated[list[str], Query(max_length=100)],
        characters: Annotated[int, Query(ge=20)] = MAX_TASK_BYTES,
    ) -> dict[str, PromptView]:
        ids = tuple(one for one in task if re.fullmatch(ID_PATTERN, one))
        found = await memory.ask(
            subjects.PROMPTS, PromptQuery(tenant=who.tenant, ids=ids, characters=characters)
        )
        return {prompt.id: prompt for prompt in found.items}

    @routes.get("/traffic", response_class=EventSourceResponse, openapi_extra=OPERATOR)
    async def stream_traffic() -> AsyncIterator[ServerSentEvent]:
        async for event in stream_hops(service.bus.client):
            yield event

    return routes
