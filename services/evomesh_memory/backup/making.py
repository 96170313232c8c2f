"""Writes a backup of the database as of one moment, while other transactions go on."""

import gzip
import io

from pydantic_core import to_json

from evomesh.backups import BackupHeader
from evomesh_memory.backup.rows import read_rows
from evomesh_memory.database.schema import metadata
from evomesh_memory.database.transaction import Reader


def make_backup(db: Reader, header: BackupHeader) -> bytes:
    content = io.BytesIO()
    with gzip.open(content, "wb", compresslevel=3) as file:
        file.write(header.model_dump_json().encode() + b"\n")
        for table in metadata.sorted_tables:  # a row comes after those that it refers to
            for rows in read_rows(db, table):
                file.write(to_json({"table": table.name, "rows": rows}) + b"\n")
    return content.getvalue()
