"""The calls under `/v1` that keep the operator in charge of what the pool knows."""

import asyncio
import contextlib

from fastapi import APIRouter

from evomesh.api.control import Forgotten, Freeze, NewSnapshot, Rollback, Snapshot, ToForget
from evomesh.bus import subjects
from evomesh.errors import Conflict
from evomesh.runtime.service import Service
from evomesh.storage.flags import FROZEN_KEY
from evomesh_gateway.admin.forget import Forgetter
from evomesh_gateway.admin.restore import Mover
from evomesh_gateway.admin.snapshots import Snapshots
from evomesh_gateway.http.body import Wait, api_router
from evomesh_gateway.nats.backlog import wait_for_chain
from evomesh_gateway.tasks.feedback import FeedbackPost, count_held


def freeze_routes(service: Service, feedback: FeedbackPost) -> APIRouter:
    routes, redis = api_router(), service.redis

    @routes.post("/freeze")
    async def freeze(wait: Wait = 30) -> Freeze:
        await redis.set(FROZEN_KEY, 1)
        await service.bus.emit("freeze")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0 if service.settings.dormant else wait):
                await wait_for_chain(service.bus.jetstream, subjects.LEARNING_CHAIN)
        return Freeze(frozen=True, feedback=await count_held(redis))

    @routes.post("/thaw")
    async def thaw() -> Freeze:
        if service.settings.frozen:
            raise Conflict("The setting `frozen` holds this pool; remove it and restart.")
        held = await count_held(redis)
        await redis.delete(FROZEN_KEY)
        await service.bus.emit("thaw")
        await feedback.send_held()
        return Freeze(frozen=False, feedback=held)

    return routes


def snapshot_routes(snapshots: Snapshots, mover: Mover) -> APIRouter:
    routes = api_router("/v1/snapshots")

    @routes.get("")
    async def list_snapshots() -> list[Snapshot]:
        return snapshots.all()

    @routes.post("", status_code=201)
    async def take_snapshot(snapshot: NewSnapshot | None = None) -> Snapshot:
        async with snapshots.turn():
            await mover.hand_over()
            return await snapshots.take("manual", snapshot.name if snapshot else None)

    @routes.post("/{name}/rollback")
    async def roll_back(name: str) -> Rollback:
        return await mover.roll_back(name)

    return routes


def forget_routes(forgetter: Forgetter) -> APIRouter:
    routes = api_router()

    @routes.post("/forget")
    async def forget(order: ToForget, wait: Wait = 20) -> Forgotten:
        found = await forgetter.begin(order)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait):
                while not await forgetter.is_done():
                    await asyncio.sleep(0.05)
        return Forgotten(tasks=tuple(found), done=await forgetter.is_done())

    return routes
