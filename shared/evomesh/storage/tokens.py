"""The tokens and bus keys that have been made. Redis holds none of their secrets."""

from redis.asyncio import Redis

from evomesh.api.tokens import TokenView
from evomesh.records import DEFAULT_TENANT
from evomesh.storage import store
from evomesh.storage.store import Table

TOKENS = Table(store.ACCESS, "tokens", TokenView, cached=True)  # by the secret's SHA-256
BUS_KEYS = Table(store.ACCESS, "bus-keys", TokenView, cached=True)  # by the public key
REVOKED = Table(store.ACCESS, "revoked", TokenView)  # by either, so that no restore revives one


async def read_tokens(redis: Redis) -> list[TokenView]:
    """Gives both kinds, oldest first."""
    kinds = await store.read_together(redis, TOKENS, BUS_KEYS)
    return sorted((one for kind in kinds for one in kind.values()), key=lambda one: one.created)


async def other_tenants_have_tokens(redis: Redis) -> bool:
    return any(one.tenant not in (None, DEFAULT_TENANT) for one in await read_tokens(redis))
