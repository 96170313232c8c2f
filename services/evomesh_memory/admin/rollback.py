"""A rollback voids facts, in one transaction. The roster follows as soon as its owners can."""

from bisect import bisect_right

from sqlalchemy import Integer, cast, false, func, select

from evomesh.api.cases import Batch
from evomesh.api.control import BatchRollback, Rollback
from evomesh.errors import NotFound
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import Many, Named
from evomesh.records import AgentStatus, Roster
from evomesh_memory.admin.snapshots import find_snapshot, take_snapshot
from evomesh_memory.database.documents import Ranges
from evomesh_memory.database.schema import FACTS, decisions, grades, snapshots, state
from evomesh_memory.database.transaction import Reader, Writer
from evomesh_memory.ledger.grades.voiding import set_void


def roll_back(db: Writer, wanted: Named, present: Roster, *, shared: bool = False) -> Rollback:
    """Returns to a snapshot. In a `shared` pool, the agents and their operations stay."""
    tenant, target = wanted.tenant, find_snapshot(db, wanted)
    [then] = db.all(
        select(snapshots).where(snapshots.c.tenant == tenant, snapshots.c.name == target.name)
    )
    undo = take_snapshot(db, tenant, present, "undo")
    for table in FACTS:
        own = select(table.c.seq, table.c.void).where(table.c.tenant == tenant)
        keeps_operations = shared and table is decisions
        facts = db.all(own.where(decisions.c.kind != "operation") if keeps_operations else own)
        set_void(
            db, table, {seq: not void for seq, void in facts if void == _holds(then.live, seq)}
        )
    if not shared and then.roster.agents:
        pending = db.value(select(state.c.restoring))
        db.run(state.update().values(restoring=_to_restore(then.roster, present, pending)))
    return Rollback(restored=target, undo=undo)


def roll_back_batch(db: Writer, wanted: Named, present: Roster) -> BatchRollback:
    of_batch = (grades.c.tenant == wanted.tenant, grades.c.batch == wanted.name)
    live = db.column(select(grades.c.seq).where(*of_batch, grades.c.void == false()))
    if not live:
        raise NotFound(f"No feedback or examples of a batch named {wanted.name[:200]!r} stand.")
    undo = take_snapshot(db, wanted.tenant, present, "undo")
    set_void(db, grades, dict.fromkeys(live, True))
    return BatchRollback(undone=len(live), undo=undo)


def list_batches(db: Reader, whose: ForTenant) -> Many[Batch]:
    began, undone = func.min(grades.c.given), func.sum(cast(grades.c.void, Integer))
    query = select(grades.c.batch, began, func.count(), undone).where(
        grades.c.tenant == whose.tenant, grades.c.batch.is_not(None)
    )
    rows = db.all(query.group_by(grades.c.batch).order_by(began))
    return Many[Batch](
        items=tuple(Batch(name=n, time=t, grades=g, undone=u) for n, t, g, u in rows)
    )


def _holds(ranges: Ranges, seq: int) -> bool:
    place = bisect_right(ranges, seq, key=lambda one: one[0])
    return place > 0 and seq <= ranges[place - 1][1]


def _to_restore(then: Roster, present: Roster, pending: Roster | None) -> Roster:
    """Gives the roster to restore. Agents who are here keep their statuses, even isolation."""
    here = present.agents.keys() - (pending.statuses if pending else ())
    statuses = {
        agent: then.statuses.get(agent, AgentStatus()) for agent in then.agents.keys() - here
    }
    return then.replace(statuses=statuses)
