"""Tokens, by tenant: what learning spends against what the answers took, and a day's total.

Work for the pool as a whole, such as an examination, is counted for the default tenant.
"""

from collections.abc import Iterable

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from evomesh.config.limits import DAY_SECONDS, Limits, today
from evomesh.errors import DaySpent
from evomesh.records import DEFAULT_TENANT
from evomesh.storage import store
from evomesh.task import Tokens

OTHERS = "*"  # no tenant's name: the sum over all but the default one


def day_key(spender: store.Prefix, tenant: str = DEFAULT_TENANT) -> str:
    return _key(spender, tenant, today())


def day_keys(tenant: str = DEFAULT_TENANT) -> list[str]:
    """Lists the keys of today's counts: of the answers, and of each kind of learning."""
    return [day_key(spender, tenant) for spender in (store.SPENDING, *store.SPENDERS)]


async def spent_today(redis: Redis, tenant: str) -> int:
    return total(await redis.mget(day_keys(tenant)))


async def set_answers_today(redis: Redis, tenant: str, tokens: int) -> None:
    """Copies memory's count, so that a repeat does no harm."""
    await redis.set(day_key(store.SPENDING, tenant), tokens, ex=2 * DAY_SECONDS)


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
    def __init__(
        self, redis: Redis, spender: store.Prefix, limits: Limits, tenant: str = DEFAULT_TENANT
    ) -> None:
        self._redis = redis
        self._limits = limits
        self._spender = spender
        self._tenant = tenant
        self._key = _key(spender, tenant)

    def of(self, tenant: str) -> "Budget":
        return Budget(self._redis, self._spender, self._limits, tenant)

    def count_answers(self, transaction: Pipeline, tokens: int) -> None:
        transaction.hincrby(self._key, "answers", tokens)

    async def charge(self, tokens: Tokens) -> None:
        today_key = day_key(self._spender, self._tenant)
        async with self._redis.pipeline() as transaction:
            transaction.hincrby(self._key, "learning", tokens.total)
            transaction.hincrbyfloat(self._key, "cost", tokens.cost or 0)
            transaction.incrby(today_key, tokens.total)
            transaction.expire(today_key, 2 * DAY_SECONDS)
            if self._tenant != DEFAULT_TENANT:
                transaction.hincrby(_key(self._spender, OTHERS), "learning", tokens.total)
            await transaction.execute()

    async def allows(self, share: float | None = None, ahead: int = 0) -> bool:
        """Says whether learning may call a model: within the day's limit, and any share given.

        The share must also have room for `ahead` more tokens.
        """
        if await spent_today(self._redis, self._tenant) >= self._limits.of(self._tenant).day_tokens:
            return False
        if share is None:
            return True
        learning, answers = await self._redis.hmget(self._key, ["learning", "answers"])
        return within_share(int(learning or 0) + ahead, int(answers or 0), share)


async def spent_on_learning(redis: Redis, *tenants: str) -> int:
    keys = (_key(spender, tenant) for spender in store.SPENDERS for tenant in tenants)
    return total([await redis.hget(key, "learning") for key in keys])


async def cost_of_learning(redis: Redis, tenant: str) -> float:
    keys = (_key(spender, tenant) for spender in store.SPENDERS)
    return sum([float(await redis.hget(key, "cost") or 0) for key in keys])


def _key(spender: store.Prefix, tenant: str, *day: str) -> str:
    return spender.key("tokens", *day, *(() if tenant == DEFAULT_TENANT else ("of", tenant)))
