"""How the pool is getting on: its results over time, its competence, and its lineage."""

from evomesh.api.agents import AgentView
from evomesh_dashboard.address import Address
from evomesh_dashboard.charts.family_tree import PAINTS, family_tree, with_a_story
from evomesh_dashboard.charts.trend import accuracy_chart, busiest, spending_chart
from evomesh_dashboard.controls import card, layout, list_filter
from evomesh_dashboard.gateway import Gateway
from evomesh_dashboard.live import Chart, Markup, live
from evomesh_dashboard.rendering import by_number, render

ROW_PIXELS = 22


def show_progress(gateway: Gateway, address: Address) -> None:
    async def describe() -> str:
        progress = await gateway.api.progress()
        charts.visible = job.visible = progress.all.tasks > 0
        ungraded.visible = not progress.all.sampled
        job.offer(sorted(progress.jobs))
        accuracy.show(accuracy_chart(progress, job.value))
        tokens.show(spending_chart(progress, job.value))
        return render("learning/niches", progress=progress, names=busiest(progress))

    with layout("pair") as charts:
        with card("Accuracy", "the mean reward of a fair sample"):
            accuracy, ungraded = Chart("accuracy"), Markup(render("learning/ungraded"))
        with card("Cost", "without failed tasks and learning"):
            tokens = Chart("tokens")
    charts.visible = False
    with card("Jobs", "one without a name goes by its niche") as corner:
        with corner:
            job = list_filter(address, "job", "Chart one job")
        job.on_value_change(live(5, describe))


def show_competence(gateway: Gateway, address: Address) -> None:
    def rank(agent: AgentView) -> tuple[float, tuple[int, str]]:
        merit = agent.competence.get(order.value, -1) if order.value else sum(agent.tasks.values())
        return -merit, by_number(agent.id)

    async def describe() -> str:
        living = [agent for agent in await gateway.api.agents() if agent.state != "retired"]
        niches = sorted({niche for agent in living for niche in agent.competence})
        order.offer(niches)
        order.visible = bool(niches)
        active = [agent for agent in living if agent.state == "active"]
        best = {n: max((a.competence.get(n, 0) for a in active), default=0) for n in niches}
        agents = sorted(living, key=rank)
        return render("learning/competence", agents=agents, niches=niches, best=best)

    with card(
        "Competence", "each agent's expected reward in each niche; ★ marks the best"
    ) as corner:
        with corner:
            order = list_filter(address, "niche", "Rank by a niche")
        order.on_value_change(live(4, describe))


def show_lineage(gateway: Gateway, _: Address) -> None:
    async def describe() -> str:
        agents = await gateway.api.agents()
        shown = with_a_story(agents)
        tree.show(family_tree(shown) if shown else None, 32 + ROW_PIXELS * len(shown))
        steps = [(step, a) for a in shown for step in a.lineage if step.operator != "found"]
        steps.sort(key=lambda event: -event[0].at_task)
        retired = [d for d in await gateway.api.history() if "retire" in {c.op for c in d.changes}]
        evidence = {agent: words for d in retired for agent, words in d.evidence.items()}
        events.content = render("learning/events", steps=steps, evidence=evidence)
        side.visible = bool(steps)
        columns.classes(replace="split" if steps else "stack")
        return render(
            "learning/lineage_key", shown=len(shown), rest=len(agents) - len(shown), paints=PAINTS
        )

    with layout("stack") as columns:
        with card("Lineage", "each agent's life, along the graded tasks"):
            live(5, describe)
            tree = Chart("tree")
        with layout("stack") as side, card("Events", "the newest first"):
            events = Markup()
    side.visible = False
