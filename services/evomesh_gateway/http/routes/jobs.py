"""The calls under `/v1` that define named jobs, and report on them."""

from typing import Annotated

from fastapi import APIRouter, Query

from evomesh.api.lessons import NewTuning, Tuning
from evomesh.api.reports import JobReport, Period
from evomesh.api.versions import TRIAL_SECONDS, JobRollback, JobTrial, SimilarJob, TrialRequest
from evomesh.bus import subjects
from evomesh.config.custom_graders import check_graders
from evomesh.errors import NotFound, UserError
from evomesh.job import Job, JobDefinition, JobVersion
from evomesh.messages.dreams import TuneRequest
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import JobRequest, Named, ReportQuery
from evomesh.messages.versions import RollbackRequest, TrialQuery
from evomesh.runtime.service import Service
from evomesh.storage import tunings
from evomesh.validation import check_job
from evomesh_gateway.access.requests import Who
from evomesh_gateway.access.roles import ADMIN, APP, REVIEW
from evomesh_gateway.http.body import api_router
from evomesh_gateway.memory import MemoryClient

TUNE_SECONDS = 7 * 86_400  # it fails within seconds if the service dies
Digest = Annotated[str | None, Query(pattern="^[0-9a-f]{16}$")]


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
    async def apply_job(
        who: Who, name: str, definition: JobDefinition, inherit: Digest = None
    ) -> Job:
        check_job(name, definition)
        check_graders(definition, service.settings.graders)
        request = JobRequest(tenant=who.tenant, name=name, definition=definition, inherit=inherit)
        return await memory.order(subjects.APPLY_JOB, request)

    @routes.get("/jobs/{name}/versions", openapi_extra=APP)
    async def list_job_versions(who: Who, name: str) -> list[JobVersion]:
        found = await memory.ask(subjects.JOB_VERSIONS, Named(tenant=who.tenant, name=name))
        return list(found.items)

    @routes.post("/jobs/{name}/try", openapi_extra=ADMIN)
    async def try_job(who: Who, name: str, wanted: TrialRequest) -> JobTrial:
        if wanted.definition:
            check_job(name, wanted.definition)
        names = [model.name for model in service.settings.models]
        if wanted.model not in (None, *names):
            raise UserError(f"model: it must be one of [[models]]: {', '.join(names)}")
        query = TrialQuery(tenant=who.tenant, name=name, wanted=wanted)
        return await memory.order(subjects.TRY_JOB, query, seconds=TRIAL_SECONDS)

    @routes.post("/jobs/{name}/rollback", openapi_extra=ADMIN)
    async def roll_back_job(who: Who, name: str, wanted: JobRollback) -> Job:
        request = RollbackRequest(tenant=who.tenant, name=name, version=wanted.version)
        return await memory.order(subjects.ROLL_BACK_JOB, request)

    @routes.post("/definitions/similar", openapi_extra=ADMIN)
    async def list_similar_jobs(who: Who, definition: JobDefinition) -> list[SimilarJob]:
        check_job("similar", definition)
        request = JobRequest(tenant=who.tenant, name="", definition=definition)
        return list((await memory.ask(subjects.SIMILAR_JOBS, request)).items)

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
