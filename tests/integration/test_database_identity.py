"""Which databases a home starts on."""

import contextlib

import pytest

from evomesh.config.settings import Settings
from evomesh.errors import UserError
from evomesh.storage.cursors import CURSOR_KEYS
from evomesh_memory.database.engine import Database
from evomesh_memory.database.identity import adopt_database, require_own_database
from tests.support.database import open_evidence


class Store(dict):
    """The three commands of Redis that the check uses."""

    async def get(self, key):
        return super().get(key)

    async def mget(self, keys):
        return [await self.get(key) for key in keys]

    async def set(self, key, value):
        self[key] = value


class Home:
    def __init__(self, folder):
        self.folder, self.store = folder, Store()

    async def start(self, url=None, step=require_own_database, **settings):
        database = Database(Settings(home=self.folder, database_url=url, **settings))
        with contextlib.closing(database):
            database.upgrade()
            await step(self.store, database)

    async def refuses(self, url=None, **settings):
        with pytest.raises(UserError, match="backup --restore"):
            await self.start(url, **settings)

    def use(self, url=None):
        with open_evidence(self.folder, database_url=url) as evidence:
            evidence.answer("one")


async def test_a_used_home_changes_its_database_only_by_a_restore(tmp_path, new_database):
    home, first, second = Home(tmp_path), new_database(), new_database()
    await home.start()
    home.use()
    await home.refuses(first)
    await home.start(first, moving=True)
    await home.refuses(first)  # nothing was restored
    await home.start()
    await home.start(first, step=adopt_database)
    await home.start(f"{first}?application_name=renamed")
    await home.refuses(second)
    await home.refuses()
    await home.refuses(moving=True)  # the old file is still there


async def test_an_unused_home_may_change_it(tmp_path, new_database):
    home = Home(tmp_path)
    await home.start()
    await home.start(new_database())


async def test_a_home_of_an_earlier_version_is_known_by_what_it_holds(tmp_path, new_database):
    on_sqlite, on_server, url = Home(tmp_path / "a"), Home(tmp_path / "b"), new_database()
    on_sqlite.use()
    await on_sqlite.refuses(url)
    await on_sqlite.start()
    on_server.use(url)
    on_server.store[CURSOR_KEYS["teams"]] = "1"
    await on_server.refuses()
    await on_server.start(url)
