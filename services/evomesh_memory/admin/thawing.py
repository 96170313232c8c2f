"""Freezes a tenant, and thaws it: what was held then takes its place at the end of the log."""

from sqlalchemy import select

from evomesh.api.control import Freeze
from evomesh.errors import Conflict
from evomesh.messages.requests import FreezeRequest
from evomesh_memory.database.schema import decisions, grades
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.freezing import WAITS_FOR_THAW, count_held, is_frozen, set_tenant
from evomesh_memory.ledger.grades.effective import refresh


def set_frozen(db: Writer, request: FreezeRequest) -> Freeze:
    if db.settings.frozen and not request.frozen:
        raise Conflict("The setting `frozen` holds this pool; remove it and restart.")
    held = count_held(db, request.tenant)
    set_tenant(db, request.tenant, {"frozen": request.frozen})
    release_held(db)
    return Freeze(frozen=request.frozen, feedback=held)


def release_held(db: Writer) -> None:
    """Releases all that waits for a freeze which has ended, by command or by the settings."""
    waiting = select(decisions.c.seq, decisions.c.tenant).where(decisions.c.position.is_(None))
    for decision in db.all(waiting.order_by(decisions.c.seq)):
        if not is_frozen(db, decision.tenant):
            db.update(decisions, {decision.seq: {"position": (position := db.next_seq())}})
            db.log_change(decision.tenant, None, position)
    query = select(grades.c.seq, grades.c.tenant, grades.c.case, grades.c.scores.is_not(None))
    held = db.all(query.where(*WAITS_FOR_THAW).order_by(grades.c.seq))
    thawed = {tenant for tenant in {row.tenant for row in held} if not is_frozen(db, tenant)}
    released = {
        seq: {"held": None, "position": db.next_seq() if scored else None}
        for seq, tenant, _, scored in held
        if tenant in thawed
    }
    db.update(grades, released)
    refresh(db, {row.case for row in held if row.seq in released})
