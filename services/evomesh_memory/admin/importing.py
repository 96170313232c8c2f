"""Takes an export in. Its numbers are an opening balance, so its cases are not counted again."""

from collections.abc import Collection, Mapping

from sqlalchemy import false, select

from evomesh.errors import Conflict
from evomesh.exports import Export
from evomesh.messages.learning import CheckedFeedback, OpeningBalance
from evomesh.messages.work import TaskSpec
from evomesh_memory.admin.moving import uids_in
from evomesh_memory.database.rows import case_row, keys_of, trial_columns, vector_columns
from evomesh_memory.database.schema import (
    cases,
    decisions,
    grades,
    holdings,
    lesson_sources,
    lessons,
    shown,
    state,
    tags,
)
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.grades.effective import refresh
from evomesh_memory.ledger.jobs import job_of
from evomesh_memory.ledger.niches.placing import store_centre
from evomesh_memory.ledger.versions.applying import import_jobs


def import_export(db: Writer, tenant: str, export: Export, *, shared: bool = False) -> None:
    """Imports an export. It takes its agents too, unless the pool is `shared` by tenants."""
    for table in (grades, lessons):
        live = select(table.c.seq).where(table.c.tenant == tenant, table.c.void == false())
        if db.first(live.limit(1)):
            raise Conflict(
                "This pool has already learned something; import into an empty home, or "
                "for a new tenant."
            )
    named = uids_in(export)
    for table in (cases, lessons):
        if db.among(select(table.c.uid).where(table.c.tenant != tenant), table.c.uid, named):
            raise Conflict("This export names cases or lessons of another tenant.")
    grade_of = store_export(db, tenant, export)
    doubts = {
        grade_of[one.spec.case]: one.doubt for one in export.cases if one.scores and one.doubt
    }
    import_jobs(db, tenant, export.jobs, doubts)
    if not shared:
        db.run(state.update().values(restoring=export.roster))


def store_export(db: Writer, tenant: str, export: Export) -> dict[str, int]:
    """Appends all that the export holds as new facts, and gives each case's grade by its uid.

    A case that is here gets one more grade.
    """
    for name, centre in export.niches.items():
        store_centre(db, tenant, name, centre)
    for niche, record in export.records.items():
        body, position = OpeningBalance(record=record), db.next_seq()
        row = {"tenant": tenant, "niche": niche, "kind": body.kind, "position": position}
        db.append(decisions, [{**row, "body": body}])
        db.log_change(tenant, niche, position)
    held = [(one.uid, one.holders) for one in export.lessons]
    held += [(one.spec.case, one.holders) for one in export.cases]
    db.append(
        holdings,
        [{"tenant": tenant, "agent": a, "item": uid} for uid, by in held for a in by or ()],
    )
    grade_of = _store_cases(db, tenant, export)
    same = ("uid", "kind", "niche", "text", "authors", "time", "uses", "closed_only")
    rows = [
        {name: getattr(one, name) for name in same}
        | {"tenant": tenant, "grade": grade_of.get(one.case or ""), "for_all": one.holders is None}
        | trial_columns(one.trial)
        | vector_columns(one.vector)
        for one in export.lessons
    ]
    sources = [
        {"lesson": seq, "grade": grade_of[uid]}
        for one, seq in zip(export.lessons, db.append(lessons, rows), strict=True)
        for uid in set(one.other_cases)
    ]
    db.insert(lesson_sources, sources)
    return grade_of


def store_exported_tags(db: Writer, by_case: Mapping[int, Collection[str]]) -> None:
    digests = ((key, *tag.partition(":")) for key in by_case for tag in set(by_case[key]))
    db.insert(
        tags, [{"case": key, "salt": salt, "digest": digest} for key, salt, _, digest in digests]
    )


def with_job(spec: TaskSpec) -> TaskSpec:
    """Fills in the job, which format 1 lacked."""
    return spec if spec.job else spec.replace(job=job_of(spec.instruction, spec.form))


def _store_cases(db: Writer, tenant: str, export: Export) -> dict[str, int]:
    """Stores the cases, and gives each one's new grade, by its uid."""
    uids = [one.spec.case for one in export.cases]
    owners = dict(db.among(select(cases.c.uid, cases.c.tenant), cases.c.uid, uids))
    new = [one for one in export.cases if one.spec.case not in owners]
    rows = [
        case_row(with_job(one.spec).replace(tenant=tenant), one.grader, one.key)
        | {"teamwork": one.teamwork, "uses": one.uses}
        for one in new
    ]
    db.insert(cases, rows)
    keys = keys_of(db, uids)
    store_exported_tags(db, {keys[one.spec.case]: one.tags for one in new})
    db.insert(
        shown, [{"case": keys[one.spec.case], "item": i} for one in new for i in set(one.shown)]
    )
    graded = [one for one in export.cases if one.scores]
    rows = [
        {"tenant": tenant, "case": keys[one.spec.case], "source": one.source, "given": one.given}
        | {"feedback": CheckedFeedback(key=one.key), "scores": one.scores}
        | {"position": db.next_seq(), "in_balance": True, "given_by": one.given_by}
        for one in graded
    ]
    numbers = db.append(grades, rows)
    refresh(db, keys.values())
    return {one.spec.case: seq for one, seq in zip(graded, numbers, strict=True)}
