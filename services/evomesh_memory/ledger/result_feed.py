"""Reads the feed of results, and keeps it true to the tasks. `Writer.update` appends to it."""

import time
from collections.abc import Collection, Sequence

from sqlalchemy import Text, bindparam, exists, select, true, type_coerce

from evomesh.messages.requests import FeedEntry, FeedQuery, Many
from evomesh.task import Result
from evomesh_memory.database.schema import cases, results
from evomesh_memory.database.transaction import Reader, Row, Writer, chunks
from evomesh_memory.ledger.drills import IS_DRILL

PAGE_CHARACTERS = 500_000  # so that a page fits in one message of the bus
_PAGE = (
    select(results.c.number, type_coerce(results.c.result, Text))
    .where(results.c.tenant == bindparam("tenant"), results.c.number > bindparam("after"))
    .where(~exists().where(cases.c.pk == results.c.case, IS_DRILL))  # nobody sent such a task
    .order_by(results.c.number)
    .limit(bindparam("most"))
)
_MISSING = select(cases.c.pk).where(
    cases.c.current == true(),
    cases.c.finished > bindparam("since"),
    ~exists().where(results.c.case == cases.c.pk),
)


def read_feed(db: Reader, wanted: FeedQuery) -> Many[FeedEntry]:
    entries, size = [], 0
    for number, text in db.all(_PAGE, tenant=wanted.tenant, after=wanted.after, most=wanted.limit):
        entries.append(FeedEntry(number=number, result=Result.model_validate_json(text)))
        if (size := size + len(text)) > PAGE_CHARACTERS:
            break
    return Many[FeedEntry](items=tuple(entries))


def add_missing(db: Writer) -> None:
    """Adds the results that an earlier version stored, in a home or in a backup."""
    since = time.time() - db.settings.retention.result_seconds
    ended = select(cases.c.pk, cases.c.tenant, cases.c.result, cases.c.finished)
    for some in chunks(db.column(_MISSING.order_by(cases.c.finished), since=since)):
        rows = db.among(ended.order_by(cases.c.finished), cases.c.pk, some)
        db.add_to_feed([(row.finished, row.tenant, row.pk, row.result) for row in rows])


def add_erased(db: Writer, tenant: str, doomed: Sequence[Row]) -> None:
    """Says that these cases are forgotten, unless the id has passed to a task that stays."""
    statuses = {row.id: row.result.status for row in doomed if row.result}
    keys, now = {row.pk for row in doomed}, time.time()
    named = select(cases.c.pk, cases.c.id, cases.c.status).where(
        cases.c.tenant == tenant, cases.c.current == true()
    )
    for row in db.among(named, cases.c.id, statuses):
        if row.pk in keys:
            statuses[row.id] = row.status
        else:
            del statuses[row.id]
    erased = (
        Result(id=name, status="done" if was == "done" else "failed", erased=True)
        for name, was in statuses.items()
    )
    db.add_to_feed([(now, tenant, None, result) for result in erased])


def scrub_entries(db: Writer, keys: Collection[int]) -> None:
    """Overwrites these cases' earlier entries with their results as `forget` has left them."""
    present = select(cases.c.result).where(cases.c.pk == results.c.case).scalar_subquery()
    for some in chunks(keys):
        db.run(results.update().where(results.c.case.in_(some)).values(result=present))
