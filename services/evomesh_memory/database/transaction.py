"""One transaction, and the few shapes of statement that memory repeats."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Protocol, TypeVar
from weakref import WeakKeyDictionary

import sqlalchemy
from sqlalchemy import ColumnElement, Connection, Executable, Select, Table, bindparam, func, select

from evomesh.answers.spec.form import AnswerForm
from evomesh.answers.spec.key import AnswerKey
from evomesh.config.settings import Settings
from evomesh.messages.learning import CheckedFeedback
from evomesh.messages.requests import MICROSECONDS
from evomesh.messages.work import Scores, TaskSpec, Teamwork
from evomesh.task import Result
from evomesh_memory.database.schema import cases, changes, results

T = TypeVar("T")
Values = Mapping[str, Any]
MOST_PARAMETERS = 5000
LAST_IN_FEED = select(func.coalesce(func.max(results.c.number), 0))
_STANDING = select(cases.c.pk, cases.c.tenant, cases.c.current, cases.c.result)
# Building a statement costs more than running it, so a constant query is narrowed only once.
_NARROWED = WeakKeyDictionary[Executable, dict[ColumnElement[Any], Executable]]()


class Row(Protocol):
    """Its columns are attributes. These have one type in whichever query selects them.

    Whether the last four can be null depends on the query, so only what they hold is checked.
    """

    pk: int
    uid: str
    seq: int
    tenant: str
    prompt: str
    spec: TaskSpec
    form: AnswerForm | None
    key: AnswerKey | None
    result: Result
    teamwork: Teamwork
    scores: Scores
    feedback: CheckedFeedback

    def __getattr__(self, column: str) -> Any: ...


class Reader:
    """A transaction that sees the database as of one moment."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.connection = connection
        self.settings = settings

    def all(self, query: Executable, **parameters: object) -> Sequence[Any]:
        return self.connection.execute(query, parameters).all()

    def first(self, query: Executable, **parameters: object) -> Row | None:
        return self.connection.execute(query, parameters).first()

    def value(self, /, query: Executable, **parameters: object) -> Any:
        return self.connection.execute(query, parameters).scalar()

    def column(self, /, query: Executable, **parameters: object) -> Sequence[Any]:
        return self.connection.execute(query, parameters).scalars().all()

    def among(
        self, query: Select[*tuple[Any, ...]], column: ColumnElement[Any], keys: Collection[Any]
    ) -> list[Any]:
        """Gives the query's rows whose column holds one of any number of keys."""
        if not keys:
            return []
        if column not in (narrowed := _NARROWED.setdefault(query, {})):
            narrowed[column] = query.where(column.in_(bindparam("among", expanding=True)))
        return [row for some in chunks(keys) for row in self.all(narrowed[column], among=some)]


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
        if table is cases:
            self._add_changes_to_feed({k: r["result"] for k, r in rows.items() if r.get("result")})
        self.overwrite(table, rows)

    def overwrite(self, table: Table, rows: Mapping[int, Values]) -> None:
        """Updates rows, and leaves the feed to the caller."""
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

    def add_to_feed(self, entries: Sequence[tuple[float, str, int | None, Result]]) -> None:
        """Appends results, each with its time, its tenant and its case."""
        rows, number = [], self.value(LAST_IN_FEED) if entries else 0
        for when, tenant, case, result in entries:
            number = max(number + 1, int(when * MICROSECONDS))
            rows.append({"number": number, "tenant": tenant, "case": case, "result": result})
        self.insert(results, rows)

    def _add_changes_to_feed(self, new: Mapping[int, Result]) -> None:
        """Leaves out a case whose id has expired, since that may now mean another task."""
        self.add_to_feed(
            [
                (time.time(), old.tenant, old.pk, new[old.pk])
                for old in self.among(_STANDING, cases.c.pk, new)
                if old.current and new[old.pk].final and new[old.pk] != old.result
            ]
        )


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
