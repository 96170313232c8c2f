"""A table's rows as plain JSON values, without parsing the documents that they hold."""

import base64
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Table, TableClause, Text, TypeDecorator, column, select, table

from evomesh_memory.database.transaction import Reader, Writer

AT_ONCE = 500


def read_rows(db: Reader, source: Table) -> Iterator[list[dict[str, Any]]]:
    """Gives a few at a time."""
    plain = _plain(source)
    query = select(plain).order_by(*(plain.c[key.name] for key in source.primary_key))
    found = db.connection.execute(query.execution_options(yield_per=AT_ONCE)).mappings()
    for rows in found.partitions():
        yield [{str(name): _encoded(value) for name, value in row.items()} for row in rows]


def write_rows(db: Writer, target: Table, rows: list[Mapping[str, Any]]) -> None:
    decoded = [{name: _decoded(value) for name, value in row.items()} for row in rows]
    db.connection.execute(_plain(target).insert(), decoded)


def _plain(typed: Table) -> TableClause:
    kinds = {c.name: Text() if isinstance(c.type, TypeDecorator) else c.type for c in typed.c}
    return table(typed.name, *(column(name, kind) for name, kind in kinds.items()))


def _encoded(value: object) -> object:
    return {"base64": base64.b64encode(value).decode()} if isinstance(value, bytes) else value


def _decoded(value: object) -> object:
    return base64.b64decode(value["base64"]) if isinstance(value, dict) else value
