"""Says what is amiss with a job's labels: which are likely wrong, and which are scarce."""

from collections import Counter
from collections.abc import Iterable, Mapping

from pydantic import JsonValue
from sqlalchemy import func, select

from evomesh.answers.compare.fields import FieldPath, field_name
from evomesh.answers.spec.checks import with_values
from evomesh.api.cases import CasePage
from evomesh.kinds.registry import kind_of
from evomesh.messages.requests import CaseQuery
from evomesh.messages.work import TaskSpec
from evomesh_memory.advisor.cases.parts import label_parts, values_of
from evomesh_memory.advisor.cases.suspects import ENOUGH, LEAST_TO_JUDGE, Suspect
from evomesh_memory.database.rows import SPEC, spec_of
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.reports.cases import matching, view_of


def jobs_with_loaded_labels(db: Reader, request: CaseQuery) -> list[TaskSpec]:
    """Gives one case of each job in which a matching case could be a suspect."""
    loaded = matching(db, request).where(grades.c.source == "import")
    jobs = loaded.with_only_columns(func.max(cases.c.pk)).group_by(cases.c.niche, cases.c.job)
    of_size = select(cases.c.job).where(cases.c.tenant == request.tenant).group_by(cases.c.job)
    large = cases.c.job.in_(of_size.having(func.count() >= LEAST_TO_JUDGE).correlate(None))
    specs = map(spec_of, db.among(select(*SPEC), cases.c.pk, db.column(jobs.where(large))))
    return [spec for spec in specs if label_parts(spec.form)]


def list_suspects(db: Reader, request: CaseQuery, suspects: Mapping[str, Suspect]) -> CasePage:
    """Lists the matching cases in doubt, then the suspects. A page's `next` is a place in that."""
    query, start = matching(db, request), request.filter.before or 0
    uids = [
        row.uid for row in db.among(query.with_only_columns(cases.c.uid), cases.c.uid, suspects)
    ]
    doubted = query.with_only_columns(cases.c.uid).where(cases.c.doubt.is_not(None))
    uids = sorted(uids, key=lambda uid: (-suspects[uid].score, uid))
    uids = list(dict.fromkeys([*db.column(doubted.order_by(cases.c.pk)), *uids]))
    end = start + request.filter.limit
    page = uids[start:end]
    rows = sorted(db.among(query, cases.c.uid, page), key=lambda row: page.index(row.uid))
    views = (view_of(row).replace(likelier=_likelier(row, suspects.get(row.uid))) for row in rows)
    return CasePage(cases=tuple(views), total=len(uids), next=end if end < len(uids) else None)


def _likelier(row: Row, suspect: Suspect | None) -> str | None:
    if suspect is None:
        return None
    form, values = spec_of(row).form, {suspect.part: suspect.likelier}
    return with_values(row.label, values, form) if suspect.part else kind_of(form).join(values)


def scarce_choices(db: Reader, jobs: Iterable[TaskSpec]) -> tuple[str, ...]:
    """Names the choices that have too few examples in these tasks' jobs."""
    scarce = []
    for spec in jobs:
        parts = label_parts(spec.form)
        counts = Counter[tuple[FieldPath, JsonValue]]()
        labels = (
            select(cases.c.label, func.count())
            .group_by(cases.c.label)
            .where(
                cases.c.tenant == spec.tenant, cases.c.niche == spec.niche, cases.c.job == spec.job
            )
        )
        for label, count in db.all(labels) if parts else ():
            values = values_of(label, spec.form)
            for path in parts.keys() & values.keys():
                counts.update({(path, one): count for one in parts[path].labels(values[path])})
        scarce += [
            f"{field_name(path)}: {one}" if path else str(one)
            for path, part in parts.items()
            for one in part.choices
            if one is not None and counts[path, one] < ENOUGH
        ]
    return tuple(dict.fromkeys(scarce))
