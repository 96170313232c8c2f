"""The calls under `/v1` that load, list and relabel graded cases."""

from typing import Annotated

from fastapi import APIRouter, Query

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
from evomesh.messages.requests import CaseQuery, FeedbackRequest, LoadRequest, Named, RenameRequest
from evomesh.runtime.service import Service
from evomesh.task import Feedback
from evomesh.validation import validated
from evomesh_gateway.http.body import api_router
from evomesh_gateway.memory import MemoryClient
from evomesh_gateway.queries.learning import learn_within

SCORING_SECONDS = 20


def case_routes(service: Service, memory: MemoryClient) -> APIRouter:
    routes = api_router()

    @routes.post("/cases", max_body_size=32 * 2**20)
    async def load_cases(body: NewCases) -> Loaded:
        return await memory.order(subjects.LOAD_CASES, LoadRequest(new=body))

    @routes.get("/cases")
    async def list_cases(wanted: Annotated[CaseFilter, Query()]) -> CasePage:
        return await memory.order(subjects.CASES, CaseQuery(filter=wanted))

    @routes.get("/cases/{case_id}")
    async def get_case(case_id: str) -> CaseView:
        return await memory.ask(subjects.CASE, Named(name=case_id))

    @routes.patch("/cases/{case_id}")
    async def relabel_case(case_id: str, label: NewLabel) -> CaseView:
        feedback = validated(Feedback, {"reference": label.reference})
        await memory.ask(subjects.RELABEL, FeedbackRequest(id=case_id, feedback=feedback))
        await learn_within(service, SCORING_SECONDS, cases_only=True)
        return await get_case(case_id)

    @routes.post("/labels/rename")
    async def rename_labels(change: LabelChange) -> Renamed:
        return await memory.order(subjects.RENAME, RenameRequest(change=change))

    return routes
