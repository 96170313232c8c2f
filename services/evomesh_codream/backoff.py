"""A job's dreams wait longer after each one that leaves no lesson."""

from typing import Self

from redis.asyncio import Redis

from evomesh.data import Data
from evomesh.messages.work import TaskSpec
from evomesh.storage import store
from evomesh.text import sha256_hex

GROWTH = 4  # doubling would take hundreds of tasks to spend less than the token share does
MOST_STEPS = 3
KEPT_SECONDS = 30 * 86_400


class Backoff(Data):
    misses: int = 0  # dreams in a row that left no lesson
    wait: int = 0  # the tokens that the job's failed tasks must take before its next dream

    def after_dream(self, tokens: int, *, passed: bool) -> Self:
        if passed:
            return type(self)()
        wait = tokens * GROWTH ** min(self.misses, MOST_STEPS)
        return type(self)(misses=self.misses + 1, wait=wait)

    def after_failure(self, tokens: int) -> Self:
        return self.replace(wait=max(0, self.wait - tokens))


async def read_backoff(redis: Redis, spec: TaskSpec) -> Backoff:
    return await store.read_one(redis, _key(spec), Backoff) or Backoff()


async def write_backoff(redis: Redis, spec: TaskSpec, backoff: Backoff) -> None:
    await redis.set(_key(spec), backoff.model_dump_json(), ex=KEPT_SECONDS)


def _key(spec: TaskSpec) -> str:
    """Holds only a digest, since a niche's name may be personal."""
    return store.DREAMS.key("backoff", sha256_hex(f"{spec.tenant} {spec.job} {spec.niche}")[:16])
