"""What the gateway reports of memory."""

from sqlalchemy import func, select, true

from evomesh.api.status import ProblemKind
from evomesh.errors import DiskFull
from evomesh.messages.memory import ForTenant
from evomesh.messages.requests import MemoryStatus
from evomesh_memory.advisor.embedder import Embedder
from evomesh_memory.database.schema import cases, changes, grades, state
from evomesh_memory.database.transaction import Reader
from evomesh_memory.ledger.freezing import count_held, is_frozen
from evomesh_memory.ledger.tasks.admission import check_disk

_STATUS = select(
    select(func.coalesce(func.max(changes.c.seq), 0)).scalar_subquery().label("seq"),
    *(select(func.count()).where(t.c.unsent == true()).scalar_subquery() for t in (cases, grades)),
    state.c.restoring.is_not(None),
    state.c.erasure,
)


def read_status(db: Reader, whose: ForTenant, embedder: Embedder) -> MemoryStatus:
    problems: dict[ProblemKind, str] = {"embedder": embedder.fault} if embedder.fault else {}
    try:
        check_disk(db.settings)
    except DiskFull as full:
        problems["disk"] = str(full)
    [(seq, unsent_tasks, unsent_grades, restoring, erasure)] = db.all(_STATUS)
    return MemoryStatus(
        seq=seq,
        problems=problems,
        unsent=unsent_tasks + unsent_grades,
        frozen=is_frozen(db, whose.tenant),
        held_feedback=count_held(db, whose.tenant),
        restoring=restoring,
        erasure=erasure and erasure.replace(terms=frozenset()),
    )
