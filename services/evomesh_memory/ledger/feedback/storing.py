"""Appends grades. None is ever changed, but to take its scores."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, false, select, true

from evomesh.messages.learning import CheckedFeedback, Evidence, Regrade, Regraded
from evomesh.messages.work import Scores
from evomesh_memory.database.rows import ANSWERED, answered_of, result_columns
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.forgetting.scrubbing import scrub
from evomesh_memory.ledger.freezing import is_frozen
from evomesh_memory.ledger.grades.effective import refresh
from evomesh_memory.ledger.grades.results import show_standing_grades

_WITH_REFERENCE = select(grades.c.case).where(grades.c.source == "reference")
_OF_CASE = grades.join(cases, grades.c.case == cases.c.pk)
_GRADES = select(grades, cases.c.scrubbed).select_from(_OF_CASE)
_UNSENT = (
    select(grades.c.seq, grades.c.feedback, cases.c.key, *ANSWERED)
    .select_from(_OF_CASE)
    .where(grades.c.unsent == true())
    .order_by(grades.c.seq)
    .limit(bindparam("most"))
)
SILENT_AT_ONCE = 500


def store_references(db: Writer, scored: Sequence[tuple[Row, Scores]]) -> None:
    """Stores the grade that each task's own reference gave, unless it is there already."""
    if not scored:
        return
    keys = [case.pk for case, _ in scored]
    repeats = {row.case for row in db.among(_WITH_REFERENCE, grades.c.case, keys)}
    new = [(case, scores) for case, scores in scored if case.pk not in repeats]
    frozen = {tenant for tenant in {case.tenant for case, _ in new} if is_frozen(db, tenant)}
    rows: list[dict[str, Any]] = [
        grade_row(
            case, "reference", case.spec.submitted, held=case.tenant in frozen or case.spec.drill
        )
        | {"scores": scores, "position": db.next_seq()}
        for case, scores in new
    ]
    db.append(grades, rows)
    for tenant in {row["tenant"] for row in rows if row["held"]}:  # faults are still looked for
        db.log_change(tenant)
    refresh(db, [row["case"] for row in rows if not row["held"]])


def store_feedback(
    db: Writer,
    case: Row,
    feedback: CheckedFeedback,
    given: float,
    batch: str | None,
    given_by: str | None,
) -> None:
    """Stores feedback for the grader to score, unless it only repeats what stands."""
    earlier = db.all(
        select(grades.c.given, grades.c.feedback, grades.c.scores, grades.c.unsent)
        .where(grades.c.case == case.pk, grades.c.source == "feedback", grades.c.void == false())
        .order_by(grades.c.given, grades.c.seq)
    )
    stands = earlier and earlier[-1].feedback == feedback and earlier[-1].scores
    # To repeat a label that is in doubt is to confirm it.
    stands = stands and not db.value(select(cases.c.doubt).where(cases.c.pk == case.pk))
    came_before = select(grades.c.seq).where(grades.c.case == case.pk, grades.c.given == given)
    if not stands and not db.first(came_before.where(grades.c.feedback == feedback)):
        row = grade_row(case, "feedback", given, held=is_frozen(db, case.tenant))
        db.append(
            grades,
            [row | {"feedback": feedback, "batch": batch, "given_by": given_by, "unsent": True}],
        )
        db.has_unsent_grades = True
    db.update(cases, {case.pk: {"accept_at": None}})


def accept_silent(db: Writer) -> bool:
    """Gives the reward 1 to answers that had no feedback in time. True if there were any."""
    now = time.time()
    query = select(cases.c.pk, cases.c.tenant).where(cases.c.accept_at <= now)
    due = db.all(query.order_by(cases.c.accept_at, cases.c.pk).limit(SILENT_AT_ONCE))
    accepted = {"feedback": CheckedFeedback(reward=1), "unsent": True}
    db.append(
        grades, [grade_row(c, "silence", now, held=is_frozen(db, c.tenant)) | accepted for c in due]
    )
    db.update(cases, {case.pk: {"accept_at": None} for case in due})
    db.has_unsent_grades |= bool(due)
    return bool(due)


def grade_again(db: Writer, case: Row) -> None:
    """Asks for the scores that the grader could not give before."""
    unscored = (grades.c.case == case.pk, grades.c.scores.is_(None), grades.c.void == false())
    if not db.run(grades.update().where(*unscored).values(unsent=True)) and case.spec.has_key:
        row = grade_row(case, "reference", case.submitted, held=is_frozen(db, case.tenant))
        db.append(grades, [row | {"unsent": True}])
    db.has_unsent_grades = True


def unsent_grades(db: Reader, limit: int) -> list[Regrade]:
    return [
        Regrade(
            grade=row.seq,
            answered=answered_of(row),
            evidence=Evidence(own_key=row.key, feedback=row.feedback or CheckedFeedback()),
        )
        for row in db.all(_UNSENT, most=limit)
    ]


def store_scores(db: Writer, batch: Sequence[Regraded]) -> list[None]:
    """Gives each grade its scores, and its task's result the reward of its newest grade."""
    known = {row.seq: row for row in db.among(_GRADES, grades.c.seq, [one.grade for one in batch])}
    new = {one.grade: one for one in batch if one.grade in known and not known[one.grade].scores}
    scored = [known[seq] for seq in sorted(new) if new[seq].scores]
    for grade in scored:
        waits = grade.held and grade.source != "reference"
        position = None if waits else db.next_seq()
        db.update(grades, {grade.seq: {"scores": new[grade.seq].scores, "position": position}})
    show_standing_grades(db, {grade.case for grade in scored})
    for seq in sorted(new):
        if not new[seq].scores:
            _show_error(db, known[seq], new[seq].result.error)
    touched = {known[seq].case: known[seq].scrubbed for seq in new}
    refresh(db, touched)
    scrub(db, [key for key, scrubbed in touched.items() if scrubbed])
    return [None] * len(batch)


def _show_error(db: Writer, grade: Row, error: str | None) -> None:
    """Says in the result why a grade has no scores, unless newer feedback stands."""
    outranking = select(grades.c.seq).where(
        grades.c.case == grade.case,
        grades.c.source == "feedback",
        grades.c.scores.is_not(None),
        grades.c.void == false(),
    )
    if grade.source == "feedback":
        outranking = outranking.where(grades.c.given > grade.given)
    [(result, spec)] = db.all(select(cases.c.result, cases.c.spec).where(cases.c.pk == grade.case))
    if result and not grade.void and not db.first(outranking):
        db.update(cases, {grade.case: result_columns(result.replace(error=error), spec.form)})


def grade_row(case: Row, source: str, given: float, *, held: object) -> dict[str, Any]:
    return {
        "tenant": case.tenant,
        "case": case.pk,
        "source": source,
        "given": given,
        "held": True if held else None,
    }
