import contextlib

import pytest

from tests.support.format1.story import SETTINGS, copy_home, reply, unpack
from tests.support.local_pool import LocalPool
from tests.support.scripts import models_toml


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("released"))


@pytest.fixture
def old_home(released, tmp_path, own_model):
    """Gives a pool that is not yet started on a home of format 1, and what the release said."""

    def prepare(name, kind=LocalPool, **settings):
        own_model.script = reply
        toml = SETTINGS + models_toml(own_model.url, scripted=5)
        pool = kind(tmp_path / name, own_model, toml, **settings)
        return pool, copy_home(released, name, pool.place.home)

    return prepare


@pytest.fixture
def upgrade(old_home):
    with contextlib.ExitStack() as pools:

        def start(name, **settings):
            pool, said = old_home(name, **settings)
            pools.enter_context(pool).settle()
            return pool, said

        yield start
