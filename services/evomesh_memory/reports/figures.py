"""Each job's figures: accuracy, the share trusted, money, and the labels that are confused."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, func, select

from evomesh.api.review import Accuracy, Confusion, JobFigures
from evomesh.messages.requests import FiguresQuery, Many
from evomesh.messages.work import PASSING_REWARD
from evomesh.savings import Savings, savings
from evomesh.task import Tokens
from evomesh.text import clipped
from evomesh_memory.database.rows import SPEC, is_trusted, spec_of
from evomesh_memory.database.schema import HAS_ENDED, cases
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.drills import IS_DRILL
from evomesh_memory.ledger.grades.fairness import fair_sample
from evomesh_memory.ledger.named_jobs import of_job

MOST_JOBS = 50
LATEST_ANSWERS = 10_000  # among which a job's fair sample is sought
LATEST_CALLERS = 100  # tasks that show what one call costs
MOST_CONFUSIONS = 8
SAMPLING = (cases.c.score, cases.c.confidence, cases.c.place, cases.c.audit, cases.c.counts)
IS_DONE = cases.c.status == "done"
Where = Sequence[ColumnElement[bool]]


def counts(db: Reader) -> tuple[ColumnElement[Any], ...]:
    """Gives the columns that sum up some ended tasks."""
    count = func.count()
    return (
        count.filter(IS_DONE).label("answers"),
        count.filter(~IS_DONE).label("failed"),
        count.filter(is_trusted(db)).label("trusted"),
        count.filter(IS_DONE, cases.c.tokens == 0).label("from_memory"),
        func.coalesce(func.sum(cases.c.tokens), 0).label("tokens"),
        func.sum(cases.c.cost).label("cost"),
    )


def read_jobs(db: Reader, whose: FiguresQuery) -> Many[JobFigures]:
    """Gives the busiest first."""
    own, count = (cases.c.tenant == whose.tenant, HAS_ENDED), func.count()
    totals = select(
        *(cases.c.niche, cases.c.job, func.max(cases.c.pk).label("newest")),
        *counts(db),
    ).where(*own, ~IS_DRILL, *of_job(db, whose.tenant, whose.job))
    busiest = totals.group_by(cases.c.niche, cases.c.job).order_by(count.desc()).limit(MOST_JOBS)
    figures = (
        _figures(db, job, (*own, cases.c.niche == job.niche, cases.c.job == job.job))
        for job in db.all(busiest)
    )
    return Many[JobFigures](items=tuple(figures))


def _figures(db: Reader, job: Row, its: Where) -> JobFigures:
    [newest] = map(spec_of, db.all(select(*SPEC).where(cases.c.pk == job.newest)))
    return JobFigures(
        **{name: getattr(job, name) for name in ("niche", "job", "answers", "failed", "trusted")},
        name=newest.job_name,
        version=newest.job_version,
        instruction=newest.instruction and clipped(newest.instruction, 300),
        from_memory=job.from_memory,
        accuracy=_accuracy(db, its),
        tokens=job.tokens,
        cost=job.cost,
        saved=_savings(db, job, its),
        confusions=_confusions(db, its),
    )


def _accuracy(db: Reader, its: Where) -> Accuracy | None:
    from evomesh_memory.scientific import binomtest

    latest = select(*SAMPLING).where(*its, IS_DONE).order_by(cases.c.pk.desc())
    if not (sample := fair_sample(db.all(latest.limit(LATEST_ANSWERS)))):
        return None
    right = sum(one.score >= PASSING_REWARD for one in sample)
    low, high = binomtest(right, len(sample)).proportion_ci(method="wilson")
    return Accuracy(share=right / len(sample), low=low, high=high, sample=len(sample))


def _savings(db: Reader, job: Row, its: Where) -> Savings | None:
    """Takes the size of a call from the job's latest tasks that made any."""
    latest = select(cases.c.result).where(*its, cases.c.tokens > 0).order_by(cases.c.pk.desc())
    results = db.column(latest.limit(LATEST_CALLERS))
    sample = sum((one.spent for one in results), Tokens())
    rest = job.tokens - sample.total, (job.cost or 0) - (sample.cost or 0)
    return savings(sample, job.answers, *rest)


def _confusions(db: Reader, its: Where) -> tuple[Confusion, ...]:
    pair = (cases.c.label, cases.c.choice)
    query = select(*pair, func.count()).where(
        *its, cases.c.score < PASSING_REWARD, cases.c.label != cases.c.choice
    )
    commonest = query.group_by(*pair).order_by(func.count().desc(), *pair).limit(MOST_CONFUSIONS)
    return tuple(Confusion(label=a, answer=b, count=n) for a, b, n in db.all(commonest))
