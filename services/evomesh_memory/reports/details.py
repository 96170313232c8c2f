"""One task in full: what it asked, its references, its feedback, and the cases behind it."""

from collections.abc import Iterator

from sqlalchemy import select

from evomesh.api.review import FeedbackState, FeedbackView, SupportingCase, TaskDetails
from evomesh.messages.requests import Named
from evomesh.text import CASE_CHARACTERS, clipped
from evomesh_memory.database.rows import SPEC, spec_of
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.grades.effective import precedence
from evomesh_memory.ledger.queries import current_case

MOST_CASES = 5
_COLUMNS = ("pk", "uid", "tenant", "current", "submitted", "key", "result", "label")
DETAILS = select(*SPEC, *(cases.c[name] for name in _COLUMNS))


def find_task(db: Reader, task: Named) -> Row:
    """Finds a task by its uid, or else by the id that it has now."""
    own = DETAILS.where(cases.c.tenant == task.tenant, cases.c.result.is_not(None))
    return db.first(own.where(cases.c.uid == task.name.replace("\0", " "))) or current_case(
        db, task.tenant, task.name, *DETAILS.selected_columns
    )


def read_details(db: Reader, task: Named) -> TaskDetails:
    return details_of(db, find_task(db, task))


def details_of(db: Reader, row: Row) -> TaskDetails:
    spec = spec_of(row)
    return TaskDetails(
        id=spec.id,
        uid=row.uid,
        expired=not row.current,
        submitted=row.submitted,
        had_context=spec.has_context,
        prompt=spec.prompt,
        instruction=spec.instruction,
        earlier_turns=spec.earlier_turns,
        choices=spec.form.choices,
        json_schema=spec.form.json_schema,
        result=row.result,
        references=row.key.references if row.key and row.result.final else (),
        label=row.label,
        feedback=tuple(_feedback(db, row.pk)),
        cases=tuple(_supporters(db, row)),
    )


def _feedback(db: Reader, case: int) -> Iterator[FeedbackView]:
    query = select(grades).where(grades.c.case == case, grades.c.feedback.is_not(None))
    given = sorted(db.all(query), key=precedence, reverse=True)
    newest = next((grade for grade in given if not grade.void), None)
    for grade in given:
        yield FeedbackView(
            number=grade.seq,
            time=grade.given,
            state=_state(grade, is_newest=grade is newest),
            given_by=grade.given_by,
            by_silence=grade.source == "silence",
            reward=grade.feedback.reward,
            references=grade.feedback.key.references if grade.feedback.key else (),
            comment=grade.feedback.comment,
            batch=grade.batch,
        )


def _state(grade: Row, *, is_newest: bool) -> FeedbackState:
    if not is_newest:
        return "undone" if grade.void else "replaced"
    return "held" if grade.held else "stands" if grade.scores else "pending"


def _supporters(db: Reader, task: Row) -> Iterator[SupportingCase]:
    """Finds the cases behind an answer. A shared id means the newest in the task's niche."""
    columns = ("pk", "id", "uid", "niche", "prompt", "label", "tokens")
    query = select(*(cases.c[name] for name in columns)).where(
        cases.c.tenant == task.tenant, cases.c.grade.is_not(None), cases.c.pk != task.pk
    )
    ids = task.result.cases[:MOST_CASES]
    rows = db.among(query, cases.c.id, ids)
    found = {r.id: r for r in sorted(rows, key=lambda r: (r.niche == task.result.niche, r.pk))}
    for case in filter(None, map(found.get, ids)):
        yield SupportingCase(
            id=case.id,
            uid=case.uid,
            prompt=clipped(case.prompt, CASE_CHARACTERS),
            label=case.label and clipped(case.label, CASE_CHARACTERS),
            was_task=case.tokens is not None,
        )
