"""How far each running tuning has come. Its key is also its lock, and lapses if it dies."""

from redis.asyncio import Redis

from evomesh.api.lessons import Tuning
from evomesh.messages.requests import Named
from evomesh.storage import store
from evomesh.text import sha256_hex

LAPSE_SECONDS = 30


async def begin(redis: Redis, job: Named, progress: Tuning) -> bool:
    return bool(await redis.set(_key(job), progress.model_dump_json(), ex=LAPSE_SECONDS, nx=True))


async def report(redis: Redis, job: Named, progress: Tuning) -> None:
    await redis.set(_key(job), progress.model_dump_json(), ex=LAPSE_SECONDS)


async def end(redis: Redis, job: Named) -> None:
    await redis.delete(_key(job))


async def read(redis: Redis, job: Named) -> Tuning | None:
    return await store.read_one(redis, _key(job), Tuning)


def _key(job: Named) -> str:
    return store.DREAMS.key("tuning", sha256_hex(f"{job.tenant} {job.name}")[:16])
