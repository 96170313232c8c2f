"""The revisions of the database's tables, and the address of PostgreSQL."""

import asyncio
import contextlib
import gc
import gzip
import json
import threading

import pytest
from alembic import command
from pydantic import ValidationError
from sqlalchemy import column, inspect, select, table

from evomesh.config.settings import Settings
from evomesh.errors import Unavailable, UserError, explain
from evomesh_memory.admin.backup.restoring import restore_backup
from evomesh_memory.database import transaction
from evomesh_memory.database.engine import Database
from evomesh_memory.database.migrating import alembic_config
from evomesh_memory.database.schema import lessons, metadata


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


FIRST_LESSON = {"seq": 1, "tenant": "default", "uid": "u", "kind": "added", "text": "Mind the gap."}
FIRST_LESSON |= {"authors": "[]", "time": 0, "for_all": True}
FIRST_LESSON |= dict.fromkeys(("void", "closed_only", "retracted"), False)


def stored_lessons(database):
    with database.reading() as db:
        return db.all(select(lessons.c.text, lessons.c.trial, lessons.c.withheld))


def test_a_database_of_the_first_revision_keeps_its_lessons(open_empty):
    database = open_empty("first")
    with database.engine.begin() as connection:
        command.upgrade(alembic_config(connection), "0001")
        connection.execute(table("lessons", *map(column, FIRST_LESSON)).insert(), FIRST_LESSON)
    database.upgrade()
    assert stored_lessons(database) == [("Mind the gap.", None, None)]


def test_a_backup_of_the_first_revision_is_restored(open_empty):
    (database := open_empty("restored")).upgrade()
    lines = [
        {"evomesh_backup": 1, "time": 0, "roster": {"agents": {}}, "taught": 0},
        {"table": "state", "rows": [{"id": 1, "seq": 1, "salt": "s"}]},
        {"table": "lessons", "rows": [FIRST_LESSON]},
    ]
    with database.writing() as db:
        restore_backup(db, gzip.compress("\n".join(map(json.dumps, lines)).encode()))
    assert stored_lessons(database) == [("Mind the gap.", None, None)]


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


async def test_write_whose_caller_is_cancelled_still_tells_of_its_news(open_empty):
    database, began, may_end = open_empty("cancelled"), threading.Event(), threading.Event()
    database.upgrade()

    def work(db):
        began.set()
        may_end.wait(30)
        db.log_change("default")
        db.has_unsent_grades = True

    caller = asyncio.create_task(database.write(work))
    await asyncio.to_thread(began.wait, 30)
    caller.cancel()
    await asyncio.wait([caller])
    may_end.set()
    async with asyncio.timeout(5):
        for due in (database.has_news, database.was_revised, database.has_unsent_grades):
            await due.wait()


def test_query_that_is_made_for_one_request_is_not_kept(evidence):
    query = select(lessons.c.seq).where(lessons.c.text == "Ms Quill")
    before = len(transaction._NARROWED)
    assert evidence.read(lambda db, query: db.among(query, lessons.c.uid, ["u"]), query) == []
    del query
    gc.collect()
    assert len(transaction._NARROWED) <= before
