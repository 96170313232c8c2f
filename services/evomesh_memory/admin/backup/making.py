"""Writes a backup of the database as of one moment, while other transactions go on."""

import gzip
import io
from typing import Any

from pydantic_core import to_json

from evomesh.backups import BackupHeader
from evomesh.messages.work import TaskSpec
from evomesh_memory.admin.backup.rows import read_rows
from evomesh_memory.database.schema import cases, metadata
from evomesh_memory.database.transaction import Reader


def make_backup(db: Reader, header: BackupHeader) -> bytes:
    content = io.BytesIO()
    with gzip.open(content, "wb", compresslevel=3) as file:
        file.write(header.model_dump_json().encode() + b"\n")
        for table in metadata.sorted_tables:  # a row comes after those that it refers to
            for rows in read_rows(db, table):
                kept = list(map(_without_context, rows)) if table is cases else rows
                file.write(to_json({"table": table.name, "rows": kept}) + b"\n")
    return content.getvalue()


def _without_context(case: dict[str, Any]) -> dict[str, Any]:
    """An open task still has its context, which must not outlast it."""
    if case["status"] != "queued":
        return case
    spec = TaskSpec.model_validate_json(case["spec"])
    return case | {"spec": spec.without_context().model_dump_json()}
