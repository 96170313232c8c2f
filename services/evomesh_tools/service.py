"""The tools service's handlers."""

import contextlib
import logging

from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.bus.results import hear_results
from evomesh.messages.admin import Erasure, Receipt
from evomesh.records import qualified_id
from evomesh.runtime.service import Service
from evomesh.task import Result
from evomesh_tools.call_log import results_key


async def start(service: Service) -> None:
    async def erase(erasure: Erasure) -> Receipt:
        if erasure.tasks:
            await service.redis.delete(*map(results_key, erasure.tasks))
        return Receipt()

    await service.answer(subjects.ERASE, erase, service.name)
    if service.settings.dormant or not service.settings.tools:
        return
    # Loading the MCP package takes a second, which a pool without tools is spared.
    from evomesh_tools.requests import ToolRequests

    async def delete_results(result: Result, tenant: str) -> None:
        with contextlib.suppress(*OUTAGES):  # they expire too
            await service.redis.delete(results_key(qualified_id(tenant, result.id)))

    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # its messages quote what servers send
    await hear_results(service.bus, delete_results, shared=True)
    for name in service.settings.tools:
        requests = ToolRequests(service, name)
        service.spawn(requests.announce())
        await service.bus.subscribe(subjects.TOOL, requests.on_request, "*", name, shared=True)
