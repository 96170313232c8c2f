"""Tells the other services, through Redis, of a model that is down."""

import logging

from redis.asyncio import Redis

from evomesh.llm.client import ModelClient
from evomesh.storage.outages import outage_key

REPORT_SECONDS = 0.5
LAPSE_SECONDS = 10  # so that a host which dies leaves no outage on record

log = logging.getLogger(__name__)


class OutageReporter:
    def __init__(self, redis: Redis, model: ModelClient) -> None:
        self._redis = redis
        self._model = model
        self._reported = False

    async def report(self) -> bool:
        """Records whether the model is down, and returns that."""
        name, outage = self._model.endpoint.name, self._model.availability.outage
        if outage:
            await self._redis.set(outage_key(name), str(outage), ex=LAPSE_SECONDS)
        elif self._reported:
            await self._redis.delete(outage_key(name))
        if bool(outage) != self._reported:
            log.warning("Model %r is %s.", name, "down" if outage else "back")
        self._reported = bool(outage)
        return self._reported
