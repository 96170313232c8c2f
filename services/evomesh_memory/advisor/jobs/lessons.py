"""The lessons that the user has added, which outrank the cases that came before them."""

from sqlalchemy import bindparam, false, or_, select

from evomesh.embeddings.vectors import Array, from_bytes
from evomesh.messages.work import TaskSpec
from evomesh_memory.advisor.cases.wording import Wording
from evomesh_memory.advisor.confidence.doubts import AddedLesson
from evomesh_memory.advisor.jobs.model import JobModel
from evomesh_memory.database.schema import lessons
from evomesh_memory.database.transaction import Reader, Row

_ADDED = select(lessons.c.uid, lessons.c.text, lessons.c.time, lessons.c.vector).where(
    lessons.c.tenant == bindparam("tenant"),
    or_(lessons.c.niche == bindparam("niche"), lessons.c.niche.is_(None)),
    lessons.c.kind == "added",
    lessons.c.void == false(),
)


def added_lessons(db: Reader, model: JobModel, spec: TaskSpec, task: Array) -> list[AddedLesson]:
    def lesson(row: Row) -> AddedLesson:
        vector = from_bytes(row.vector or b"")
        if len(vector) != len(task):  # it has yet to be embedded again
            return AddedLesson(Wording(row.text), row.time, cosine=1, reach=0)
        reach = model.reach(row.uid, vector)
        return AddedLesson(Wording(row.text), row.time, float(vector @ task), reach)

    return list(map(lesson, db.all(_ADDED, tenant=spec.tenant, niche=spec.niche)))
