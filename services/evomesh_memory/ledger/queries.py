"""Reads tasks' results, traces and prompts."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, func, select, true

from evomesh.api.tasks import PromptView, TraceEntry
from evomesh.config.limits import today
from evomesh.errors import NotFound
from evomesh.messages.admin import Ping
from evomesh.messages.requests import Many, Named, PromptQuery, TaskQuery, TaskState, Totals
from evomesh.text import clipped
from evomesh_memory.database.rows import SPEC, spec_of
from evomesh_memory.database.schema import cases, totals, traces
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.named_jobs import of_job

_IS_CURRENT = (cases.c.tenant == bindparam("tenant"), cases.c.current == true())
_COLUMNS = ("pk", "tenant", "id", "digest", "status", "submitted", "spec", "result")
_CURRENT = select(*(cases.c[name] for name in _COLUMNS)).where(
    *_IS_CURRENT, cases.c.id.in_(bindparam("ids", expanding=True))
)
_TOKENS_ON = select(totals.c.tokens).where(
    totals.c.tenant == bindparam("tenant"), totals.c.day == bindparam("day")
)


def current_cases(db: Reader, names: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Row]:
    """Finds the runs that these tenants' ids mean now."""
    return {
        (tenant, row.id): row
        for tenant in {tenant for tenant, _ in names}
        for row in db.all(_CURRENT, tenant=tenant, ids=[i for t, i in names if t == tenant])
    }


def current_case(db: Reader, tenant: str, task_id: str, *columns: Any) -> Row:
    query = _CURRENT.with_only_columns(*columns) if columns else _CURRENT
    if "\0" in task_id or (row := db.first(query, tenant=tenant, ids=[task_id])) is None:
        raise NotFound(
            f"No task has the id {task_id[:128]!r}; a task is kept, and open to feedback, for "
            f"{db.settings.retention.result_days:g} days (retention.result_days)."
        )
    return row


def read_task(db: Reader, task: Named) -> TaskState:
    return _state(current_case(db, task.tenant, task.name))


def list_tasks(db: Reader, wanted: TaskQuery) -> Many[TaskState]:
    """Lists tasks, newest first. A running task is stored as queued."""
    query = select(cases.c.spec, cases.c.result).where(
        *_IS_CURRENT, *of_job(db, wanted.tenant, wanted.job)
    )
    if wanted.status:
        query = query.where(cases.c.status == wanted.status.replace("running", "queued"))
    if wanted.prefix:
        query = query.where(cases.c.id >= wanted.prefix, cases.c.id < f"{wanted.prefix}~")
    age = cases.c.pk if wanted.prefix else cases.c.submitted  # each suits its own index
    rows = db.all(query.order_by(age.desc()).limit(wanted.limit), tenant=wanted.tenant)
    return Many[TaskState](items=tuple(map(_state, rows)))


def read_trace(db: Reader, task: Named) -> Many[TraceEntry]:
    """Gives the task itself, and then whatever has been kept of the work on it."""
    row = current_case(db, task.tenant, task.name, cases.c.pk, cases.c.prompt, cases.c.submitted)
    entries = db.value(select(traces.c.entries).where(traces.c.case == row.pk)) or ()
    asked = TraceEntry(time=row.submitted, kind="task", text=row.prompt)
    return Many[TraceEntry](items=(asked, *sorted(entries, key=lambda entry: entry.time)))


def read_prompts(db: Reader, wanted: PromptQuery) -> Many[PromptView]:
    """Reads what tasks asked. Of cases that share an id, the one that it means now comes last."""
    query = (
        select(*SPEC)
        .where(cases.c.tenant == wanted.tenant)
        .order_by(cases.c.current.is_not(None), cases.c.pk)
    )
    limit = wanted.characters
    views = (
        PromptView(
            id=spec.id,
            prompt=clipped(spec.prompt, limit),
            instruction=spec.instruction and clipped(spec.instruction, limit),
            earlier_turns=tuple(
                t.replace(content=clipped(t.content, limit)) for t in spec.earlier_turns
            ),
            choices=spec.form.choices,
        )
        for spec in map(spec_of, db.among(query, cases.c.id, wanted.ids))
    )
    return Many[PromptView](items=tuple(views))


def read_totals(db: Reader, _: Ping) -> Totals:
    sums = {
        n: int(db.value(select(func.sum(totals.c[n]))) or 0) for n in ("done", "failed", "tokens")
    }
    return Totals(open=db.value(select(func.count()).where(cases.c.status == "queued")), **sums)


def tokens_today(db: Reader, tenant: str) -> int:
    return int(db.value(_TOKENS_ON, tenant=tenant, day=today()) or 0)


def _state(row: Row) -> TaskState:
    return TaskState(tenant=row.spec.tenant, run=row.spec.run, result=row.result)
