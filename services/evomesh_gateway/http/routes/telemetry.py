"""`/metrics`, and a service's log as it is written."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import Annotated

import nats.errors
from fastapi import APIRouter, Depends, Response
from fastapi.responses import PlainTextResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from evomesh.api.status import LogLine
from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.errors import NotFound
from evomesh.identities import SERVICES
from evomesh.messages.admin import Ping
from evomesh.runtime.log_relay import RENEW_SECONDS
from evomesh.runtime.service import Service
from evomesh_gateway.access.roles import OPERATOR
from evomesh_gateway.http.sse import LISTENING
from evomesh_gateway.queries.metrics import pool_metrics


def telemetry_routes(gateway: Service) -> APIRouter:
    routes = APIRouter()

    @routes.get("/metrics", response_class=PlainTextResponse, openapi_extra=OPERATOR)
    async def get_metrics() -> Response:
        return Response(await pool_metrics(gateway), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @routes.get("/v1/logs/{service}", response_class=EventSourceResponse, openapi_extra=OPERATOR)
    async def stream_log(name: Annotated[str, Depends(_known)]) -> AsyncIterator[ServerSentEvent]:
        async for event in _follow(gateway.bus, name):
            yield event

    return routes


async def _known(service: str) -> str:
    if service not in SERVICES:
        raise NotFound(f"{service[:128]!r} is not one of {', '.join(SERVICES)}.")
    return service


async def _follow(bus: Bus, service: str) -> AsyncIterator[ServerSentEvent]:
    lines: asyncio.Queue[LogLine] = asyncio.Queue(maxsize=1000)

    async def hear(line: LogLine, _: str) -> None:
        with contextlib.suppress(asyncio.QueueFull):  # a slow reader misses some
            lines.put_nowait(line)

    subscription = await bus.subscribe(subjects.LOG, hear, service)
    try:
        while True:
            await bus.publish(subjects.LOG_WANTED, Ping(), service)
            yield LISTENING
            renewal = time.monotonic() + RENEW_SECONDS
            with contextlib.suppress(TimeoutError):
                while (left := renewal - time.monotonic()) > 0:
                    async with asyncio.timeout(left):  # `wait_for` may swallow a cancellation
                        line = await lines.get()
                    yield ServerSentEvent(raw_data=line.model_dump_json(exclude_defaults=True))
    finally:
        with contextlib.suppress(nats.errors.Error):
            await asyncio.shield(subscription.unsubscribe())
