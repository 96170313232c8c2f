"""Ties a home to its database, so that a changed `database_url` cannot pass for an empty pool."""

import contextlib

from redis.asyncio import Redis
from sqlalchemy import select

from evomesh.config.settings import Settings
from evomesh.data import Data
from evomesh.errors import UserError
from evomesh.storage import store
from evomesh.storage.cursors import read_cursors
from evomesh.text import sha256_hex
from evomesh_memory.database.engine import LATEST_SEQ, Database
from evomesh_memory.database.schema import cases, lessons, state
from evomesh_memory.database.transaction import Reader

_KEY = store.DATABASE.key("identity")
OTHER_DATABASE = (
    "This home's tasks are in another database than database_url now means. Put that setting "
    "back. To move them, then run `evomesh backup FILE`, stop the pool, set an empty database, "
    "and run `evomesh backup --restore FILE` (docs/scaling.md)."
)


class Identity(Data):
    """A database's own, whatever its address. A restore does not change it."""

    digest: str
    is_sqlite: bool


async def require_own_database(redis: Redis, database: Database) -> None:
    """Refuses any database but the home's. A home that holds nothing may take another."""
    settings, known = database.settings, await store.read_one(redis, _KEY, Identity)
    if known == await database.read(_identity):
        return
    is_used = await database.read(holds_anything)
    followed = max((await read_cursors(redis)).values())
    is_behind = followed > await database.read(Reader.value, LATEST_SEQ)
    if known:
        may_change = known.is_sqlite and not is_behind and _sqlite_is_used(settings) is False
    else:  # the home is new, or an earlier version's
        may_change = is_used or not (is_behind or _sqlite_is_used(settings))
    if may_change:
        await adopt_database(redis, database)
    elif is_used or not settings.moving:
        raise UserError(OTHER_DATABASE)


async def adopt_database(redis: Redis, database: Database) -> None:
    await redis.set(_KEY, (await database.read(_identity)).model_dump_json())


def holds_anything(db: Reader) -> bool:
    return any(db.first(select(table.c.tenant).limit(1)) for table in (cases, lessons))


def _identity(db: Reader) -> Identity:
    digest = sha256_hex(db.value(select(state.c.salt)))
    return Identity(digest=digest, is_sqlite=not db.settings.database_url)


def _sqlite_is_used(settings: Settings) -> bool | None:
    """Looks into the file that `database_url` takes the place of. None if there is no such file."""
    if not (settings.database_url and settings.folder.database.exists()):
        return None
    own = Database(settings.model_copy(update={"database_url": None}))
    with contextlib.closing(own), own.reading() as db:
        return holds_anything(db)
