"""Which lessons stand, and who holds them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Column, Select, bindparam, exists, false, func, or_, select

from evomesh.embeddings.vectors import from_bytes, unpack
from evomesh.messages.work import TaskSpec
from evomesh.records import Vector
from evomesh_memory.database.schema import cases, grades, holdings, lesson_sources, lessons
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.named_jobs import kindred_jobs
from evomesh_memory.ledger.privacy import Audience

_OTHER_GRADE, _OTHER_CASE = grades.alias(), cases.alias()
_LOST_A_SOURCE = exists().where(
    lesson_sources.c.lesson == lessons.c.seq,
    _OTHER_GRADE.c.seq == lesson_sources.c.grade,
    _OTHER_CASE.c.pk == _OTHER_GRADE.c.case,
    _OTHER_CASE.c.grade.is_distinct_from(lesson_sources.c.grade) | _OTHER_CASE.c.doubt.is_not(None),
)
# A lesson that came from grades stands only while each of them holds for its case.
LIVE = (
    select(*(lessons.c[name] for name in ("seq", "uid", "kind", "niche", "text", "for_all")))
    .outerjoin_from(lessons, grades, lessons.c.grade == grades.c.seq)
    .outerjoin(cases, grades.c.case == cases.c.pk)
    .where(
        lessons.c.void == false(),
        lessons.c.retracted == false(),
        or_(lessons.c.grade.is_(None), lessons.c.grade == cases.c.grade),
        cases.c.doubt.is_(None),
        ~_LOST_A_SOURCE,
    )
)
WRITTEN = LIVE.where(lessons.c.kind != "reflection").add_columns(lessons.c.authors, lessons.c.trial)
IS_WORDS = lessons.c.kind.not_in(("program", "method"))
# All that an agent may be shown.
ADVICE = WRITTEN.where(lessons.c.withheld.is_(None), IS_WORDS)
# One that has no vector of its own is found by its case's.
WITH_VECTORS = ADVICE.add_columns(
    func.coalesce(lessons.c.embedder, cases.c.embedder).label("embedder"),
    func.coalesce(lessons.c.vector, cases.c.vector).label("vector"),
    *(cases.c.label, cases.c.user, cases.c.uid.label("case"), lessons.c.closed_only),
    cases.c.job,
)
_FOR_NICHE = WITH_VECTORS.where(
    lessons.c.tenant == bindparam("tenant"),
    or_(lessons.c.niche == bindparam("niche"), lessons.c.niche.is_(None)),
).order_by(lessons.c.seq)
_OWNED = WRITTEN.add_columns(cases.c.user, lessons.c.closed_only).order_by(lessons.c.seq)
_OF_KIND = _OWNED.where(
    lessons.c.tenant == bindparam("tenant"),
    lessons.c.niche == bindparam("niche"),
    lessons.c.kind == bindparam("kind"),
    cases.c.job == bindparam("job"),
)
_OTHER_JOBS = LIVE.with_only_columns(cases.c.job, cases.c.spec).where(
    lessons.c.tenant == bindparam("tenant"),
    lessons.c.niche == bindparam("niche"),
    lessons.c.kind == "program",
    lessons.c.withheld.is_(None),
    cases.c.job != bindparam("job"),
)
_MADE_FROM = (
    select(lessons.c.uid).where(lessons.c.grade == cases.c.grade),
    select(lessons.c.uid).where(
        lessons.c.seq == lesson_sources.c.lesson, lesson_sources.c.grade == cases.c.grade
    ),
)
_HOLDERS = select(holdings.c.item, holdings.c.agent).where(holdings.c.void == false())


def item_id(kind: str, uid: str) -> str:
    """Gives the id that users see for a lesson or a case, whose initial tells the kind."""
    return kind[0] + uid


def uid_of(item: str) -> str:
    return item[1:]


def advice_for(db: Reader, tenant: str, niche: str | None, audience: Audience) -> list[Row]:
    """Gives the niche's lessons and those that hold everywhere, oldest first.

    Each edit of a job's playbook is a row, and the latest that stands is the playbook.
    """
    rows = list(filter(audience.may_read, db.all(_FOR_NICHE, tenant=tenant, niche=niche)))
    playbooks = {row.job: row for row in rows if row.kind == "playbook"}
    return [row for row in rows if row.kind != "playbook" or playbooks[row.job] is row]


def of_job(spec: TaskSpec) -> Select[Any]:
    """Selects the lessons that came from the cases of this task's job, oldest first."""
    here = (lessons.c.tenant == spec.tenant, lessons.c.niche == spec.niche)
    return _OWNED.where(*here, cases.c.job == spec.job)


