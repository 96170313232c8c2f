"""Which models are down, as the agents' hosts report, and why each waiting task waits."""

from collections.abc import Collection

from redis.asyncio import Redis

from evomesh.storage import store

WAIT_REASONS_KEY = store.WAITING.key("reasons")  # a hash, by `TaskSpec.key`


def fault_key(model: str) -> str:
    """Names the key that says why a model is down, whatever the cause."""
    return store.HOSTED.key("fault", model)


def outage_key(model: str) -> str:
    """Names the key that says the same, but only if it may pass, so that tasks wait."""
    return store.HOSTED.key("outage", model)


def outages_from(models: Collection[str], stored: Collection[str | bytes | None]) -> dict[str, str]:
    """Pairs the models with the values of their keys, leaving out those that are up."""
    return {model: str(reason) for model, reason in zip(models, stored, strict=True) if reason}


async def read_faults(redis: Redis, models: Collection[str]) -> dict[str, str]:
    return outages_from(models, await redis.mget(map(fault_key, models)))


async def read_outages(redis: Redis, models: Collection[str]) -> dict[str, str]:
    return outages_from(models, await redis.mget(map(outage_key, models)))


async def read_wait_reason(redis: Redis, spec_key: str) -> str | None:
    """Reads why the task is waiting for a model, or gives None if it is not."""
    reason = await redis.hget(WAIT_REASONS_KEY, spec_key)
    return str(reason) if reason else None


async def count_waiting(redis: Redis) -> int:
    return await redis.hlen(WAIT_REASONS_KEY)
