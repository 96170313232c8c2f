"""The revisions of the database's tables, and the address of PostgreSQL."""

import contextlib

import pytest
from pydantic import ValidationError
from sqlalchemy import inspect

from evomesh.config.settings import Settings
from evomesh.errors import Unavailable, UserError, explain
from evomesh_memory.database.engine import Database
from evomesh_memory.database.schema import metadata


@pytest.fixture(params=["sqlite", "postgresql"])
def open_empty(request, tmp_path):
    with contextlib.ExitStack() as opened:

        def open_one(name):
            url = request.param == "postgresql" and request.getfixturevalue("new_database")()
            database = Database(Settings(home=tmp_path / name, database_url=url or None))
            return opened.enter_context(contextlib.closing(database))

        yield open_one


def described(database):
    """Gives all that the database itself tells of its tables."""

    def plain(value):
        if isinstance(value, dict):
            return sorted((key, plain(one)) for key, one in value.items())
        return sorted(map(plain, value), key=str) if isinstance(value, list) else str(value)

    inspector = inspect(database.engine)
    parts = ("columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints")
    return {
        (table, part): plain(getattr(inspector, f"get_{part}")(table))
        for table in {*inspector.get_table_names()} - {"alembic_version"}
        for part in parts
    }


def test_the_revisions_make_the_tables_of_the_schema(open_empty):
    """If this fails, run `python -m tests.support.write_revision`."""
    migrated, declared = open_empty("migrated"), open_empty("declared")
    for _ in range(2):
        migrated.upgrade()
    metadata.create_all(declared.engine)
    assert described(migrated) == described(declared)


def test_a_database_of_a_later_version_is_refused(open_empty):
    (database := open_empty("later")).upgrade()
    with database.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UserError, match="revision 9999"):
        database.upgrade()


@pytest.mark.parametrize("password", ["hun@ter2", "hun/ter2", "12/ter2", "hun?@ter2"])
def test_an_address_whose_password_would_be_misread_is_refused_without_showing_it(password):
    with pytest.raises(ValidationError) as refusal:
        Settings(database_url=f"postgresql://user:{password}@127.0.0.1/pool")
    assert "%40" in explain(refusal.value) and "ter2" not in explain(refusal.value)


def test_a_wrong_password_is_named_as_the_cause_and_not_shown(postgresql, tmp_path):
    url = postgresql.new_database().replace(postgresql.password, "hunter2")
    settings = Settings(home=tmp_path, database_url=url)
    with contextlib.closing(Database(settings)) as database, pytest.raises(Unavailable) as refusal:
        database.upgrade()
    assert "password authentication failed" in str(refusal.value)
    assert "hunter2" not in f"{refusal.value} {settings!r}"