def programs_of(db: Reader, spec: TaskSpec, *, rejected: bool = False) -> list[Row]:
    rows = db.all(_OF_KIND, kind="program", tenant=spec.tenant, niche=spec.niche, job=spec.job)
    return [row for row in rows if rejected or row.trial.passed]


def playbook_for(rows: Iterable[Row], spec: TaskSpec) -> list[Row]:
    """Picks the job's playbook, or else that of the same question with other references."""
    found = sorted((r for r in rows if r.kind == "playbook"), key=lambda r: r.job == spec.job)
    kindred = kindred_jobs(spec) if found and found[-1].job != spec.job else {spec.job}
    return [row for row in found if row.job in kindred][-1:]


def as_programmed(db: Reader, spec: TaskSpec) -> TaskSpec | None:
    """Puts the task in the form of the examples that its question has programs for.

    An example's reference sets its form, and a live task has none.
    """
    rows = db.all(_OTHER_JOBS, tenant=spec.tenant, niche=spec.niche, job=spec.job)
    kindred = kindred_jobs(spec) if rows else ()
    found = (spec.replace(job=r.job, form=r.spec.form) for r in rows if r.job in kindred)
    return next(found, None)


def methods_of(db: Reader, spec: TaskSpec) -> dict[str, str]:
    """Gives the method that tuning last chose for each model. Its text is "model: method"."""
    rows = db.all(_OF_KIND, kind="method", tenant=spec.tenant, niche=spec.niche, job=spec.job)
    return dict(row.text.rpartition(": ")[::2] for row in rows)


def sources_of(db: Reader, lesson: int, column: Column[Any]) -> Sequence[Any]:
    """Gives a column of the cases that a standing lesson was made from."""
    others = select(lesson_sources.c.grade).where(lesson_sources.c.lesson == lesson)
    made_from = others.union(select(lessons.c.grade).where(lessons.c.seq == lesson))
    return db.column(select(column).where(cases.c.grade.in_(made_from)))


def lessons_made_from(db: Reader, uids: Collection[str], *, dreamt: bool = False) -> set[str]:
    """Gives the uids of the lessons that came from these cases' present grades, even void ones."""
    only = (lessons.c.trial.is_not(None), IS_WORDS) if dreamt else ()
    return {r.uid for made in _MADE_FROM for r in db.among(made.where(*only), cases.c.uid, uids)}


def by_closeness(rows: Iterable[Row], query: Vector) -> list[tuple[Row, float]]:
    """Ranks lessons by cosine, and of two alike the later first, leaving out another embedder's."""
    wanted = unpack(query)
    usable = [r for r in rows if r.embedder == query.model and len(r.vector) == 2 * len(wanted)]
    usable.reverse()
    matrix = from_bytes(b"".join(row.vector for row in usable)).reshape(-1, len(wanted))
    cosines = (matrix @ wanted).round(4)
    return [(usable[n], float(cosines[n])) for n in np.argsort(-cosines, kind="stable")]


def holders_of(
    db: Reader, uids: Collection[str], among: Collection[str] | None = None
) -> dict[str, set[str]]:
    query: Select[tuple[str, str]] = (
        _HOLDERS if among is None else _HOLDERS.where(holdings.c.agent.in_(among))
    )
    holders: dict[str, set[str]] = defaultdict(set)
    for item, agent in db.among(query, holdings.c.item, uids):
        holders[item].add(agent)
    return holders


def held_by(db: Reader, agent: str) -> dict[str, str]:
    """Gives the uids of all that the agent holds, each with its tenant."""
    query = select(holdings.c.item, holdings.c.tenant).where(holdings.c.agent == agent)
    return dict(db.all(query.where(holdings.c.void == false())))


def give(db: Writer, tenant: str, uid: str, agents: Collection[str]) -> None:
    lacking = sorted(set(agents) - holders_of(db, [uid])[uid])
    db.append(holdings, [{"tenant": tenant, "agent": agent, "item": uid} for agent in lacking])
