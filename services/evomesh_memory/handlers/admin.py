"""Answers the operator's orders."""

import asyncio
import logging

from sqlalchemy import select

from evomesh.api.cases import Renamed
from evomesh.api.control import BatchRollback, Forgotten, Rollback, Snapshot
from evomesh.bus import subjects
from evomesh.bus.results import announce_result
from evomesh.errors import Conflict, RemoteError, Unavailable
from evomesh.export_formats import read_export
from evomesh.identities import LIFECYCLE, META_SAG
from evomesh.messages.admin import Erasure, Receipt
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import (
    Document,
    ForgetRequest,
    Named,
    RenameRequest,
    SnapshotRequest,
)
from evomesh.records import Roster
from evomesh.storage import tables
from evomesh.storage.erasing import erased_roster
from evomesh.storage.tenant_roster import roster_for
from evomesh_memory.admin import labels, rollback, snapshots
from evomesh_memory.admin.exporting import export
from evomesh_memory.admin.importing import import_export
from evomesh_memory.admin.moving import for_agents, for_tenant
from evomesh_memory.database.rows import ERASURE
from evomesh_memory.database.schema import state
from evomesh_memory.database.transaction import Reader, Writer
from evomesh_memory.handlers.context import Memory
from evomesh_memory.ledger.forgetting import erasing as forgetting

log = logging.getLogger(__name__)


class Admin:
    def __init__(self, memory: Memory) -> None:
        self._database, self._is_shared = memory.database, memory.is_shared
        self._redis, self._bus = memory.service.redis, memory.service.bus
        self._catch_up = memory.catch_up
        self._restoring = asyncio.Lock()
        self.has_imported = asyncio.Event()

    async def take_snapshot(self, request: SnapshotRequest) -> Snapshot:
        roster, live_facts = await self.roster(), snapshots.live_facts
        # Examples can be loaded before the first agent is founded.
        if not roster.agents and not await self._database.read(live_facts, request.tenant):
            raise Conflict("The pool has no agents or cases yet, so there is nothing to keep.")
        take = snapshots.take_snapshot
        return await self._database.write(take, request.tenant, roster, "manual", request.name)

    async def take_scheduled(self) -> None:
        await self._database.write(snapshots.take_scheduled, await self.roster())

    async def roll_back(self, wanted: Named) -> Rollback:
        roster, shared = await self.roster(), await self._is_shared(wanted.tenant)
        done = await self._database.write(rollback.roll_back, wanted, roster, shared=shared)
        await self._bus.emit("rollback", wanted.tenant, snapshot=wanted.name)
        await self._restore_now()
        return done

    async def roll_back_batch(self, wanted: Named) -> BatchRollback:
        return await self._database.write(rollback.roll_back_batch, wanted, await self.roster())

    async def rename_labels(self, request: RenameRequest) -> Renamed:
        return await self._database.write(labels.rename_labels, request, await self.roster())

    async def restore_roster(self) -> None:
        """Hands a rollback's or an import's roster to its owners. It can be repeated."""
        async with self._restoring:
            if roster := await self._database.read(Reader.value, select(state.c.restoring)):
                for owner in (LIFECYCLE, META_SAG):  # an agent gets its status once it has appeared
                    await self._bus.ask(subjects.RESTORE, roster, owner, seconds=120)
                await self._database.write(_end_restore, roster)

    async def forget(self, request: ForgetRequest) -> Forgotten:
        found, unfinished = await self._database.write(forgetting.forget, request)
        log.info("Forgetting %d tasks", len(found.tasks))
        for result in unfinished:
            ended = result.replace(status="failed", error="It was forgotten.", failure="invalid")
            await announce_result(self._bus, request.tenant, ended)
        return found

    async def scrub(self, erasure: Erasure) -> Receipt:
        """Ends a `forget`, by clearing the database's files."""
        if await self._database.write(forgetting.begin_scrub, erasure):
            await self._catch_up()
            await self._database.compact()
            await self._database.write(forgetting.end_scrub, erasure)
        return Receipt()

    async def export(self, whose: ForTenant) -> Document:
        roster, records = await self.roster(), await tables.read_records(self._redis, whose.tenant)
        erasure = await self._database.read(Reader.value, ERASURE) or Erasure()
        kept = {
            n: one
            for n, one in records.items()
            if tables.niche_key(whose.tenant, n) not in erasure.niches
        }
        made = await self._database.read(
            export, whose.tenant, roster_for(roster, whose.tenant), kept
        )
        return Document(tenant=whose.tenant, text=await asyncio.to_thread(made.model_dump_json))

    async def take_import(self, document: Document) -> Receipt:
        given = await asyncio.to_thread(read_export, document.text)
        given = await asyncio.to_thread(for_tenant, given, document.tenant)
        if shared := await self._is_shared(document.tenant):
            given = await asyncio.to_thread(for_agents, given, (await self.roster()).agents)
        await self._database.write(import_export, document.tenant, given, shared=shared)
        await self.after_import()
        return Receipt()

    async def after_import(self) -> None:
        self.has_imported.set()
        await self._restore_now()

    async def _restore_now(self) -> None:
        try:
            await self.restore_roster()
        except (Unavailable, RemoteError) as outage:
            log.warning("The roster will be restored later: %s", outage)

    async def roster(self) -> Roster:
        """Gives the present roster, without what a `forget` has yet to take out of it."""
        roster = await tables.read_roster(self._redis)
        erasure = await self._database.read(Reader.value, ERASURE)
        return erased_roster(roster, erasure) if erasure else roster


def _end_restore(db: Writer, roster: Roster) -> None:
    if db.value(select(state.c.restoring)) == roster:
        db.run(state.update().values(restoring=None))
