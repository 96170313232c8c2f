"""The calls under `/v1` that load, list and relabel graded cases."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from evomesh.api.cases import (
    CaseFilter,
    CasePage,
    CaseView,
    LabelChange,
    Loaded,
    NewCases,
    NewLabel,
    Renamed,
)
from evomesh.bus import subjects
from evomesh.errors import UserError
from evomesh.messages.requests import CaseQuery, FeedbackRequest, LoadRequest, Named, RenameRequest
from evomesh.runtime.service import Service
from evomesh.task import Feedback
from evomesh.validation import validated
from evomesh_gateway.access.requests import Who, tenant_of_task
from evomesh_gateway.access.roles import ADMIN, REVIEW
from evomesh_gateway.http.body import api_router
from evomesh_gateway.memory import MemoryClient
from evomesh_gateway.queries.learning import learn_within

SCORING_SECONDS = 20


def case_routes(service: Service, memory: MemoryClient) -> APIRouter:
    routes = api_router()

    @routes.post("/cases", max_body_size=32 * 2**20, openapi_extra=REVIEW)
    async def load_cases(who: Who, body: NewCases, request: Request) -> Loaded:
        tenant, *others = {tenant_of_task(request, case) for case in body.cases}
        if others:
            raise UserError("cases: they must all be for one tenant")
        new = body.replace(cases=tuple(case.replace(tenant=None) for case in body.cases))
        load = LoadRequest(tenant=tenant, new=new, given_by=who.name)
        return await memory.order(subjects.LOAD_CASES, load)

    @routes.get("/cases", openapi_extra=REVIEW)
    async def list_cases(who: Who, wanted: Annotated[CaseFilter, Query()]) -> CasePage:
        return await memory.order(subjects.CASES, CaseQuery(tenant=who.tenant, filter=wanted))

    @routes.get("/cases/{case_id}", openapi_extra=REVIEW)
    async def get_case(who: Who, case_id: str) -> CaseView:
        return await memory.ask(subjects.CASE, Named(tenant=who.tenant, name=case_id))

    @routes.patch("/cases/{case_id}", openapi_extra=REVIEW)
    async def relabel_case(who: Who, case_id: str, label: NewLabel) -> CaseView:
        feedback = validated(Feedback, {"reference": label.reference})
        await memory.ask(
            subjects.RELABEL,
            FeedbackRequest(tenant=who.tenant, id=case_id, feedback=feedback, given_by=who.name),
        )
        await learn_within(service, SCORING_SECONDS, cases_only=True)
        return await get_case(who, case_id)

    @routes.post("/labels/rename", openapi_extra=ADMIN)
    async def rename_labels(who: Who, change: LabelChange) -> Renamed:
        return await memory.order(subjects.RENAME, RenameRequest(tenant=who.tenant, change=change))

    return routes
