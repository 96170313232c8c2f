"""What the HTTP API shows of the pool's health and its work."""

from datetime import datetime
from time import time as now
from typing import Literal

from pydantic import Field, JsonValue

from evomesh.data import Data

AlertKind = Literal["wrong", "disagrees"]  # it fails graded cases, or differs from other models
ProblemKind = Literal["models", "agents", "day_tokens", "embedder", "disk"]


class Health(Data):
    name: str
    pid: int | None = None
    healthy: bool
    loading: bool = False  # it is sound, but has yet to bring its records up to date
    url: str | None = None  # of its own /healthz and /metrics

    @property
    def ready(self) -> bool:
        return self.healthy and not self.loading


class LogLine(Data):
    time: datetime
    level: str
    service: str
    pid: int
    message: str
    task: str | None = None
    trace_id: str | None = None
    error: str | None = None
    stack: tuple[str, ...] = ()


class Event(Data):
    kind: str
    tenant: str | None = None  # None: it is about the pool
    time: float = Field(default_factory=now)
    detail: dict[str, JsonValue]


class Learning(Data):
    stored: bool  # within the wait, all that earlier results teach was stored
    tokens: int  # spent on dreams, reflections, personas and examinations, ever
    cost: float | None = None  # of those tokens, if the models have prices


class DeadLetter(Data):
    """A message that a service gave up on. Its log at that time names the task."""

    time: float
    service: str
    queue: str
    error: str  # only its class, since its words may quote a task


class ModelAlert(Data):
    """A model that seems to give wrong answers, and that the pool cannot cut off."""

    model: str
    tenant: str  # whose tasks and cases showed it
    kind: AlertKind
    reason: str
    since: float  # when it last did well
    accuracy: float | None = None  # on the graded cases that it was asked again


class Incident(Data):
    """The beginning or the end of a model's outage, or of an alert about it."""

    time: float = Field(default_factory=now)
    kind: Literal["outage", "alert"]
    model: str
    tenant: str | None = None  # an alert's
    ended: bool = False


class WebhookState(Data):
    tenant: str
    cursor: str = "0"  # it has taken the feed of results up to here
    error: str | None = None  # why the last try failed
    waiting_since: float | None = None  # the time of the oldest result that it has yet to take


class PoolStatus(Data):
    backlog: int | None  # unhandled messages; None while the broker cannot say
    capacity: int  # tasks worked on at once
    dormant: bool = False
    frozen: bool = False
    held_feedback: int = 0  # pieces that wait for the thaw
    forgetting: bool = False
    outages: dict[str, str] = Field(default_factory=dict)  # each model that is down, and why
    # What keeps tasks from an answer though every service may be healthy, and what to do.
    problems: dict[ProblemKind, str] = Field(default_factory=dict)
    alerts: tuple[ModelAlert, ...] = ()
    waiting: int = 0  # tasks that wait for a model; the backlog counts them too
    tokens_today: int = 0  # the tenant's, since midnight UTC
    day_tokens: int | None = None  # its limit
    dead_letters: tuple[DeadLetter, ...] = ()  # the latest, newest first
    incidents: tuple[Incident, ...] = ()  # likewise
    webhooks: dict[str, WebhookState] = Field(default_factory=dict)
    restoring: bool = False  # a rollback or an import has yet to reach the roster
    services: tuple[Health, ...]

    @property
    def unhealthy(self) -> list[str]:
        return [service.name for service in self.services if not service.healthy]


class Tally(Data):
    """What some tasks came to."""

    tasks: int
    failed: int
    graded: int
    sampled: int  # of those, how many make a fair sample
    reward: float | None  # the mean over that sample
    tokens: int
    tokens_per_answer: float | None  # failed tasks aside, so that an outage is no saving
    cost_per_answer: float | None = None  # None: the models have no prices


class Period(Data):
    end: float  # when its last task finished
    all: Tally
    niches: dict[str, Tally]
    jobs: dict[str, Tally]  # one that has no name goes by its niche


class Progress(Period):
    """The latest results as a whole, and in periods of equally many tasks."""

    periods: tuple[Period, ...]  # oldest first


class Hop(Data):
    """A message on an edge, without its words."""

    sender: str
    receiver: str
    task: str
