"""Brings the tables to the latest revision, within the caller's transaction."""

from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect

from evomesh.backups import FORMAT_VERSION
from evomesh.errors import UserError

if TYPE_CHECKING:
    from alembic.config import Config

REVISION = f"{FORMAT_VERSION:04}"  # a backup holds the tables as they are, so it has their number


def migrate(connection: Connection) -> None:
    found = ""
    if inspect(connection).has_table("alembic_version"):
        found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or ""
    if found > REVISION:
        raise UserError(
            f"The database has revision {found}, and this evomesh reads revisions up to "
            f"{REVISION}; upgrade evomesh."
        )
    if found != REVISION:
        from alembic import command  # slow to import

        command.upgrade(alembic_config(connection), REVISION)


def alembic_config(connection: Connection, **options: object) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection, **options})
    config.set_main_option("script_location", "evomesh_memory.database:migrations")
    return config
