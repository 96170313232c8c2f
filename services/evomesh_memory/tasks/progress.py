"""Accuracy and tokens over time, from the latest results."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from time import time as now
from typing import NamedTuple

from sqlalchemy import select

from evomesh.api.status import Period, Progress, Tally
from evomesh.messages.memory import ForTenant
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader

LATEST = 10_000
MOST_PERIODS = 30
LEAST_IN_PERIOD = 10  # fewer would show noise


class Outcome(NamedTuple):
    time: float
    niche: str
    failed: bool
    reward: float | None
    tokens: int


def read_progress(db: Reader, whose: ForTenant) -> Progress:
    query = select(cases.c.finished, cases.c.id, cases.c.niche, cases.c.result).where(
        cases.c.tenant == whose.tenant, cases.c.finished.is_not(None)
    )
    outcomes = (
        Outcome(end, niche, result.status == "failed", result.reward, result.tokens.total)
        for end, task_id, niche, result in db.all(query.order_by(cases.c.pk.desc()).limit(LATEST))
        if not (niche == "drill" and task_id.startswith("drill-"))
    )
    return summarise(sorted(outcomes, key=lambda outcome: outcome.time))


def summarise(outcomes: Sequence[Outcome]) -> Progress:
    count = min(MOST_PERIODS, math.ceil(len(outcomes) / LEAST_IN_PERIOD))
    periods = (
        _period(outcomes[len(outcomes) * place // count : len(outcomes) * (place + 1) // count])
        for place in range(count)
    )
    return Progress(**dict(_period(outcomes)), periods=tuple(periods))


def _period(outcomes: Sequence[Outcome]) -> Period:
    niches = defaultdict(list)
    for outcome in outcomes:
        niches[outcome.niche].append(outcome)
    return Period(
        end=outcomes[-1].time if outcomes else now(),
        all=_tally(outcomes),
        niches={name: _tally(group) for name, group in niches.items()},
    )


def _tally(outcomes: Sequence[Outcome]) -> Tally:
    rewards = [outcome.reward for outcome in outcomes if outcome.reward is not None]
    return Tally(
        tasks=len(outcomes),
        failed=sum(outcome.failed for outcome in outcomes),
        graded=len(rewards),
        reward=fmean(rewards) if rewards else None,
        tokens=sum(outcome.tokens for outcome in outcomes),
    )
