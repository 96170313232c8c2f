"""`forget`. The order is stored first and struck out last, so that a crash only delays it."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from evomesh.admin.archive import capture
from evomesh.admin.erasing import rows_of
from evomesh.admin.forgetting import Forgetting, emptied_niches, traces_in
from evomesh.api.control import ToForget
from evomesh.bus import subjects
from evomesh.errors import Unavailable, UserError
from evomesh.identities import GATEWAY, SERVICES
from evomesh.messages.admin import Erasure
from evomesh.messages.monitoring import REPORT_SECONDS
from evomesh.records import TaskRef
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh.storage.flags import FORGETTING_KEY, forgotten_key
from evomesh.text import label_digest
from evomesh_gateway.admin.compaction import rewrite_store_file, wait_for_stream_files
from evomesh_gateway.admin.restore import Mover
from evomesh_gateway.admin.snapshots import Snapshots
from evomesh_gateway.nats.backlog import wait_for_chain
from evomesh_gateway.niches.assigner import Sorter
from evomesh_gateway.queries.accuracy import erase_outcomes
from evomesh_gateway.tasks.feedback import HELD, drop_held
from evomesh_gateway.tasks.service import TaskService

ADMISSION_SECONDS = 5

log = logging.getLogger(__name__)


class Forgetter:
    def __init__(
        self,
        service: Service,
        task_service: TaskService,
        sorter: Sorter,
        snapshots: Snapshots,
        mover: Mover,
    ) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._task_service = task_service
        self._sorter = sorter
        self._snapshots = snapshots
        self._mover = mover

    async def begin(self, wanted: ToForget) -> list[str]:
        """Erases all that is stored now, and gives the ids of the tasks that it found."""
        named = frozenset(wanted.ids)
        order = Forgetting(ids=named, named=named, tags=frozenset(map(label_digest, wanted.tags)))
        with contextlib.suppress(TimeoutError):  # a task sent on the bus may have no record yet
            async with asyncio.timeout(ADMISSION_SECONDS):
                await wait_for_chain(self._bus.jetstream, [(subjects.SUBMIT, GATEWAY)])
        async with self._snapshots.turn():
            await self._mover.hand_over()
            found = traces_in(rows_of(await capture(self._redis)), order)
            found |= Forgetting(ids=await self._tagged(order))
            present = await self._task_service.tasks.some(named | found.ids)
            records = [record for record in present if order.covers(record.spec.ref)]
            # These only share an id with a tagged task that has expired, or was imported.
            namesakes = {one.spec.id for one in present if not order.covers(one.spec.ref)}
            found |= Forgetting(
                ids=frozenset(record.spec.id for record in records),
                niches=frozenset(label_digest(record.spec.niche) for record in records),
            )
            order = await self._store(order | found.replace(ids=found.ids - namesakes))
            await self._erase(order)
            in_snapshots = await asyncio.to_thread(self._snapshots.erase, order)
        for result in (record.result for record in records if not record.result.final):
            ended = result.replace(status="failed", error="It was forgotten.", failure="invalid")
            await self._task_service.announce(ended)
        log.info("Forgetting %d tasks", len(found.ids | in_snapshots))
        return sorted(found.ids | in_snapshots)

    async def carry_on(self) -> None:
        """Erases again once all that was on its way has landed, and then clears the disk."""
        while order := await self._order():
            await self._erase_if_current(order)  # a crash may have cut `begin` short
            await wait_for_chain(self._bus.jetstream, subjects.WORK_CHAIN)
            await asyncio.sleep(REPORT_SECONDS)
            await wait_for_chain(self._bus.jetstream, subjects.LEARNING_CHAIN)
            await wait_for_stream_files(self._bus.jetstream)
            async with self._snapshots.turn():
                if order == await self._order():  # or it has grown, or another gateway has ended it
                    await self._erase(order)
                    await self._end(order)

    async def is_done(self) -> bool:
        return not await self._redis.exists(FORGETTING_KEY)

    @contextlib.asynccontextmanager
    async def erasing(self, order: Forgetting) -> AsyncIterator[None]:
        await self._task_service.tasks.erase(order.ids, order.tags)
        await erase_outcomes(self._redis, order.ids)
        held = await HELD.all(self._redis)
        refs = {field: TaskRef(task=one.task_id, tags=one.tags) for field, one in held.items()}
        await drop_held(self._redis, [field for field, ref in refs.items() if order.covers(ref)])
        async with self._sorter.turn:
            yield

    async def _order(self) -> Forgetting | None:
        return await store.read_one(self._redis, FORGETTING_KEY, Forgetting)

    async def _tagged(self, order: Forgetting) -> frozenset[str]:
        held = (await HELD.all(self._redis)).values()
        ids = frozenset(one.task_id for one in held if order.tags.intersection(one.tags))
        return ids.union(*[await self._task_service.tasks.tagged(tag) for tag in order.tags])

    async def _store(self, order: Forgetting) -> Forgetting:
        """Joined with any that is still under way."""
        order |= await self._order() or Forgetting()
        async with self._redis.pipeline() as transaction:
            transaction.set(FORGETTING_KEY, order.model_dump_json())
            for task_id in order.ids:
                transaction.set(forgotten_key(task_id), 1)
            await transaction.execute()
        return order

    async def _erase_if_current(self, order: Forgetting) -> None:
        async with self._snapshots.turn():
            if order == await self._order():
                await self._erase(order)

    async def _erase(self, order: Forgetting) -> None:
        erasure = Erasure(niches=emptied_niches(rows_of(await capture(self._redis)), order))
        for service in SERVICES:
            await self._bus.ask(subjects.ERASE, erasure, service, seconds=120)

    async def _end(self, order: Forgetting) -> None:
        try:
            await asyncio.to_thread(self._snapshots.erase, order)
        except UserError as error:
            raise Unavailable(str(error)) from error
        await rewrite_store_file(self._redis)
        await self._redis.delete(FORGETTING_KEY, *map(forgotten_key, order.ids))
        await self._bus.emit("forgotten", tasks=len(order.ids))
