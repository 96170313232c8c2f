"""The first view: the headline figures, the live graph, and the operator's buttons."""

import contextlib

from nicegui import ui

from evomesh.api.agents import AgentView
from evomesh.api.graph import Edge
from evomesh.api.review import TaskFilter
from evomesh.api.status import Hop
from evomesh.errors import Unavailable, UserError
from evomesh_dashboard.address import Address
from evomesh_dashboard.charts import mesh
from evomesh_dashboard.controls import Picker, Press, card, confirm, layout, on_press
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import Chart, Markup, is_narrow, is_seen, live
from evomesh_dashboard.rendering import by_number, render

MOST_MESSAGES = 150  # drawn at once


class PoolView:
    def __init__(self, gateway: Gateway, address: Address) -> None:
        self._gateway, self._address = gateway, address
        self._living: list[AgentView] = []
        self._hops: set[Edge] = set()
        self._moving = False
        live(5, self._describe_figures)
        with layout("split"):
            with card("Live graph") as corner:
                with corner:
                    self._picker = Picker("Find an agent")
                self._chart = Chart("mesh")
                self._refresh = live(2, self._draw)
            with layout("stack"):
                self._panel = Markup().classes("card agent")
                with layout("stack") as self._feed, card("Latest tasks"):
                    live(2, self._describe_latest)
        self._panel.visible = False
        on_press(self._panel, self._press)
        self._picker.on_value_change(lambda change: self._choose(change.value))
        self._chart.on_click = self._on_click
        ui.timer(1, self._listen)
        ui.timer(mesh.TRAVEL_SECONDS, self._move_messages)

    async def _describe_figures(self) -> str:
        progress, status = None, await self._gateway.api.status()
        if "memory" not in status.unhealthy:
            progress = await self._gateway.api.progress()
        return render("pool/figures", progress=progress, status=status)

    async def _describe_latest(self) -> str:
        return render("pool/feed", page=await self._gateway.api.search(TaskFilter(limit=9)))

    async def _draw(self) -> str:
        """Draws the graph and the chosen agent, and gives the graph's key."""
        agents, graph = await self._gateway.api.agents(), await self._gateway.api.topology()
        agents.sort(key=lambda agent: by_number(agent.id))
        self._living = [agent for agent in agents if agent.state != "retired"]
        chosen = next((agent for agent in agents if agent.id == self._address.subject), None)
        self._chart.show(
            mesh.mesh_chart(self._living, graph.edges, chosen.id if chosen else None, _room())
        )
        self._picker.offer(agent.id for agent in self._living)
        self._panel.visible, self._feed.visible = chosen is not None, chosen is None
        if chosen:
            tools = graph.tools.get(chosen.id, ())
            self._panel.content = render("pool/agent", agent=chosen, edges=graph.edges, tools=tools)
        models = mesh.models_of(self._living)
        return render("pool/mesh_key", agents=self._living, graph=graph, models=models)

    def _on_click(self, name: str) -> None:
        if any(agent.id == name for agent in self._living):  # and not an edge
            self._choose(None if name == self._address.subject else name)

    def _choose(self, agent: str | None) -> None:
        self._address.subject = agent or ""
        self._address.remember()
        self._refresh()
        if self._picker.value not in (None, self._address.subject):
            self._picker.value = self._address.subject or None

    async def _press(self, press: Press) -> None:
        """Acts on the agent whose panel held the button, whichever has been chosen since."""
        api, agent = self._gateway.api, press.about
        if press.act == "close":
            self._choose(None)
        elif press.act == "restore":
            await api.restore(agent)
        elif await self._may_isolate(agent):
            await api.isolate(agent, now=press.act == "cut")
        self._refresh()

    async def _may_isolate(self, name: str) -> bool:
        agents = await self._gateway.api.agents()  # the panel may be two seconds behind
        if [agent.id for agent in agents if agent.state == "active"] == [name]:
            question = f"{name} is the last agent that takes work. Without it, no model is asked."
            return await confirm(question, "Isolate it")
        return not any(agent.id == name and agent.recovers for agent in agents) or await confirm(
            f"{name} is isolated already, and returns by itself once it passes a probation. "
            "Your order cancels that: it will stay isolated until you restore it.",
            "Cancel its recovery",
        )

    async def _listen(self) -> None:
        """Once nobody looks, the stream closes, and the gateway stops listening to the mesh."""
        with contextlib.suppress(Unavailable, UserError):
            if is_seen():
                async with contextlib.aclosing(self._gateway.pool.stream("/v1/traffic")) as events:
                    async for data in events:
                        if not is_seen():
                            return
                        if data and len(self._hops) < MOST_MESSAGES:
                            hop = Hop.model_validate_json(data)
                            self._hops.add((hop.sender, hop.receiver))

    def _move_messages(self) -> None:
        hops, self._hops = self._hops, set()
        if hops or self._moving:
            self._chart.overlay(mesh.messages_series(self._living, hops, _room()))
        self._moving = bool(hops)


def _room() -> mesh.Room:
    return mesh.PHONE if is_narrow() else mesh.DESKTOP
