"""Picks the recent cases on which meta_sag examines a suspect."""

from sqlalchemy import ColumnElement, false, select

from evomesh.messages.learning import Graded
from evomesh.messages.memory import ExamCase, ExamCases, ExamQuery
from evomesh.messages.work import PASSING_REWARD, Answered
from evomesh_memory.database.rows import ANSWERED, answered_of
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader
from evomesh_memory.ledger.drills import IS_DRILL
from evomesh_memory.ledger.grades.feed import GRADED, graded_of

EXAM_CASES = 100
LOOKED_AT = 500


def exam_cases(db: Reader, wanted: ExamQuery) -> ExamCases:
    if not has_new_tasks(db, wanted):
        return ExamCases(cases=())
    kind = _of_kind(wanted)
    if wanted.graded:
        rows = db.all(GRADED.where(*kind).order_by(grades.c.position.desc()).limit(LOOKED_AT))
        found = [_from_grade(graded_of(row)) for row in rows]
    else:
        answered = select(*ANSWERED).where(*kind, cases.c.teamwork.is_not(None))
        rows = db.all(answered.order_by(cases.c.pk.desc()).limit(LOOKED_AT))
        found = [_from_answer(answered_of(row)) for row in rows]
    usable = [case for case in found if case and not case.spec.has_context][:EXAM_CASES]
    if all(case.spec.submitted <= wanted.since for case in usable):
        return ExamCases(cases=())
    return ExamCases(cases=tuple(reversed(usable)))


def has_new_tasks(db: Reader, wanted: ExamQuery) -> bool:
    latest = select(cases.c.submitted).where(*_of_kind(wanted)).order_by(cases.c.pk.desc())
    return bool((db.value(latest.limit(1)) or 0) > wanted.since)


def _of_kind(wanted: ExamQuery) -> list[ColumnElement[bool]]:
    kind = [IS_DRILL if wanted.drill else ~IS_DRILL, cases.c.scrubbed == false()]
    kind += [cases.c.tenant == wanted.tenant] if wanted.tenant else []
    return kind + ([cases.c.tenant != wanted.besides] if wanted.besides else [])


def _from_grade(graded: Graded) -> ExamCase | None:
    answered = graded.answered
    right = [member for member, reward in graded.rewards.items() if reward >= PASSING_REWARD]
    if not (right and graded.counts):
        return None
    own = answered.attempts.get(right[0])
    return ExamCase(
        spec=answered.spec,
        lessons=answered.lessons_used.get(right[0], ()),
        solved_by=tuple(member for member in right if member in graded.own_rewards),
        failed_by=tuple(member for member in graded.own_rewards if member not in right),
        answer=own.answer if own else answered.answer,
    )


def _from_answer(answered: Answered) -> ExamCase | None:
    """Makes an exam case of an ungraded task. Only a malformed reply counts as failing it."""
    able = tuple(member for member, own in answered.attempts.items() if own.answer is not None)
    if not able:
        return None
    return ExamCase(
        spec=answered.spec,
        lessons=answered.lessons_used.get(able[0], ()),
        solved_by=able,
        failed_by=tuple(member for member in answered.attempts if member not in able),
    )
