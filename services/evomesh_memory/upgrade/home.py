"""Upgrades a home once. Nothing of the old is deleted before all of it is in the database."""

import asyncio

from pydantic import ValidationError
from redis import Redis
from redis.exceptions import NoPermissionError
from sqlalchemy import select

from evomesh.bus.consumer import outlast_outages
from evomesh.config.paths import STORE_PASSWORD
from evomesh.errors import UserError, explain
from evomesh.runtime.service import Service
from evomesh.storage.client import sign_in_options
from evomesh_memory.database.engine import Database
from evomesh_memory.database.schema import state
from evomesh_memory.database.transaction import Reader, Writer
from evomesh_memory.upgrade.old_queues import Waiting, delete_queues, read_waiting
from evomesh_memory.upgrade.old_store import OldStore
from evomesh_memory.upgrade.snapshots import delete_files
from evomesh_memory.upgrade.storing import store_home

_STAGE = select(state.c.upgrade)


async def upgrade_home(service: Service, database: Database) -> None:
    """In a new home, it finds nothing."""
    if await database.read(Reader.value, _STAGE) == "done":
        return
    settings, jetstream = service.settings, service.bus.jetstream
    url = settings.address("redis")
    options = sign_in_options(url, service.name, service.secret(STORE_PASSWORD), settings.tls)

    try:
        waiting = await outlast_outages(lambda: read_waiting(jetstream))  # as in an election
        with Redis.from_url(url, socket_timeout=120, **options) as redis:
            store = OldStore(redis)
            await database.write(_store_once, store, waiting)
            await outlast_outages(lambda: delete_queues(jetstream))
            await asyncio.to_thread(delete_files, settings.folder.snapshots)
            await asyncio.to_thread(store.delete)
    except NoPermissionError as error:
        raise UserError(
            "Redis lacks the users of redis/redis.conf; give it those lines."
        ) from error
    except ValidationError as error:
        cause = f"{error.title}: {explain(error)}"
        raise UserError(
            f"The home of format 1 is damaged, and is left as it is ({cause})."
        ) from error
    await database.write(Writer.run, state.update().values(upgrade="done"))


def _store_once(db: Writer, store: OldStore, waiting: Waiting) -> None:
    """Another replica waits for the lock, and then finds the work done."""
    if db.value(_STAGE) is None:
        store_home(db, store, waiting)
        db.run(state.update().values(upgrade="stored"))
