"""Takes back one piece of feedback. Whatever it replaced holds again."""

from sqlalchemy import select

from evomesh.api.review import TaskDetails
from evomesh.errors import NotFound
from evomesh.messages.requests import Named, UndoRequest
from evomesh_memory.database.schema import grades
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.grades.voiding import set_void
from evomesh_memory.reports.details import find_task, read_details


def undo_feedback(db: Writer, request: UndoRequest) -> TaskDetails:
    """Changes nothing if it is undone already."""
    task = find_task(db, request)
    own = select(grades).where(grades.c.case == task.pk)
    if not db.first(own.where(grades.c.seq == request.number, grades.c.feedback.is_not(None))):
        raise NotFound(f"Task {task.spec.id} has no feedback with the number {request.number}.")
    set_void(db, grades, {request.number: True})
    return read_details(db, Named(tenant=request.tenant, name=task.uid))
