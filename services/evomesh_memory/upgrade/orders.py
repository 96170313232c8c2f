"""Carries over the operator's orders: a freeze, and a rollback or `forget` that was under way."""

from sqlalchemy import select

from evomesh.exports import salted
from evomesh.format1.archive import Archive
from evomesh.records import DEFAULT_TENANT, Roster
from evomesh.storage.tables import niche_key
from evomesh_memory.database.rows import unsalted
from evomesh_memory.database.schema import cases, niches, state, tags
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.forgetting.erasing import (
    TO_ERASE,
    erase_cases,
    erase_niche_if_empty,
    record_erasure,
)
from evomesh_memory.ledger.freezing import set_tenant
from evomesh_memory.upgrade.old_store import OldStore
from evomesh_memory.upgrade.records import Forgetting


def present_archive(store: OldStore) -> tuple[Archive, bool]:
    """Also tells whether it is one that a rollback or an import had not finished handing out."""
    stored = store.archive()
    if (staged := store.read("import:archive", Archive)) is None:
        return stored, False
    return staged.replace(histories=staged.histories or stored.histories), True


def store_freeze(db: Writer, store: OldStore) -> None:
    frozen, scheduled = store.redis.mget("control:frozen", "control:scheduled")
    values = {"frozen": bool(frozen), "scheduled": scheduled and float(scheduled)}
    set_tenant(db, DEFAULT_TENANT, values)


def hand_over_roster(db: Writer, roster: Roster, *, is_staged: bool) -> None:
    """Otherwise lifecycle reads its tables as they are, and misses nothing."""
    has_personas = any(agent.persona_sources for agent in roster.agents.values())
    if is_staged or has_personas or roster.state.weak_rounds:
        statuses = roster.statuses if is_staged else {}
        db.run(state.update().values(restoring=roster.replace(statuses=statuses)))


def resume_forgetting(db: Writer, store: OldStore, salt: str) -> None:
    """Deletes what is left of the tasks. The gateway then clears the disk."""
    if (order := store.read("control:forgetting", Forgetting)) is None:
        return
    tagged = db.among(TO_ERASE.join(tags), tags.c.digest, [salted(salt, one) for one in order.tags])
    found = {row.pk: row for row in (*db.among(TO_ERASE, cases.c.id, order.named), *tagged)}
    erase_cases(db, DEFAULT_TENANT, list(found.values()))
    emptied = [
        niche_key(DEFAULT_TENANT, name)
        for name in db.column(select(niches.c.name))
        if unsalted(name) in order.niches and erase_niche_if_empty(db, DEFAULT_TENANT, name)
    ]
    record_erasure(db, DEFAULT_TENANT, order.named, emptied)
