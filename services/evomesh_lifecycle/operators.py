"""Fork, merge, prune, genesis and specialize: who is due for each, most deserving first."""

import math
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from evomesh.config.method import LifecycleSettings
from evomesh.embeddings.vectors import cosine
from evomesh_lifecycle.pool_state import PoolState, RecentResults


def rolling_rewards(
    pool_state: PoolState, rules: LifecycleSettings
) -> list[tuple[float, str, str]]:
    """Lists reward, agent and niche, best first, where the agent has done enough to judge."""
    found = [
        (fmean(rewards), agent, niche)
        for agent in pool_state.agents
        for niche, rewards in pool_state.recent.get(agent, RecentResults()).rewards.items()
        if len(rewards) >= rules.least_tasks
    ]
    return sorted(found, key=lambda entry: -entry[0])


def due_to_fork(pool_state: PoolState, rules: LifecycleSettings) -> list[tuple[str, str]]:
    places, ranks, due = math.ceil(rules.fork_top * pool_state.size), dict[str, int](), []
    for reward, agent, niche in rolling_rewards(pool_state, rules):
        ranks[niche] = ranks.get(niche, 0) + 1
        if ranks[niche] <= places and reward > 0:
            due.append((agent, niche))
    return due


def due_to_specialize(pool_state: PoolState, rules: LifecycleSettings) -> list[tuple[str, str]]:
    return [
        (agent, niche)
        for reward, agent, niche in rolling_rewards(pool_state, rules)
        if reward >= rules.strong_reward
        and niche == pool_state.best_niche(agent) != pool_state.agents[agent].specialty
    ]


def due_to_merge(
    pool_state: PoolState, rules: LifecycleSettings, prior: float, *, raw_cosine: bool
) -> list[tuple[str, str]]:
    """Lists the pairs to merge: the stronger, who stays, and the weaker."""
    seasoned = [agent for agent in pool_state.agents if pool_state.tasks(agent) > rules.merge_tasks]

    def alike(one: str, other: str) -> bool:
        if raw_cosine:
            return raw_likeness(pool_state, one, other, prior) > rules.merge_cosine
        shared = memory_overlap(pool_state, one, other) >= rules.merge_overlap
        return shared and centred_likeness(pool_state, one, other) > rules.merge_cosine

    seasoned.sort(key=pool_state.strength, reverse=True)
    return [pair for pair in combinations(seasoned, 2) if alike(*pair)]


def raw_likeness(pool_state: PoolState, one: str, other: str, prior: float) -> float:
    niches = sorted({niche for agent in pool_state.agents for niche in pool_state.tried(agent)})
    a, b = (
        {n: known.value for n, known in pool_state.tried(agent).items()} for agent in (one, other)
    )
    return _cosine([a.get(n, prior) for n in niches], [b.get(n, prior) for n in niches])


def centred_likeness(pool_state: PoolState, one: str, other: str) -> float:
    """Gives the cosine over the niches that both have tried, less the pool's mean in each."""
    tried = {agent: pool_state.tried(agent) for agent in pool_state.agents}
    niches = sorted(tried[one].keys() & tried[other].keys())
    means = {n: fmean(known[n].value for known in tried.values() if n in known) for n in niches}
    a, b = ([tried[agent][n].value - means[n] for n in niches] for agent in (one, other))
    return _cosine(a, b)


def memory_overlap(pool_state: PoolState, one: str, other: str) -> float:
    """Gives the share of the fewer lessons that the other also holds. Cases are everyone's."""
    a, b = (pool_state.memories.get(agent, frozenset()) for agent in (one, other))
    return len(a & b) / min(len(a), len(b)) if a and b else 1


def count_weak_rounds(pool_state: PoolState, rules: LifecycleSettings) -> dict[str, int]:
    """Counts each agent's weak rounds in a row. One that has taken no task is not weak."""
    strengths = {
        agent: pool_state.strength(agent) for agent in pool_state.agents if pool_state.tasks(agent)
    }
    bar = rules.prune_ratio * fmean(strengths.values()) if strengths else 0
    return {
        agent: pool_state.recent.get(agent, RecentResults()).weak_rounds + 1
        if strength < bar
        else 0
        for agent, strength in strengths.items()
    }


def due_to_prune(pool_state: PoolState, rules: LifecycleSettings) -> list[str]:
    rounds = count_weak_rounds(pool_state, rules)
    return sorted((a for a in rounds if rounds[a] >= rules.prune_rounds), key=pool_state.strength)


def niches_due_a_genesis(pool_state: PoolState, rules: LifecycleSettings) -> list[str]:
    """Lists new niches that are far from every agent's best one, so never the pool's first."""
    best = {
        pool_state.best_niche(agent, besides=pool_state.new_niches) for agent in pool_state.agents
    }
    known = [centre for niche, centre in pool_state.centres.items() if niche in best]
    return [
        niche
        for niche in pool_state.new_niches
        if known
        and niche in pool_state.centres
        and max(cosine(pool_state.centres[niche], centre) for centre in known)
        < rules.genesis_affinity
    ]


def _cosine(a: Sequence[float], b: Sequence[float]) -> float:
    lengths = math.hypot(*a) * math.hypot(*b)
    return sum(x * y for x, y in zip(a, b, strict=True)) / lengths if lengths else 0
