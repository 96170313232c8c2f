"""How tasks went while a case or a lesson was in their prompts."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import func, select, true

from evomesh.api.lessons import Record
from evomesh_memory.database.schema import cases, lessons, shown
from evomesh_memory.database.transaction import Reader
from evomesh_memory.ledger.lessons.live import LIVE

_READERS = (
    select(shown.c.item, func.count(), func.sum(cases.c.credit), func.sum(cases.c.usual))
    .join(cases, shown.c.case == cases.c.pk)
    .where(cases.c.counts == true())
    .group_by(shown.c.item)
)


def uses_of(db: Reader, uids: Collection[str]) -> dict[str, Record]:
    """Adds its readers here to those that came with an import."""
    records: dict[str, Record] = defaultdict(Record)
    for query, table in ((select(cases), cases), (LIVE, lessons)):
        imported = query.with_only_columns(table.c.uid, table.c.uses)
        records.update(db.among(imported.where(table.c.uses.is_not(None)), table.c.uid, uids))
    for item, uses, earned, expected in db.among(_READERS, shown.c.item, uids):
        records[item] += Record(uses=uses, earned=earned, expected=expected or 0)
    return records
