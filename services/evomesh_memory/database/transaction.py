"""One transaction, and the few shapes of statement that memory repeats."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias, TypeVar

import sqlalchemy
from sqlalchemy import ColumnElement, Connection, Executable, Select, Table, bindparam

from evomesh.config.settings import Settings
from evomesh_memory.database.schema import changes

T = TypeVar("T")
Row: TypeAlias = Any  # its columns are attributes
Values = Mapping[str, Any]
MOST_PARAMETERS = 5000


class Reader:
    """A transaction that sees the database as of one moment."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.connection = connection
        self.settings = settings

    def all(self, query: Executable, **parameters: object) -> Sequence[Row]:
        return self.connection.execute(query, parameters).all()

    def first(self, query: Executable, **parameters: object) -> Row | None:
        return self.connection.execute(query, parameters).first()

    def value(self, /, query: Executable, **parameters: object) -> Any:
        return self.connection.execute(query, parameters).scalar()

    def column(self, /, query: Executable, **parameters: object) -> Sequence[Any]:
        return self.connection.execute(query, parameters).scalars().all()

    def among(
        self, query: Select[*tuple[Any, ...]], column: ColumnElement[Any], keys: Collection[Any]
    ) -> list[Row]:
        """Gives the query's rows whose column holds one of any number of keys."""
        return [row for some in chunks(keys) for row in self.all(query.where(column.in_(some)))]


class Writer(Reader):
    """A transaction that holds the lock on the counter, so no other writer runs."""

    def __init__(self, connection: Connection, settings: Settings, seq: int) -> None:
        super().__init__(connection, settings)
        self.seq = seq
        self.has_news = False  # for the services that follow the log
        self.has_unsent_grades = False
        self.is_routine = False  # it only takes tasks in or ends them, so it outdates no briefing

    def next_seq(self) -> int:
        self.seq += 1
        return self.seq

    def run(self, /, statement: Executable, **parameters: object) -> int:
        """Runs a statement, and gives the number of rows that it touched."""
        return self.connection.execute(statement, parameters).rowcount

    def insert(self, table: Table, rows: Sequence[Values]) -> None:
        if rows:
            self.connection.execute(_insert(table), rows)

    def append(self, table: Table, rows: Sequence[Values]) -> list[int]:
        """Stores facts, and gives their numbers."""
        numbered = [{**row, "seq": self.next_seq()} for row in rows]
        self.insert(table, numbered)
        return [row["seq"] for row in numbered]

    def update(self, table: Table, rows: Mapping[int, Values]) -> None:
        """Sets the same columns in each of these rows, which are named by their primary keys."""
        if rows:
            self.connection.execute(_update(table), [{**rows[key], "_key": key} for key in rows])

    def delete(self, column: sqlalchemy.Column[Any], keys: Collection[Any]) -> None:
        for some in chunks(keys):
            self.run(column.table.delete().where(column.in_(some)))

    def log_change(
        self,
        tenant: str,
        niche: str | None = None,
        position: int | None = None,
        removed: tuple[str, ...] | None = None,
    ) -> None:
        row = {"tenant": tenant, "niche": niche, "position": position, "removed": removed}
        self.append(changes, [row])
        self.has_news = True


def chunks(items: Collection[T], size: int = MOST_PARAMETERS) -> Iterator[list[T]]:
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))


@cache
def _insert(table: Table) -> Executable:
    return table.insert()


@cache
def _update(table: Table) -> Executable:
    [key] = table.primary_key
    return table.update().where(key == bindparam("_key"))
