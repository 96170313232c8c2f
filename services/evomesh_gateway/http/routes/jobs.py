"""The calls under `/v1` that define named jobs, and report on them."""

from typing import Annotated

from fastapi import APIRouter, Query

from evomesh.api.lessons import NewTuning, Tuning
from evomesh.api.reports import JobReport, Period
from evomesh.bus import subjects
from evomesh.config.custom_graders import check_graders
from evomesh.errors import NotFound
from evomesh.job import Job, JobDefinition
from evomesh.messages.dreams import TuneRequest
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import JobRequest, Named, ReportQuery
from evomesh.runtime.service import Service
from evomesh.storage import tunings
from evomesh.validation import check_job
from evomesh_gateway.access.requests import Who
from evomesh_gateway.access.roles import ADMIN, APP, REVIEW
from evomesh_gateway.http.body import api_router
from evomesh_gateway.memory import MemoryClient

TUNE_SECONDS = 7 * 86_400  # it fails within seconds if the service dies


def job_routes(service: Service, memory: MemoryClient) -> APIRouter:
    routes = api_router()

    @routes.get("/definitions", openapi_extra=APP)
    async def list_named_jobs(who: Who) -> list[Job]:
        return list((await memory.ask(subjects.NAMED_JOBS, ForTenant(tenant=who.tenant))).items)

    @routes.get("/jobs/{name}", openapi_extra=APP)
    async def get_job(who: Who, name: str) -> Job:
        return await memory.ask(subjects.JOB, Named(tenant=who.tenant, name=name))

    @routes.get("/jobs/{name}/report", openapi_extra=REVIEW)
    async def get_job_report(who: Who, name: str, period: Annotated[Period, Query()]) -> JobReport:
        wanted = ReportQuery(tenant=who.tenant, name=name, period=period)
        return await memory.order(subjects.JOB_REPORT, wanted)

    @routes.put("/jobs/{name}", openapi_extra=ADMIN)
    async def apply_job(who: Who, name: str, definition: JobDefinition) -> Job:
        check_job(name, definition)
        check_graders(definition, service.settings.graders)
        request = JobRequest(tenant=who.tenant, name=name, definition=definition)
        return await memory.order(subjects.APPLY_JOB, request)

    @routes.post("/jobs/{name}/tune", openapi_extra=ADMIN)
    async def tune_job(who: Who, name: str, wanted: NewTuning) -> Tuning:
        request = TuneRequest(tenant=who.tenant, name=name, tokens=wanted.tokens)
        return await service.bus.ask(subjects.TUNE, request, seconds=TUNE_SECONDS)

    @routes.get("/jobs/{name}/tune", openapi_extra=ADMIN)
    async def get_tuning(who: Who, name: str) -> Tuning:
        if progress := await tunings.read(service.redis, Named(tenant=who.tenant, name=name)):
            return progress
        raise NotFound("This job is not being tuned.")

    return routes
