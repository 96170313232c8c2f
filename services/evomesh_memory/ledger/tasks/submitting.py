"""Stores new tasks. The same task under the same id is stored once."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue
from sqlalchemy import bindparam, func, select

from evomesh.answers.spec.key import AnswerKey
from evomesh.errors import Conflict, UserError
from evomesh.grading.expectation import answer_form, answer_key
from evomesh.job import Job
from evomesh.messages.admin import Erasure
from evomesh.messages.requests import Named, Submission
from evomesh.messages.work import TaskSpec
from evomesh.records import qualified_id
from evomesh.task import Result, Task
from evomesh.text import sha256_hex
from evomesh_memory.database.rows import (
    ERASURE,
    case_row,
    keys_of,
    new_uid,
    spec_of,
    store_tags,
    vector_of,
)
from evomesh_memory.database.schema import cases, tags
from evomesh_memory.database.transaction import Row, Writer
from evomesh_memory.ledger.drills import DRILL_NICHE
from evomesh_memory.ledger.feedback.storing import grade_again
from evomesh_memory.ledger.jobs import job_of
from evomesh_memory.ledger.named_jobs import digests_of, find_job, in_job, takes
from evomesh_memory.ledger.niches.placing import Placer
from evomesh_memory.ledger.queries import current_case, current_cases
from evomesh_memory.ledger.tasks.admission import Load, admit

_AS_GIVEN = Task.model_fields.keys() & TaskSpec.model_fields.keys() - {
    "id",
    "job",
    "niche",
    "tenant",
}
_OPEN = select(func.count()).where(
    cases.c.status == "queued", cases.c.tenant == bindparam("tenant")
)


@dataclass(frozen=True)
class NewTask:
    submission: Submission
    spec: TaskSpec  # its niche is empty until it is placed, unless it named one
    key: AnswerKey | None
    digest: str


@dataclass(frozen=True)
class Stored:
    result: Result
    spec: TaskSpec | None = None  # set if it is to be run


def prepare(submission: Submission, job: Job | None = None) -> NewTask:
    """Reads a task, and the job that it names. It is the same task under any of its versions."""
    digest = digest_of(submission.task)
    if job:
        submission = submission.replace(task=job.spelt_out(submission.task))
    task, key = submission.task, answer_key(submission.task)
    spec = spec_for(task, submission.tenant, submission.id, job).replace(
        has_key=key is not None,
        unhurried=submission.unhurried,
        waits_for_model=submission.waits_for_model,
        drill=submission.drill,
    )
    return NewTask(submission, spec.replace(niche=DRILL_NICHE) if spec.drill else spec, key, digest)


def spec_for(task: Task, tenant: str, task_id: str, job: Job | None = None) -> TaskSpec:
    form, now = answer_form(task), time.time()
    spec = TaskSpec(
        **{name: getattr(task, name) for name in _AS_GIVEN},
        id=task_id,
        case=new_uid(),
        tenant=tenant,
        job=job_of(task.instruction, form),
        run=int(1000 * now),
        submitted=now,
        niche=task.niche or "",
        form=form,
        has_context=task.has_context,
    )
    return in_job(spec, job) if job else spec


def digest_of(task: Task) -> str:
    content = task.model_dump(mode="json", exclude={"id", "metadata"}, exclude_defaults=True)
    return sha256_hex(json.dumps(content, sort_keys=True))


def store_tasks(
    db: Writer, new: Sequence[NewTask], tokens_today: Mapping[str, int]
) -> list[Stored | UserError]:
    db.is_routine = True
    known = current_cases(db, [(one.spec.tenant, one.spec.id) for one in new])
    loads = {
        tenant: Load(db.value(_OPEN, tenant=tenant), tokens_today.get(tenant, 0))
        for tenant in {one.spec.tenant for one in new}
    }
    placer = Placer(db)
    erasure = db.value(ERASURE) or Erasure()
    fresh: dict[tuple[str, str], tuple[NewTask, TaskSpec, Result]] = {}

    def take(task: NewTask) -> Stored:
        name = (task.spec.tenant, task.spec.id)
        if qualified_id(*name) in erasure.tasks:
            raise Conflict(f"id: {name[1]} is being forgotten, and is free again once that is done")
        if name in fresh:
            first, _, queued = fresh[name]
            _require_same(task, first.digest)
            return Stored(queued)
        if earlier := known.get(name):
            _require_same(task, earlier.digest)
            if not _needs_a_run(db, task, earlier):
                return Stored(earlier.result)
        admit(task.spec, loads[task.spec.tenant], db.settings)
        spec = placer.place(_succeeding(db, task.spec, earlier))
        queued = _queued(spec, task.submission.task.metadata)
        fresh[name] = task, spec, queued
        return Stored(queued, spec)

    outcomes: list[Stored | UserError] = []
    for task in new:
        try:
            outcomes.append(take(task))
        except UserError as refusal:
            outcomes.append(refusal)
    placer.save()
    rows = [
        _open_row(spec, task.submission.task.grader, task.key, task.digest, queued)
        for task, spec, queued in fresh.values()
    ]
    db.insert(cases, rows)
    store_tags(db, {spec.case: task.submission.task.tags for task, spec, _ in fresh.values()})
    return outcomes


def retry_task(db: Writer, task: Named, tokens_today: int) -> Stored:
    failed = current_case(db, task.tenant, task.name, cases)
    if failed.status != "failed":
        raise Conflict(f"Task {failed.id} is {failed.status}; only a failed one is retried.")
    if failed.spec.has_context:
        raise Conflict(f"Task {failed.id} had context, which is not kept; send it again.")
    spec = _under_latest_terms(db, spec_of(failed)).replace(
        case=new_uid(), submitted=time.time(), waits_for_model=True, vector=vector_of(failed)
    )
    admit(spec, Load(db.value(_OPEN, tenant=task.tenant), tokens_today), db.settings)
    spec = _succeeding(db, spec, failed)
    queued = _queued(spec, failed.result.metadata)
    db.insert(cases, [_open_row(spec, failed.grader, failed.key, failed.digest, queued)])
    key = keys_of(db, [spec.case])[spec.case]
    old_tags = db.all(select(tags).where(tags.c.case == failed.pk))
    db.insert(tags, [{"case": key, "salt": t.salt, "digest": t.digest} for t in old_tags])
    return Stored(queued, spec)


def _under_latest_terms(db: Writer, spec: TaskSpec) -> TaskSpec:
    """A task keeps its question, but is trusted only as its job now allows."""
    if not (spec.job_name and (job := find_job(db, spec.tenant, spec.job_name))):
        return spec
    if spec.job in digests_of(job) and takes(job, spec.niche):
        return in_job(spec, job)
    return spec.replace(max_error=job.max_error, check=spec.check or job.check)


def _require_same(task: NewTask, digest: str) -> None:
    if task.digest != digest:
        raise Conflict(f"id: {task.spec.id} already belongs to a different task")


def _needs_a_run(db: Writer, task: NewTask, earlier: Row) -> bool:
    """Tells whether to run it again: if it failed, and not after this very message was sent."""
    if earlier.status == "done" and earlier.result.error:
        grade_again(db, earlier)
    return bool(earlier.status == "failed" and earlier.submitted < task.submission.sent)


def _succeeding(db: Writer, spec: TaskSpec, earlier: Row | None) -> TaskSpec:
    """Takes the id from an earlier run, which stays as evidence."""
    if earlier is None:
        return spec
    db.update(cases, {earlier.pk: {"current": None}})
    return spec.replace(run=max(int(1000 * spec.submitted), earlier.spec.run + 1))


def _queued(spec: TaskSpec, metadata: JsonValue) -> Result:
    """Only the result holds the metadata, so no message that leads to a model has it."""
    return spec.signed(Result(id=spec.id, status="queued", niche=spec.niche, metadata=metadata))


def _open_row(
    spec: TaskSpec, grader: str | None, key: AnswerKey | None, digest: str, queued: Result
) -> dict[str, object]:
    opened = {"current": True, "status": "queued", "unsent": True, "digest": digest}
    return case_row(spec, grader, key) | opened | {"result": queued}
