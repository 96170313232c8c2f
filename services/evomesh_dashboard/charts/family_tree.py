"""Each agent's life as a line along the graded tasks, with a fork under its parent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evomesh.api.agents import AgentView
from evomesh_dashboard.charts.look import BASE, Options, axis, tinted
from evomesh_dashboard.rendering import PALETTE, by_number, colour

PAINTS = {"fork": colour(0), "genesis": colour(1), "specialize": colour(5), "merge": colour(2)}
PAINTS |= {"found": PALETTE["muted"], "remodel": colour(3), "left": PALETTE["bad"]}


def with_a_story(agents: Sequence[AgentView]) -> list[AgentView]:
    """All but the founders to whom nothing has happened, each parent before its children."""
    steps = [(a.id, step) for a in agents for step in a.lineage if step.operator != "found"]
    named = {name for agent, step in steps for name in (agent, step.other)}
    known = {agent.id for agent in agents}
    children: dict[str | None, list[AgentView]] = defaultdict(list)
    for agent in sorted(agents, key=lambda agent: by_number(agent.id)):
        forked = agent.lineage and agent.lineage[0].operator == "fork"
        parent = agent.lineage[0].other if forked else None
        if agent.id in named:
            children[parent if parent in known else None].append(agent)

    def family(agent: AgentView) -> Iterator[AgentView]:
        yield agent
        for child in reversed(children[agent.id]):  # so that no tie crosses a life
            yield from family(child)

    return [agent for founder in children[None] for agent in family(founder)]


def family_tree(agents: Sequence[AgentView]) -> Options:
    rows = {agent.id: row for row, agent in enumerate(agents)}
    now = 1.04 * max(step.at_task for agent in agents for step in agent.lineage) + 1
    lines, marks = [], []
    for row, agent in enumerate(agents):
        tasks = [step.at_task for step in agent.lineage] or [0]
        end = tasks[-1] if agent.state == "retired" else now
        life = {"color": tinted(PALETTE["muted"], 0.5)}
        lines.append({"coords": [[tasks[0], row], [end, row]], "lineStyle": life})
        for step in agent.lineage:
            paint = {"color": PAINTS.get(step.operator, PAINTS["left"]), "opacity": 1}
            marks.append({"name": agent.id, "value": [step.at_task, row], "itemStyle": paint})
            if step.other in rows:
                tie = [[step.at_task, rows[step.other]], [step.at_task, row]]
                lines.append({"coords": tie, "lineStyle": paint})
    along = axis("value", {"showMaxLabel": False}, position="top", min=0, max=now, minInterval=1)
    return BASE | {
        "grid": {"left": 48, "right": 16, "top": 28, "bottom": 4},
        "xAxis": along,
        "yAxis": axis("category", {"interval": 0, "margin": 14}, data=[*rows], inverse=True),
        "series": [
            {
                "type": "lines",
                "coordinateSystem": "cartesian2d",
                "lineStyle": {"width": 1.6, "opacity": 1},
                "data": lines,
            },
            {"type": "scatter", "symbolSize": 9, "z": 3, "data": marks},
        ],
    }
