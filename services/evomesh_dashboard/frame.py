"""One browser tab. It is empty until the tab shows the key, and then holds the named view."""

import hmac
from collections.abc import Callable

from nicegui import ui
from nicegui.events import GenericEventArguments

from evomesh.errors import Unavailable, UserError
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import live, set_seen
from evomesh_dashboard.rendering import PALETTE, render
from evomesh_dashboard.views import conversation, learning, pool, records, tasks

# Each takes what follows its name in the address, such as the a07 of #/pool/a07.
VIEWS: dict[str, Callable[[Gateway, str], object]] = {
    "pool": pool.PoolView,
    "tasks": lambda gateway, task: (
        conversation.show(gateway, task) if task else tasks.show(gateway)
    ),
    "learning": learning.show_progress,
    "competence": learning.show_competence,
    "lineage": learning.show_lineage,
    "lessons": records.show_lessons,
    "changes": records.show_changes,
    "services": records.show_services,
}


class Frame:
    def __init__(self, gateway: Gateway, sign_in_key: str) -> None:
        self._gateway = gateway
        self._sign_in_key = sign_in_key.encode()
        ui.colors(
            primary=PALETTE["accent"],
            warning=PALETTE["warn"],
            negative=PALETTE["bad"],
            positive=PALETTE["good"],
        )
        with ui.element("header").classes("top"):
            self._tabs = ui.html(render("tabs", names=(), current=None))
            self._health = ui.element().classes("health")
        self._view = ui.element().classes("view")
        ui.on("address", self._go)
        ui.on("seen", lambda event: set_seen(bool(event.args)))
        ui.run_javascript("announce()")

    def _go(self, event: GenericEventArguments) -> None:
        self._view.clear()
        if not hmac.compare_digest(str(event.args["key"]).encode(), self._sign_in_key):
            self._health.clear()
            self._tabs.content = render("tabs", names=(), current=None)
            with self._view:
                ui.html(render("signed_out")).classes("card")
            return
        name, _, subject = str(event.args["path"]).partition("/")
        name = name if name in VIEWS else "pool"
        self._tabs.content = render("tabs", names=VIEWS, current=name)
        with self._view:
            VIEWS[name](self._gateway, subject)
        if not any(self._health):
            with self._health:
                live(4, self._describe_health)

    async def _describe_health(self) -> str:
        try:
            status = await self._gateway.api.status()
        except (Unavailable, UserError):
            return render("health", down=["gateway"])
        return render("health", down=[*status.unhealthy, *(f"model {m}" for m in status.outages)])
