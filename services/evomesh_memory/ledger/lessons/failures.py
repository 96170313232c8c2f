"""What a failed task does to lessons: harmful ones go, and those who failed get the nearest."""

from collections.abc import Iterable
from statistics import fmean

from sqlalchemy import select, true

from evomesh.api.lessons import Record
from evomesh.config.method import MemorySettings
from evomesh.messages.learning import GradeRef
from evomesh.messages.work import PASSING_REWARD
from evomesh_memory.database.rows import VECTOR, vector_of
from evomesh_memory.database.schema import cases, grades, lessons, shown
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.grades.feed import GRADED, graded_of
from evomesh_memory.ledger.lessons.live import advice_for, by_closeness, give, uid_of
from evomesh_memory.ledger.lessons.marking import mark_readers
from evomesh_memory.ledger.privacy import Audience

JUDGED_USES = 200


def review_failure(db: Writer, ref: GradeRef) -> tuple[bool, dict[str, Record]]:
    """Tells whether a lesson already covers the task, and which lessons were dropped."""
    row = db.first(GRADED.add_columns(*VECTOR).where(grades.c.seq == ref.grade))
    if row is None or not db.settings.rules.tries_lessons:
        return False, {}
    graded = graded_of(row)
    failed = [member for member, reward in graded.rewards.items() if reward < PASSING_REWARD]
    tried = {one for member in failed for one in graded.answered.lessons_used.get(member, ())}
    dropped = _drop_harmful(db, (one for one in tried if one[0] in "pi"))
    for lesson_id in dropped:
        mark_readers(db, lesson_id)
    spec, rules, covered = graded.answered.spec, db.settings.memory, False
    if failed and (vector := vector_of(row)):
        readable = advice_for(db, spec.tenant, spec.niche, Audience.of(spec, db.settings))
        for one in readable:
            if (one.kind, one.job) == ("playbook", spec.job) and not one.for_all:
                give(db, spec.tenant, one.uid, failed)
        written = [one for one in readable if _may_spread(one)]
        for niche in (spec.niche, None):
            nearest = by_closeness((one for one in written if one.niche == niche), vector)
            for lesson, cosine in nearest[: rules.k]:
                if cosine >= rules.related_cosine and not lesson.for_all:
                    give(db, spec.tenant, lesson.uid, failed)
                is_anothers = bool(lesson.authors) and lesson.case != spec.case
                is_untried = lesson.uid not in map(uid_of, tried)
                covered |= is_anothers and is_untried and cosine >= rules.duplicate_cosine
    return covered, dropped


def _may_spread(lesson: Row) -> bool:
    """Keeps a dreamt lesson where it is, unless it has passed a trial."""
    is_tried = lesson.trial is not None or not lesson.authors
    return is_tried and lesson.kind not in ("added", "playbook")


def is_harmful(record: Record, rules: MemorySettings) -> bool:
    """Tells whether its readers earned under half of the usual, and not by luck."""
    short = record.expected - record.earned >= rules.harm_shortfall
    return short and record.earned < record.expected / 2


def _drop_harmful(db: Writer, ids: Iterable[str]) -> dict[str, Record]:
    records = {one: _readers_record(db, one) for one in ids}
    harmful = {one: r for one, r in records.items() if is_harmful(r, db.settings.memory)}
    drop = lessons.update().values(void=True).where(lessons.c.void != true())
    return {
        one: r for one, r in harmful.items() if db.run(drop.where(lessons.c.uid == uid_of(one)))
    }


def _readers_record(db: Reader, lesson: str) -> Record:
    query = (
        select(cases.c.teamwork, cases.c.usual, grades.c.scores)
        .join_from(shown, cases, shown.c.case == cases.c.pk)
        .join(grades, cases.c.grade == grades.c.seq)
        .where(shown.c.item == uid_of(lesson), cases.c.counts == true())
    )
    uses = []
    for row in db.all(query.order_by(shown.c.case.desc()).limit(JUDGED_USES)):
        used, rewards = row.teamwork.lessons_used, row.scores.by_member(row.teamwork)
        if earned := [rewards[member] for member in rewards if lesson in used.get(member, ())]:
            uses.append((fmean(earned), row.usual or 0))
    return Record(uses=len(uses), earned=sum(u[0] for u in uses), expected=sum(u[1] for u in uses))
