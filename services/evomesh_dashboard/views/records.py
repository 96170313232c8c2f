"""What the pool keeps on record: changes of the graph, and its services' state."""

import contextlib

from evomesh.errors import Unavailable
from evomesh_dashboard.address import Address
from evomesh_dashboard.alarms import as_one, cut_models, is_retry
from evomesh_dashboard.controls import card, switch
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import live, paged
from evomesh_dashboard.rendering import render


def show_changes(gateway: Gateway, address: Address) -> None:
    agent = address.subject or None

    async def describe(length: int) -> tuple[str, int]:
        history = await gateway.api.history(agent, routine=bool(routine.value))
        shown = [one for one in reversed(history) if agent or retries.value or not is_retry(one)]
        cut = cut_models(await gateway.api.agents())
        hidden = len(history) - len(shown)
        shown = as_one(shown)
        return render("pool/changes", items=shown[:length], cut=cut, hidden=hidden), len(shown)

    async def describe_incidents() -> str:
        return render("pool/incidents", incidents=(await gateway.api.status()).incidents)

    with card(f"Changes about {agent}" if agent else "Changes of the graph") as corner:
        with corner:
            retries = switch(address, "probations", "with probations")
            routine = switch(address, "routine", "with leases and other routine changes")
            retries.visible = agent is None
        refresh = paged(4, describe)
        retries.on_value_change(refresh)
        routine.on_value_change(refresh)
    if agent is None:
        live(10, describe_incidents)


def show_services(gateway: Gateway, _: Address) -> None:
    async def describe() -> str:
        try:
            status, backlogs = await gateway.api.status(), {}
        except Unavailable as outage:  # the last table would go on saying "healthy"
            return render("frame/refusal", cause=outage)
        with contextlib.suppress(Unavailable):  # while the broker is down, health matters most
            backlogs = await gateway.pool.backlogs()
        return render("pool/services", status=status, backlogs=backlogs)

    with card("Services", "a backlog is the messages that wait or are being handled"):
        live(2, describe)
