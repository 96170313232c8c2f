"""Answers the requests to make a backup and to restore one."""

import time

from sqlalchemy import select

from evomesh.backups import BackupHeader
from evomesh.identities import CODREAM, STRUCTURES
from evomesh.messages.admin import Backup, Ping, Receipt
from evomesh.storage import store, token_budget
from evomesh.storage.cursors import read_cursors
from evomesh.storage.tokens import BUS_KEYS, REVOKED, TOKENS
from evomesh_memory.admin.backup.making import make_backup
from evomesh_memory.admin.backup.restoring import restore_backup
from evomesh_memory.database.identity import adopt_database
from evomesh_memory.database.schema import totals
from evomesh_memory.database.transaction import Reader
from evomesh_memory.handlers.admin import Admin
from evomesh_memory.handlers.context import Memory
from evomesh_memory.ledger.queries import tokens_today


class Backups:
    def __init__(self, memory: Memory, admin: Admin) -> None:
        self._database, self._redis, self._admin = memory.database, memory.service.redis, admin
        self._outboxes = memory.outboxes

    async def make(self, _: Ping) -> Backup:
        """Redis is read first. What the database has gained since is then learned from again."""
        cursors = await read_cursors(self._redis)
        tokens, keys, revoked = await store.read_together(self._redis, TOKENS, BUS_KEYS, REVOKED)
        header = BackupHeader(
            time=time.time(),
            taught=min(cursors[CODREAM], cursors[STRUCTURES]),
            tokens=tokens,
            bus_keys=keys,
            revoked=revoked,
            roster=await self._admin.roster(),
        )
        return Backup(content=await self._database.read(make_backup, header))

    async def restore(self, backup: Backup) -> Receipt:
        await self._database.write(restore_backup, backup.content)
        await adopt_database(self._redis, self._database)
        await self._admin.after_import()
        for outbox in self._outboxes:
            outbox.set()
        for tenant in await self._database.read(Reader.column, select(totals.c.tenant).distinct()):
            spent = await self._database.read(tokens_today, tenant)
            await token_budget.set_answers_today(self._redis, tenant, spent)
        return Receipt()
