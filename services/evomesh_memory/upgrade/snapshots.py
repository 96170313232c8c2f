"""Turns each snapshot file of format 1 into facts that are void now, and live in the snapshot."""

import contextlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import select

from evomesh.errors import UserError, explain
from evomesh.exports import Export
from evomesh.format1.archive import Archive
from evomesh.records import DEFAULT_TENANT
from evomesh_memory.admin.importing import store_export, with_job
from evomesh_memory.database.documents import Ranges
from evomesh_memory.database.rows import vector_columns
from evomesh_memory.database.schema import FACTS, cases, niches, snapshots
from evomesh_memory.database.transaction import Writer
from evomesh_memory.ledger.grades.voiding import set_void

_NAME = re.compile(r"(\d+)\.(scheduled|manual|undo)\.([\w-]+)\.json")


@dataclass(frozen=True)
class SnapshotFile:
    path: Path
    time: float
    kind: str
    name: str

    def read(self) -> Archive:
        try:
            return Archive.model_validate_json(self.path.read_bytes())
        except (OSError, ValidationError) as error:
            cause = explain(error) if isinstance(error, ValidationError) else error.strerror
            raise UserError(
                f"Mend or remove the snapshot {self.path}, which cannot be read ({cause})."
            ) from error


def snapshot_files(folder: Path) -> list[SnapshotFile]:
    """Gives the newest first."""
    files = (
        SnapshotFile(path, int(named[1]) / 1000, named[2], named[3])
        for path in folder.glob("*.json")
        if (named := _NAME.fullmatch(path.name))
    )
    return sorted(files, key=lambda file: file.time, reverse=True)


def delete_files(folder: Path) -> None:
    drafts = folder.glob("tmp*")  # left by a crash
    for path in (*(file.path for file in snapshot_files(folder)), *drafts, folder / "lock"):
        path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # it is a volume, or holds files of the user's
        folder.rmdir()


def store_snapshot(db: Writer, file: SnapshotFile, export: Export, shared: Collection[int]) -> None:
    """`shared` are grades of the present that held then too, and that its file had dropped."""
    first, known = db.seq + 1, set(db.column(select(niches.c.name)))
    unknown = {name: centre for name, centre in export.niches.items() if name not in known}
    _complete_cases(db, export)
    store_export(db, DEFAULT_TENANT, export.replace(niches=unknown))
    live = (*_ranges(shared), (first, db.seq))
    for table in FACTS:
        own = db.column(select(table.c.seq).where(table.c.seq.between(*live[-1])))
        set_void(db, table, dict.fromkeys(own, True), keep_results=True)
    row = {"tenant": DEFAULT_TENANT, "name": file.name, "kind": file.kind, "time": file.time}
    db.insert(snapshots, [row | {"live": live, "roster": export.roster}])


def _complete_cases(db: Writer, export: Export) -> None:
    """Fills in the text of cases that the caps have since dropped, all but a lesson or a record."""
    whole = {case.spec.case: case.spec for case in export.cases if case.holders}
    query = select(cases.c.pk, cases.c.uid, cases.c.prompt, cases.c.spec)
    fuller = {
        row.pk: {"prompt": spec.prompt, "spec": spec.replace(prompt="", vector=None)}
        | vector_columns(spec.vector)
        for row in db.among(query.where(cases.c.status.is_(None)), cases.c.uid, whole)
        if ((spec := with_job(whole[row.uid])).prompt, spec.instruction)
        != (row.prompt, row.spec.instruction)
    }
    db.update(cases, fuller)


def _ranges(numbers: Collection[int]) -> Ranges:
    among = set(numbers)
    firsts = sorted(n for n in among if n - 1 not in among)
    return tuple(zip(firsts, sorted(n for n in among if n + 1 not in among), strict=True))
