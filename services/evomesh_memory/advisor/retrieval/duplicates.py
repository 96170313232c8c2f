"""Which cases give away the answer to a stored case that is asked again."""

from sqlalchemy import select

from evomesh.messages.work import TaskSpec
from evomesh.records import Vector
from evomesh_memory.advisor.retrieval.index import NicheIndex
from evomesh_memory.advisor.retrieval.selection import SAME_TASK_COSINE
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader, Row

LOOKED_AT = 100
_TEXTS = select(cases.c.uid, cases.c.prompt, cases.c.label)


def is_duplicate(one: Row, other: Row, cosine: float) -> bool:
    """Tells whether two cases have the same words, or almost the same and the same answer."""
    same_words = one.prompt.casefold().split() == other.prompt.casefold().split()
    return bool(same_words or (cosine >= SAME_TASK_COSINE and one.label == other.label))


def with_duplicates(db: Reader, niche: NicheIndex, spec: TaskSpec, vector: Vector) -> set[str]:
    """Gives the uids of a stored case and of its duplicates."""
    cosines = {case.uid: cosine for case, cosine in niche.nearest(vector, LOOKED_AT)}
    rows = {row.uid: row for row in db.among(_TEXTS, cases.c.uid, {spec.case, *cosines})}
    own = rows[spec.case]
    return {spec.case, *(uid for uid in cosines if is_duplicate(own, rows[uid], cosines[uid]))}
