"""The alerts about models that meta_sag has raised, each for one tenant."""

from collections.abc import Collection

from redis.asyncio import Redis

from evomesh.api.status import ModelAlert
from evomesh.storage import store

ALERTS = store.Table(store.GRAPH, "alerts", ModelAlert, cached=True)  # by `alert_key`


def alert_key(tenant: str, model: str) -> str:
    return f"{tenant}:{model}"


async def read_alerts(redis: Redis, models: Collection[str]) -> tuple[ModelAlert, ...]:
    """Gives every tenant's alerts about these models."""
    return tuple(alert for alert in (await ALERTS.all(redis)).values() if alert.model in models)
