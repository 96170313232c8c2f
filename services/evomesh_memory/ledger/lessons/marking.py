"""Sends to review the answers of a faulty agent, and those that drew on a deleted lesson."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select, true

from evomesh.distrust import answered_by, distrusted, is_suspect
from evomesh.messages.learning import FaultyAgent
from evomesh.messages.work import Finished
from evomesh_memory.database.schema import IS_UNGRADED, cases, lessons
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.lessons.citations import drew_on
from evomesh_memory.ledger.lessons.live import LIVE, item_id, uid_of

_UNGRADED = select(cases.c.pk, cases.c.teamwork, cases.c.result).where(IS_UNGRADED)
_UNTRUSTED = {"confidence": None, "trusted": False, "accept_at": None}
_VOID = select(lessons.c.uid, lessons.c.kind).where(lessons.c.void == true())


def mark_for_review(db: Writer, faulty: FaultyAgent) -> int:
    """Marks what the agent has answered since it last did well, and counts it."""
    if faulty.review_reason is None:
        return 0
    query = _UNGRADED.where(cases.c.finished >= faulty.since, cases.c.teamwork.is_not(None))
    rows = db.all(query.where(cases.c.tenant == faulty.tenant) if faulty.tenant else query)
    own = (row for row in rows if faulty.agent in answered_by(row.teamwork))
    return _mark(db, own, faulty.review_reason)


def mark_readers(db: Writer, lesson: str) -> None:
    """Marks the answers that drew on a lesson that has gone."""
    _mark(db, db.all(_UNGRADED.where(drew_on([uid_of(lesson)]))), _reason(lesson))


def with_late_readers_marked(db: Reader, batch: Sequence[Finished]) -> list[Finished]:
    """Marks the answers whose lessons went while they were being worked out."""
    read = {uid for one in batch for uid in one.shown}
    gone = {row.uid: row.kind for row in db.among(_VOID, lessons.c.uid, read)}
    for row in db.among(LIVE, lessons.c.uid, gone):  # it was added again
        del gone[row.uid]

    def marked(one: Finished) -> Finished:
        uid = min(gone.keys() & one.shown, default=None)
        if uid is None or one.scores or one.result.status != "done":
            return one
        return one.replace(result=distrusted(one.result, _reason(item_id(gone[uid], uid))))

    return list(map(marked, batch))


def _reason(lesson: str) -> str:
    return f"It drew on the lesson {lesson}, which was deleted."


def _mark(db: Writer, rows: Iterable[Row], reason: str) -> int:
    """Silence accepts none of the marked answers."""
    marked = {
        row.pk: {"result": distrusted(row.result, reason), **_UNTRUSTED}
        for row in rows
        if not is_suspect(row.result)
    }
    db.update(cases, marked)
    return len(marked)
