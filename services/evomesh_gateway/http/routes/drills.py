"""What a drill needs of the gateway. Its tasks teach nothing, and its fault touches no others."""

import asyncio
import contextlib
import secrets

from fastapi import APIRouter

from evomesh.api.graph import InjectedFault, Probe, ProbeResult
from evomesh.api.status import Event
from evomesh.bus import subjects
from evomesh.errors import UserError
from evomesh.messages.monitoring import EASY_TASK
from evomesh.records import DEFAULT_TENANT
from evomesh.runtime.service import Service
from evomesh.storage.tables import AGENTS
from evomesh.task import Result
from evomesh_gateway.access.roles import OPERATOR
from evomesh_gateway.http.body import api_router
from evomesh_gateway.http.broadcast import Broadcast
from evomesh_gateway.queries.pool import require_admitted
from evomesh_gateway.tasks import TaskService

REFUSAL_SECONDS = 5


def drill_routes(service: Service, tasks: TaskService, events: Broadcast[Event]) -> APIRouter:
    routes = api_router("/v1/agents/{agent}/drill")

    async def require(agent: str) -> None:
        if service.settings.topology != "adaptive" or not service.settings.meta.evaluate:
            raise UserError("A drill needs the adaptive topology and meta.evaluate.")
        await require_admitted(service.redis, agent)
        found = await AGENTS.get(service.redis, agent)
        if found and found.model in service.settings.acting:
            raise UserError(f"{agent} is an outside agent that may act, so it takes no drill.")

    @routes.post("/fault", openapi_extra=OPERATOR)
    async def set_fault(agent: str, fault: InjectedFault) -> InjectedFault:
        await require(agent)
        await service.bus.publish(subjects.INJECT_FAULT, fault, agent)
        return fault

    @routes.post("/task", status_code=202, openapi_extra=OPERATOR)
    async def submit_drill_task(agent: str) -> Result:
        await require(agent)
        return await tasks.accept(
            DEFAULT_TENANT, f"drill-{secrets.token_hex(8)}", EASY_TASK, drill=agent
        )

    @routes.post("/probe", openapi_extra=OPERATOR)
    async def probe_edge(agent: str, probe: Probe) -> ProbeResult:
        await require(agent)
        with events.listen() as heard, contextlib.suppress(TimeoutError):
            await service.bus.publish(subjects.PROBE, probe, agent)
            async with asyncio.timeout(REFUSAL_SECONDS):
                while (await heard.get()).detail != {"sender": agent, "receiver": probe.receiver}:
                    pass
            return ProbeResult(refused=True)
        return ProbeResult(refused=False)

    return routes
