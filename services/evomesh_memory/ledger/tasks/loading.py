"""Stores labelled examples as graded cases, with no model call."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, false, func, select

from evomesh.answers.spec.key import AnswerKey
from evomesh.api.cases import EXPORT_COLUMN, Loaded
from evomesh.errors import Conflict, UserError
from evomesh.grading.examples import example_key, stated_answer
from evomesh.job import Job, JobVersion
from evomesh.kinds.registry import kind_of
from evomesh.messages.learning import CheckedFeedback, Question
from evomesh.messages.work import Scores, TaskSpec
from evomesh.task import Task
from evomesh.text import sha256_hex
from evomesh.validation import check_task
from evomesh_memory.database.rows import SPEC, case_row, keys_of, spec_of, store_tags
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.feedback.storing import store_feedback
from evomesh_memory.ledger.freezing import is_frozen
from evomesh_memory.ledger.grades.effective import refresh
from evomesh_memory.ledger.named_jobs import (
    definition_of,
    digests_of,
    find_job,
    jobs_with_digest,
    takes,
    versions_of,
)
from evomesh_memory.ledger.niches.placing import Placer
from evomesh_memory.ledger.tasks.admission import check_disk
from evomesh_memory.ledger.tasks.submitting import digest_of, spec_for
from evomesh_memory.ledger.versions.likeness import is_alike

_STORED = select(
    *(*SPEC, *(cases.c[name] for name in ("pk", "uid", "tenant", "label", "grade", "grader"))),
    *(cases.c.renamed, cases.c.teamwork.is_not(None).label("answered")),
)
_UNNAMED = _STORED.where(cases.c.job_name.is_(None), cases.c.grade.is_not(None))
MANY = 10


@dataclass(frozen=True)
class NewExample:
    task: Task
    spec: TaskSpec
    key: AnswerKey
    scores: Scores

    @property
    def exported_uid(self) -> str | None:
        """Gives the uid of the case that it was exported from."""
        metadata = self.task.metadata
        return str(metadata.get(EXPORT_COLUMN, "")) if isinstance(metadata, dict) else None


def read_examples(
    tenant: str, tasks: Sequence[Task], jobs: Mapping[str, Job] | None = None
) -> list[NewExample]:
    examples = []
    for place, task in enumerate(tasks):
        try:
            examples.append(_example(tenant, task, (jobs or {}).get(task.job or "")))
        except UserError as error:
            raise type(error)(f"cases.{place}: {error}") from error
    return examples


def stated_scores(spec: TaskSpec, key: AnswerKey | None) -> Scores:
    """Gives the scores of a right answer that the user has stated."""
    label = stated_answer(key, spec.form)
    return Scores(reward=1, correction=label, worked=kind_of(spec.form).is_worked)


def known_uids(db: Reader, examples: Sequence[NewExample]) -> dict[str, Row]:
    """Maps the uid of each example that is there already to its case."""
    known = _stored(db, examples)
    return known | _reworded(db, examples, known)


def _stored(db: Reader, examples: Sequence[NewExample]) -> dict[str, Row]:
    """Finds the cases that have these examples' question already.

    That is the same row loaded before, or a graded case with the example's id and question, as
    each row of an export has. In a named job, any of its versions may have asked that question.
    """
    own = _STORED.where(cases.c.tenant == examples[0].spec.tenant)
    ids = {one.task.id for one in examples if one.task.id}
    named_job = cache(partial(_named_job, db, examples[0].spec.tenant))
    jobs = [named_job(one.spec.job_name, one.spec.job, one.spec.niche) for one in examples]
    aliases = [_aliases(one, job) for one, job in zip(examples, jobs, strict=True)]
    uids = {uid for some in aliases for uid in some}
    by_uid = {row.uid: row for row in db.among(own, cases.c.uid, ids | uids)}
    named = db.among(own.where(cases.c.grade.is_not(None)).order_by(cases.c.pk), cases.c.id, ids)
    by_id = defaultdict(list)
    for name, row in (*((row.spec.id, row) for row in named), *by_uid.items()):
        by_id[name, _asks(spec_of(row))].append(row)
    known = {}
    for one, job, its_uids in zip(examples, jobs, aliases, strict=True):
        spec = one.spec
        alike = [*by_id[spec.id, _asks(spec)], *filter(None, map(by_uid.get, its_uids))]
        found = (row for row in reversed(alike) if _is_in_job(row, spec, job))
        if same := by_uid.get(spec.case) or next(found, None):
            known[spec.case] = same
    return known


def _reworded(
    db: Reader, examples: Sequence[NewExample], known: Mapping[str, Row]
) -> dict[str, Row]:
    """Finds the cases of unnamed jobs whose exported rows now ask nearly the same question."""
    absent = (
        e for e in examples if e.spec.case not in known or known[e.spec.case].job != e.spec.job
    )
    exported = {uid: one for one in absent if (uid := one.exported_uid)}
    found, verdicts = {}, dict[tuple[str, str], bool]()
    for row in db.among(_UNNAMED, cases.c.uid, exported):
        old, new = spec_of(row), exported[row.uid].spec
        is_same = (old.tenant, _asks(old)) == (new.tenant, _asks(new))
        # An export from before a renaming must not take the cases back to their old labels.
        is_outdated = row.renamed and new.job == row.spec.job
        if not is_same or is_outdated or new.job_name or new.niche not in ("", old.niche):
            continue
        if (pair := (old.job, new.job)) not in verdicts:
            verdicts[pair] = (
                old.job != new.job
                and kind_of(old.form).name == kind_of(new.form).name
                and not jobs_with_digest(db, new.tenant, new.job)
                and is_alike(definition_of(old, None), definition_of(new, None))
            )
        if verdicts[pair]:
            found[new.case] = row
    return found


class _NamedJob(NamedTuple):
    latest: Job
    digests: set[str]
    versions: list[JobVersion]


def _named_job(db: Reader, tenant: str, name: str | None, job: str, niche: str) -> _NamedJob | None:
    """Finds the job that an example names, or that it spells out in one of its versions."""
    spelt = (j.name for j in jobs_with_digest(db, tenant, job) if takes(j, niche))
    if latest := find_job(db, tenant, name or next(spelt, "")):
        return _NamedJob(latest, digests_of(latest), versions_of(db, tenant, latest.name))
    return None


def _aliases(example: NewExample, job: _NamedJob | None) -> set[str]:
    """Gives the uids that it may have got: under each version, with its job's niche or without."""
    if job is None or example.task.id:  # its id finds it
        return {example.spec.case}
    tasks = (one.definition.spelt_out(example.task) for one in job.versions)
    niches = {None, example.task.niche, job.latest.niche_in_use}
    return {_uid(example.spec.tenant, t.replace(niche=n)) for t in tasks for n in niches} | {
        example.spec.case
    }


