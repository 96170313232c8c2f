"""What the pool keeps on record: lessons, changes of the graph, and its services' state."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence

from nicegui import ui

from evomesh.errors import Unavailable
from evomesh_dashboard.controls import card, field
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import Refresh, live
from evomesh_dashboard.rendering import render

PAGE_LENGTH = 48


def show_lessons(gateway: Gateway, agent: str) -> None:
    def load() -> Awaitable[Sequence[object]]:
        wanted = bool(experiences.value)
        return gateway.api.lessons(search.value or "", agent or None, experiences=wanted)

    with card(f"Lessons that {agent} holds" if agent else "Lessons", "most used first") as corner:
        with corner:
            experiences = ui.checkbox("with experiences").props("dense")
            search = field("Search").props("debounce=300")
        refresh = _paged(10, "lessons", load)
        experiences.on_value_change(refresh)
        search.on_value_change(refresh)


def show_changes(gateway: Gateway, agent: str) -> None:
    async def load() -> Sequence[object]:
        return (await gateway.api.history(agent or None, routine=bool(routine.value)))[::-1]

    with card(f"Changes about {agent}" if agent else "Changes of the graph") as corner:
        with corner:
            routine = ui.checkbox("with leases and other routine changes").props("dense")
        routine.on_value_change(_paged(4, "changes", load))


def show_services(gateway: Gateway, _: str) -> None:
    async def describe() -> str:
        try:
            status, backlogs = await gateway.api.status(), {}
        except Unavailable as outage:  # the last table would go on saying "healthy"
            return render("refusal", cause=outage)
        with contextlib.suppress(Unavailable):  # while the broker is down, health matters most
            backlogs = await gateway.backlogs()
        return render("services", status=status, backlogs=backlogs)

    with card("Services", "a backlog is the messages that wait or are being handled"):
        live(2, describe)


def _paged(
    seconds: float, template: str, load: Callable[[], Awaitable[Sequence[object]]]
) -> Refresh:
    length = PAGE_LENGTH

    async def describe() -> str:
        items = await load()
        more.text, more.visible = f"Show more of {len(items):,}", len(items) > length
        return render(template, items=items[:length])

    async def lengthen() -> None:
        nonlocal length
        length += PAGE_LENGTH
        await refresh()

    refresh = live(seconds, describe)
    more = ui.button(on_click=lengthen).props("no-caps flat").classes("more")
    more.visible = False
    return refresh
