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
from evomesh_memory.ledger.drills import IS_DRILL
from evomesh_memory.ledger.grades.fairness import fair_sample
from evomesh_memory.reports.figures import SAMPLING

LATEST = 10_000
MOST_PERIODS = 30
LEAST_IN_PERIOD = 10  # fewer would show noise


class EndedTask(NamedTuple):
    time: float
    niche: str
    failed: bool
    reward: float | None
    is_fair: bool
    tokens: int


def read_progress(db: Reader, whose: ForTenant) -> Progress:
    columns = (cases.c[name] for name in ("pk", "finished", "niche", "status", "tokens"))
    query = select(*columns, *SAMPLING).where(
        cases.c.tenant == whose.tenant, cases.c.tokens.is_not(None), ~IS_DRILL
    )
    niches = defaultdict(list)
    for row in db.all(query.order_by(cases.c.submitted.desc()).limit(LATEST)):
        niches[row.niche].append(row)
    fair = {row.pk for rows in niches.values() for row in fair_sample(rows)}
    outcomes = (
        EndedTask(
            row.finished, niche, row.status == "failed", row.score, row.pk in fair, row.tokens
        )
        for niche, rows in niches.items()
        for row in rows
    )
    return summarise(sorted(outcomes, key=lambda outcome: outcome.time))


def summarise(outcomes: Sequence[EndedTask]) -> Progress:
    count = min(MOST_PERIODS, math.ceil(len(outcomes) / LEAST_IN_PERIOD))
    periods = (
        _period(outcomes[len(outcomes) * place // count : len(outcomes) * (place + 1) // count])
        for place in range(count)
    )
    return Progress(**dict(_period(outcomes)), periods=tuple(periods))


def _period(outcomes: Sequence[EndedTask]) -> Period:
    niches = defaultdict(list)
    for outcome in outcomes:
        niches[outcome.niche].append(outcome)
    return Period(
        end=outcomes[-1].time if outcomes else now(),
        all=_tally(outcomes),
        niches={name: _tally(group) for name, group in niches.items()},
    )


def _tally(outcomes: Sequence[EndedTask]) -> Tally:
    rewards = [
        outcome.reward for outcome in outcomes if outcome.reward is not None and outcome.is_fair
    ]
    spent = [outcome.tokens for outcome in outcomes if not outcome.failed]
    return Tally(
        tasks=len(outcomes),
        failed=sum(outcome.failed for outcome in outcomes),
        graded=sum(outcome.reward is not None for outcome in outcomes),
        sampled=len(rewards),
        reward=fmean(rewards) if rewards else None,
        tokens=sum(outcome.tokens for outcome in outcomes),
        tokens_per_answer=fmean(spent) if spent else None,
    )
