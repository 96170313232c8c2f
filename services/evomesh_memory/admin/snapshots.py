"""A snapshot names the facts that were live, and keeps the roster. It holds no task's text."""

import time
from itertools import groupby

from sqlalchemy import Text, cast, func, select, union_all

from evomesh.api.control import Snapshot, SnapshotKind
from evomesh.errors import Conflict, NotFound
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import Many, Named
from evomesh.records import Roster
from evomesh_memory.database.documents import Ranges
from evomesh_memory.database.schema import FACTS, grades, snapshots, state, tenants
from evomesh_memory.database.transaction import Reader, Writer
from evomesh_memory.ledger.freezing import set_tenant

_SIZE = func.length(cast(snapshots.c.live, Text)) + func.length(cast(snapshots.c.roster, Text))
_VIEWS = select(snapshots.c.name, snapshots.c.kind, snapshots.c.time, _SIZE.label("size"))


def list_snapshots(db: Reader, whose: ForTenant) -> Many[Snapshot]:
    rows = db.all(_VIEWS.where(snapshots.c.tenant == whose.tenant).order_by(snapshots.c.time))
    views = (Snapshot.model_validate(row, from_attributes=True) for row in rows)
    return Many[Snapshot](items=tuple(views))


def find_snapshot(db: Reader, wanted: Named) -> Snapshot:
    for snapshot in list_snapshots(db, wanted).items:
        if snapshot.name == wanted.name:
            return snapshot
    raise NotFound(f"No snapshot is named {wanted.name[:64]!r}; `evomesh snapshots` lists them.")


def take_snapshot(
    db: Writer, tenant: str, roster: Roster, kind: SnapshotKind, name: str | None = None
) -> Snapshot:
    """Takes a snapshot. A manual one stays until deleted; of the others, the oldest make room."""
    now, earlier = time.time(), list_snapshots(db, ForTenant(tenant=tenant)).items
    name = name or f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{db.next_seq()}"
    if any(snapshot.name == name for snapshot in earlier):
        raise Conflict(f"A snapshot is already named {name!r}.")
    if (pending := db.value(select(state.c.restoring))) is not None:
        roster = pending.replace(statuses=roster.statuses | pending.statuses)
    row = {"tenant": tenant, "name": name, "kind": kind, "time": now, "roster": roster}
    db.insert(snapshots, [row | {"live": live_facts(db, tenant)}])
    if kind != "manual":
        alike = [snapshot.name for snapshot in earlier if snapshot.kind == kind]
        for old in [*alike, name][: -db.settings.snapshots.keep]:
            delete_snapshot(db, Named(tenant=tenant, name=old))
    return find_snapshot(db, Named(tenant=tenant, name=name))


def delete_snapshot(db: Writer, wanted: Named) -> Snapshot:
    found = find_snapshot(db, wanted)
    db.run(
        snapshots.delete().where(
            snapshots.c.tenant == wanted.tenant, snapshots.c.name == found.name
        )
    )
    return found


def take_scheduled(db: Writer, roster: Roster) -> None:
    """Takes one for each tenant that has grades, and whose interval has passed."""
    now, interval = time.time(), 3600 * db.settings.snapshots.every_hours
    began = {row.tenant: row.scheduled for row in db.all(select(tenants))}
    for tenant in db.column(select(grades.c.tenant).distinct()):
        if (since := began.get(tenant)) is None or now - since >= interval:
            set_tenant(db, tenant, {"scheduled": now})
            if since is not None:
                take_snapshot(db, tenant, roster, "scheduled")


def live_facts(db: Reader, tenant: str) -> Ranges:
    each = (select(t.c.seq, t.c.void).where(t.c.tenant == tenant) for t in FACTS)
    facts = db.all(union_all(*each).order_by("seq"))
    runs = (
        [fact.seq for fact in run] for void, run in groupby(facts, lambda f: f.void) if not void
    )
    return tuple((run[0], run[-1]) for run in runs)
