"""One named job over a span of time: its volume, its trusted answers' errors, and its cost."""

import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from statistics import fmean

from sqlalchemy import func, select

from evomesh.api.reports import Bound, Errors, JobReport, ModelPart, Period
from evomesh.job import Job
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import Many, ReportQuery
from evomesh.messages.work import PASSING_REWARD
from evomesh.task import Usage
from evomesh_memory.advisor.bound.stored import Promise, read_bound
from evomesh_memory.advisor.bound.threshold import find_bound
from evomesh_memory.database.rows import is_trusted
from evomesh_memory.database.schema import HAS_ENDED, cases, grades
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.grades.fairness import fair_sample
from evomesh_memory.ledger.named_jobs import digests_of, list_jobs, read_job
from evomesh_memory.reports.figures import IS_DONE, SAMPLING, Where, counts
from evomesh_memory.reports.search import submitted_in

CHEAP_SECONDS = 0.2
PATIENCE = 100  # times what it cost beyond that


def read_report(db: Reader, wanted: ReportQuery) -> JobReport:
    return _report(db, wanted.tenant, read_job(db, wanted), wanted.period)


class DailyReports:
    """Every job's last day. It is asked for at each scrape, so a costly one is kept for a while."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Many[JobReport], float]] = {}

    def __call__(self, db: Reader, whose: ForTenant) -> Many[JobReport]:
        reports, expires = self._kept.get(whose.tenant, (None, 0))
        if reports is None or time.monotonic() > expires:
            day, began = Period(since=datetime.now(UTC) - timedelta(days=1)), time.thread_time()
            found = (_report(db, whose.tenant, job, day) for job in list_jobs(db, whose).items)
            reports = Many[JobReport](items=tuple(found))
            cost = max(0, time.thread_time() - began - CHEAP_SECONDS)
            self._kept[whose.tenant] = reports, time.monotonic() + PATIENCE * cost
        return reports


def _report(db: Reader, tenant: str, job: Job, period: Period) -> JobReport:
    own = (cases.c.tenant == tenant, cases.c.job_name == job.name)
    its = (*own, HAS_ENDED, *submitted_in(period.since, period.until))
    is_open_audit = (cases.c.audit.is_not(None), cases.c.score.is_(None))
    [totals] = db.all(
        select(
            func.min(cases.c.submitted).label("first"),
            func.max(cases.c.submitted).label("last"),
            func.count().filter(*is_open_audit).label("ungraded_audits"),
            *counts(db),
        ).where(*its)
    )
    answers = select(cases.c.pk, *SAMPLING, is_trusted(db).label("trusted")).where(*its, IS_DONE)
    sample = fair_sample(db.all(answers.order_by(cases.c.pk)))
    return JobReport(
        **totals._asdict(),
        job=job.name,
        trusted_share=totals.trusted / totals.answers if totals.answers else None,
        trusted_errors=_errors([one for one in sample if one.trusted]),
        models=_models(db, its, sample),
        bound=_bound(db, tenant, job, own),
    )


def _errors(sample: Sequence[Row]) -> Errors | None:
    if not (size := len(sample)):
        return None
    wrong = sum(one.score < PASSING_REWARD for one in sample)
    from evomesh_memory.scientific import binomtest

    low, high = binomtest(wrong, size).proportion_ci()
    return Errors(share=wrong / size, low=low, high=high, wrong=wrong, sample=size)


def _models(db: Reader, its: Where, sample: Sequence[Row]) -> dict[str, ModelPart]:
    used: dict[str, list[Usage]] = defaultdict(list)
    results = select(cases.c.result).where(*its, cases.c.tokens > 0)
    for result in db.connection.scalars(results.execution_options(yield_per=1000)):
        for model, usage in result.usage.items():
            used[model].append(usage)
    marks = _marks(db, sample)
    return {
        model: ModelPart(
            **dict(sum(some, Usage())),
            tasks=len(some),
            graded=len(marks[model]),
            accuracy=fmean(marks[model]) if marks[model] else None,
        )
        for model, some in sorted(used.items())
    }


def _marks(db: Reader, sample: Sequence[Row]) -> dict[str, list[float]]:
    """Gives each model, for each task of the sample, the share of its agents that were right."""
    graded = select(cases.c.teamwork, grades.c.scores).join(grades, grades.c.seq == cases.c.grade)
    marks = defaultdict(list)
    for work, scores in db.among(graded, cases.c.pk, [one.pk for one in sample]):
        right = defaultdict(list)
        for agent, reward in scores.by_member(work).items() if work and scores else ():
            for model in work.attempts[agent].tokens.by_model if agent in work.attempts else ():
                right[model].append(reward >= PASSING_REWARD)
        for model, some in right.items():
            marks[model].append(fmean(some))
    return marks


def _bound(db: Reader, tenant: str, job: Job, own: Where) -> Bound | None:
    """Goes by the latest task that asked the job's present question."""
    if job.max_error is None:
        return None
    asked = select(cases.c.niche, cases.c.job).where(*own, IS_DONE).order_by(cases.c.pk.desc())
    if digests := digests_of(job):
        asked = asked.where(cases.c.job.in_(digests))
    if job.niche_in_use:
        asked = asked.where(cases.c.niche == job.niche_in_use)
    if latest := db.first(asked.limit(1)):
        return read_bound(db, Promise(tenant, latest.niche, latest.job, job.max_error))
    return find_bound([], job.max_error)
