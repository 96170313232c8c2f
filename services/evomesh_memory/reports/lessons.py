"""Lessons as users see them. A graded case is shown as an experience, or as a correction."""

import re
from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, and_, case, false, select

from evomesh.api.lessons import LessonView, Source
from evomesh.errors import NotFound
from evomesh.format1.uids import origin_of
from evomesh.messages.requests import LessonQuery, Many, Named
from evomesh.messages.work import PASSING_REWARD
from evomesh_memory.database.schema import cases, grades, lessons
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.grades.voiding import set_void
from evomesh_memory.ledger.lessons.citations import count_answers, drew_on
from evomesh_memory.ledger.lessons.examples import SHOWN_CASES, example_of
from evomesh_memory.ledger.lessons.live import (
    WRITTEN,
    holders_of,
    item_id,
    lessons_made_from,
    uid_of,
)
from evomesh_memory.ledger.lessons.marking import mark_readers
from evomesh_memory.ledger.lessons.uses import uses_of
from evomesh_memory.reports.cases import holds_words

_IS_CORRECTION = and_(cases.c.credit < PASSING_REWARD, cases.c.label.is_not(None))
_CASES = SHOWN_CASES.add_columns(
    case((_IS_CORRECTION, "correction"), else_="experience").label("kind"),
    *(cases.c.id, cases.c.niche, grades.c.given, grades.c.source, grades.c.given_by),
)
_WRITTEN = WRITTEN.add_columns(
    *(lessons.c.time, cases.c.id, cases.c.uid.label("case"), cases.c.job, cases.c.user),
    *(grades.c.source, grades.c.given_by),
)


def list_lessons(db: Reader, query: LessonQuery, living: Collection[str]) -> Many[LessonView]:
    """Lists the lessons that match: the most used first, then the newest."""
    written, graded = _find(db, query)
    uids = [row.uid for row in (*written, *graded)]
    holders = holders_of(
        db, uids[: len(written)] if db.settings.rules.shares_cases else uids, living
    )
    records = uses_of(db, uids)
    answers = count_answers(db, uids)
    sources = {
        r.uid: r for r in db.among(SHOWN_CASES, cases.c.uid, {r.case for r in written if r.case})
    }

    def view(row: Row, for_all: bool, source: Source, of_case: Row | None, text: str) -> LessonView:
        return LessonView(
            id=item_id(row.kind, row.uid),
            kind=row.kind,
            niche=row.niche,
            text=text,
            case=of_case and example_of(of_case),
            source=source,
            record=records[row.uid],
            answers=answers[row.uid],
            holders=tuple(sorted(living if for_all else holders[row.uid])),
        )

    views = []
    for row in written:
        source = Source(
            task=row.id,
            agents=row.authors,
            dreamt=bool(row.authors),
            comment=row.source == "feedback" and row.for_all and not row.authors,
            grade=row.source,
            given_by=row.given_by,
            time=row.time,
        )
        one = view(row, row.for_all, source, row.niche and sources.get(row.case), row.text)
        views.append(one.replace(trial=row.trial))
    for row in graded:
        source = Source(
            task=row.id,
            agents=row.teamwork.team if row.teamwork else (),
            grade=row.source,
            given_by=row.given_by,
            time=row.given,
        )
        views.append(view(row, db.settings.rules.shares_cases or not row.teamwork, source, row, ""))
    views = [one for one in views if query.agent is None or query.agent in one.holders]
    views.sort(key=lambda one: (one.record.uses, one.answers, one.source.time), reverse=True)
    return Many[LessonView](items=tuple(views))


def delete_lesson(db: Writer, wanted: Named) -> Many[str]:
    """Voids a lesson, or a case's grades with its lessons, and gives the ids of all that went."""
    written, graded = _find(db, LessonQuery(tenant=wanted.tenant, id=wanted.name))
    if not (written or graded):
        raise _unknown(wanted)
    of_cases = [row.uid for row in graded]
    written = [*written, *db.among(_WRITTEN, lessons.c.uid, lessons_made_from(db, of_cases))]
    live = select(grades.c.seq).join(cases, grades.c.case == cases.c.pk)
    live = live.where(cases.c.uid.in_(of_cases), grades.c.void == false())
    set_void(db, grades, dict.fromkeys(db.column(live), True))
    set_void(db, lessons, {row.seq: True for row in written})
    gone = tuple(item_id(row.kind, row.uid) for row in (*graded, *written))
    for lesson in gone:
        mark_readers(db, lesson)
    return Many[str](items=gone)


def is_reader_of(db: Reader, lesson: Named) -> ColumnElement[bool]:
    """Matches the tasks that drew on a lesson, which may since have been deleted."""
    uid = uid_of(lesson.name.replace("\0", " "))
    written = select(lessons.c.uid).where(lessons.c.tenant == lesson.tenant, lessons.c.uid == uid)
    graded = select(cases.c.uid).where(cases.c.tenant == lesson.tenant, _is_case(lesson.name))
    if uids := [*db.column(written), *db.column(graded)]:
        return drew_on(uids)
    raise _unknown(lesson)


def _unknown(lesson: Named) -> NotFound:
    return NotFound(f"No lesson has the id {lesson.name[:128]!r}.")


def _find(db: Reader, query: LessonQuery) -> tuple[Sequence[Row], Sequence[Row]]:
    about = (cases.c.prompt, cases.c.label, cases.c.id)
    written = _WRITTEN.where(
        lessons.c.tenant == query.tenant, *holds_words(query.search, lessons.c.text, *about)
    )
    graded = _CASES.where(cases.c.tenant == query.tenant, *holds_words(query.search, *about))
    if query.id is not None:
        uid = uid_of(query.id.replace("\0", " "))
        written = written.where(lessons.c.uid == uid)
        graded = graded.where(_is_case(query.id))
    elif not query.experiences:
        graded = graded.where(_IS_CORRECTION)
    if query.id is None and not query.rejected:
        written = written.where(lessons.c.withheld.is_(None))
    if query.niche is not None:
        written = written.where(lessons.c.niche == query.niche)
        graded = graded.where(cases.c.niche == query.niche)
    rows = db.all(written.order_by(lessons.c.seq))
    versions = [row for row in rows if row.kind == "playbook" and row.trial.passed]
    latest = {(row.niche, row.job, row.user): row.seq for row in versions}
    outdated = {row.seq for row in versions} - {*latest.values()}
    rows = [row for row in rows if row.seq not in outdated]
    return rows, [row for row in db.all(graded) if example_of(row)]


def _is_case(lesson: str) -> ColumnElement[bool]:
    """Matches the case behind an id. Format 1 had several for one, alike but for their ends."""
    if not re.fullmatch("[ec][0-9a-f]{16}", lesson):
        return cases.c.uid == uid_of(lesson.replace("\0", " "))
    return cases.c.uid.between(f"{origin_of(lesson)}0000", f"{origin_of(lesson)}ffff")
