"""The calls under `/v1/tasks`."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Query, Request

from evomesh.api.tasks import TraceEntry
from evomesh.errors import UserError
from evomesh.runtime.service import Service
from evomesh.storage.traces import read_trace
from evomesh.task import Feedback, Result, Status, Task
from evomesh.validation import decode_fields, parse_as, parse_task
from evomesh_gateway.http.body import Wait, bounded_body
from evomesh_gateway.http.openapi import takes
from evomesh_gateway.tasks.service import TaskService


def task_routes(service: Service, tasks: TaskService) -> APIRouter:
    routes = APIRouter(prefix="/v1/tasks")

    @routes.post("", status_code=202, openapi_extra=takes(Task))
    async def submit_task(request: Request, unhurried: bool = False) -> Result:
        task = parse_task(decode_fields(await bounded_body(request)))
        return await tasks.accept(task.id or secrets.token_hex(8), task, unhurried=unhurried)

    @routes.get("")
    async def list_tasks(
        status: Status | None = None, limit: Annotated[int, Query(ge=1, le=10_000)] = 50
    ) -> list[Result]:
        return await tasks.latest(status, limit)

    @routes.post("/{task_id}/retry", status_code=202)
    async def retry_task(task_id: str) -> Result:
        return await tasks.retry(task_id)

    @routes.get("/{task_id}")
    async def get_result(task_id: str, wait: Wait = 0) -> Result:
        return await tasks.result(task_id, wait)

    @routes.post("/{task_id}/feedback", status_code=202, openapi_extra=takes(Feedback))
    async def give_feedback(task_id: str, request: Request, check_only: bool = False) -> Result:
        feedback = parse_as(Feedback, await bounded_body(request), "the feedback")
        if feedback.id not in (None, task_id):
            raise UserError("id: it names another task than the path does")
        return await tasks.take_feedback(task_id, feedback, check_only=check_only)

    @routes.get("/{task_id}/trace")
    async def get_trace(task_id: str) -> list[TraceEntry]:
        await tasks.result(task_id)
        return await read_trace(service.redis, task_id)

    return routes
