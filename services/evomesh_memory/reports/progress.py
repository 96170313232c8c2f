"""Accuracy and tokens over time, from the latest results."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from time import time as now
from typing import NamedTuple

from sqlalchemy import select

from evomesh.api.status import Period, Progress, Tally
from evomesh.messages.requests import FiguresQuery
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.drills import IS_DRILL
from evomesh_memory.ledger.grades.fairness import fair_sample
from evomesh_memory.ledger.named_jobs import of_job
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
    cost: float | None = None
    job: str | None = None  # None: it goes by its niche


def read_progress(db: Reader, whose: FiguresQuery) -> Progress:
    names = ("pk", "finished", "niche", "job", "job_name", "status", "tokens", "cost")
    query = select(*(cases.c[name] for name in names), *SAMPLING).where(
        cases.c.tenant == whose.tenant, cases.c.tokens.is_not(None), ~IS_DRILL
    )
    query = query.where(*of_job(db, whose.tenant, whose.job))
    niches = defaultdict(list)
    for row in db.all(query.order_by(cases.c.submitted.desc()).limit(LATEST)):
        niches[row.niche].append(row)
    fair = {row.pk for rows in niches.values() for row in fair_sample(rows)}
    outcomes = (
        EndedTask(
            *(row.finished, niche, row.status == "failed", row.score, row.pk in fair),
            *(row.tokens, row.cost, job),
        )
        for niche, rows in niches.items()
        for row, job in zip(rows, _job_names(rows), strict=True)
    )
    return summarise(sorted(outcomes, key=lambda outcome: outcome.time))


def _job_names(rows: Sequence[Row]) -> list[str | None]:
    """Tells one niche's jobs apart. Some callers open a job with every task, so small ones join."""
    sizes = Counter(row.job for row in rows if row.job_name is None)
    apart = {job for job, size in sizes.items() if size >= LEAST_IN_PERIOD and len(sizes) > 1}
    return [r.job_name or (f"{r.niche} {r.job[:6]}" if r.job in apart else None) for r in rows]


def summarise(outcomes: Sequence[EndedTask]) -> Progress:
    count = min(MOST_PERIODS, math.ceil(len(outcomes) / LEAST_IN_PERIOD))
    periods = (
        _period(outcomes[len(outcomes) * place // count : len(outcomes) * (place + 1) // count])
        for place in range(count)
    )
    return Progress(**dict(_period(outcomes)), periods=tuple(periods))


def _period(outcomes: Sequence[EndedTask]) -> Period:
    def by(name_of: Callable[[EndedTask], str]) -> dict[str, Tally]:
        groups = defaultdict(list)
        for outcome in outcomes:
            groups[name_of(outcome)].append(outcome)
        return {name: _tally(group) for name, group in groups.items()}

    return Period(
        end=outcomes[-1].time if outcomes else now(),
        all=_tally(outcomes),
        niches=by(lambda outcome: outcome.niche),
        jobs=by(lambda outcome: outcome.job or outcome.niche),
    )


def _tally(outcomes: Sequence[EndedTask]) -> Tally:
    rewards = [
        outcome.reward for outcome in outcomes if outcome.reward is not None and outcome.is_fair
    ]
    spent = [outcome.tokens for outcome in outcomes if not outcome.failed]
    costs = [one.cost for one in outcomes if one.cost is not None and not one.failed]
    return Tally(
        tasks=len(outcomes),
        failed=sum(outcome.failed for outcome in outcomes),
        graded=sum(outcome.reward is not None for outcome in outcomes),
        sampled=len(rewards),
        reward=fmean(rewards) if rewards else None,
        tokens=sum(outcome.tokens for outcome in outcomes),
        tokens_per_answer=fmean(spent) if spent else None,
        cost_per_answer=sum(costs) / len(spent) if costs else None,
    )
