"""Takes back one piece of feedback. Whatever it replaced holds again."""

from statistics import fmean

from sqlalchemy import false, select

from evomesh.api.review import TaskDetails
from evomesh.errors import NotFound
from evomesh.messages.requests import Named, UndoRequest
from evomesh.task import Result
from evomesh_memory.admin.rollback import set_void
from evomesh_memory.database.rows import result_columns
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Row, Writer
from evomesh_memory.grades.effective import precedence
from evomesh_memory.review.details import find_task, read_details


def undo_feedback(db: Writer, request: UndoRequest) -> TaskDetails:
    """Changes nothing if it is undone already."""
    task = find_task(db, request)
    own = select(grades).where(grades.c.case == task.pk)
    if not db.first(own.where(grades.c.seq == request.number, grades.c.feedback.is_not(None))):
        raise NotFound(f"Task {task.spec.id} has no feedback with the number {request.number}.")
    set_void(db, grades, {request.number: True})
    left = db.all(own.where(grades.c.void == false(), grades.c.scores.is_not(None)))
    result = _graded_by(task, max(left, key=precedence, default=None))
    db.update(cases, {task.pk: result_columns(result, task.spec.form)})
    return read_details(db, Named(tenant=request.tenant, name=task.uid))


def _graded_by(task: Row, grade: Row | None) -> Result:
    result: Result = task.result
    if grade is None:
        return result.replace(reward=None, fields={}, grader=None, error=None)
    fields = grade.scores.fields  # with a wrong one, its own reward is marked down for learning
    reward = grade.scores.reward if all(fields.values()) else fmean(fields.values())
    key = (grade.feedback and grade.feedback.key) or task.key
    return result.replace(reward=reward, fields=fields, grader=key.grader if key else None)
