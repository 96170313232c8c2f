"""Clears what models wrote after they were shown a case that is forgotten, as it may quote it."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import BindParameter, bindparam, exists, select, union_all

from evomesh.messages.work import Scores, Teamwork
from evomesh.task import Alternative
from evomesh_memory.database.schema import (
    cases,
    grades,
    holdings,
    lesson_sources,
    lessons,
    shown,
    state,
    traces,
)
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.grades.effective import refresh

_UIDS: BindParameter[Any] = bindparam("uids", expanding=True)
_IS_FORGETTING = exists().where(state.c.erasure.is_not(None))
_INTACT = union_all(
    select(cases.c.uid).where(cases.c.uid.in_(_UIDS), ~(cases.c.scrubbed & _IS_FORGETTING)),
    select(lessons.c.uid).where(lessons.c.uid.in_(_UIDS)),
)
SCRUBBED_ERROR = "Its cause was erased, since it could quote a task that has been forgotten."


def forgotten_among(db: Reader, uids: Collection[str]) -> set[str]:
    """Gives those that have gone, or that a `forget` which is under way may have scrubbed."""
    return set(uids) - set(db.column(_INTACT, uids=list(uids))) if uids else set()


def scrub_readers(db: Writer, uids: Collection[str]) -> None:
    """Scrubs the tasks that were shown these, and in turn those that were shown their words."""
    seen: set[int] = set()
    while (
        readers := {row.case for row in db.among(select(shown.c.case), shown.c.item, uids)} - seen
    ):
        seen |= readers
        uids = scrub(db, readers)


def scrub(db: Writer, keys: Collection[int]) -> set[str]:
    """Scrubs these cases. Gives the uids of deleted lessons, and of cases that lost an answer."""
    lost = delete_lessons_of(db, keys)
    db.delete(traces.c.case, keys)
    columns = ("pk", "uid", "spec", "key", "result", "teamwork")
    for case in db.among(select(*(cases.c[name] for name in columns)), cases.c.pk, keys):
        own_grades = db.all(select(grades).where(grades.c.case == case.pk))
        kept = _not_the_models(case, own_grades)
        for grade in (one for one in own_grades if one.scores):
            scores = _scrubbed_scores(grade, kept)
            db.update(grades, {grade.seq: {"scores": scores}})
            if scores.correction != grade.scores.correction:
                lost.add(case.uid)
        if case.teamwork and not kept.issuperset(_answers(case.teamwork)):
            lost.add(case.uid)  # a case with no label is shown with these
        result = case.result
        if result and result.error:
            result = result.replace(error=SCRUBBED_ERROR, partial=result.partial and "")
        if result and result.answer not in kept:
            result = result.replace(answer="", field_confidence={})
        if result:
            result = result.replace(alternatives=_scrubbed_alternatives(result.alternatives, kept))
        work = case.teamwork and _scrubbed_work(case.teamwork, kept)
        db.update(cases, {case.pk: {"scrubbed": True, "result": result, "teamwork": work}})
    refresh(db, keys)
    return lost


def delete_lessons_of(db: Writer, keys: Collection[int]) -> set[str]:
    """Deletes what was made from these cases, and gives its uids."""
    named = select(lessons.c.seq, lessons.c.uid)
    first = named.join_from(lessons, grades, lessons.c.grade == grades.c.seq)
    others = named.join_from(lessons, lesson_sources).join(
        grades, lesson_sources.c.grade == grades.c.seq
    )
    found = [row for made in (first, others) for row in db.among(made, grades.c.case, keys)]
    db.delete(lessons.c.seq, [row.seq for row in found])
    db.delete(holdings.c.item, uids := {row.uid for row in found})
    return uids


def _not_the_models(case: Row, own_grades: Collection[Row]) -> set[str | None]:
    """Gives the answers that cannot quote another task: the choices, and the user's references."""
    keys = [case.key, *(grade.feedback.key for grade in own_grades if grade.feedback)]
    labels = (g.scores.correction for g in own_grades if g.scores and g.scores.had_key)
    stated = {reference for key in keys if key for reference in key.references}
    if case.spec.form.kind == "json":  # a reference is completed before it is a label
        stated.update(labels)
    return {None, *case.spec.form.choices, *stated}


def _answers(work: Teamwork) -> list[str | None]:
    return [work.answer, *(own.answer for own in work.attempts.values())]


def _scrubbed_scores(grade: Row, kept: Collection[str | None]) -> Scores:
    scores: Scores = grade.scores
    comment = (grade.feedback and grade.feedback.comment) or ""
    correction = scores.correction if scores.correction in kept else None
    return scores.replace(critique=comment, correction=correction)


def _scrubbed_work(work: Teamwork, kept: Collection[str | None]) -> Teamwork:
    def closed(answer: str | None) -> str | None:
        return answer if answer in kept else ""

    work = work.replace(error=work.error and SCRUBBED_ERROR)
    attempts = {
        m: own.replace(reply="", answer=closed(own.answer)) for m, own in work.attempts.items()
    }
    assessment = work.assessment and work.assessment.replace(
        alternatives=_scrubbed_alternatives(work.assessment.alternatives, kept),
        field_confidence=work.assessment.field_confidence if work.answer in kept else {},
    )
    return work.replace(answer=closed(work.answer), attempts=attempts, assessment=assessment)


def _scrubbed_alternatives(
    alternatives: Collection[Alternative], kept: Collection[str | None]
) -> tuple[Alternative, ...]:
    return tuple(one for one in alternatives if one.answer in kept)
