"""One browser tab. It is empty until the tab has signed in, and then holds the named view."""

import asyncio
import contextlib
import json
from collections.abc import Callable

from nicegui import ui
from nicegui.events import GenericEventArguments

from evomesh.api.agents import AgentView
from evomesh.errors import Unavailable, UserError
from evomesh.records import DEFAULT_TENANT
from evomesh_dashboard.address import Address
from evomesh_dashboard.alarms import Alarm, alarms
from evomesh_dashboard.controls import Picker, action, field, layout
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import Markup, live, set_narrow, set_seen
from evomesh_dashboard.rendering import PALETTE, render
from evomesh_dashboard.sign_in import SignIn
from evomesh_dashboard.views import (
    job,
    jobs,
    learning,
    lessons,
    pool,
    records,
    review,
    search,
    task,
)

Views = dict[str, Callable[[Gateway, Address], object]]
REVIEWERS_VIEWS: Views = {
    "review": review.ReviewView,
    "tasks": lambda gateway, at: (task.TaskView if at.subject else search.show)(gateway, at),
    "jobs": lambda gateway, at: (job.JobView if at.subject else jobs.show)(gateway, at),
}
ADMINS_VIEWS: Views = REVIEWERS_VIEWS | {
    "learning": learning.show_progress,
    "lessons": lessons.show,
}
OPERATORS_VIEWS: Views = {
    "pool": pool.PoolView,
    **ADMINS_VIEWS,
    "competence": learning.show_competence,
    "lineage": learning.show_lineage,
    "changes": records.show_changes,
    "services": records.show_services,
}


class Frame:
    def __init__(self, sign_in: SignIn) -> None:
        self._sign_in, self._in_turn = sign_in, asyncio.Lock()
        self._gateway: Gateway | None = None
        self._signed_in_with = ("", "")  # a secret, and the tenant that it opened
        self._views: Views = {}
        ui.colors(
            primary=PALETTE["accent"],
            warning=PALETTE["warn"],
            negative=PALETTE["bad"],
            positive=PALETTE["good"],
        )
        with ui.element("header").classes("top"):
            self._tabs = Markup(render("frame/tabs", names=(), current=None)).classes("tabs")
            self._corner = layout("corner")
        self._view = layout("view")
        ui.on("address", self._go)
        ui.on("seen", lambda event: set_seen(bool(event.args)))
        ui.on("narrow", lambda event: set_narrow(bool(event.args)))
        ui.context.client.on_delete(self._disconnect)
        ui.run_javascript("announce()")

    async def _go(self, event: GenericEventArguments) -> None:
        async with self._in_turn:
            self._view.clear()
            tenant = str(event.args["tenant"])
            refusal = await self._admit(event.args["secrets"], tenant)
            if self._gateway is None:
                self._show_sign_in(refusal)
                return
            if refusal:
                ui.notify(f"{refusal} You stay signed in as before.", type="warning")
            address = Address.parse(str(event.args["path"]), int(event.args["visit"]))
            # Ids repeat from tenant to tenant, so the rest of the address would mislead.
            if is_foreign := tenant not in ("", self._gateway.caller.tenant):
                warning = f"That link is for the tenant {tenant:.64}, which you cannot open."
                ui.notify(warning, type="warning")
            if is_foreign or address.view not in self._views:
                address = Address(next(iter(self._views)), "", {}, address.visit)
                address.remember()
            self._tabs.content = render("frame/tabs", names=self._views, current=address.view)
            with self._view:
                self._views[address.view](self._gateway, address)

    async def _admit(self, secrets: list[str], tenant: str) -> str | None:
        """Tries a link's secret and then the stored one, and tells why the first was refused."""
        refusal = None
        for secret in map(str, secrets[:2]):
            if self._gateway and (secret, tenant) == self._signed_in_with:
                return refusal
            try:
                gateway = await self._sign_in.connect(secret, tenant)
            except (UserError, Unavailable) as error:
                refusal = refusal or str(error)
                continue
            await self._disconnect()
            self._gateway, self._signed_in_with = gateway, (secret, gateway.caller.tenant)
            self._build_corner(gateway)
            # A link that was followed before the browser had kept the secret would sign it out.
            with contextlib.suppress(TimeoutError):
                await ui.run_javascript(
                    f"signedIn(...{json.dumps(self._signed_in_with)})", timeout=9
                )
            return refusal
        await self._disconnect()
        return refusal

    async def _disconnect(self) -> None:
        gateway, self._gateway, self._views = self._gateway, None, {}
        if gateway:
            self._corner.clear()
            await gateway.close()

    def _show_sign_in(self, refusal: str | None) -> None:
        async def send() -> None:
            ui.run_javascript(f"announce({json.dumps((token.value or '').strip())})")

        self._tabs.content = render("frame/tabs", names=(), current=None)
        with self._view, layout("card form sign-in"):
            Markup(render("frame/signed_out", refusal=refusal))
            token = field("Token").props("type=password autofocus").on("keydown.enter", send)
            action("Sign in", send)

    def _build_corner(self, gateway: Gateway) -> None:
        async def look_closer() -> list[AgentView]:
            with contextlib.suppress(Unavailable):  # the status already says what is down
                named = {one.tenant or DEFAULT_TENANT for one in await gateway.pool.tokens()}
                tenants.offer(sorted(named | {DEFAULT_TENANT}))
                tenants.visible = len(tenants.options) > 1
                return await gateway.api.agents()
            return []

        async def describe() -> str:
            try:
                status = await gateway.api.status()
                found = alarms(status, await look_closer() if caller.operator else [])
            except Unavailable:
                found = [Alarm("bad", "Down: gateway", "services")]
            except UserError:  # the token has been revoked
                ui.run_javascript("signOut()")
                found = []
            return render("frame/health", alarms=found, views=self._views)

        caller = gateway.caller
        by_role = ADMINS_VIEWS if caller.role == "admin" else REVIEWERS_VIEWS
        self._views = OPERATORS_VIEWS if caller.operator else by_role
        with self._corner:
            live(4, describe)
            tenants = Picker("Tenant", caller.tenant).props(remove="clearable")
            tenants.visible = False
            tenants.on_value_change(lambda to: ui.run_javascript(f"actFor({json.dumps(to.value)})"))
            if not caller.operator:
                ui.label(f"{caller.name}, {caller.tenant}").classes("hint")
            sign_out = ui.button("Sign out").props("no-caps flat dense")
            sign_out.on("click", js_handler="() => signOut()")
