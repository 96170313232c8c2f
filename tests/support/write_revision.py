"""Writes the revision that brings the tables to schema.py, in place of any with its number.

The number is `evomesh.backups.FORMAT_VERSION`, so raise that first if its revision is released.
"""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

from alembic import command
from sqlalchemy import TypeDecorator, create_engine, text

from evomesh_memory.database import migrations
from evomesh_memory.database.migrating import REVISION, alembic_config
from evomesh_memory.database.schema import metadata


def render_plainly(kind, item, _):
    """A revision must not change when the types of the documents do."""
    return kind == "type" and isinstance(item, TypeDecorator) and f"sa.{item.impl!r}"


def spell_out_conditions():
    """Alembic would write each dialect's partial indexes in SQLite's words."""
    for index in (index for table in metadata.tables.values() for index in table.indexes):
        for name in ("sqlite", "postgresql"):
            if (where := index.dialect_options[name]["where"]) is not None:
                dialect = import_module(f"sqlalchemy.dialects.{name}").dialect()
                options = {"literal_binds": True, "include_table": False}
                spelled = where.compile(dialect=dialect, compile_kwargs=options)
                index.dialect_options[name]["where"] = text(str(spelled))


def main(summary="Makes the tables."):
    for file in Path(migrations.__file__).with_name("versions").glob(f"{REVISION}_*.py"):
        file.unlink()
    spell_out_conditions()
    with create_engine("sqlite://").begin() as connection:
        config = alembic_config(connection, target_metadata=metadata, render_item=render_plainly)
        command.upgrade(config, "head")
        written = Path(command.revision(config, summary, autogenerate=True, rev_id=REVISION).path)
    lines = written.read_text().splitlines(keepends=True)
    written.write_text("".join(line for line in lines if "# ###" not in line))
    subprocess.run([sys.executable, "-m", "ruff", "format", written], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
