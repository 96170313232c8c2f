"""Tells the other services, through Redis, of a model that is down."""

import logging

from redis.asyncio import Redis

from evomesh.api.status import Incident
from evomesh.llm.client import ModelClient
from evomesh.storage.incidents import add_incident
from evomesh.storage.outages import fault_key, outage_key

LAPSE_SECONDS = 10  # so that a host which dies leaves no outage on record

log = logging.getLogger(__name__)


class OutageReporter:
    def __init__(self, redis: Redis, model: ModelClient) -> None:
        self._redis = redis
        self._model = model
        self._reported: dict[str, str] = {}  # by key

    async def report(self) -> bool:
        """Records whether the model is down, and returns that."""
        name, availability = self._model.endpoint.name, self._model.availability
        errors = {fault_key(name): availability.fault, outage_key(name): availability.outage}
        reasons = {key: str(error) for key, error in errors.items() if error}
        for key in reasons:
            await self._redis.set(key, reasons[key], ex=LAPSE_SECONDS)
        if over := self._reported.keys() - reasons:
            await self._redis.delete(*over)
        if bool(reasons) != bool(self._reported):
            log.warning("Model %r is %s.", name, "down" if reasons else "back")
            await add_incident(self._redis, Incident(kind="outage", model=name, ended=not reasons))
        self._reported = reasons
        return bool(reasons)
