"""The calls under `/v1` about what the pool has learned."""

import sys

from fastapi import APIRouter, Request, Response

from evomesh.api.agents import AgentView
from evomesh.api.lessons import LessonView, NewLesson
from evomesh.api.status import Learning
from evomesh.bus import subjects
from evomesh.errors import NotFound
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import Document, LessonQuery, LessonRequest, Named
from evomesh.runtime.service import Service
from evomesh.storage import tables
from evomesh.storage.token_budget import cost_of_learning, spent_on_learning
from evomesh_gateway.access.requests import Who
from evomesh_gateway.access.roles import ADMIN, APP, REVIEW
from evomesh_gateway.http.body import Wait, api_router
from evomesh_gateway.memory import MemoryClient
from evomesh_gateway.queries.learning import FOLD_SECONDS, is_learning_idle, learn_within
from evomesh_gateway.queries.pool import view_agents


def learning_routes(service: Service, memory: MemoryClient) -> APIRouter:
    routes, redis = api_router(), service.redis

    @routes.get("/learning", openapi_extra=APP)
    async def get_learning(who: Who, wait: Wait = 0, cases_only: bool = False) -> Learning:
        if wait:
            stored = await learn_within(service, wait, cases_only=cases_only)
        else:
            stored = await is_learning_idle(service, cases_only=cases_only)
        cost = await cost_of_learning(redis, who.tenant) if service.settings.priced else None
        return Learning(stored=stored, tokens=await spent_on_learning(redis, who.tenant), cost=cost)

    @routes.get("/lessons", openapi_extra=REVIEW)
    async def list_lessons(
        who: Who,
        search: str = "",
        agent: str | None = None,
        niche: str | None = None,
        experiences: bool = False,
        rejected: bool = False,
        job: str | None = None,
    ) -> list[LessonView]:
        if job is not None:  # lessons are kept by niche
            named = await memory.ask(subjects.JOB, Named(tenant=who.tenant, name=job))
            niche = niche or named.niche_in_use
        roster = await tables.read_roster(redis)
        if agent is not None and agent not in roster.agents | roster.departed:
            raise NotFound(f"No agent has the id {agent[:128]!r}.")
        query = LessonQuery(
            tenant=who.tenant,
            search=search,
            agent=agent,
            niche=niche,
            experiences=experiences,
            rejected=rejected,
        )
        return list((await memory.order(subjects.LESSONS, query)).items)

    @routes.get("/lessons/{lesson_id}", openapi_extra=REVIEW)
    async def get_lesson(who: Who, lesson_id: str) -> LessonView:
        for lesson in (
            await memory.ask(subjects.LESSONS, LessonQuery(tenant=who.tenant, id=lesson_id))
        ).items:
            return lesson
        raise NotFound(f"No lesson has the id {lesson_id[:128]!r}.")

    @routes.post("/lessons", status_code=201, openapi_extra=ADMIN)
    async def add_lesson(who: Who, lesson: NewLesson) -> LessonView:
        return await memory.order(
            subjects.ADD_LESSON, LessonRequest(tenant=who.tenant, lesson=lesson)
        )

    @routes.delete("/lessons/{lesson_id}", openapi_extra=ADMIN)
    async def delete_lesson(who: Who, lesson_id: str) -> list[str]:
        gone = await memory.order(subjects.DELETE_LESSON, Named(tenant=who.tenant, name=lesson_id))
        return list(gone.items)

    @routes.get("/export", openapi_extra=ADMIN)
    async def export_pool(who: Who) -> Response:
        await learn_within(service, FOLD_SECONDS, cases_only=True)
        export = await memory.order(subjects.EXPORT, ForTenant(tenant=who.tenant))
        return Response(export.text, media_type="application/json")

    @routes.post("/import", max_body_size=sys.maxsize, openapi_extra=ADMIN)  # exports have no limit
    async def import_export(who: Who, request: Request) -> list[AgentView]:
        text = (await request.body()).decode("utf-8-sig", errors="replace")
        await memory.order(subjects.IMPORT, Document(tenant=who.tenant, text=text))
        await learn_within(service, FOLD_SECONDS, cases_only=True)
        return await view_agents(service, who)

    return routes
