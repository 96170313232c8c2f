"""The graph: agents as circles, the broker's edges as curves, and messages as dots on them."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from typing import NamedTuple

from evomesh.api.agents import AgentView
from evomesh.api.graph import Edge
from evomesh_dashboard.charts.look import BASE, Options, tinted
from evomesh_dashboard.rendering import PALETTE, colour


class Room(NamedTuple):
    """The least space that the graph gets, in pixels."""

    width: int
    height: int
    most_on_a_ring: int


DESKTOP, PHONE = Room(620, 480, 40), Room(330, 400, 24)
MARGIN, LARGEST = 26, 42
CURVE = 0.12  # so that a→b and b→a lie apart
TRAVEL_SECONDS = 1
SHAPES = {False: "circle", True: "roundRect"}  # by whether it is a manager


def places(agents: Sequence[AgentView], room: Room) -> dict[str, tuple[float, float]]:
    """From -1 to 1 each way: a ring while there is room on one, and else a honeycomb."""
    total, found = len(agents), {}
    for index, agent in enumerate(agents):
        if total <= room.most_on_a_ring:
            angle, reach = math.tau * index / total, min(1, 0.45 + total / 25)
            x, y = reach * math.sin(angle), reach * math.cos(angle)
        else:
            columns = math.ceil(math.sqrt(total * room.width / room.height))
            row, column = divmod(index, columns)
            x = (2 * column + row % 2) / (columns - 0.5) - 1
            y = 1 - 2 * row / ((total - 1) // columns)
        found[agent.id] = (round(x, 3), round(y, 3))
    return found


def node_size(spots: Iterable[tuple[float, float]], room: Room) -> float:
    """Gives the largest size at which no agent covers its neighbour."""
    centres = [(x * (room.width / 2 - MARGIN), y * (room.height / 2 - MARGIN)) for x, y in spots]
    neighbours = (*pairwise(centres), *product(centres[:1], centres[1:]))
    return min((LARGEST, *(0.95 * math.dist(*pair) for pair in neighbours)))


def models_of(agents: Iterable[AgentView]) -> list[str]:
    return list(dict.fromkeys(agent.model for agent in agents))


def mesh_chart(
    agents: Sequence[AgentView], edges: Sequence[Edge], chosen: str | None, room: Room
) -> Options:
    place, models = places(agents, room), models_of(agents)
    size = node_size(place.values(), room)
    edges = [edge for edge in edges if place.keys() >= {*edge}]
    near = {chosen, *(end for edge in edges if chosen in edge for end in edge)}
    strength = 0.08 if chosen else min(0.6, 3.5 / math.sqrt(len(edges) + 1))

    def node(agent: AgentView) -> Options:
        faded = chosen is not None and agent.id not in near
        style, label = _look(agent, colour(models.index(agent.model)), 0.3 if faded else 1)
        if agent.id == chosen:
            style |= {"borderColor": PALETTE["text"], "borderWidth": 3}
        look = {"symbol": SHAPES[agent.role == "manager"], "itemStyle": style, "label": label}
        return {"name": agent.id, "value": place[agent.id], **look}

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
        "z": 2 if len(agents) <= room.most_on_a_ring else 4,  # a honeycomb would hide them
        "lineStyle": {"color": PALETTE["message"], "opacity": 0.7, "curveness": CURVE},
        "effect": {"show": True, "period": TRAVEL_SECONDS, "trailLength": 0, "symbolSize": 8},
    }
    hidden_axis = {"show": False, "min": -1, "max": 1}
    return BASE | {
        "grid": dict.fromkeys(("left", "right", "top", "bottom"), MARGIN),
        "xAxis": hidden_axis,
        "yAxis": hidden_axis,
        "series": [graph, messages],
    }


def messages_series(agents: Sequence[AgentView], hops: Iterable[Edge], room: Room) -> Options:
    place = places(agents, room)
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
