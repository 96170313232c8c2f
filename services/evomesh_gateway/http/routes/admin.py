"""The calls under `/v1` that keep the operator in charge of what the pool knows."""

import asyncio
import contextlib

from fastapi import APIRouter

from evomesh.api.cases import Batch
from evomesh.api.control import (
    BatchRollback,
    Forgotten,
    Freeze,
    NewSnapshot,
    Rollback,
    Snapshot,
    ToForget,
)
from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.identities import GATEWAY
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import ForgetRequest, FreezeRequest, Named, SnapshotRequest
from evomesh.runtime.service import Service
from evomesh_gateway.access.requests import Who
from evomesh_gateway.access.roles import ADMIN
from evomesh_gateway.admin.forget import Forgetter
from evomesh_gateway.http.body import Wait, api_router
from evomesh_gateway.memory import MemoryClient
from evomesh_gateway.nats.backlog import wait_for_queues
from evomesh_gateway.queries.learning import FOLD_SECONDS, learn_within

INTAKE_SECONDS = 10


def freeze_routes(service: Service, memory: MemoryClient) -> APIRouter:
    routes = api_router()

    @routes.post("/freeze", openapi_extra=ADMIN)
    async def freeze(who: Who, wait: Wait = 30) -> Freeze:
        await wait_for_intake(service)
        state = await memory.ask(subjects.FREEZE, FreezeRequest(tenant=who.tenant, frozen=True))
        await service.bus.emit("freeze", who.tenant)
        await learn_within(service, wait)
        return state

    @routes.post("/thaw", openapi_extra=ADMIN)
    async def thaw(who: Who) -> Freeze:
        state = await memory.order(subjects.FREEZE, FreezeRequest(tenant=who.tenant, frozen=False))
        await service.bus.emit("thaw", who.tenant)
        return state

    return routes


def snapshot_routes(service: Service, memory: MemoryClient) -> APIRouter:
    routes = api_router()

    @routes.get("/snapshots", openapi_extra=ADMIN)
    async def list_snapshots(who: Who) -> list[Snapshot]:
        return list((await memory.ask(subjects.SNAPSHOTS, ForTenant(tenant=who.tenant))).items)

    @routes.post("/snapshots", status_code=201, openapi_extra=ADMIN)
    async def take_snapshot(who: Who, snapshot: NewSnapshot | None = None) -> Snapshot:
        await wait_for_intake(service)
        request = SnapshotRequest(tenant=who.tenant, name=snapshot.name if snapshot else None)
        return await memory.order(subjects.TAKE_SNAPSHOT, request)

    @routes.delete("/snapshots/{name}", openapi_extra=ADMIN)
    async def delete_snapshot(who: Who, name: str) -> Snapshot:
        return await memory.order(subjects.DELETE_SNAPSHOT, Named(tenant=who.tenant, name=name))

    @routes.post("/snapshots/{name}/rollback", openapi_extra=ADMIN)
    async def roll_back(who: Who, name: str) -> Rollback:
        await wait_for_intake(service)
        done = await memory.order(subjects.ROLLBACK, Named(tenant=who.tenant, name=name))
        await learn_within(service, FOLD_SECONDS, cases_only=True)
        return done

    @routes.get("/batches", openapi_extra=ADMIN)
    async def list_batches(who: Who) -> list[Batch]:
        return list((await memory.order(subjects.BATCHES, ForTenant(tenant=who.tenant))).items)

    @routes.post("/batches/{name:path}/rollback", openapi_extra=ADMIN)
    async def roll_back_batch(who: Who, name: str) -> BatchRollback:
        await wait_for_intake(service)
        done = await memory.order(subjects.ROLLBACK_BATCH, Named(tenant=who.tenant, name=name))
        await learn_within(service, FOLD_SECONDS, cases_only=True)
        return done

    return routes


def forget_routes(service: Service, memory: MemoryClient, forgetter: Forgetter) -> APIRouter:
    routes = api_router()

    async def wait_until_done(tenant: str, found: Forgotten, wait: float) -> Forgotten:
        forgetter.has_work.set()
        with contextlib.suppress(*OUTAGES):
            async with asyncio.timeout(wait):
                while not await forgetter.is_done(tenant):
                    await asyncio.sleep(0.05)
        return found.replace(done=await forgetter.is_done(tenant))

    @routes.post("/forget", openapi_extra=ADMIN)
    async def forget(who: Who, order: ToForget, wait: Wait = 20) -> Forgotten:
        await wait_for_intake(service)
        found = await memory.order(subjects.FORGET, ForgetRequest(tenant=who.tenant, wanted=order))
        return await wait_until_done(who.tenant, found, wait)

    @routes.delete("/cases/{case_id}", openapi_extra=ADMIN)
    async def delete_case(who: Who, case_id: str, wait: Wait = 20) -> Forgotten:
        found = await memory.order(subjects.DELETE_CASE, Named(tenant=who.tenant, name=case_id))
        return await wait_until_done(who.tenant, found, wait)

    return routes


async def wait_for_intake(service: Service) -> None:
    """Waits until memory has the tasks and feedback that were sent on the bus before this call."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(0 if service.settings.dormant else INTAKE_SECONDS):
            queues = [(queue, GATEWAY) for queue in subjects.INTAKE]
            await wait_for_queues(service.bus.jetstream, queues)
