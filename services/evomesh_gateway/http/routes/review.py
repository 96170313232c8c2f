"""The calls under `/v1` for those who check answers."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query

from evomesh.api.review import (
    FoundTask,
    JobFigures,
    QueueFilter,
    ReviewQueue,
    TaskDetails,
    TaskFilter,
    TaskPage,
)
from evomesh.bus import subjects
from evomesh.messages.requests import FiguresQuery, Named, QueueQuery, SearchQuery, UndoRequest
from evomesh.task import Result
from evomesh_gateway.access.requests import Who
from evomesh_gateway.access.roles import REVIEW
from evomesh_gateway.memory import MemoryClient
from evomesh_gateway.tasks import TaskService


def review_routes(memory: MemoryClient, tasks: TaskService) -> APIRouter:
    routes = APIRouter(prefix="/v1")

    async def so_far(tenant: str, result: Result) -> Result:
        """Adds what memory does not know: that a task has started, or why it waits."""
        return result if result.final else await tasks.result(tenant, result.id)

    @routes.get("/review", openapi_extra=REVIEW)
    async def get_review_queue(who: Who, wanted: Annotated[QueueFilter, Query()]) -> ReviewQueue:
        return await memory.ask(subjects.REVIEW_QUEUE, QueueQuery(tenant=who.tenant, filter=wanted))

    @routes.get("/search", openapi_extra=REVIEW)
    async def search_tasks(who: Who, wanted: Annotated[TaskFilter, Query()]) -> TaskPage:
        async def updated(found: FoundTask) -> FoundTask:
            return found.replace(result=await so_far(who.tenant, found.result))

        page = await memory.order(subjects.SEARCH, SearchQuery(tenant=who.tenant, filter=wanted))
        return page.replace(tasks=tuple(await asyncio.gather(*map(updated, page.tasks))))

    @routes.get("/tasks/{task_id}/details", openapi_extra=REVIEW)
    async def get_details(who: Who, task_id: str) -> TaskDetails:
        task = await memory.ask(subjects.DETAILS, Named(tenant=who.tenant, name=task_id))
        return task.replace(result=await so_far(who.tenant, task.result))

    @routes.delete("/tasks/{task_id}/feedback/{number}", openapi_extra=REVIEW)
    async def undo_feedback(
        who: Who, task_id: str, number: Annotated[int, Path(ge=0, lt=2**63)]
    ) -> TaskDetails:
        undo = UndoRequest(tenant=who.tenant, name=task_id, number=number)
        return await memory.ask(subjects.UNDO_FEEDBACK, undo)

    @routes.get("/jobs", openapi_extra=REVIEW)
    async def list_jobs(who: Who, job: str | None = None) -> list[JobFigures]:
        return list(
            (await memory.order(subjects.JOBS, FiguresQuery(tenant=who.tenant, job=job))).items
        )

    return routes
