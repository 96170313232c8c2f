"""Ends tasks' time. A graded case gives up its id and stays; any other task is deleted."""

import time

from sqlalchemy import exists, or_, select, true

from evomesh.messages.requests import MICROSECONDS
from evomesh_memory.database.schema import cases, grades, results, traces
from evomesh_memory.database.transaction import Writer

AT_ONCE = 2000


def expire(db: Writer) -> bool:
    """Expires some old tasks and traces, and tells whether there are more."""
    now, retention = time.time(), db.settings.retention
    old_traces = select(traces.c.case).where(traces.c.time < now - retention.trace_seconds)
    db.delete(traces.c.case, ended_traces := db.column(old_traces.limit(AT_ONCE)))
    # A reference that came in a freeze is never learned from, so it is no reason to stay.
    is_evidence = exists().where(
        grades.c.case == cases.c.pk, or_(grades.c.held.is_(None), grades.c.source != "reference")
    )
    is_old = cases.c.finished < now - retention.result_seconds
    current = select(cases.c.pk, is_evidence).where(cases.c.current == true(), is_old)
    expired = db.all(current.limit(AT_ONCE))
    db.update(cases, {pk: {"current": None} for pk, stays in expired if stays})
    db.delete(cases.c.pk, [pk for pk, stays in expired if not stays])
    retried = (cases.c.status == "failed", cases.c.current.is_(None), is_old, ~is_evidence)
    db.run(cases.delete().where(*retried))
    oldest = int((now - retention.result_seconds) * MICROSECONDS)
    entries = db.column(select(results.c.number).where(results.c.number < oldest).limit(AT_ONCE))
    db.delete(results.c.number, entries)
    return AT_ONCE in (len(ended_traces), len(expired), len(entries))
