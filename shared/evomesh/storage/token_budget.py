"""Tokens: what learning spends against what the answers took, and what a day has cost."""

from collections.abc import Iterable

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from evomesh.config.limits import DAY_SECONDS, Limits, today
from evomesh.errors import DaySpent
from evomesh.storage import store
from evomesh.task import Tokens


def day_key(spender: store.Prefix) -> str:
    return spender.key("tokens", today())


def count_today(transaction: Pipeline, spender: store.Prefix, tokens: int) -> None:
    transaction.incrby(day_key(spender), tokens)
    transaction.expire(day_key(spender), 2 * DAY_SECONDS)


def day_keys() -> list[str]:
    """Lists the keys of today's counts: of the answers, and of each kind of learning."""
    return [day_key(spender) for spender in (store.SPENDING, *store.SPENDERS)]


async def spent_today(redis: Redis) -> int:
    return total(await redis.mget(day_keys()))


async def set_answers_today(redis: Redis, tokens: int) -> None:
    """Copies memory's count, so that a repeat does no harm."""
    await redis.set(day_key(store.SPENDING), tokens, ex=2 * DAY_SECONDS)


def total(counts: Iterable[str | bytes | None]) -> int:
    return sum(int(count or 0) for count in counts)


def check_day(counts: Iterable[str | None], limits: Limits) -> None:
    if total(counts) >= limits.day_tokens:
        raise DaySpent(
            f"Today's {limits.day_tokens:,} tokens are spent; wait for midnight UTC, or raise "
            "limits.day_tokens."
        )


def within_share(learning: int, answers: int, share: float) -> bool:
    return share > 0 and learning <= share * (learning + answers)


class Budget:
    def __init__(self, redis: Redis, spender: store.Prefix, limits: Limits) -> None:
        self._redis = redis
        self._limits = limits
        self._spender = spender
        self._key = spender.key("tokens")

    def count_answers(self, transaction: Pipeline, tokens: int) -> None:
        transaction.hincrby(self._key, "answers", tokens)

    async def charge(self, tokens: Tokens) -> None:
        async with self._redis.pipeline() as transaction:
            transaction.hincrby(self._key, "learning", tokens.total)
            transaction.hincrbyfloat(self._key, "cost", tokens.cost or 0)
            count_today(transaction, self._spender, tokens.total)
            await transaction.execute()

    async def allows(self, share: float | None = None) -> bool:
        """Says whether learning may call a model: within the day's limit, and any share given."""
        if await spent_today(self._redis) >= self._limits.day_tokens:
            return False
        if share is None:
            return True
        learning, answers = await self._redis.hmget(self._key, ["learning", "answers"])
        return within_share(int(learning or 0), int(answers or 0), share)


async def spent_on_learning(redis: Redis) -> int:
    keys = (spender.key("tokens") for spender in store.SPENDERS)
    return total([await redis.hget(key, "learning") for key in keys])


async def cost_of_learning(redis: Redis) -> float:
    keys = (spender.key("tokens") for spender in store.SPENDERS)
    return sum([float(await redis.hget(key, "cost") or 0) for key in keys])
