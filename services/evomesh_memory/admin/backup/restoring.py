"""Restores a backup into an empty pool, in one transaction, and takes up the work that was open."""

from sqlalchemy import exists, false, func, select

from evomesh.backups import BackupHeader, open_backup
from evomesh.errors import Conflict
from evomesh.messages.work import Step
from evomesh_memory.admin.backup.rows import write_rows
from evomesh_memory.database.identity import holds_anything
from evomesh_memory.database.schema import (
    cases,
    changes,
    grades,
    intents,
    jobs,
    metadata,
    results,
    state,
)
from evomesh_memory.database.transaction import LAST_IN_FEED, Writer
from evomesh_memory.ledger.feedback.storing import grade_again
from evomesh_memory.ledger.intents import doubt_restored_tasks
from evomesh_memory.ledger.result_feed import add_missing
from evomesh_memory.ledger.tasks.finishing import store_results

THEIR_STATE = 0  # the row in which the backup's state lies beside this pool's, for a moment
SCORING_SECONDS = 3600  # far longer than a result ever comes before its members' scores
NO_CONTEXT = "It was open when the backup was made, and a backup holds no context; send it again."


def restore_backup(db: Writer, content: bytes) -> None:
    if holds_anything(db):
        raise Conflict("This pool already holds tasks or lessons; restore into an empty home.")
    if db.first(select(jobs).limit(1)):
        raise Conflict("This pool has jobs, which would be lost; restore into an empty home.")
    known_intents = db.all(select(intents))
    # A reader with a cursor in this pool's own feed must find the restored results past it.
    kept = (results,) if db.value(LAST_IN_FEED) else ()
    with open_backup(content) as (header, parts):
        for table in reversed(metadata.sorted_tables):
            if table not in (state, *kept):  # other replicas wait for the lock on the state
                db.run(table.delete())
        for part in parts:
            if part["table"] == state.name:
                write_rows(db, state, [part["rows"][0] | {"id": THEIR_STATE}])
            elif metadata.tables[part["table"]] not in kept:
                write_rows(db, metadata.tables[part["table"]], part["rows"])
    doubt_restored_tasks(db, known_intents)
    _continue_counters(db)
    _take_state(db, header)
    add_missing(db)
    _reopen_work(db, header.time)
    # The folds start again from the beginning of each history.
    for tenant, niche in db.all(select(changes.c.tenant, changes.c.niche).distinct()):
        db.log_change(tenant, niche, 1)


def _continue_counters(db: Writer) -> None:
    """Whoever has followed this database so far must find every restored case new."""
    if db.seq:
        db.run(cases.update().values(changed=cases.c.changed + db.seq))
    db.seq += db.value(select(state.c.seq).where(state.c.id == THEIR_STATE))
    if db.connection.dialect.name == "postgresql":  # SQLite's own counter follows the rows
        last = select(func.max(cases.c.pk)).scalar_subquery()
        db.run(select(func.setval(func.pg_get_serial_sequence("cases", "pk"), last)))


def _take_state(db: Writer, header: BackupHeader) -> None:
    [then] = db.all(select(state).where(state.c.id == THEIR_STATE))
    db.run(state.delete().where(state.c.id == THEIR_STATE))
    roster = header.roster
    if then.restoring:
        roster = then.restoring.replace(statuses=roster.statuses | then.restoring.statuses)
    db.run(
        state.update().values(
            erasure=then.erasure,
            restoring=roster if roster.agents else None,
            taught=max(header.taught, then.taught or 0),
        )
    )


def _reopen_work(db: Writer, made: float) -> None:
    """Sends again all that was in the queues, which a backup does not hold."""
    queued = db.all(select(cases.c.pk, cases.c.spec).where(cases.c.status == "queued"))
    # Under the same run, a broker that has just seen the task would drop it as a repeat.
    again = {pk: {"spec": spec.replace(run=spec.run + 1), "unsent": True} for pk, spec in queued}
    db.update(cases, again)
    bare = (spec for _, spec in queued if spec.has_context and spec == spec.without_context())
    store_results(db, [Step(spec=spec).failed("internal", NO_CONTEXT) for spec in bare])
    unscored = (grades.c.scores.is_(None), grades.c.void == false())
    db.run(grades.update().where(*unscored).values(unsent=True))
    ungraded = select(cases).where(
        cases.c.finished > made - SCORING_SECONDS,
        cases.c.key.is_not(None),
        cases.c.teamwork.is_not(None),
        ~exists().where(grades.c.case == cases.c.pk),
    )
    for case in db.all(ungraded):
        if case.result.reward is not None:
            grade_again(db, case)
