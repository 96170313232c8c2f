"""How much a pool takes on, and how long it keeps it. Each class is a section of the settings."""

import time
from typing import Annotated, Literal, Self

from pydantic import Field

from evomesh.config.method import Count, Positive, Section
from evomesh.task import TenantName

DAY_SECONDS = 86_400
Days = Annotated[float, Field(gt=0, le=36_500)]


class TenantLimits(Section):
    queue: Positive | None = None
    day_tokens: Positive | None = None


class Limits(Section):
    """`queue` and `day_tokens` hold for each tenant on its own."""

    queue: Positive = 10_000  # tasks that are accepted and have no result yet
    task_tokens: Positive = 500_000
    day_tokens: Positive = 100_000_000
    tool_calls: Positive = 20  # different calls of the pool's tools, in one task
    tool_seconds: float = Field(default=30, gt=0, le=3600)
    tool_characters: int = Field(default=50_000, gt=0, le=150_000)  # a result is one bus message
    free_megabytes: Count = 200
    outage_hours: float = Field(default=24, ge=0, le=8760)  # how long a task waits for a model
    tenants: dict[TenantName, TenantLimits] = Field(default_factory=dict)

    def of(self, tenant: str) -> Self:
        own = self.tenants.get(tenant)
        return self.model_copy(update=own.model_dump(exclude_none=True)) if own else self


class Retention(Section):
    result_days: Days = 30
    trace_days: Days = 7

    @property
    def result_seconds(self) -> int:
        return max(1, round(self.result_days * DAY_SECONDS))

    @property
    def trace_seconds(self) -> int:
        return max(1, min(round(self.trace_days * DAY_SECONDS), self.result_seconds))


class FeedbackSettings(Section):
    covers: Literal["auto", "all", "mistakes"] = "auto"
    window: Positive = 30
    accept_after_days: Days | None = None


class SnapshotSettings(Section):
    every_hours: float = Field(default=24, ge=0)  # 0: only by command
    keep: Positive = 7  # scheduled ones, and as many from before rollbacks


def today() -> str:
    return time.strftime("%Y-%m-%d", time.gmtime())
