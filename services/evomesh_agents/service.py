"""The agents service's handlers."""

from evomesh.runtime.service import Service
from evomesh_agents.host import Host


async def start(service: Service) -> None:
    if service.settings.dormant:
        return
    host = Host(service)
    service.closing.push_async_callback(host.close)
    service.ready = lambda: host.ready
    service.spawn(host.open())
