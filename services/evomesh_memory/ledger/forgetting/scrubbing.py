"""Clears what models wrote after they were shown a case that is forgotten.

Traces and lessons always go. An answer goes only if it quotes something particular to that case.
"""

from collections.abc import Callable, Collection, Sequence, Set
from typing import Any

from sqlalchemy import BindParameter, bindparam, exists, select, union_all

from evomesh.distrust import distrusted
from evomesh.messages.admin import Erasure
from evomesh.messages.check import without_words
from evomesh.messages.work import Teamwork
from evomesh.task import Result
from evomesh_memory.database.rows import ERASURE, result_columns
from evomesh_memory.database.schema import (
    cases,
    grades,
    holdings,
    lessons,
    state,
    traces,
)
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.forgetting.exposure import (
    AnsweredCase,
    Exposure,
    lessons_of,
    note_borrowed,
    read_readers,
)
from evomesh_memory.ledger.forgetting.particulars import Particulars, digest_of, stated
from evomesh_memory.ledger.forgetting.terms import terms_among
from evomesh_memory.ledger.grades.effective import refresh
from evomesh_memory.ledger.intents import with_accounts_kept
from evomesh_memory.ledger.result_feed import scrub_entries

Quotes = Callable[[str | None], bool]

_UIDS: BindParameter[Any] = bindparam("uids", expanding=True)
_IS_FORGETTING = exists().where(state.c.erasure.is_not(None))
_INTACT = union_all(
    select(cases.c.uid).where(cases.c.uid.in_(_UIDS), ~(cases.c.scrubbed & _IS_FORGETTING)),
    select(lessons.c.uid).where(lessons.c.uid.in_(_UIDS)),
)
SCRUBBED_ERROR = "Its cause was erased, since it could quote a task that has been forgotten."
ERASED_ANSWER = "Its answer was erased, since it quoted a task that has been forgotten."


def forgotten_among(db: Reader, uids: Collection[str]) -> set[str]:
    """Gives those that have gone, or that a `forget` which is under way may have scrubbed."""
    return set(uids) - set(db.column(_INTACT, uids=list(uids))) if uids else set()


def scrub(db: Writer, keys: Collection[int]) -> None:
    """Scrubs readers whose results or scores have come since the `forget`."""
    if not keys:
        return
    digests, readers = (db.value(ERASURE) or Erasure()).terms, read_readers(db, keys)
    for tenant in {one.case.tenant for one in readers}:
        exposure = {
            one.case.pk: {term for term in one.terms if digest_of(term) in digests}
            for one in readers
            if one.case.tenant == tenant
        }
        scrub_exposed(db, Particulars(db, tenant), exposure)


def scrub_exposed(db: Writer, particulars: Particulars, exposure: Exposure) -> int:
    """Scrubs these cases, and gives the number of answers that it erased."""
    readers = read_readers(db, exposure)
    said = {one.case.pk: one.terms & exposure[one.case.pk] for one in readers}
    particular = particulars.among(set().union(*said.values()))
    delete_lessons_of(db, exposure)
    db.delete(traces.c.case, exposure)
    erased = sum(_clear(db, one, said[one.case.pk] & particular) for one in readers)
    scrub_entries(db, exposure)
    note_borrowed(db, {key: terms - particular for key, terms in said.items()})
    refresh(db, exposure)
    return erased


def delete_lessons_of(db: Writer, keys: Collection[int]) -> Sequence[Row]:
    """Deletes what was made from these cases, and gives it."""
    found = lessons_of(db, keys)
    db.delete(lessons.c.seq, [row.seq for row in found])
    db.delete(holdings.c.item, {row.uid for row in found})
    return found


def _clear(db: Writer, reader: AnsweredCase, quoted: Set[str]) -> bool:
    def quotes(answer: str | None) -> bool:
        return bool(quoted and answer and terms_among(answer, quoted))

    case = reader.case
    db.update(grades, {grade.seq: _scrubbed_grade(grade, quotes) for grade in reader.grades})
    result = case.result and with_accounts_kept(db, case, _scrubbed_result(case.result, quotes))
    values = result_columns(result, case.spec.form) if result else {}
    if loses_answer := quotes(case.result.answer if case.result else None):
        # Silence does not accept it, and no reviewer is asked about it.
        values |= {"accept_at": None} | ({} if reader.grades else {"place": None, "audit": None})
    work = case.teamwork and _scrubbed_work(case.teamwork, quotes)
    db.update(cases, {case.pk: values | {"scrubbed": True, "teamwork": work}})
    return loses_answer


def _scrubbed_grade(grade: Row, quotes: Quotes) -> dict[str, object]:
    feedback, scores = grade.feedback, grade.scores
    if feedback and (key := feedback.key) and any(map(quotes, key.references)):
        feedback = feedback.replace(key=key.replace(references=stated(key)))
    if scores:
        correction = None if quotes(scores.correction) else scores.correction
        comment = (feedback and feedback.comment) or ""
        scores = scores.replace(critique=comment, correction=correction)
    return {"feedback": feedback, "scores": scores}


def _scrubbed_result(result: Result, quotes: Quotes) -> Result:
    result = result.replace(
        error=result.error and SCRUBBED_ERROR,
        review_reason=without_words(result.review_reason),
        partial=None if quotes(result.partial) else result.partial,
        alternatives=tuple(one for one in result.alternatives if not quotes(one.answer)),
    )
    if not quotes(result.answer):
        return result
    reason = " ".join(filter(None, (ERASED_ANSWER, result.review_reason)))
    return distrusted(result, reason).replace(answer="", erased=True, audit=False)


def _scrubbed_work(work: Teamwork, quotes: Quotes) -> Teamwork:
    def kept(answer: str | None) -> str | None:
        return "" if quotes(answer) else answer

    attempts = {
        m: own.replace(reply="", answer=kept(own.answer), calls=(), check=None)
        for m, own in work.attempts.items()
    }
    assessment = work.assessment and work.assessment.replace(
        review_reason=without_words(work.assessment.review_reason),
        guess=work.assessment.guess.replace(
            proposals=tuple(one for one in work.assessment.guess.proposals if not one.lesson)
        ),
        overruled=kept(work.assessment.overruled),
        alternatives=tuple(one for one in work.assessment.alternatives if not quotes(one.answer)),
        field_confidence={} if quotes(work.answer) else work.assessment.field_confidence,
    )
    return work.replace(
        answer=kept(work.answer),
        error=work.error and SCRUBBED_ERROR,
        attempts=attempts,
        assessment=assessment,
    )
