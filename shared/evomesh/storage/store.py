"""Redis. Each key prefix has one writer; the server's ACLs are derived from this table."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from evomesh.data import Data
from evomesh.identities import (
    AGENTS,
    CODREAM,
    GATEWAY,
    LIFECYCLE,
    MEMORY,
    META_SAG,
    SERVICES,
    STRUCTURES,
    TEAMS,
    TOOLS,
    WARDEN,
)

if TYPE_CHECKING:  # the command line needs the table, and would pay for importing the client
    from redis.asyncio import Redis
    from redis.asyncio.client import Pipeline

D = TypeVar("D", bound=Data)
T = TypeVar("T")


@dataclass(frozen=True)
class Prefix:
    name: str
    writer: str
    readers: tuple[str, ...] = ()

    def key(self, *parts: str) -> str:
        return ":".join((self.name, *parts))


SPENDING = Prefix("spending", MEMORY, SERVICES)
DATABASE = Prefix("database", MEMORY)
ACCESS = Prefix("access", GATEWAY, (MEMORY, META_SAG))
WEBHOOKS = Prefix("webhook", GATEWAY)
PROBES = Prefix("probe", GATEWAY)
COMPETENCE = Prefix(
    "competence", TEAMS, (GATEWAY, MEMORY, STRUCTURES, CODREAM, LIFECYCLE, META_SAG)
)
TRACES = Prefix("trace", STRUCTURES, (GATEWAY,))
LEADLEARN = Prefix("leadlearn", STRUCTURES, (GATEWAY, MEMORY))
TEAM_LEASES = Prefix("team-lease", STRUCTURES, (META_SAG, GATEWAY))
HOSTED = Prefix("hosted", AGENTS, (GATEWAY, TEAMS, LIFECYCLE))
WAITING = Prefix("waiting", TEAMS, (GATEWAY,))
DREAMS = Prefix("dream", CODREAM, (GATEWAY, MEMORY, LIFECYCLE))
DREAM_LEASES = Prefix("dream-lease", CODREAM, (META_SAG,))
RECHECKS = Prefix("recheck", CODREAM)
ROSTER = Prefix(
    "roster", LIFECYCLE, (GATEWAY, MEMORY, TEAMS, STRUCTURES, AGENTS, CODREAM, META_SAG)
)
GRAPH = Prefix("graph", META_SAG, (GATEWAY, MEMORY, TEAMS, STRUCTURES, AGENTS, CODREAM, LIFECYCLE))
TOOL_CALLS = Prefix("tool-call", TOOLS)
RULES = Prefix("rules", META_SAG, (WARDEN,))
NODES = Prefix("node", WARDEN, (META_SAG,))

DEAD_LETTERS = {name: Prefix(f"dead-letter:{name}", name, (GATEWAY,)) for name in SERVICES}
SPENDERS = (LEADLEARN, DREAMS, ROSTER, GRAPH)  # of tokens on learning

PREFIXES = (
    *(value for value in list(globals().values()) if isinstance(value, Prefix)),
    *DEAD_LETTERS.values(),
    # Each day's count is read by all, since they share one limit.
    *(Prefix(spender.key("tokens"), spender.writer, SERVICES) for spender in SPENDERS),
)


@dataclass(frozen=True)
class Table(Generic[D]):
    """A hash whose values are of one type."""

    prefix: Prefix
    name: str
    kind: type[D]
    cached: bool = False  # its rows are small and read far more often than they change

    @cached_property
    def parse(self) -> Callable[[str | bytes], D]:
        parse = self.kind.model_validate_json
        return lru_cache(maxsize=2048)(parse) if self.cached else parse

    @cached_property
    def key(self) -> str:
        return self.prefix.key(self.name)

    async def get(self, redis: Redis, field: str) -> D | None:
        return (await self.some(redis, [field])).get(field)

    async def some(self, redis: Redis, fields: Iterable[str]) -> dict[str, D]:
        """Reads those of the fields that exist."""
        wanted = list(fields)
        stored = zip(wanted, await redis.hmget(self.key, wanted) if wanted else [], strict=True)
        return {field: self.parse(value) for field, value in stored if value}

    async def all(self, redis: Redis) -> dict[str, D]:
        return self.rows(await redis.hgetall(self.key))

    def rows(self, stored: Mapping[Any, Any]) -> dict[str, D]:
        """Parses the reply to HGETALL."""
        return {field: self.parse(stored[field]) for field in sorted(stored)}

    async def fields(self, redis: Redis) -> list[str]:
        return sorted(map(str, await redis.hkeys(self.key)))

    def put(self, transaction: Pipeline, rows: Mapping[str, D]) -> None:
        if rows:
            transaction.hset(
                self.key, mapping={f: row.model_dump_json() for f, row in rows.items()}
            )

    def remove(self, transaction: Pipeline, fields: Iterable[str]) -> None:
        if doomed := list(fields):
            transaction.hdel(self.key, *doomed)

    async def write(self, redis: Redis, rows: Mapping[str, D]) -> None:
        async with redis.pipeline() as transaction:
            self.put(transaction, rows)
            await transaction.execute()


def key_rights(service: str) -> list[str]:
    written = [prefix for prefix in PREFIXES if prefix.writer == service]
    read = [prefix for prefix in PREFIXES if service in prefix.readers and prefix not in written]
    return [f"%RW~{p.key('*')}" for p in written] + [f"%R~{p.key('*')}" for p in read]


async def read_one(redis: Redis, key: str, kind: type[D]) -> D | None:
    stored = await redis.get(key)
    return None if stored is None else kind.model_validate_json(stored)


async def read_together(redis: Redis, *tables: Table[Any]) -> list[dict[str, Any]]:
    """Reads tables as of one moment, so a row that moves between them is seen exactly once."""
    async with redis.pipeline() as moment:
        for table in tables:
            moment.hgetall(table.key)
        return [t.rows(stored) for t, stored in zip(tables, await moment.execute(), strict=True)]


async def transact(redis: Redis, change: Callable[[Pipeline], Awaitable[T]], *watched: str) -> T:
    """Runs `change` until no watched key has changed under it.

    It must read, call `begin_writes`, and then write.
    """
    from redis.exceptions import WatchError

    while True:
        async with redis.pipeline() as transaction:
            with contextlib.suppress(WatchError):
                await transaction.watch(*watched)
                outcome = await change(transaction)
                await transaction.execute()
                return outcome


def begin_writes(transaction: Pipeline) -> None:
    transaction.multi()  # type: ignore[no-untyped-call]
