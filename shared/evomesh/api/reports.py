"""What the HTTP API says of one named job over a span of time."""

import re
from datetime import UTC, datetime
from typing import Self

from pydantic import ConfigDict, model_validator

from evomesh.data import Data
from evomesh.task import Usage

UNPROVEN = re.compile(r"The job [a-z ]+ show that its errors are under \S+: [^.]+\.")


class Bound(Data):
    """How a job stands with its `max_error`."""

    max_error: float
    threshold: float | None = None  # the least confidence that is trusted; None: none is
    audits_needed: int | None  # about; None: its surest answers are wrong too often
    withdrawn: bool = False  # it had a threshold, and its errors rose
    skipped: int = 0  # grades that were left out between others, and so count as wrong

    @property
    def summary(self) -> str:
        bound = f"{100 * self.max_error:g}%"
        if self.threshold is not None:
            return f"Errors stay under {bound} from a confidence of {self.threshold:g}."
        state = "can no longer" if self.withdrawn else "cannot yet"
        outlook = "its surest answers are wrong too often"
        if self.audits_needed is not None:
            outlook = f"it needs about {self.audits_needed:,} more audits"
        if self.skipped:
            outlook += f", and {self.skipped:,} skipped grades count as wrong"
        return f"The job {state} show that its errors are under {bound}: {outlook}."


class Period(Data):
    """When tasks were submitted; in UTC unless it names a zone."""

    model_config = ConfigDict(extra="forbid")

    since: datetime | None = None
    until: datetime | None = None

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        ends = [t.replace(tzinfo=t.tzinfo or UTC) for t in (self.since, self.until) if t]
        if ends != sorted(ends):
            raise ValueError("since must come before until")
        return self


class Errors(Data):
    """The share of wrong answers in a fair sample, with its exact 95% interval."""

    share: float
    low: float
    high: float
    wrong: int
    sample: int


class ModelPart(Usage):
    tasks: int  # for which it was called
    graded: int = 0  # of those, how many lie in a fair sample
    accuracy: float | None = None  # of its own answers to these, before it read a teammate's


class JobReport(Data):
    job: str
    first: datetime | None  # the earliest task of the period whose result is still kept
    last: datetime | None
    answers: int
    failed: int
    from_memory: int
    trusted: int  # answers that needed no review before any grade of their own
    trusted_share: float | None
    trusted_errors: Errors | None  # None: no fair sample of them has been graded
    ungraded_audits: int
    tokens: int
    cost: float | None
    models: dict[str, ModelPart]
    bound: Bound | None  # as it stands now; None: the job has no `max_error`
