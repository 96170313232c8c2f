"""Tells which agents differ from their teammates by more than chance explains.

Each is set against those who answered the same tasks. Rewards alone would mislead: a lucky run
looks like skill, and the last member of a cascade meets only the hard tasks.
"""

from collections import Counter
from collections.abc import Collection
from functools import reduce

from evomesh.stats.paired import Gain
from evomesh_lifecycle.pool_state import PoolState

ERROR_RATE = 1 / 4300  # low, since every agent is tested in every niche, round after round


def lead_sign(pool_state: PoolState, agent: str, niche: str | None = None) -> int:
    """Gives 1 if the agent is ahead, -1 if it is behind, and else 0. No niche means all."""
    leads = [one for n, one in pool_state.leads.get(agent, {}).items() if niche in (None, n)]
    return reduce(Gain.plus, leads, Gain()).sign(ERROR_RATE)


def stand_out_alike(pool_state: PoolState, one: str, other: str) -> bool:
    return any(
        lead_sign(pool_state, one, niche) == lead_sign(pool_state, other, niche) != 0
        for niche in pool_state.leads.get(one, {})
    )


def is_last_of_its_model(pool_state: PoolState, agent: str, leaving: Collection[str]) -> bool:
    """Tells whether no other would stay. A weak model can earn its place by being cheap."""
    counts = Counter(one.model for one in pool_state.agents.values() if one.id not in leaving)
    return counts[pool_state.agents[agent].model] <= 1
