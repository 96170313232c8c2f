"""The static graphs, which the adaptive one can be compared with."""

from collections.abc import Collection

import networkx as nx

from evomesh.api.graph import Edge
from evomesh.config.settings import Shape


def static_edges(shape: Shape, agents: Collection[str]) -> set[Edge] | None:
    """Gives a shape's edges, both ways, over the agents by age. None: the graph is adaptive."""
    names = sorted(agents, key=lambda agent: (len(agent), agent))
    match shape:
        case "adaptive":
            return None
        case "star":
            links = nx.star_graph(max(0, len(names) - 1))
        case "tree":
            links = nx.full_rary_tree(2, len(names))
        case "ring":
            links = nx.cycle_graph(len(names))
        case "full":
            links = nx.complete_graph(len(names))
    return {(names[a], names[b]) for a, b in links.to_directed().edges if a != b}
