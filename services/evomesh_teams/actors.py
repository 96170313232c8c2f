"""Whether a task goes to an outside agent that may change the world, which then works alone."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from random import Random

from evomesh.records import Agent, NicheRecord


def pick_actor(
    agents: Sequence[Agent], acting: Collection[str], record: NicheRecord, rng: Random
) -> str | None:
    """Gives None if the rest of the pool is to take the task.

    Such an agent cannot be tried beside others, so this is Thompson sampling on live results.
    """
    sides: Mapping[str | None, list[str]] = defaultdict(list)
    for agent in agents:
        sides[agent.model if agent.model in acting else None].append(agent.id)

    def draw(side: str | None) -> float:
        known = [record.competence[one] for one in sides[side] if one in record.competence]
        right = sum(one.value * one.tasks for one in known)
        return rng.betavariate(1 + right, 1 + sum(one.tasks for one in known) - right)

    winner = max(sides, key=draw)
    return None if winner is None else rng.choice(sides[winner])
