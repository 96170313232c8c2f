"""Teams for a graph that cannot be changed: a static one, or any while meta_sag is away."""

from collections.abc import Collection, Sequence
from itertools import combinations

from evomesh.api.graph import Edge
from evomesh.messages.work import TEAM_SIZE, Team
from evomesh.structures.seat import Structure


class TopologyFit:
    """A test of teams against the edges. With `edges` None, every team fits."""

    def __init__(self, structure: Structure, edges: Collection[Edge] | None) -> None:
        self._structure = structure
        self._edges = edges

    def allows(self, team: Team) -> bool:
        return self._edges is None or all(e in self._edges for e in self._structure.edges(team))

    def can_grow(self, team: Team, size: int, agents: Sequence[str]) -> bool:
        """Tells whether these members, anchor first, are part of a team of this size that fits."""
        if self._edges is None:
            return True
        near = [agent for agent in agents if agent not in team and self.allows((team[0], agent))]
        return any(self.allows((*team, *more)) for more in combinations(near, size - len(team)))

    def largest_size(self, agents: Sequence[str]) -> int:
        sizes = range(min(TEAM_SIZE, len(agents)), 0, -1)
        return next(n for n in sizes if any(self.can_grow((a,), n, agents) for a in agents))
