"""Idempotency of changes: a task's calls of tools that change the world, over all its runs."""

from collections.abc import Sequence

from sqlalchemy import select

from evomesh.errors import Conflict
from evomesh.messages.admin import Receipt
from evomesh.messages.tools import Intent, Intention, Permit
from evomesh.messages.work import Finished
from evomesh.task import Result
from evomesh.text import sha256_hex
from evomesh_memory.database.rows import new_uid
from evomesh_memory.database.schema import cases, intents
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.queries import current_case

_TASKS = select(cases.c.uid, cases.c.tenant, cases.c.id, cases.c.digest)


def may_change(wanted: Intention, earlier: Sequence[Intent]) -> bool:
    """Lets a later try go on from an earlier one, but neither repeat its change nor replace it."""
    new = wanted.intent
    if any(one.outcome == "unknown" or one.id == new.id for one in earlier):
        return False
    used = {one.tool for one in earlier if one.session != new.session}
    return new.tool not in used and used <= wanted.asked


def store_intent(db: Writer, wanted: Intention) -> Permit:
    case = current_case(db, wanted.tenant, wanted.task)
    if case.status != "queued" or case.spec.run != wanted.run:
        raise Conflict("This run of the task has ended.")
    earlier = _intents_of(db, case)
    if granted := may_change(wanted, earlier):
        db.insert(intents, [dict(wanted.intent, task=_task_key(case))])
    return Permit(granted=granted, earlier=earlier)


def store_outcome(db: Writer, intent: Intent) -> Receipt:
    db.run(intents.update().where(intents.c.id == intent.id).values(outcome=intent.outcome))
    return Receipt()


def with_changes_told(db: Reader, batch: Sequence[Finished]) -> list[Finished]:
    """Has each result tell of the changes that its answer may not stand for."""
    may_act = [e.case for e in batch if db.settings.offers_changes(e.tenant, e.result.niche or "")]
    made = {row.uid: _intents_of(db, row) for row in db.among(_TASKS, cases.c.uid, may_act)}
    return [_told(end, made.get(end.case, ())) for end in batch]


def _told(end: Finished, made: Sequence[Intent]) -> Finished:
    result, is_done = end.result, end.result.status == "done"
    untold = dict.fromkeys(
        one.account
        for one in made
        if not is_done or one.session != end.session or one.outcome == "unknown"
    )
    if not untold:
        return end
    if is_done:
        reason = " ".join(filter(None, [result.review_reason, *untold]))
        return end.replace(result=result.replace(needs_review=True, review_reason=reason))
    error = result.error or ""
    error = " ".join([error, *(account for account in untold if account not in error)])
    return end.replace(result=result.replace(error=error))


def with_accounts_kept(db: Reader, case: Row, scrubbed: Result) -> Result:
    """Puts back what the case's result told of its changes, which holds nobody's words."""
    if not (scrubbed.review_reason or scrubbed.error):
        return scrubbed
    made = _intents_of(db, case)
    accounts = [one.account for own in made for one in (own, own.replace(outcome="unknown"))]

    def kept(old: str | None, new: str | None) -> str | None:
        lost = (one for one in accounts if old and new and one in old and one not in new)
        return new and " ".join([new, *dict.fromkeys(lost)])

    return scrubbed.replace(
        review_reason=kept(case.result.review_reason, scrubbed.review_reason),
        error=kept(case.result.error, scrubbed.error),
    )


def doubt_restored_tasks(db: Writer, known: Sequence[Row]) -> None:
    """Puts back the intents that this home knew, and bars each unanswered task from changes.

    The pool that the backup was made of may have gone on to run it.
    """
    db.delete(intents.c.id, [row.id for row in known])
    db.insert(intents, [row._asdict() for row in known])
    unanswered = _TASKS.where(
        cases.c.status.in_(("queued", "failed")), cases.c.current.is_not(None)
    )
    doubt = Intent(id="", session="", tool=None, time=0)
    rows = [dict(doubt, id=new_uid(), task=_task_key(case)) for case in db.all(unanswered)]
    db.insert(intents, rows)


def _intents_of(db: Reader, case: Row) -> tuple[Intent, ...]:
    query = select(intents).where(intents.c.task == _task_key(case)).order_by(intents.c.time)
    return tuple(Intent.model_validate(row, from_attributes=True) for row in db.all(query))


def _task_key(case: Row) -> str:
    """The content counts, since an expired or forgotten id may come to mean another task."""
    return sha256_hex(f"{case.tenant} {case.id} {case.digest}")
