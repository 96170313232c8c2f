"""Taking forgotten tasks out of the tables. The same rules serve Redis and the snapshots."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from evomesh.admin.archive import Archive
from evomesh.admin.forgetting import Forgetting, Rows, emptied_niches, traces_in
from evomesh.messages.monitoring import QUOTE
from evomesh.records import Agent, AgentStatus, LifecycleState, Niche, Vector
from evomesh.storage import store, tables
from evomesh.storage.store import Table

# These are large and hold no text. Their rows go with those of another table, and are never read.
VECTORS = {tables.LESSONS: tables.LESSON_VECTORS, tables.BANK: tables.BANK_VECTORS}
READ = tuple(table for table in tables.LEARNED if table not in VECTORS.values())
NO_CENTRE = Vector(model="", data="")  # like one of another embedder, it is made again


def rows_of(archive: Archive) -> Rows:
    return {table: archive.rows(table) for table in READ}


def erased_archive(archive: Archive, forgetting: Forgetting) -> Archive:
    rows, contents = rows_of(archive), dict(archive.tables)
    forgetting |= traces_in(rows, forgetting)
    for table, changes in erasures(rows, forgetting, emptied_niches(rows, forgetting)).items():
        kept = {field: row for field, row in contents[table.key].items() if field not in changes}
        changed = {field: row.model_dump(mode="json") for field, row in changes.items() if row}
        contents[table.key] = dict(sorted((kept | changed).items()))
    return archive.replace(tables=contents)


async def erase_tables(
    redis: Redis, service: str, forgetting: Forgetting, niches: Collection[str]
) -> None:
    """Those that this service writes."""
    own = [table for table in READ if table.prefix.writer == service]

    async def change(transaction: Pipeline) -> None:
        rows = {table: await table.all(transaction) for table in own}
        store.begin_writes(transaction)
        for table, changes in erasures(rows, forgetting, niches).items():
            table.put(transaction, {field: row for field, row in changes.items() if row})
            table.remove(transaction, (field for field, row in changes.items() if not row))

    if own:
        await store.transact(redis, change, *(table.key for table in own))


def erasures(
    rows: Rows, forgetting: Forgetting, niches: Collection[str]
) -> dict[Table[Any], dict[str, Any]]:
    """For each table, the rows that change. None: the row goes."""
    lessons = {
        i for i, row in rows.get(tables.LESSONS, {}).items() if forgetting.covers(row.source)
    }

    def elsewhere(by_niche: Mapping[str, Any]) -> dict[str, Any]:
        return {niche: value for niche, value in by_niche.items() if niche not in niches}

    def unless_emptied(niche: str, row: Any) -> Any:
        return None if niche in niches else row

    def bucket(_: str, row: Any) -> Any:
        kept = tuple(one for one in row.lessons if one not in lessons)
        return row.replace(lessons=kept) if kept else None

    rules: dict[Table[Any], Callable[[str, Any], Any]] = {
        tables.NICHES: lambda name, row: unless_emptied(name, _niche(row, forgetting)),
        tables.AGENTS: lambda _, row: _agent(row, forgetting, niches),
        tables.DEPARTED: lambda _, row: _agent(row, forgetting, niches),
        tables.LIFECYCLE_STATE: lambda _, row: _ledger(row, niches),
        tables.FORMS: lambda _, row: row.replace(rewards=elsewhere(row.rewards)),
        tables.AGENT_STATUSES: lambda _, row: _status(row),
        tables.PROFILES: lambda _, row: row.replace(niches=elsewhere(row.niches)),
        tables.SYNERGIES: lambda pair, row: unless_emptied(pair.split(":", 2)[2], row),
        tables.PATHS: unless_emptied,
        tables.BANK: lambda _, row: None if forgetting.covers(row.source) else row,
        tables.LESSONS: lambda one, row: None if one in lessons else row,
        tables.BUCKETS: bucket,
        tables.BASELINES: unless_emptied,
    }
    changes = {
        table: {f: new for f, row in stored.items() if (new := rules[table](f, row)) != row}
        for table, stored in rows.items()
    }
    return changes | {VECTORS[table]: changes[table] for table in changes.keys() & VECTORS}


def without_quote(evidence: str) -> str:
    """Which task an error came from is not kept, so every forgetting takes them all."""
    return evidence.partition(QUOTE)[0]


def _niche(niche: Niche, forgetting: Forgetting) -> Niche:
    kept = [place for place, source in enumerate(niche.sources) if not forgetting.covers(source)]
    if len(kept) == len(niche.sources):
        return niche
    return niche.replace(
        centre=NO_CENTRE,
        examples=tuple(niche.examples[place] for place in kept),
        sources=tuple(niche.sources[place] for place in kept),
    )


def _agent(agent: Agent, forgetting: Forgetting, niches: Collection[str]) -> Agent:
    if agent.specialty in niches or any(map(forgetting.covers, agent.persona_sources)):
        agent = agent.replace(persona="", persona_sources=(), specialty=None)
    return agent.replace(
        lineage=tuple(
            step.replace(niche=None) if step.niche in niches else step for step in agent.lineage
        )
    )


def _ledger(ledger: LifecycleState, niches: Collection[str]) -> LifecycleState:
    return ledger.replace(
        niches=tuple(niche for niche in ledger.niches if niche not in niches),
        pending=tuple(operation for operation in ledger.pending if operation.niche not in niches),
    )


def _status(status: AgentStatus) -> AgentStatus:
    if (isolation := status.isolation) is None:
        return status
    return status.replace(isolation=isolation.replace(reason=without_quote(isolation.reason)))
