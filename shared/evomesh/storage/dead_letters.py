"""Records of the messages that services gave up on. They hold none of a message's text."""

from redis.asyncio import Redis

from evomesh.api.status import DeadLetter
from evomesh.config.limits import DAY_SECONDS
from evomesh.storage.store import DEAD_LETTERS

KEPT = 20  # for each service
KEPT_SECONDS = 7 * DAY_SECONDS


async def add_dead_letter(redis: Redis, letter: DeadLetter) -> None:
    key = DEAD_LETTERS[letter.service].key("latest")
    async with redis.pipeline() as writes:
        writes.lpush(key, letter.model_dump_json())
        writes.ltrim(key, 0, KEPT - 1)
        writes.expire(key, KEPT_SECONDS)
        await writes.execute()


async def read_dead_letters(redis: Redis) -> tuple[DeadLetter, ...]:
    """Returns every service's latest, newest first."""
    async with redis.pipeline() as reads:
        for prefix in DEAD_LETTERS.values():
            reads.lrange(prefix.key("latest"), 0, -1)
        stored = [letter for letters in await reads.execute() for letter in letters]
    letters = map(DeadLetter.model_validate_json, stored)
    return tuple(sorted(letters, key=lambda letter: letter.time, reverse=True))
