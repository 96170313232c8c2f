"""The calls under `/v1` about what the pool has learned."""

import asyncio
import contextlib
import sys

from fastapi import APIRouter, Request, Response

from evomesh.api.agents import AgentView
from evomesh.api.lessons import LessonView, NewLesson, Source
from evomesh.api.status import Learning
from evomesh.bus import subjects
from evomesh.errors import NotFound
from evomesh.lessons import make_lesson
from evomesh.messages.learning import LessonRef
from evomesh.runtime.service import Service
from evomesh.storage import tables
from evomesh.storage.token_budget import cost_of_learning, spent_on_learning
from evomesh_gateway.admin.restore import Mover
from evomesh_gateway.admin.snapshots import Snapshots
from evomesh_gateway.http.body import Wait, api_router
from evomesh_gateway.nats.backlog import is_idle, wait_for_chain
from evomesh_gateway.queries.pool import view_agents, view_lessons


def learning_routes(service: Service, snapshots: Snapshots, mover: Mover) -> APIRouter:
    routes, redis, bus = api_router(), service.redis, service.bus

    @routes.get("/learning")
    async def get_learning(wait: Wait = 0, cases_only: bool = False) -> Learning:
        chain, stored = subjects.CASE_CHAIN if cases_only else subjects.LEARNING_CHAIN, False
        if wait:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await wait_for_chain(bus.jetstream, chain)
                    stored = True
        else:
            stored = await is_idle(bus.jetstream, chain)
        cost = await cost_of_learning(redis) if service.settings.priced else None
        return Learning(stored=stored, tokens=await spent_on_learning(redis), cost=cost)

    @routes.get("/lessons")
    async def list_lessons(
        search: str = "",
        agent: str | None = None,
        niche: str | None = None,
        experiences: bool = False,
    ) -> list[LessonView]:
        if agent is not None and agent not in {view.id for view in await view_agents(redis)}:
            raise NotFound(f"No agent has the id {agent[:128]!r}.")

        def is_wanted(lesson: LessonView) -> bool:
            case = (lesson.case.prompt, lesson.case.answer) if lesson.case else ()
            words = " ".join((lesson.text, lesson.source.task or "", *case)).casefold()
            return (
                (experiences or lesson.kind != "experience")
                and (agent is None or agent in lesson.holders)
                and (niche is None or niche == lesson.niche)
                and all(word in words for word in search.casefold().split())
            )

        return list(filter(is_wanted, await view_lessons(redis)))

    @routes.get("/lessons/{lesson_id}")
    async def get_lesson(lesson_id: str) -> LessonView:
        for lesson in await view_lessons(redis, [lesson_id]):
            return lesson
        raise NotFound(f"No lesson has the id {lesson_id[:128]!r}.")

    @routes.post("/lessons", status_code=201)
    async def add_lesson(lesson: NewLesson) -> LessonView:
        if not await redis.exists(tables.AGENTS.key):
            raise NotFound("The pool has no agents yet to hold a lesson.")
        made = make_lesson("added", lesson.niche, Source(), lesson.text)
        await bus.ask(subjects.ADD_LESSON, made, seconds=120)
        return await get_lesson(made.id)

    @routes.delete("/lessons/{lesson_id}")
    async def delete_lesson(lesson_id: str) -> list[str]:
        await get_lesson(lesson_id)
        gone = await bus.ask(subjects.DELETE_LESSON, LessonRef(id=lesson_id), seconds=25)
        return [lesson.id for lesson in gone.lessons]

    @routes.get("/export")
    async def export_pool() -> Response:
        export = (await snapshots.present()).replace(histories={})
        return Response(export.model_dump_json(), media_type="application/json")

    @routes.post("/import", max_body_size=sys.maxsize)  # unbounded, as an export is
    async def import_export(request: Request) -> list[AgentView]:
        await mover.import_pool(await request.body())
        return await view_agents(redis)

    return routes