def _is_in_job(row: Row, spec: TaskSpec, job: _NamedJob | None) -> bool:
    if row.job == spec.job:
        return spec.job_name in (None, row.job_name)  # two jobs may ask the same
    return bool(job and row.job_name == job.latest.name and row.job in job.digests)


def main_jobs(
    db: Reader, examples: Sequence[NewExample], batch: str | None, many: int = MANY
) -> list[TaskSpec]:
    """Gives one stored example of each job that has many among these and the rest of the batch."""
    is_new: ColumnElement[bool] = cases.c.uid.in_([one.spec.case for one in examples])
    if batch:
        is_new |= cases.c.pk.in_(select(grades.c.case).where(grades.c.batch == batch))
    firsts = (
        select(func.min(cases.c.pk))
        .where(cases.c.tenant == examples[0].spec.tenant, is_new)
        .group_by(cases.c.niche, cases.c.job)
        .having(func.count() >= many)
    )
    return [spec_of(row) for row in db.among(select(*SPEC), cases.c.pk, db.column(firsts))]


def store_examples(
    db: Writer, examples: Sequence[NewExample], batch: str | None, given_by: str | None = None
) -> Loaded:
    """Stores new examples, and gives a known one a grade only if its label has been changed."""
    tenant = examples[0].spec.tenant
    if is_frozen(db, tenant):
        raise Conflict("The pool is frozen, so it learns nothing; run `evomesh thaw` first.")
    check_disk(db.settings)
    known, placer = _stored(db, examples), Placer(db)
    moving = _reworded(db, examples, known)
    known |= moving
    new = {one.spec.case: one for one in examples if one.spec.case not in known}
    db.insert(cases, [case_row(placer.place(e.spec), e.task.grader, None) for e in new.values()])
    for one in examples:
        if one.spec.case in moving:
            placer.claim(one.spec.replace(niche=moving[one.spec.case].spec.niche))
    placer.save()
    store_tags(db, {uid: one.task.tags for uid, one in new.items()})
    keys = keys_of(db, new.keys()) | {uid: row.pk for uid, row in known.items()}
    loaded = select(grades.c.case, grades.c.feedback).where(
        grades.c.source == "import", grades.c.void == false()
    )
    # A file that is loaded again must not undo the relabelling that was done since.
    earlier = db.among(loaded.order_by(grades.c.seq), grades.c.case, [keys[u] for u in known])
    last_loaded = {row.case: row.feedback.replace(question=None) for row in earlier}
    rows: list[dict[str, Any]] = []
    now, stored = time.time(), 0
    for uid, example in {one.spec.case: one for one in examples}.items():
        case, stated = known.get(uid), CheckedFeedback(key=example.key)
        if uid in moving:
            question = Question(instruction=example.spec.instruction, form=example.spec.form)
            stated = stated.replace(question=question)
        elif case and (
            case.label == example.scores.correction or last_loaded.get(case.pk) == stated
        ):
            continue
        stored += 1
        if case and case.answered:  # the pool's answer must be graded again
            store_feedback(db, case, stated, now, batch, given_by)
            continue
        row = {
            "tenant": tenant,
            "case": keys[uid],
            "source": "import",
            "batch": batch,
            "given": now,
            "given_by": given_by,
        }
        rows.append(row | {"feedback": stated, "scores": example.scores, "position": db.next_seq()})
    db.append(grades, rows)
    refresh(db, {row["case"] for row in rows})
    return Loaded(stored=stored, known=len(examples) - stored)


def _asks(spec: TaskSpec) -> tuple[object, ...]:
    """Returns what a task asks, whatever a spreadsheet has done to its spacing."""
    return (spec.user, spec.earlier_turns, *spec.prompt.split())


def _example(tenant: str, task: Task, job: Job | None) -> NewExample:
    check_task(task)
    if job:
        task = job.spelt_out(task)
        task = task.replace(niche=task.niche or job.niche_in_use)
    key, uid = example_key(task), _uid(tenant, task)
    spec = spec_for(task, tenant, task.id or uid, job).replace(case=uid)
    return NewExample(task, spec, key, stated_scores(spec, key))


def _uid(tenant: str, task: Task) -> str:
    # With an id of its own, a row whose reference has been mended is still the same case.
    same = digest_of(task.replace(reference=None) if task.id else task)
    return sha256_hex(f"{tenant} {task.id} {same}")[:16]
