"""Sends to the review queue what a faulty agent has answered since it last did well."""

from sqlalchemy import select

from evomesh.distrust import answered_by, distrusted
from evomesh.messages.learning import FaultyAgent
from evomesh_memory.database.schema import IS_UNGRADED, cases
from evomesh_memory.database.transaction import Writer


def mark_for_review(db: Writer, faulty: FaultyAgent) -> int:
    """Marks the results that no grade speaks for, and counts them. Silence accepts none of them."""
    if faulty.review_reason is None:
        return 0
    query = select(cases.c.pk, cases.c.teamwork, cases.c.result).where(
        IS_UNGRADED, cases.c.finished >= faulty.since, cases.c.teamwork.is_not(None)
    )
    marked = {
        row.pk: {
            "result": distrusted(row.result, faulty.review_reason),
            "confidence": None,
            "accept_at": None,
        }
        for row in db.all(query.where(cases.c.tenant == faulty.tenant) if faulty.tenant else query)
        if faulty.agent in answered_by(row.teamwork) and not row.result.review_reason
    }
    db.update(cases, marked)
    return len(marked)
