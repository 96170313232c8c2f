"""Searches all tasks, the newest first."""

import re
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, or_, select, true, tuple_

from evomesh.api.review import FoundTask, TaskFilter, TaskPage
from evomesh.messages.requests import Named, SearchQuery
from evomesh.messages.work import PASSING_REWARD
from evomesh.task import ID_PATTERN
from evomesh.text import clipped
from evomesh_memory.database.rows import is_trusted
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.named_jobs import of_job
from evomesh_memory.reports.cases import holds_words
from evomesh_memory.reports.lessons import is_reader_of

SHOWN_CHARACTERS = 300
FROM_THE_NEWEST = "999999999999.0_0"
_COLUMNS = ("pk", "uid", "current", "submitted", "prompt", "result", "label")
_TASKS = (
    select(*(cases.c[name] for name in _COLUMNS))
    .where(cases.c.result.is_not(None), or_(cases.c.current == true(), cases.c.grade.is_not(None)))
    .order_by(cases.c.submitted.desc(), cases.c.pk.desc())
)


def search_tasks(db: Reader, request: SearchQuery) -> TaskPage:
    """Puts first the task whose id is sought. Finds graded ones even if their ids expired."""
    wanted = request.filter
    query = _TASKS.where(cases.c.tenant == request.tenant, *_conditions(wanted))
    query = query.where(*_in_state(db, wanted.status))
    query = query.where(*of_job(db, request.tenant, wanted.job))
    if wanted.lesson is not None:
        query = query.where(is_reader_of(db, Named(tenant=request.tenant, name=wanted.lesson)))
    exact: list[Row] = []
    if re.fullmatch(ID_PATTERN, sought := wanted.text.strip()):
        is_meant = (cases.c.id == sought) & cases.c.current.is_(true())
        exact += [] if wanted.before else db.all(query.where(is_meant))
        query = query.where(~is_meant)
    rows = db.all(query.limit(wanted.limit + 1))
    page = rows[: wanted.limit - len(exact)]
    following = f"{page[-1].submitted!r}_{page[-1].pk}" if page else FROM_THE_NEWEST
    return TaskPage(
        tasks=tuple(map(_found, [*exact, *page])), next=following if rows[len(page) :] else None
    )


def _in_state(db: Reader, status: str | None) -> list[ColumnElement[bool]]:
    match status:
        case None:
            return []
        case "review":
            return [cases.c.status == "done", cases.c.score.is_(None), ~is_trusted(db)]
        case "corrected":
            source = select(grades.c.source).where(grades.c.seq == cases.c.grade)
            return [cases.c.score < PASSING_REWARD, source.scalar_subquery() == "feedback"]
    return [cases.c.status == status.replace("open", "queued")]


def _conditions(wanted: TaskFilter) -> list[ColumnElement[bool]]:
    conditions = submitted_in(wanted.since, wanted.until)
    if wanted.niche is not None:
        conditions.append(cases.c.niche == wanted.niche)
    if wanted.label is not None:
        conditions.append(or_(cases.c.label == wanted.label, cases.c.choice == wanted.label))
    if wanted.before:
        submitted, key = wanted.before.split("_")
        conditions.append(tuple_(cases.c.submitted, cases.c.pk) < (float(submitted), int(key)))
    return conditions + holds_words(wanted.text, cases.c.prompt, cases.c.id)


def submitted_in(since: datetime | None, until: datetime | None) -> list[ColumnElement[bool]]:
    conditions = [cases.c.submitted >= _seconds(since)] if since else []
    return conditions + ([cases.c.submitted < _seconds(until)] if until else [])


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _found(row: Row) -> FoundTask:
    return FoundTask(
        uid=row.uid,
        expired=not row.current,
        submitted=row.submitted,
        prompt=clipped(row.prompt, SHOWN_CHARACTERS),
        result=row.result,
        label=row.label and clipped(row.label, SHOWN_CHARACTERS),
    )
