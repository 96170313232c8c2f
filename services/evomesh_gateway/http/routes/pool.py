"""The calls under `/v1` about the agents and their graph."""

from collections.abc import AsyncIterator

from fastapi import APIRouter
from fastapi.sse import EventSourceResponse, ServerSentEvent

from evomesh.api.agents import AgentView
from evomesh.api.graph import Decision, Topology, TopologyView
from evomesh.api.status import Event, PoolStatus
from evomesh.bus import subjects
from evomesh.messages.graph import Order
from evomesh.runtime.service import Service
from evomesh_gateway.http.broadcast import Broadcast
from evomesh_gateway.http.sse import server_sent
from evomesh_gateway.queries.pool import (
    require_admitted,
    view_agents,
    view_history,
    view_status,
    view_topology,
)


def pool_routes(service: Service, events: Broadcast[Event]) -> APIRouter:
    routes = APIRouter(prefix="/v1")

    async def pass_on(order: Order) -> Topology:
        await require_admitted(service.redis, order.agent)
        return await service.bus.ask(subjects.ORDER, order, seconds=20)

    @routes.get("/status")
    async def get_status() -> PoolStatus:
        return await view_status(service)

    @routes.get("/agents")
    async def list_agents() -> list[AgentView]:
        return await view_agents(service)

    @routes.get("/topology")
    async def get_topology() -> TopologyView:
        return await view_topology(service.redis)

    @routes.get("/topology/history")
    async def get_history(agent: str | None = None, routine: bool = False) -> list[Decision]:
        history = await view_history(service.redis, routine=routine)
        return [decision for decision in history if agent is None or decision.concerns(agent)]

    @routes.post("/agents/{agent}/isolate")
    async def isolate_agent(agent: str, now: bool = False) -> Topology:
        return await pass_on(Order(agent=agent, action="isolate", now=now))

    @routes.post("/agents/{agent}/restore")
    async def restore_agent(agent: str) -> Topology:
        return await pass_on(Order(agent=agent, action="restore"))

    @routes.get("/events", response_class=EventSourceResponse)
    async def stream_events() -> AsyncIterator[ServerSentEvent]:
        with events.listen() as heard:
            async for sent in server_sent(heard, name=lambda event: event.kind):
                yield sent

    return routes
