"""An export: every table of what a pool has learned, and nothing of its keys or its tasks."""

import secrets
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, JsonValue, ValidationError
from pydantic_core import from_json
from redis.asyncio import Redis

from evomesh.admin.marks import MARKED, History, history_key
from evomesh.data import Data
from evomesh.errors import UserError, explain
from evomesh.storage import store, tables
from evomesh.storage.store import Table

FORMAT_VERSION = 1
STAGED_KEY = store.IMPORTS.key("archive")  # it stays until every service has taken its part


class Archive(Data):
    evomesh_export: int  # the format version
    tables: dict[str, dict[str, JsonValue]]
    # By prefix. Only a snapshot has them, as they are of use only in the home that it came from.
    histories: dict[str, History] = Field(default_factory=dict, exclude_if=lambda some: not some)

    def rows(self, table: Table[Any]) -> dict[str, Any]:
        try:
            return {f: table.kind.model_validate(row) for f, row in self.tables[table.key].items()}
        except KeyError:
            raise UserError(f"The export lacks the table {table.key}.") from None
        except ValidationError as error:
            raise UserError(f"The export's {table.key} is damaged ({explain(error)}).") from error

    def with_rows(self, table: Table[Any], rows: Mapping[str, Data]) -> Self:
        dumped = {field: row.model_dump(mode="json") for field, row in rows.items()}
        return self.replace(tables=self.tables | {table.key: dumped})


async def capture(redis: Redis) -> Archive:
    """Every table and history, as of one moment."""
    async with redis.pipeline() as moment:
        moment.mget(map(history_key, MARKED))
        for table in tables.LEARNED:
            moment.hgetall(table.key)
        histories, *contents = await moment.execute()
    return Archive.model_construct(
        evomesh_export=FORMAT_VERSION,
        tables={
            table.key: {field: from_json(rows[field]) for field in sorted(rows)}
            for table, rows in zip(tables.LEARNED, contents, strict=True)
        },
        histories={
            prefix.name: History.model_validate_json(history or "{}")
            for prefix, history in zip(MARKED, histories, strict=True)
        },
    )


def read_archive(content: bytes) -> Archive:
    """Checked whole, so that a bad file changes nothing."""
    try:
        fields = from_json(content, allow_inf_nan=False)
        version = fields.get("evomesh_export") if isinstance(fields, dict) else None
        if isinstance(version, int) and version != FORMAT_VERSION:
            raise UserError(
                f"The export has format {version}, and this evomesh reads format "
                f"{FORMAT_VERSION}; upgrade evomesh."
            )
        archive = Archive.model_validate(fields)
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise UserError(f"This is not an evomesh export ({cause}).") from error
    rows = {table: archive.rows(table) for table in tables.LEARNED}
    agents = rows[tables.AGENTS]
    if not agents or any(name != agent.id for name, agent in agents.items()):
        raise UserError(f"The export's {tables.AGENTS.key} is damaged (no agents, or wrong ids).")
    return archive


async def take_staged_tables(redis: Redis, service: str) -> None:
    """Replaces the tables that this service writes."""
    archive = await store.read_one(redis, STAGED_KEY, Archive)
    if archive is None:
        raise UserError("No import is under way.")
    async with redis.pipeline() as transaction:
        for table in tables.LEARNED:
            if table.prefix.writer == service:
                # A rollback leaves isolations as they are, and only adds the agents who return.
                if not (archive.histories and table is tables.AGENT_STATUSES):
                    transaction.delete(table.key)
                table.put(transaction, archive.rows(table))
        for prefix in MARKED:
            if prefix.writer == service and prefix.name in archive.histories:
                history = archive.histories[prefix.name].replace(branch=secrets.token_hex(4))
                transaction.set(history_key(prefix), history.model_dump_json())
        await transaction.execute()
