"""The pool as one round of the lifecycle sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean

from evomesh.records import DEFAULT_TENANT, Agent, Competence, Profile, Vector
from evomesh.stats.paired import Gain


@dataclass(frozen=True)
class RecentResults:
    """How an agent has done lately."""

    rewards: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # by niche
    weak_rounds: int = 0


@dataclass(frozen=True)
class PoolState:
    size: int  # isolated agents count here, though no operator touches them
    agents: Mapping[str, Agent]
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    recent: Mapping[str, RecentResults] = field(default_factory=dict)
    leads: Mapping[str, Mapping[str, Gain]] = field(default_factory=dict)  # by agent and niche
    memories: Mapping[str, frozenset[str]] = field(default_factory=dict)
    centres: Mapping[str, Vector] = field(default_factory=dict)
    new_niches: tuple[str, ...] = ()
    tenant: str = DEFAULT_TENANT  # whose records those are
    shared: bool = False  # the agents work for other tenants too
    frozen: bool = False

    def tried(self, agent: str) -> dict[str, Competence]:
        niches = self.profiles.get(agent, Profile()).niches
        return {niche: known for niche, known in niches.items() if known.tasks}

    def tasks(self, agent: str) -> int:
        return sum(known.tasks for known in self.tried(agent).values())

    def strength(self, agent: str) -> float:
        """Gives the agent's competence, weighted by the tasks taken in each niche."""
        tried = self.tried(agent).values()
        return fmean([known.value for known in tried], [known.tasks for known in tried])

    def best_niche(self, agent: str, besides: tuple[str, ...] = ()) -> str | None:
        tried = {n: known.value for n, known in self.tried(agent).items() if n not in besides}
        return max(tried, key=tried.__getitem__, default=None)
