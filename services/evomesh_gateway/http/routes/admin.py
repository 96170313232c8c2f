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
from evomesh_gateway.admin.forget import Forgetter
from evomesh_gateway.http.body import Wait, api_router
from evomesh_gateway.memory import MemoryClient
from evomesh_gateway.nats.backlog import wait_for_queues
from evomesh_gateway.queries.learning import SENT_FEEDBACK, learn_within

INTAKE_SECONDS = 10
FOLD_SECONDS = 60


def freeze_routes(service: Service, memory: MemoryClient) -> APIRouter:
    routes = api_router()

    @routes.post("/freeze")
    async def freeze(wait: Wait = 30) -> Freeze:
        await _take_in_what_was_sent(service)
        state = await memory.ask(subjects.FREEZE, FreezeRequest(frozen=True))
        await service.bus.emit("freeze")
        await learn_within(service, wait)
        return state

    @routes.post("/thaw")
    async def thaw() -> Freeze:
        state = await memory.order(subjects.FREEZE, FreezeRequest(frozen=False))
        await service.bus.emit("thaw")
        return state

    return routes


def snapshot_routes(service: Service, memory: MemoryClient) -> APIRouter:
    routes = api_router()

    @routes.get("/snapshots")
    async def list_snapshots() -> list[Snapshot]:
        return list((await memory.ask(subjects.SNAPSHOTS, ForTenant())).items)

    @routes.post("/snapshots", status_code=201)
    async def take_snapshot(snapshot: NewSnapshot | None = None) -> Snapshot:
        await _take_in_what_was_sent(service)
        request = SnapshotRequest(name=snapshot.name if snapshot else None)
        return await memory.order(subjects.TAKE_SNAPSHOT, request)

    @routes.delete("/snapshots/{name}")
    async def delete_snapshot(name: str) -> Snapshot:
        return await memory.order(subjects.DELETE_SNAPSHOT, Named(name=name))

    @routes.post("/snapshots/{name}/rollback")
    async def roll_back(name: str) -> Rollback:
        await _take_in_what_was_sent(service)
        done = await memory.order(subjects.ROLLBACK, Named(name=name))
        await learn_within(service, FOLD_SECONDS, cases_only=True)
        return done

    @routes.get("/batches")
    async def list_batches() -> list[Batch]:
        return list((await memory.order(subjects.BATCHES, ForTenant())).items)

    @routes.post("/batches/{name:path}/rollback")
    async def roll_back_batch(name: str) -> BatchRollback:
        await _take_in_what_was_sent(service)
        done = await memory.order(subjects.ROLLBACK_BATCH, Named(name=name))
        await learn_within(service, FOLD_SECONDS, cases_only=True)
        return done

    return routes


def forget_routes(service: Service, memory: MemoryClient, forgetter: Forgetter) -> APIRouter:
    routes = api_router()

    async def see_out(tasks: tuple[str, ...], wait: float) -> Forgotten:
        forgetter.has_work.set()
        with contextlib.suppress(*OUTAGES):
            async with asyncio.timeout(wait):
                while not await forgetter.is_done():
                    await asyncio.sleep(0.05)
        return Forgotten(tasks=tasks, done=await forgetter.is_done())

    @routes.post("/forget")
    async def forget(order: ToForget, wait: Wait = 20) -> Forgotten:
        await _take_in_what_was_sent(service)
        found = await memory.order(subjects.FORGET, ForgetRequest(wanted=order))
        return await see_out(found.items, wait)

    @routes.delete("/cases/{case_id}")
    async def delete_case(case_id: str, wait: Wait = 20) -> Forgotten:
        found = await memory.order(subjects.DELETE_CASE, Named(name=case_id))
        return await see_out(found.items, wait)

    return routes


async def _take_in_what_was_sent(service: Service) -> None:
    """A task or feedback that was sent on the bus before this call may not be in memory yet."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(0 if service.settings.dormant else INTAKE_SECONDS):
            queues = ((subjects.SUBMIT, GATEWAY), *SENT_FEEDBACK)
            await wait_for_queues(service.bus.jetstream, queues)
