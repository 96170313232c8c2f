"""Decides whether a task waits for a model that is down, and for how long."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from evomesh.messages.work import Accepted, Finished

LONGEST_PAUSE_SECONDS = 300


@dataclass(frozen=True)
class Wait:
    task: Accepted  # as it will be queued again
    reason: str
    until: float
    ends_on_recovery: bool  # every model is down, so the first to come back ends the wait


def all_down(models: Collection[str], down: Collection[str]) -> bool:
    return bool(models) and all(model in down for model in models)


def wait_for_model(
    task: Accepted, models: Collection[str], down: Mapping[str, str], seconds: float, now: float
) -> Wait | Finished | None:
    """Plans a task's wait. None if one of `models` is left to try, or no failure will pass."""
    if task.spec.drill or not (task.spec.waits_for_model and seconds):
        return None
    passing = {model: task.outages[model] for model in task.may_recover} | dict(down)
    if not (all_down(models, {*task.outages, *down}) and passing.keys() & set(models)):
        return None
    reason = " ".join(passing[model] for model in sorted(passing.keys() & set(models)))
    since = task.waiting_since or now
    if now >= since + seconds:
        waited = f"The task waited {seconds / 3600:g} hours for a model (limits.outage_hours)."
        return task.failed("endpoint", f"{waited} {reason}")
    again = task.replace(
        attempt=task.attempt + 1,
        outages={},
        may_recover=(),
        hung=(),
        waiting_since=since,
        waits=task.waits + 1,
    )
    reason = f"Waiting for a model. {reason}"
    if all_down(models, down):
        return Wait(again, reason, since + seconds, ends_on_recovery=True)
    # A model answers others but not this task, so only trying it again can tell.
    pause = min(2**task.waits, LONGEST_PAUSE_SECONDS)
    return Wait(again, reason, min(now + pause, since + seconds), ends_on_recovery=False)
