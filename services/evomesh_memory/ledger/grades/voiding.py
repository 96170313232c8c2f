"""Every undo, of one grade, a batch or all since a snapshot, is this one step."""

from collections.abc import Mapping

from sqlalchemy import Table, select

from evomesh_memory.database.schema import cases, decisions, grades, job_versions
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.grades.effective import refresh
from evomesh_memory.ledger.grades.results import show_standing_grades


def set_void(
    db: Writer, table: Table, voids: Mapping[int, bool], *, keep_results: bool = False
) -> None:
    """Voids facts or brings them back, and derives again all that rests on them."""
    db.update(table, {seq: {"void": void} for seq, void in voids.items()})
    if table is grades:
        changed = db.among(select(grades.c.case, grades.c.source), grades.c.seq, voids)
        refresh(db, {row.case for row in changed})
        if not keep_results:
            show_standing_grades(db, {row.case for row in changed if row.source != "reference"})
    elif table is decisions:
        for row in db.among(select(decisions), decisions.c.seq, voids):
            if row.kind == "renaming":
                made = job_versions.update().where(job_versions.c.renaming == row.seq)
                db.run(made.values(void=row.void))
                db.log_change(row.tenant, row.niche, 1)
                here = (cases.c.tenant == row.tenant, cases.c.niche == row.niche)
                refresh(db, db.column(select(cases.c.pk).where(*here)))
            else:
                db.log_change(row.tenant, row.niche, row.position)
