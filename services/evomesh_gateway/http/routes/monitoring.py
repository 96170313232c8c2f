"""The calls under `/v1` for those who watch the pool, as the dashboard does."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent

from evomesh.api.status import Progress
from evomesh.api.tasks import PromptView
from evomesh.runtime.service import Service
from evomesh.task import MAX_TASK_BYTES
from evomesh.text import clipped
from evomesh_gateway.http.routes.traffic import stream_hops
from evomesh_gateway.queries.accuracy import read_outcomes, settle, summarise
from evomesh_gateway.queries.pool import view_backlogs
from evomesh_gateway.tasks.service import TaskService


def watching_routes(service: Service, task_service: TaskService) -> APIRouter:
    routes = APIRouter(prefix="/v1")

    @routes.get("/progress")
    async def get_progress() -> Progress:
        return summarise(settle(await read_outcomes(service.redis)))

    @routes.get("/backlog")
    async def get_backlog() -> dict[str, dict[str, int]]:
        return await view_backlogs(service.bus.jetstream)

    @routes.get("/prompts")
    async def get_prompts(
        task: Annotated[list[str], Query(max_length=100)],
        characters: Annotated[int, Query(ge=20)] = MAX_TASK_BYTES,
    ) -> dict[str, PromptView]:
        records = [await task_service.tasks.read(task_id) for task_id in task]
        return {
            spec.id: PromptView(
                prompt=clipped(spec.prompt, characters),
                instruction=spec.instruction and clipped(spec.instruction, characters),
                earlier_turns=tuple(
                    turn.replace(content=clipped(turn.content, characters))
                    for turn in spec.earlier_turns
                ),
                choices=spec.form.choices,
            )
            for spec in (record.spec for record in records if record)
        }

    @routes.get("/traffic", response_class=EventSourceResponse)
    async def stream_traffic() -> AsyncIterator[ServerSentEvent]:
        async for event in stream_hops(service.bus.client):
            yield event

    return routes
