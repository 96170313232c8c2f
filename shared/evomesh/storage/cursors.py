"""How far each service has followed memory's log."""

import asyncio

from redis.asyncio import Redis

from evomesh.identities import CODREAM, LIFECYCLE, META_SAG, STRUCTURES, TEAMS
from evomesh.storage import store

CURSOR_KEYS = {
    TEAMS: store.COMPETENCE.key("cursor"),
    STRUCTURES: store.LEADLEARN.key("cursor"),
    CODREAM: store.DREAMS.key("cursor"),
    LIFECYCLE: store.ROSTER.key("cursor"),
    META_SAG: store.GRAPH.key("cursor"),
}


async def read_cursors(redis: Redis) -> dict[str, int]:
    stored = await redis.mget(CURSOR_KEYS.values())
    return {service: int(seq or 0) for service, seq in zip(CURSOR_KEYS, stored, strict=True)}


async def wait_for_cursor(redis: Redis, service: str, seq: int) -> None:
    pause = 0.002
    while int(await redis.get(CURSOR_KEYS[service]) or 0) < seq:
        await asyncio.sleep(pause := min(1.5 * pause, 0.2))
