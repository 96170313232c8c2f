"""The calls under `/v1/tasks`, and the feed of their results."""

import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from evomesh.api.tasks import FeedRequest, ResultPage, TraceEntry
from evomesh.errors import UserError
from evomesh.task import Feedback, Result, Status, Task
from evomesh.validation import check_task
from evomesh_gateway.access.requests import Who, tenant_of_task
from evomesh_gateway.access.roles import APP, REVIEW, has_role
from evomesh_gateway.feed import ResultFeed
from evomesh_gateway.http.body import Wait, api_router
from evomesh_gateway.tasks import TaskService

ENDED: dict[int | str, dict[str, Any]] = {200: {"model": Result, "description": "It has ended"}}


def feed_routes(feed: ResultFeed) -> APIRouter:
    routes = api_router()

    @routes.get("/results", openapi_extra=REVIEW)
    async def read_results(who: Who, wanted: Annotated[FeedRequest, Query()]) -> ResultPage:
        return await feed.page(who.tenant, wanted)

    return routes


def task_routes(tasks: TaskService) -> APIRouter:
    routes = api_router("/v1/tasks")

    @routes.post("", status_code=202, responses=ENDED, openapi_extra=APP)
    async def submit_task(
        who: Who,
        task: Task,
        request: Request,
        response: Response,
        wait: Wait = 0,
        unhurried: bool = False,
        wait_for_model: bool = True,
    ) -> Result:
        check_task(task)
        task_id = task.id or secrets.token_hex(8)
        result = await tasks.accept(
            tenant_of_task(request, task),
            task_id,
            task,
            unhurried=unhurried and has_role(who, "admin"),  # it lifts the budgets for learning
            waits_for_model=wait_for_model,
            wait=wait,
        )
        if wait and result.final:
            response.status_code = 200
        return result

    @routes.get("", openapi_extra=REVIEW)
    async def list_tasks(
        who: Who,
        status: Status | None = None,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
        prefix: Annotated[str, Query(pattern=r"^[A-Za-z0-9_-]{0,128}$")] = "",
        job: str | None = None,
    ) -> list[Result]:
        return await tasks.latest(who.tenant, status, limit, prefix, job)

    @routes.post("/{task_id}/retry", status_code=202, openapi_extra=APP)
    async def retry_task(who: Who, task_id: str) -> Result:
        return await tasks.retry(who.tenant, task_id)

    @routes.get("/{task_id}", openapi_extra=APP)
    async def get_result(who: Who, task_id: str, wait: Wait = 0) -> Result:
        return await tasks.result(who.tenant, task_id, wait)

    @routes.post("/{task_id}/feedback", status_code=202, openapi_extra=APP)
    async def give_feedback(
        who: Who, task_id: str, feedback: Feedback, check_only: bool = False
    ) -> Result:
        if feedback.id not in (None, task_id):
            raise UserError("id: it names another task than the path does")
        return await tasks.take_feedback(
            who.tenant, task_id, feedback, who.name, check_only=check_only
        )

    @routes.get("/{task_id}/trace", openapi_extra=REVIEW)
    async def get_trace(who: Who, task_id: str) -> list[TraceEntry]:
        return await tasks.trace(who.tenant, task_id)

    return routes
