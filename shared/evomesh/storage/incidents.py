"""When each outage and alert began and ended. No cause is kept, since one may quote a task."""

from redis.asyncio import Redis

from evomesh.api.status import Incident
from evomesh.storage import store

KEPT = 50  # of each kind
KEYS = {"outage": store.HOSTED.key("incidents"), "alert": store.GRAPH.key("incidents")}


async def add_incident(redis: Redis, incident: Incident) -> None:
    await redis.lpush(KEYS[incident.kind], incident.model_dump_json())
    await redis.ltrim(KEYS[incident.kind], 0, KEPT - 1)


async def read_incidents(redis: Redis) -> tuple[Incident, ...]:
    """Gives the newest first."""
    stored = [one for key in KEYS.values() for one in await redis.lrange(key, 0, -1)]
    return tuple(sorted(map(Incident.model_validate_json, stored), key=lambda one: -one.time))
