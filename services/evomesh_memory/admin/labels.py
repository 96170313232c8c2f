"""Changes one case's label, or a label's name in a whole niche. A rollback undoes either."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, func, select

from evomesh.api.cases import Renamed
from evomesh.errors import Conflict, NotFound, UserError
from evomesh.kinds.registry import kind_of
from evomesh.messages.admin import Receipt
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import FeedbackRequest, Named, RenameRequest
from evomesh.messages.work import TaskSpec
from evomesh.records import Roster
from evomesh_memory.admin.snapshots import take_snapshot
from evomesh_memory.database.documents import Renaming
from evomesh_memory.database.rows import SPEC, spec_of
from evomesh_memory.database.schema import cases, decisions, grades
from evomesh_memory.database.transaction import Reader, Writer
from evomesh_memory.ledger.feedback.reading import read_feedback
from evomesh_memory.ledger.feedback.storing import grade_row, store_feedback
from evomesh_memory.ledger.freezing import is_frozen
from evomesh_memory.ledger.grades.effective import refresh
from evomesh_memory.ledger.named_jobs import list_jobs, read_job, rename_in_jobs
from evomesh_memory.ledger.niches.placing import Placer
from evomesh_memory.ledger.tasks.loading import stated_scores
from evomesh_memory.reports.cases import find_case


def relabel(db: Writer, request: FeedbackRequest) -> Receipt:
    """Gives a case feedback, at any age. A loaded example needs no grader, so it holds at once."""
    case = find_case(db, Named(tenant=request.tenant, name=request.id))
    spec, answer = spec_of(case), case.result and case.result.answer
    checked = read_feedback(request.feedback, spec, answer or case.label, case.grader, case.key)
    if db.value(select(cases.c.teamwork.is_not(None)).where(cases.c.pk == case.pk)):
        store_feedback(db, case, checked, request.given, None, request.given_by)
        return Receipt()
    held = is_frozen(db, case.tenant)
    row = grade_row(case, "feedback", request.given, held=held)
    row |= {"given_by": request.given_by, "feedback": checked}
    row |= {"scores": stated_scores(spec, checked.key), "position": None if held else db.next_seq()}
    db.append(grades, [row])
    refresh(db, [case.pk])
    return Receipt()


def rename_labels(db: Writer, request: RenameRequest, present: Roster) -> Renamed:
    """Renames or merges labels in the one niche that has them."""
    change = request.change
    if change.job:
        job = read_job(db, Named(tenant=request.tenant, name=change.job))
        change = change.replace(niche=change.niche or job.niche_in_use)
    labels = _labels_by_niche(db, request.tenant, {*change.old, change.new})
    old = tuple(label for label in change.old if label != change.new)
    if not old:
        raise UserError("new: it must differ from the old label")
    found = [n for n in labels if labels[n].issuperset(old) and change.niche in (None, n)]
    if not found:
        where = "No niche has" if change.niche is None else f"The niche {change.niche!r} lacks"
        raise NotFound(f"{where} the label {' and '.join(f'{one!r:.80}' for one in old)}.")
    if len(found) > 1:
        raise Conflict(f"Several niches have that label; name one of {', '.join(found[:10])}.")
    [niche] = found
    if change.new in labels[niche] and not change.merge:
        raise Conflict(f"{change.new!r:.80} is a label already; merge the two if they are one.")
    here = (cases.c.tenant == request.tenant, cases.c.niche == niche)
    keys = db.column(select(cases.c.pk).where(*here))
    count = db.value(select(func.count()).where(*here, cases.c.label.in_(old)))
    undo = take_snapshot(db, request.tenant, present, "undo")
    renaming = Renaming(old=old, new=change.new, last_case=max(keys, default=0))
    row = {"tenant": request.tenant, "niche": niche, "kind": renaming.kind, "body": renaming}
    [decision] = db.append(decisions, [row | {"position": db.next_seq()}])
    rename_in_jobs(db, request.tenant, niche, dict.fromkeys(old, change.new), decision)
    refresh(db, keys)
    db.log_change(request.tenant, niche, 1)  # an import's numbers move to the new digest too
    placer = Placer(db)
    for spec in _one_a_job(db, request.tenant, cases.c.niche == niche):
        placer.claim(spec)
    placer.save()
    return Renamed(niche=niche, cases=count, undo=undo)


def _labels_by_niche(db: Reader, tenant: str, wanted: Collection[str]) -> dict[str, set[str]]:
    """Gives each niche's choices, and those of the `wanted` that are short answers in it."""
    labels: dict[str, set[str]] = {}
    for spec in _one_a_job(db, tenant):
        labels.setdefault(spec.niche, set()).update(spec.form.choices)
    for job in list_jobs(db, ForTenant(tenant=tenant)).items:
        if job.niche_in_use:
            labels.setdefault(job.niche_in_use, set()).update(job.choices)
    for label in wanted:
        for spec in _one_a_job(db, tenant, cases.c.label == label):
            if kind_of(spec.form).is_label:
                labels[spec.niche].add(label)
    return labels


def _one_a_job(db: Reader, tenant: str, *only: ColumnElement[bool]) -> list[TaskSpec]:
    graded = (cases.c.tenant == tenant, cases.c.grade.is_not(None), *only)
    newest = select(func.max(cases.c.pk)).where(*graded).group_by(cases.c.niche, cases.c.job)
    return [spec_of(row) for row in db.all(select(*SPEC).where(cases.c.pk.in_(newest)))]
