"""How the pool is getting on: its results over time, its competence, and its lineage."""

from nicegui import ui

from evomesh.api.agents import AgentView
from evomesh_dashboard.charts.family_tree import PAINTS, family_tree, with_a_story
from evomesh_dashboard.charts.trend import accuracy_chart, busiest, tokens_chart
from evomesh_dashboard.controls import card, layout, offer, picker
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import Chart, live
from evomesh_dashboard.rendering import by_number, render

ROW_PIXELS = 22


def show_progress(gateway: Gateway, _: str) -> None:
    async def describe() -> str:
        progress = await gateway.progress()
        charts.visible = niche.visible = progress.all.tasks > 0
        ungraded.visible = not progress.all.graded
        offer(niche, sorted(progress.niches))
        accuracy.show(accuracy_chart(progress, niche.value))
        tokens.show(tokens_chart(progress, niche.value))
        return render("niches", progress=progress, names=busiest(progress))

    with layout("pair") as charts:
        with card("Accuracy", "the mean reward of graded tasks"):
            accuracy, ungraded = Chart("accuracy"), ui.html(render("ungraded"))
        with card("Tokens a task", "without what learning spends"):
            tokens = Chart("tokens")
    charts.visible = False
    with card("Niches") as corner:
        with corner:
            niche = picker("Chart one niche")
        niche.on_value_change(live(5, describe))


def show_competence(gateway: Gateway, _: str) -> None:
    def rank(agent: AgentView) -> tuple[float, tuple[int, str]]:
        merit = agent.competence.get(order.value, -1) if order.value else sum(agent.tasks.values())
        return -merit, by_number(agent.id)

    async def describe() -> str:
        living = [agent for agent in await gateway.api.agents() if agent.state != "retired"]
        niches = sorted({niche for agent in living for niche in agent.competence})
        offer(order, niches)
        order.visible = bool(niches)
        return render("competence", agents=sorted(living, key=rank), niches=niches)

    with card("Competence", "each agent's expected reward in each niche") as corner:
        with corner:
            order = picker("Rank by a niche")
        order.on_value_change(live(4, describe))


def show_lineage(gateway: Gateway, _: str) -> None:
    async def describe() -> str:
        agents = await gateway.api.agents()
        shown = with_a_story(agents)
        tree.show(family_tree(shown) if shown else None, 32 + ROW_PIXELS * len(shown))
        steps = [(step, a) for a in shown for step in a.lineage if step.operator != "found"]
        steps.sort(key=lambda event: -event[0].at_task)
        events.content, side.visible = render("events", steps=steps[:100]), bool(steps)
        columns.classes(replace="split" if steps else "stack")
        return render("lineage_key", shown=len(shown), rest=len(agents) - len(shown), paints=PAINTS)

    with layout("stack") as columns:
        with card("Lineage", "each agent's life, along the graded tasks"):
            live(5, describe)
            tree = Chart("tree")
        with layout("stack") as side, card("Latest events"):
            events = ui.html()
    side.visible = False
