"""The first view: the headline figures, the live graph, and the operator's buttons."""

import contextlib
from functools import partial

from nicegui import ui

from evomesh.api.agents import AgentView
from evomesh.api.graph import Edge
from evomesh.errors import Unavailable
from evomesh_dashboard.charts import mesh
from evomesh_dashboard.controls import action, card, layout, offer, picker
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import Chart, is_seen, live
from evomesh_dashboard.rendering import by_number, render
from evomesh_dashboard.views.tasks import describe_latest

MOST_MESSAGES = 150  # drawn at once


class PoolView:
    def __init__(self, gateway: Gateway, agent: str) -> None:
        self._gateway = gateway
        self._chosen = agent or None
        self._living: list[AgentView] = []
        self._hops: set[Edge] = set()
        self._moving = False
        live(5, self._describe_figures)
        with layout("split"):
            with card("Live graph") as corner:
                with corner:
                    self._picker = picker("Find an agent")
                self._chart = Chart("mesh")
                self._refresh = live(2, self._draw)
            with layout("stack"):
                self._build_panel()
                with layout("stack") as self._feed, card("Latest tasks"):
                    live(2, partial(describe_latest, gateway, "feed", 9))
        self._picker.on_value_change(lambda change: self._choose(change.value))
        self._chart.on_click = self._on_click
        ui.timer(1, self._listen)
        ui.timer(mesh.TRAVEL_SECONDS, self._move_messages)

    def _build_panel(self) -> None:
        with layout("card agent") as self._panel:
            self._about = ui.html()
            with layout("beside"):
                self._isolate = action("Isolate", self._cut, "outline color=negative")
                self._restore = action("Restore", self._mend)
                self._now = action(
                    "Isolate now", partial(self._cut, now=True), "outline color=negative"
                )
                self._now.tooltip("Also cuts the edges of its running tasks")
                action("Close", partial(self._choose, None), "flat")
        self._panel.visible = False

    async def _describe_figures(self) -> str:
        progress, status = await self._gateway.progress(), await self._gateway.api.status()
        return render("figures", progress=progress, status=status)

    async def _draw(self) -> str:
        """Draws the graph and the chosen agent, and gives the graph's key."""
        agents, graph = await self._gateway.api.agents(), await self._gateway.api.topology()
        agents.sort(key=lambda agent: by_number(agent.id))
        self._living = [agent for agent in agents if agent.state != "retired"]
        chosen = next((agent for agent in agents if agent.id == self._chosen), None)
        self._chart.show(mesh.mesh_chart(self._living, graph.edges, chosen.id if chosen else None))
        offer(self._picker, [agent.id for agent in self._living])
        self._panel.visible, self._feed.visible = chosen is not None, chosen is None
        if chosen:
            tools = graph.tools.get(chosen.id, ())
            self._about.content = render("agent", agent=chosen, edges=graph.edges, tools=tools)
            self._isolate.visible = chosen.state == "active"
            self._restore.visible = chosen.state in ("isolated", "probation")
            self._now.visible = chosen.state != "retired"
        models = mesh.models_of(self._living)
        return render("mesh_key", agents=self._living, graph=graph, models=models)

    async def _on_click(self, name: str) -> None:
        if any(agent.id == name for agent in self._living):  # and not an edge
            await self._choose(None if name == self._chosen else name)

    async def _choose(self, agent: str | None) -> None:
        self._chosen = agent
        await self._refresh()
        if self._picker.value not in (None, self._chosen):
            self._picker.value = self._chosen

    async def _cut(self, *, now: bool = False) -> None:
        if self._chosen:
            await self._gateway.api.isolate(self._chosen, now=now)
            await self._refresh()

    async def _mend(self) -> None:
        if self._chosen:
            await self._gateway.api.restore(self._chosen)
            await self._refresh()

    async def _listen(self) -> None:
        """Once nobody looks, the stream closes, and the gateway stops listening to the mesh."""
        with contextlib.suppress(Unavailable):
            if is_seen():
                async with contextlib.aclosing(self._gateway.traffic()) as hops:
                    async for hop in hops:
                        if not is_seen():
                            return
                        if len(self._hops) < MOST_MESSAGES:
                            self._hops.add((hop.sender, hop.receiver))

    def _move_messages(self) -> None:
        hops, self._hops = self._hops, set()
        if hops or self._moving:
            self._chart.overlay(mesh.messages_series(self._living, hops))
        self._moving = bool(hops)
