"""How an overloaded agent sheds work: round-robin with its secondary managers."""

from collections.abc import Collection, Mapping

from evomesh.messages.work import Team
from evomesh.records import AgentStatus


def share_out(
    team: Team, statuses: Mapping[str, AgentStatus], eligible: Collection[str], draw: int
) -> Team:
    shared, groups = list(team), [(a, *s.delegates) for a, s in statuses.items() if s.delegates]
    for place, member in enumerate(team):
        # Whichever of a group is best for now, the work goes round the whole group.
        own = max((group for group in groups if member in group), key=len, default=(member,))
        group = [agent for agent in own if agent in eligible]
        rotated = group[draw % len(group) :] + group[: draw % len(group)]
        shared[place] = next(agent for agent in rotated if agent == member or agent not in shared)
    return tuple(shared)
