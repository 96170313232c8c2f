"""Where what the pool has learned is stored. An export is these tables."""

from typing import Any

from evomesh import records
from evomesh.storage import store
from evomesh.storage.store import Table

NICHES = Table(store.NICHES, "all", records.Niche, cached=True)

AGENTS = Table(store.ROSTER, "agents", records.Agent, cached=True)
DEPARTED = Table(store.ROSTER, "departed", records.Agent)
LIFECYCLE_STATE = Table(store.ROSTER, "ledger", records.LifecycleState)
FORMS = Table(store.ROSTER, "forms", records.Form)
AGENT_STATUSES = Table(store.GRAPH, "standings", records.AgentStatus, cached=True)

PROFILES = Table(store.COMPETENCE, "profiles", records.Profile, cached=True)
SYNERGIES = Table(store.COMPETENCE, "synergies", records.Synergy)
PATHS = Table(store.COMPETENCE, "paths", records.PathRecord)

BANK = Table(store.LEADLEARN, "bank", records.LeadLearnRecord)
BANK_VECTORS = Table(store.LEADLEARN, "vectors", records.Vector)

LESSONS = Table(store.MEMORY, "lessons", records.Lesson)
LESSON_VECTORS = Table(store.MEMORY, "vectors", records.Vector)
BUCKETS = Table(store.MEMORY, "buckets", records.Bucket)
BASELINES = Table(store.MEMORY, "baselines", records.Baseline)

LEARNED: tuple[Table[Any], ...] = tuple(
    value for value in list(globals().values()) if isinstance(value, Table)
)


def bucket_name(agent: str, niche: str | None) -> str:
    return f"{agent}:{niche or ''}"


def bucket_owner(name: str) -> tuple[str, str | None]:
    agent, _, niche = name.partition(":")
    return agent, niche or None
