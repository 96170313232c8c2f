"""The calls under `/v1` about the agents and their graph."""

from collections.abc import AsyncIterator

from fastapi import APIRouter, HTTPException, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from evomesh.api.agents import AgentView
from evomesh.api.graph import Decision, Topology, TopologyView
from evomesh.api.status import Event, PoolStatus
from evomesh.bus import subjects
from evomesh.errors import Unconfirmed
from evomesh.messages.graph import Order
from evomesh.runtime.service import Service
from evomesh_gateway.access.requests import Who, check_credential, named_tenant
from evomesh_gateway.access.roles import APP, OPERATOR, REVIEW
from evomesh_gateway.http.broadcast import Broadcast
from evomesh_gateway.http.sse import server_sent
from evomesh_gateway.queries.pool import (
    require_admitted,
    view_agents,
    view_history,
    view_status,
    view_topology,
    without_pool_details,
)

ALL_EVENTS = ""  # the topic that hears every event; each tenant's name is the topic of its own


def pool_routes(service: Service, events: Broadcast[Event]) -> APIRouter:
    routes = APIRouter(prefix="/v1")

    async def pass_on(order: Order) -> Topology:
        await require_admitted(service.redis, order.agent)
        try:
            return await service.bus.ask(subjects.ORDER, order, seconds=20)
        except Unconfirmed as doubt:
            raise Unconfirmed(
                f"The order to {order.action} {order.agent} is sent, but not yet confirmed. "
                "It may still take effect."
            ) from doubt

    @routes.get("/status", openapi_extra=APP)
    async def get_status(who: Who) -> PoolStatus:
        status = await view_status(service, who.tenant)
        return status if who.operator else without_pool_details(status, who.tenant)

    @routes.get("/agents", openapi_extra=REVIEW)
    async def list_agents(who: Who) -> list[AgentView]:
        return await view_agents(service, who)

    @routes.get("/topology", openapi_extra=OPERATOR)
    async def get_topology() -> TopologyView:
        return await view_topology(service.redis)

    @routes.get("/topology/history", openapi_extra=OPERATOR)
    async def get_history(agent: str | None = None, routine: bool = False) -> list[Decision]:
        history = await view_history(service.redis, routine=routine)
        return [decision for decision in history if agent is None or decision.concerns(agent)]

    @routes.post("/agents/{agent}/isolate", openapi_extra=OPERATOR)
    async def isolate_agent(agent: str, now: bool = False) -> Topology:
        return await pass_on(Order(agent=agent, action="isolate", now=now))

    @routes.post("/agents/{agent}/restore", openapi_extra=OPERATOR)
    async def restore_agent(agent: str) -> Topology:
        return await pass_on(Order(agent=agent, action="restore"))

    @routes.get("/events", response_class=EventSourceResponse, openapi_extra=REVIEW)
    async def stream_events(who: Who, request: Request) -> AsyncIterator[ServerSentEvent]:
        everything = who.operator and named_tenant(request) is None
        with events.listen(ALL_EVENTS if everything else who.tenant) as heard:
            async for sent in server_sent(heard, name=lambda event: event.kind):
                try:
                    await check_credential(request)
                except HTTPException:  # the token has been revoked
                    return
                yield sent

    return routes
