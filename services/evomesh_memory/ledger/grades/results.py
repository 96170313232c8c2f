"""Keeps a task's result in step with its grades, as they come, are undone or come back."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import false, or_, select

from evomesh.distrust import with_grade
from evomesh.messages.learning import CheckedFeedback, Evidence
from evomesh.task import Result
from evomesh_memory.database.rows import result_columns
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Row, Writer
from evomesh_memory.ledger.grades.effective import precedence

# A rollback takes back what a task's own reference taught, but not how the answer compared with it.
_STANDING = select(grades).where(
    grades.c.scores.is_not(None), or_(grades.c.void == false(), grades.c.source == "reference")
)
_DONE = select(cases.c.pk, cases.c.spec, cases.c.key, cases.c.result).where(
    cases.c.status == "done", cases.c.result.is_not(None)
)


def show_standing_grades(db: Writer, keys: Collection[int]) -> None:
    standing: dict[int, list[Row]] = defaultdict(list)
    for grade in db.among(_STANDING, grades.c.case, keys):
        standing[grade.case].append(grade)
    updates = {}
    for task in db.among(_DONE, cases.c.pk, keys):
        result = _graded_by(task, max(standing[task.pk], key=precedence, default=None))
        updates[task.pk] = result_columns(result, task.spec.form)
    db.update(cases, updates)


def _graded_by(task: Row, grade: Row | None) -> Result:
    if grade is None:
        return with_grade(task.result, None, {}).replace(grader=None, error=None)
    feedback = grade.feedback or CheckedFeedback()
    key = Evidence(own_key=task.key, feedback=feedback).key if feedback.reward is None else None
    graded = with_grade(task.result, grade.scores.stated_reward, grade.scores.fields)
    return graded.replace(grader=key.grader if key else None, error=None)
