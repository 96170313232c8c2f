"""The pool's rollbacks, and which feedback they have undone."""

from collections.abc import Sequence

from redis.asyncio import Redis

from evomesh.data import Data
from evomesh.storage import store

REWINDS_KEY = store.CONTROL.key("rewinds")  # oldest first


class Rewind(Data):
    at: float
    to: float  # the snapshot's time


async def read_rewinds(redis: Redis) -> list[Rewind]:
    return [Rewind.model_validate_json(one) for one in await redis.lrange(REWINDS_KEY, 0, -1)]


def is_undone(given: float, rewinds: Sequence[Rewind]) -> bool:
    """A rollback also undoes the rollbacks since its snapshot."""
    horizon = float("inf")
    for rewind in reversed(rewinds):
        if rewind.at <= horizon:
            if rewind.to < given <= rewind.at:
                return True
            horizon = rewind.to
    return False
