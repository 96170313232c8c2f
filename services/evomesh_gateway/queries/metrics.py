"""The whole pool's metrics. They are read from the stores, so every replica gives the same."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import get_args

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from evomesh.api.agents import State
from evomesh.api.status import AlertKind, ProblemKind
from evomesh.bus import subjects
from evomesh.bus.consumer import UNANSWERED
from evomesh.messages.admin import Ping
from evomesh.messages.memory import ForTenant
from evomesh.records import DEFAULT_TENANT
from evomesh.runtime.service import Service
from evomesh.storage import store, tables, token_budget
from evomesh_gateway.queries.job_metrics import job_metrics
from evomesh_gateway.queries.pool import view_status

SCRAPE_SECONDS = 8  # Prometheus waits for ten


@dataclass(frozen=True)
class _Reading:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


async def pool_metrics(gateway: Service) -> bytes:
    async with asyncio.timeout(SCRAPE_SECONDS):
        parts = await asyncio.gather(
            _work(gateway), _totals(gateway), _members(gateway), _jobs(gateway)
        )
    return generate_latest(_Reading([family for part in parts for family in part]))


async def pool_metrics_if_readable(gateway: Service) -> bytes:
    with contextlib.suppress(*UNANSWERED):
        return await pool_metrics(gateway)
    return b""


async def _work(gateway: Service) -> list[Metric]:
    readers = [(queue, name) for queue in subjects.QUEUES for name in queue.subscribers]
    states = await asyncio.gather(
        *(gateway.bus.jetstream.consumer_info(queue.stream, name) for queue, name in readers)
    )
    backlog = GaugeMetricFamily(
        "evomesh_backlog", "Unhandled messages.", labels=["queue", "consumer"]
    )
    with_teams = 0
    for (queue, name), state in zip(readers, states, strict=True):
        in_hand = state.num_ack_pending or 0
        backlog.add_metric([queue.pattern, name], (state.num_pending or 0) + in_hand)
        if queue in (subjects.TEAMED, subjects.UNASSESSED, subjects.ANSWERED):
            with_teams += in_hand
    unfinished = (await gateway.bus.ask(subjects.TOTALS, Ping(), seconds=5)).open
    running = min(with_teams, unfinished)
    tasks = {"queued": unfinished - running, "running": running}
    return [backlog, _gauge("evomesh_tasks", "Tasks with no result yet.", "status", tasks)]


async def _totals(gateway: Service) -> list[Metric]:
    redis = gateway.redis
    totals = await gateway.bus.ask(subjects.TOTALS, Ping(), seconds=5)
    learning = await token_budget.spent_on_learning(redis, DEFAULT_TENANT, token_budget.OTHERS)
    today = await token_budget.spent_today(redis, DEFAULT_TENANT)
    finished = CounterMetricFamily("evomesh_tasks_finished", "Results, ever.", labels=["status"])
    finished.add_metric(["done"], totals.done)
    finished.add_metric(["failed"], totals.failed)
    tokens = CounterMetricFamily("evomesh_tokens", "Tokens spent, ever.", labels=["purpose"])
    tokens.add_metric(["answers"], totals.tokens)
    tokens.add_metric(["learning"], learning)
    day = {"spent": today, "limit": gateway.settings.limits.of(DEFAULT_TENANT).day_tokens}
    return [
        finished,
        tokens,
        _gauge("evomesh_day_tokens", "The default tenant's, since midnight UTC.", "kind", day),
    ]


async def _members(gateway: Service) -> list[Metric]:
    living, departed, statuses = await store.read_together(
        gateway.redis, tables.AGENTS, tables.DEPARTED, tables.AGENT_STATUSES
    )
    states = Counter[str](statuses[agent].state for agent in living if agent in statuses)
    states["retired"] += len(departed)
    agents = {state: states[state] for state in get_args(State)}
    status = await view_status(gateway)
    services = {one.name: one.healthy for one in status.services}
    models = {model: model not in status.outages for model in gateway.settings.founders()}
    problems = {kind: kind in status.problems for kind in get_args(ProblemKind)}
    now = time.time()
    up = {name: one.error is None for name, one in status.webhooks.items()}
    lags = {name: int(now - (one.waiting_since or now)) for name, one in status.webhooks.items()}
    alerts = GaugeMetricFamily(
        "evomesh_model_alerts", "Tenants with such an alert.", labels=["model", "kind"]
    )
    raised = Counter[tuple[str, str]]((alert.model, alert.kind) for alert in status.alerts)
    for labels in product(gateway.settings.founders(), get_args(AlertKind)):
        alerts.add_metric(labels, raised[labels])
    return [
        _gauge("evomesh_agents", "Agents by state.", "state", agents),
        _gauge("evomesh_service_up", "1 if it says that it is healthy.", "name", services),
        _gauge("evomesh_model_up", "0 while it answers no call.", "model", models),
        _gauge("evomesh_problem", "1 while it keeps tasks from an answer.", "kind", problems),
        _gauge("evomesh_webhook_up", "0 while it takes no result.", "name", up),
        _gauge("evomesh_webhook_lag_seconds", "The age of the next result for it.", "name", lags),
        alerts,
    ]


async def _jobs(gateway: Service) -> list[Metric]:
    """Gives none if they take too long, so that the other metrics still come."""
    with contextlib.suppress(*UNANSWERED):
        whose = ForTenant(tenant=DEFAULT_TENANT)
        return job_metrics((await gateway.bus.ask(subjects.DAILY_REPORTS, whose, seconds=5)).items)
    return []


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
