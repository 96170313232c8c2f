"""Works out a job's bound from the ledger. Nothing of it is stored, so it follows every undo."""

from typing import NamedTuple

from sqlalchemy import exists, false, func, or_, select

from evomesh.api.reports import Bound
from evomesh.messages.work import PASSING_REWARD
from evomesh_memory.advisor.bound.sample import Answer, outcomes_of
from evomesh_memory.advisor.bound.threshold import find_bound
from evomesh_memory.database.schema import HAS_ENDED, cases, changes, grades
from evomesh_memory.database.transaction import Reader

LATEST_ANSWERS = 2000
ERRORS_IN_VIEW = 100  # the grades that are read would hold so many errors at the bound
# A result shows feedback that waits for a thaw, as it should here, and a rolled-back reference.
_STANDS = exists().where(grades.c.case == cases.c.pk, grades.c.void == false())
_ANSWERS = select(
    *(cases.c[name] for name in ("pk", "confidence", "score", "place", "audit")), _STANDS
).where(cases.c.status == "done")


class Promise(NamedTuple):
    tenant: str
    niche: str
    job: str  # the digest, so that a new `max_error` finds the same evidence
    max_error: float


def read_bound(db: Reader, promise: Promise) -> Bound:
    own = (cases.c.tenant == promise.tenant, cases.c.niche == promise.niche)
    its = _ANSWERS.where(*own, is_its := cases.c.job == promise.job)
    if db.value(select(exists().where(*own, is_its, cases.c.doubt.is_not(None)))):
        its = its.where(cases.c.instruction.is_(None))  # a rule has changed since the others
    kept = its.where(HAS_ENDED).order_by(cases.c.pk.desc())
    latest = db.all(kept.limit(LATEST_ANSWERS))
    first = latest[-1].pk if latest else float("inf")
    room = max(LATEST_ANSWERS, round(ERRORS_IN_VIEW / promise.max_error))
    rows = {row.pk: row for row in latest}
    if len(latest) == LATEST_ANSWERS:
        bears = or_(cases.c.score.is_not(None), cases.c.audit.is_not(None))
        rows |= {row.pk: row for row in db.all(kept.where(cases.c.pk < first, bears).limit(room))}
    if room := room + len(latest) - len(rows):
        expired = its.where(cases.c.current.is_(None), cases.c.position.is_not(None))
        newest_first = expired.order_by(cases.c.position.desc())
        rows |= {row.pk: row for row in db.all(newest_first.limit(room))}
    answers = [
        Answer(
            confidence,
            right=score >= PASSING_REWARD if stands and score is not None else None,
            place=place,
            audit=audit is not None,
            seen=pk >= first,
        )
        for pk, confidence, score, place, audit, stands in map(rows.__getitem__, sorted(rows))
    ]
    outcomes, skipped = outcomes_of(answers)
    return find_bound(outcomes, promise.max_error).replace(skipped=skipped)


def may_have_fallen(db: Reader, promise: Promise, threshold: float, after: int) -> bool:
    """Tells whether a trusted answer has been found wrong, or a grade has gone, since a cursor."""
    is_bad = or_(cases.c.grade.is_(None), cases.c.score < PASSING_REWARD)
    # As an expression, so that only the index of changes is of use.
    is_its = func.coalesce(cases.c.job, "") == promise.job
    graded = exists().where(
        cases.c.changed > after, is_its, is_bad, cases.c.confidence >= threshold
    )
    removed = exists().where(changes.c.seq > after, changes.c.removed.is_not(None))
    return bool(db.value(select(or_(graded, removed))))
