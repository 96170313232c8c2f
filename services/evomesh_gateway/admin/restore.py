"""Imports and rollbacks. An archive is staged, and each service takes its own tables."""

import asyncio
import time

from evomesh.admin.archive import STAGED_KEY, Archive, read_archive
from evomesh.admin.rollbacks import REWINDS_KEY, Rewind
from evomesh.api.control import Rollback
from evomesh.bus import subjects
from evomesh.errors import Conflict
from evomesh.identities import AGENTS, GATEWAY, LIFECYCLE, META_SAG, STRUCTURES, TEAMS
from evomesh.messages.admin import Ping
from evomesh.records import AgentStatus
from evomesh.runtime.service import Service
from evomesh.storage import store, tables
from evomesh.storage.flags import ROLLBACKS_KEY
from evomesh_gateway.admin.snapshots import Snapshots, has_learned
from evomesh_gateway.nats.backlog import wait_for_chain

# Agents appear once their records are there, and get their standings once they have appeared.
ORDER = (GATEWAY, TEAMS, STRUCTURES, AGENTS, LIFECYCLE, META_SAG)
CATCHING_UP_SECONDS = 300


class Mover:
    def __init__(self, gateway: Service, snapshots: Snapshots) -> None:
        self._redis = gateway.redis
        self._bus = gateway.bus
        self._snapshots = snapshots

    async def import_pool(self, content: bytes) -> None:
        archive = read_archive(content).replace(histories={})
        async with self._snapshots.turn():
            staged = await store.read_one(self._redis, STAGED_KEY, Archive)
            interrupted = staged is not None and not staged.histories
            if not interrupted and await has_learned(self._redis):
                raise Conflict(
                    "This pool has already learned something; import into an empty home."
                )
            await self._redis.set(STAGED_KEY, archive.model_dump_json())
            await self.hand_over()

    async def roll_back(self, name: str) -> Rollback:
        self._snapshots.named(name)  # before any wait
        try:  # or grades that came before the rollback would be learned after it
            async with asyncio.timeout(CATCHING_UP_SECONDS):
                await wait_for_chain(self._bus.jetstream, subjects.GRADE_CHAIN)
        except TimeoutError:
            raise Conflict("The pool is still learning from earlier grades; try again.") from None
        async with self._snapshots.turn():
            await self.hand_over()
            target = self._snapshots.named(name)
            archive = await self._to_restore(await self._snapshots.read(target))
            undo = await self._snapshots.take("undo")
            async with self._redis.pipeline() as transaction:
                transaction.set(STAGED_KEY, archive.model_dump_json())
                transaction.incr(ROLLBACKS_KEY)
                rewind = Rewind(at=time.time(), to=target.time)
                transaction.rpush(REWINDS_KEY, rewind.model_dump_json())
                await transaction.execute()
            await self.hand_over()
        await self._bus.emit("rollback", snapshot=name)
        return Rollback(restored=target, undo=undo)

    async def resume(self) -> None:
        """Finishes what a crash interrupted."""
        if await self._redis.exists(STAGED_KEY):
            async with self._snapshots.turn():
                await self.hand_over()

    async def hand_over(self) -> None:
        """The staged archive, if there is one. The caller holds the snapshots' turn."""
        if await self._redis.exists(STAGED_KEY):
            for service in ORDER:
                await self._bus.ask(subjects.IMPORT, Ping(), service, seconds=120)
            await self._redis.delete(STAGED_KEY)

    async def _to_restore(self, snapshot: Archive) -> Archive:
        """Agents who are here keep their standings, and no id is ever given to a second agent."""
        here = await tables.AGENTS.fields(self._redis)
        then = snapshot.rows(tables.AGENT_STATUSES)
        returning = snapshot.rows(tables.AGENTS).keys() - here
        ledgers, books = (
            await tables.LIFECYCLE_STATE.all(self._redis),
            snapshot.rows(tables.LIFECYCLE_STATE),
        )
        born = max(ledger.born for ledger in (*ledgers.values(), *books.values()))
        statuses = {agent: then.get(agent, AgentStatus()) for agent in returning}
        return snapshot.with_rows(tables.AGENT_STATUSES, statuses).with_rows(
            tables.LIFECYCLE_STATE,
            {field: ledger.replace(born=born) for field, ledger in books.items()},
        )
