"""The operator's standing orders, which the gateway writes and every service may read."""

from redis.asyncio import Redis

from evomesh.config.settings import Settings
from evomesh.storage import store

FROZEN_KEY = store.CONTROL.key("frozen")
ROLLBACKS_KEY = store.CONTROL.key("rollbacks")
FORGETTING_KEY = store.CONTROL.key("forgetting")


def forgotten_key(task_id: str) -> str:
    """Set while the task is being forgotten, so that what is still on its way teaches nothing."""
    return store.CONTROL.key("forgotten", task_id)


async def is_forgotten(redis: Redis, task_id: str) -> bool:
    return bool(await redis.exists(forgotten_key(task_id)))


async def is_frozen(redis: Redis, settings: Settings) -> bool:
    return settings.frozen or bool(await redis.exists(FROZEN_KEY))
