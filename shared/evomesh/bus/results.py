"""Announces results, each on its own tenant's subject."""

from collections.abc import Awaitable, Callable

from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.records import DEFAULT_TENANT
from evomesh.task import Result


async def announce_result(bus: Bus, tenant: str, result: Result) -> None:
    if tenant == DEFAULT_TENANT:
        await bus.publish(subjects.DONE, result, result.id)
    else:
        await bus.publish(subjects.TENANT_DONE, result, tenant, result.id)


async def hear_results(
    bus: Bus, handle: Callable[[Result, str], Awaitable[None]], *, shared: bool = False
) -> None:
    """Gives `handle` each result with its tenant."""
    await bus.subscribe(subjects.DONE, lambda one, _: handle(one, DEFAULT_TENANT), shared=shared)
    await bus.subscribe(subjects.TENANT_DONE, handle, shared=shared)
