"""The graph: agents as circles, the broker's edges as curves, and messages as dots on them."""

import math
from collections.abc import Iterable, Sequence

from evomesh.api.agents import AgentView
from evomesh.api.graph import Edge
from evomesh_dashboard.charts.look import BASE, Options, tinted
from evomesh_dashboard.rendering import PALETTE, colour

MOST_ON_A_RING = 44
CURVE = 0.12  # so that a→b and b→a lie apart
TRAVEL_SECONDS = 1


def places(agents: Sequence[AgentView]) -> dict[str, tuple[float, float]]:
    """From -1 to 1 each way: a ring while there is room on one, and else a honeycomb."""
    total, found = len(agents), {}
    for index, agent in enumerate(agents):
        if total <= MOST_ON_A_RING:
            angle, reach = math.tau * index / total, min(1, 0.45 + total / 25)
            x, y = 0.85 * reach * math.sin(angle), reach * math.cos(angle)
        else:
            columns = math.ceil(math.sqrt(1.5 * total))
            row, column = divmod(index, columns)
            x = (2 * column + row % 2) / (columns - 0.5) - 1
            y = 1 - 2 * row / ((total - 1) // columns)
        found[agent.id] = (round(x, 3), round(y, 3))
    return found


def models_of(agents: Iterable[AgentView]) -> list[str]:
    return list(dict.fromkeys(agent.model for agent in agents))


def mesh_chart(agents: Sequence[AgentView], edges: Sequence[Edge], chosen: str | None) -> Options:
    place, models = places(agents), models_of(agents)
    total = len(agents) or 1
    size = min(42, 1300 / total if total <= MOST_ON_A_RING else 450 / math.sqrt(total))
    edges = [edge for edge in edges if place.keys() >= {*edge}]
    near = {chosen, *(end for edge in edges if chosen in edge for end in edge)}
    strength = 0.08 if chosen else min(0.6, 3.5 / math.sqrt(len(edges) + 1))

    def node(agent: AgentView) -> Options:
        faded = chosen is not None and agent.id not in near
        style, label = _look(agent, colour(models.index(agent.model)), 0.3 if faded else 1)
        if agent.id == chosen:
            style |= {"borderColor": PALETTE["text"], "borderWidth": 3}
        return {"name": agent.id, "value": place[agent.id], "itemStyle": style, "label": label}

    graph = {
        "id": "graph",
        "type": "graph",
        "coordinateSystem": "cartesian2d",
        "z": 3,
        "symbolSize": size,
        "label": {"show": True, "fontSize": 0.33 * size, "fontWeight": 500},
        "lineStyle": {"color": PALETTE["muted"], "opacity": strength, "curveness": CURVE},
        "data": [node(agent) for agent in agents],
        "links": [_link(sender, receiver, chosen) for sender, receiver in edges],
    }
    messages = {
        "id": "messages",
        "type": "lines",
        "coordinateSystem": "cartesian2d",
        "silent": True,
        "z": 2 if total <= MOST_ON_A_RING else 4,  # a honeycomb would hide them
        "lineStyle": {"color": PALETTE["message"], "opacity": 0.7, "curveness": CURVE},
        "effect": {"show": True, "period": TRAVEL_SECONDS, "trailLength": 0, "symbolSize": 8},
    }
    hidden_axis = {"show": False, "min": -1, "max": 1}
    return BASE | {
        "grid": dict.fromkeys(("left", "right", "top", "bottom"), 26),
        "xAxis": hidden_axis,
        "yAxis": hidden_axis,
        "series": [graph, messages],
    }


def messages_series(agents: Sequence[AgentView], hops: Iterable[Edge]) -> Options:
    place = places(agents)
    known = (hop for hop in hops if place.keys() >= {*hop})
    return {"id": "messages", "data": [{"coords": [place[end] for end in hop]} for hop in known]}


def _look(agent: AgentView, paint: str, strength: float) -> tuple[Options, Options]:
    if agent.state != "active":
        alarm = PALETTE["bad" if agent.state == "isolated" else "warn"]
        return {"color": tinted(alarm, strength)}, {"color": "white"}
    fill, rim = tinted(paint, 0.14 * strength), tinted(paint, strength)
    style = {"color": fill, "borderColor": rim, "borderWidth": 1.5}
    return style, {"color": tinted(PALETTE["text"], strength)}


def _link(sender: str, receiver: str, chosen: str | None) -> Options:
    link: Options = {"source": sender, "target": receiver}
    if chosen == sender:
        link["lineStyle"] = {"color": PALETTE["accent"], "opacity": 1, "width": 1.6}
    elif chosen == receiver:
        link["lineStyle"] = {"opacity": 0.8, "width": 1.3, "type": "dashed"}
    if chosen in (sender, receiver):
        link |= {"symbol": ["none", "arrow"], "symbolSize": 8}
    return link
