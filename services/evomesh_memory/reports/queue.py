"""The review queue: answers that are doubtful or up for audit, and that nobody has graded."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import exists, false, func, select

from evomesh.api.review import ReviewQueue
from evomesh.messages.requests import QueueQuery
from evomesh_memory.database.rows import VECTOR, is_trusted
from evomesh_memory.database.schema import IS_UNGRADED, cases, grades
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.named_jobs import of_job
from evomesh_memory.reports.details import DETAILS, details_of
from evomesh_memory.reports.usefulness import (
    CANDIDATES,
    UNKNOWN_CONFIDENCE,
    Item,
    most_useful,
    with_audits,
)

LATEST_GRADES = 2000  # an answer's confidence already reflects the older ones
# Feedback that the grader has yet to score, or that waits for a thaw, also ends the wait.
_HAS_FEEDBACK = exists().where(grades.c.case == cases.c.pk, grades.c.void == false())


def read_queue(db: Reader, request: QueueQuery) -> ReviewQueue:
    wanted, newest = request.filter, cases.c.pk.desc()
    is_doubtful = ~is_trusted(db)
    is_audit = cases.c.audit.is_not(None)
    waiting = select(cases.c.pk).where(
        cases.c.tenant == request.tenant, IS_UNGRADED, ~_HAS_FEEDBACK
    )
    counts = waiting.with_only_columns(cases.c.niche, func.count()).where(is_doubtful | is_audit)
    skipped = db.among(select(cases.c.pk), cases.c.uid, wanted.skip)
    waiting = waiting.where(cases.c.pk.not_in([row.pk for row in skipped]))
    waiting = waiting.where(*of_job(db, request.tenant, wanted.job))
    if wanted.niche is not None:
        waiting = waiting.where(cases.c.niche == wanted.niche)
    audits = db.column(waiting.where(is_audit).order_by(newest).limit(wanted.limit))
    least_sure = func.coalesce(cases.c.confidence, UNKNOWN_CONFIDENCE)
    doubtful = db.column(waiting.where(is_doubtful).order_by(least_sure, newest).limit(CANDIDATES))
    order = with_audits(
        _by_usefulness(db, request.tenant, doubtful, wanted.limit), audits, wanted.limit
    )
    rows = {row.pk: row for row in db.among(DETAILS, cases.c.pk, order)}
    return ReviewQueue(
        tasks=tuple(details_of(db, rows[key]) for key in order),
        waiting=dict(db.all(counts.group_by(cases.c.niche))),
    )


def _by_usefulness(db: Reader, tenant: str, keys: Sequence[int], count: int) -> list[int]:
    query = select(cases.c.pk, cases.c.niche, cases.c.job, cases.c.confidence, *VECTOR)
    waiting = db.among(query.add_columns(cases.c.choice.label("label")), cases.c.pk, keys)
    live = select(grades.c.case).where(grades.c.tenant == tenant, grades.c.void == false())
    latest = db.column(live.order_by(grades.c.seq.desc()).limit(LATEST_GRADES)) if keys else ()
    graded = db.among(query.add_columns(cases.c.label), cases.c.pk, set(latest))
    waiting.sort(key=lambda row: -row.pk)
    return most_useful(list(map(_item, waiting)), list(map(_item, graded)), count)


def _item(row: Row) -> Item:
    vector = np.frombuffer(row.vector, "<f2").astype(np.float32) if row.vector else None
    # Two embedders' vectors cannot be compared.
    job = (row.niche, row.job, row.embedder, len(row.vector or b""))
    return Item(row.pk, job, row.label, vector, row.confidence)
