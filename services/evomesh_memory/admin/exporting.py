"""Writes an export: the grade that holds for each case, the live lessons and the numbers."""

from collections import defaultdict

from sqlalchemy import select

from evomesh.exports import Export, ExportedCase, ExportedLesson
from evomesh.records import NicheRecord, Roster
from evomesh_memory.database.rows import SPEC, VECTOR, spec_of, teamwork_of, vector_of
from evomesh_memory.database.schema import (
    cases,
    grades,
    lesson_sources,
    lessons,
    niches,
    shown,
    tags,
)
from evomesh_memory.database.transaction import Reader
from evomesh_memory.ledger.lessons.live import LIVE, holders_of
from evomesh_memory.ledger.lessons.uses import uses_of
from evomesh_memory.ledger.named_jobs import export_jobs

_CASES = select(
    *(cases.c[name] for name in ("pk", "uid", "grader", "key", "label", "teamwork", "renamed")),
    *(*SPEC, *VECTOR, grades.c.scores, grades.c.source, grades.c.given, grades.c.feedback),
    *(grades.c.given_by, cases.c.doubt),
).outerjoin_from(cases, grades, cases.c.grade == grades.c.seq)
_LESSONS = LIVE.add_columns(
    *(lessons.c[name] for name in ("authors", "time", "embedder", "vector", "closed_only")),
    *(cases.c.uid.label("case"), lessons.c.trial),
)
_SOURCES = (
    select(lesson_sources.c.lesson, cases.c.uid).join_from(lesson_sources, grades).join(cases)
)


def export(db: Reader, tenant: str, roster: Roster, records: dict[str, NicheRecord]) -> Export:
    everyone = (*roster.agents.values(), *roster.departed.values())
    personas = {source.case for agent in everyone for source in agent.persona_sources}
    wanted = cases.c.grade.is_not(None) | cases.c.uid.in_(personas)
    query = _CASES.where(cases.c.tenant == tenant, wanted)
    graded = db.all(query.order_by(cases.c.position.nulls_last(), cases.c.pk))
    written = db.all(_LESSONS.where(lessons.c.tenant == tenant).order_by(lessons.c.seq))
    uids = [row.uid for row in (*graded, *written)]
    holders, uses = holders_of(db, uids, roster.agents), uses_of(db, uids)
    keys, digests, items = [row.pk for row in graded], defaultdict(list), defaultdict(list)
    for tag in db.among(select(tags), tags.c.case, keys):
        digests[tag.case].append(f"{tag.salt}:{tag.digest}")
    for one in db.among(select(shown), shown.c.case, keys):
        items[one.case].append(one.item)
    sources = defaultdict(list)
    for lesson, case in db.among(_SOURCES, lesson_sources.c.lesson, [row.seq for row in written]):
        sources[lesson].append(case)
    names = {row.spec.niche for row in graded} | {row.niche for row in written} | records.keys()
    centres = db.all(select(niches.c.name, niches.c.centre).where(niches.c.tenant == tenant))
    return Export.model_construct(
        tenant=tenant,
        roster=roster,
        niches={
            name: centre for name, centre in sorted(centres, key=lambda n: n[0]) if name in names
        },
        records={name: record.replace(position=0) for name, record in records.items()},
        jobs=export_jobs(db, tenant),
        cases=tuple(
            ExportedCase(
                spec=spec_of(row).replace(vector=vector_of(row)),
                tags=tuple(sorted(digests[row.pk])),
                grader=row.grader,
                key=(row.feedback and row.feedback.key) or row.key,
                teamwork=teamwork_of(row),
                shown=tuple(sorted(items[row.pk])),
                scores=row.scores and row.scores.replace(correction=row.label),
                source=row.source or "import",
                doubt=row.doubt,
                given=row.given or 0,
                uses=uses[row.uid],
                given_by=row.given_by,
                holders=tuple(sorted(holders[row.uid])),
            )
            for row in graded
        ),
        lessons=tuple(
            ExportedLesson(
                **{
                    name: getattr(row, name)
                    for name in ("uid", "kind", "niche", "text", "case", "authors", "time")
                },
                holders=None if row.for_all else tuple(sorted(holders[row.uid])),
                other_cases=tuple(sorted(sources[row.seq])),
                trial=row.trial,
                vector=vector_of(row),
                closed_only=row.closed_only,
                uses=uses[row.uid],
            )
            for row in written
        ),
    )
