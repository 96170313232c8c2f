"""The tables in Redis that several services read."""

from collections import Counter
from collections.abc import Iterable, Mapping

from redis.asyncio import Redis

from evomesh import records
from evomesh.records import DEFAULT_TENANT, NicheRecord, Profile, Roster
from evomesh.storage import store
from evomesh.storage.store import Table

AGENTS = Table(store.ROSTER, "agents", records.Agent, cached=True)
DEPARTED = Table(store.ROSTER, "departed", records.Agent)
LIFECYCLE_STATE = Table(store.ROSTER, "ledger", records.LifecycleState)
AGENT_STATUSES = Table(store.GRAPH, "standings", records.AgentStatus, cached=True)
NICHE_RECORDS = Table(store.COMPETENCE, "niches", NicheRecord)  # by `niche_key`
GRADED_KEY = store.COMPETENCE.key("graded")  # a hash of each of those records' `graded`
STATE_FIELD = "books"  # the one field of LIFECYCLE_STATE


def niche_key(tenant: str, niche: str) -> str:
    return f"{tenant}:{niche}"


def of_tenant(by_key: Mapping[str, NicheRecord], tenant: str) -> dict[str, NicheRecord]:
    """Picks one tenant's records, by the names of its niches."""
    prefix = niche_key(tenant, "")
    return {key[len(prefix) :]: one for key, one in by_key.items() if key.startswith(prefix)}


def profiles_of(agents: Iterable[str], by_niche: Mapping[str, NicheRecord]) -> dict[str, Profile]:
    """Gathers each agent's competence from all niches."""
    return {
        agent: Profile(
            niches={
                n: one.competence[agent] for n, one in by_niche.items() if agent in one.competence
            }
        )
        for agent in agents
    }


async def read_record(redis: Redis, tenant: str, niche: str) -> NicheRecord:
    return await NICHE_RECORDS.get(redis, niche_key(tenant, niche)) or NicheRecord()


async def read_records(redis: Redis, tenant: str = DEFAULT_TENANT) -> dict[str, NicheRecord]:
    prefix = niche_key(tenant, "")
    keys = [key for key in await NICHE_RECORDS.fields(redis) if key.startswith(prefix)]
    return of_tenant(await NICHE_RECORDS.some(redis, keys), tenant)


async def count_graded(redis: Redis) -> Counter[str]:
    """Counts each tenant's graded tasks, without reading its records."""
    graded: Counter[str] = Counter()
    for key, count in (await redis.hgetall(GRADED_KEY)).items():
        graded[str(key).partition(":")[0]] += int(count)
    return graded


async def read_roster(redis: Redis) -> Roster:
    agents, departed, state, statuses = await store.read_together(
        redis, AGENTS, DEPARTED, LIFECYCLE_STATE, AGENT_STATUSES
    )
    return Roster(
        agents=agents,
        departed=departed,
        state=state.get(STATE_FIELD, records.LifecycleState()),
        statuses=statuses,
    )
