"""The calls under `/v1/tasks`."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Query

from evomesh.api.tasks import TraceEntry
from evomesh.errors import UserError
from evomesh.task import Feedback, Result, Status, Task
from evomesh.validation import check_task
from evomesh_gateway.http.body import Wait, api_router
from evomesh_gateway.tasks import TaskService


def task_routes(tasks: TaskService) -> APIRouter:
    routes = api_router("/v1/tasks")

    @routes.post("", status_code=202)
    async def submit_task(
        task: Task, unhurried: bool = False, wait_for_model: bool = True
    ) -> Result:
        check_task(task)
        task_id = task.id or secrets.token_hex(8)
        return await tasks.accept(
            task_id, task, unhurried=unhurried, waits_for_model=wait_for_model
        )

    @routes.get("")
    async def list_tasks(
        status: Status | None = None,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
        prefix: Annotated[str, Query(pattern=r"^[A-Za-z0-9_-]{0,128}$")] = "",
    ) -> list[Result]:
        return await tasks.latest(status, limit, prefix)

    @routes.post("/{task_id}/retry", status_code=202)
    async def retry_task(task_id: str) -> Result:
        return await tasks.retry(task_id)

    @routes.get("/{task_id}")
    async def get_result(task_id: str, wait: Wait = 0) -> Result:
        return await tasks.result(task_id, wait)

    @routes.post("/{task_id}/feedback", status_code=202)
    async def give_feedback(task_id: str, feedback: Feedback, check_only: bool = False) -> Result:
        if feedback.id not in (None, task_id):
            raise UserError("id: it names another task than the path does")
        return await tasks.take_feedback(task_id, feedback, check_only=check_only)

    @routes.get("/{task_id}/trace")
    async def get_trace(task_id: str) -> list[TraceEntry]:
        return await tasks.trace(task_id)

    return routes
