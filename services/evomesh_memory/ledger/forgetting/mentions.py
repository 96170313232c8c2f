"""Takes forgotten tasks' ids out of other results, which name the cases behind them."""

import json
from collections.abc import Sequence, Set
from typing import Any

from sqlalchemy import Text, select, type_coerce

from evomesh.messages.work import Finished, Teamwork
from evomesh.records import qualified_id
from evomesh.task import Result
from evomesh_memory.database.rows import ERASURE
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader, Writer
from evomesh_memory.ledger.result_feed import scrub_entries

# No index leads from an id to the results that name it. Reading them as text is the quickest scan.
_AS_TEXT = type_coerce(cases.c.result, Text)
_NAMING_CASES = select(cases.c.pk, _AS_TEXT).where(_AS_TEXT.contains('"cases":["'))


def drop_mentions(db: Writer, tenant: str, ids: Set[str]) -> None:
    """Drops these ids from the stored results, but for those that another case still has."""
    gone = _unused(db, tenant, ids)
    texts = db.all(_NAMING_CASES.where(cases.c.tenant == tenant))
    keys = [pk for pk, text in texts if not gone.isdisjoint(json.loads(text)["cases"])]
    rows = db.among(select(cases.c.pk, cases.c.result, cases.c.teamwork), cases.c.pk, keys)
    db.update(cases, {row.pk: _without(row.result, row.teamwork, gone) for row in rows})
    scrub_entries(db, keys)


def without_forgotten(db: Reader, batch: Sequence[Finished]) -> Sequence[Finished]:
    """Drops the ids of tasks that were forgotten while these were on their way."""
    if not any(one.result.cases for one in batch) or not (erasure := db.value(ERASURE)):
        return batch

    def cleared(one: Finished) -> Finished:
        ids = {name for name in one.result.cases if qualified_id(one.tenant, name) in erasure.tasks}
        return one.replace(**_without(one.result, one.teamwork, _unused(db, one.tenant, ids)))

    return [cleared(one) for one in batch]


def _unused(db: Reader, tenant: str, ids: Set[str]) -> Set[str]:
    own = select(cases.c.id).where(cases.c.tenant == tenant)
    return ids - {row.id for row in db.among(own, cases.c.id, ids)}


def _without(result: Result, work: Teamwork | None, gone: Set[str]) -> dict[str, Any]:
    kept = tuple(name for name in result.cases if name not in gone)
    if work and work.assessment:
        work = work.replace(assessment=work.assessment.replace(cases=kept))
    return {"result": result.replace(cases=kept), "teamwork": work}
