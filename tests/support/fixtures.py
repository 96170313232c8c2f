"""The fixtures that give a test a model and a pool."""

import contextlib
import itertools

import pytest

from tests.support.local_pool import LocalPool
from tests.support.postgresql import running_server
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable, models_toml

SHARED_SETTINGS = """
learning = false
meta = {evaluate = false, every = 0}
edge_idle_seconds = 86_400  # or an earlier test's edge would expire while a later one looks
"""


def pytest_addoption(parser):
    parser.addoption("--postgresql", action="store_true", help="run each new_pool on PostgreSQL")


@pytest.fixture
def own_model():
    """A model for this test alone, which answers to any name."""
    with ScriptedModel(agreeable, name=None) as server:
        yield server


@pytest.fixture
def new_pool(request, tmp_path, own_model):
    """Starts a pool on `own_model`, in a new home, from TOML and keywords as `LocalPool` does."""
    folders = (tmp_path / f"pool{number}" for number in itertools.count())
    server = request.config.getoption("postgresql") and request.getfixturevalue("postgresql")
    with contextlib.ExitStack() as pools:

        def start(toml="", **settings):
            if server:
                settings.setdefault("database_url", server.new_database())
            return pools.enter_context(LocalPool(next(folders), own_model, toml, **settings))

        yield start


@pytest.fixture(scope="session")
def postgresql():
    with running_server() as server:
        yield server


@pytest.fixture
def new_database(postgresql):
    """Makes an empty PostgreSQL database, and gives its address for `database_url`."""
    return postgresql.new_database


@pytest.fixture(scope="session")
def shared_model():
    with ScriptedModel(agreeable, name=None) as server:
        yield server


@pytest.fixture
def model(shared_model):
    """The model of `pool` and `trio`."""
    shared_model.requests.clear()
    yield shared_model
    shared_model.script = agreeable


@pytest.fixture(scope="module")
def shared_pool(tmp_path_factory, shared_model):
    with LocalPool(tmp_path_factory.mktemp("pool"), shared_model, SHARED_SETTINGS) as running:
        yield running


@pytest.fixture(scope="module")
def shared_trio(tmp_path_factory, shared_model):
    folder = tmp_path_factory.mktemp("trio")
    toml = SHARED_SETTINGS + models_toml(shared_model.url, a01=1, a02=1, a03=1)
    with LocalPool(folder, shared_model, toml, rounds=2, task_seconds=60) as running:
        yield running


@pytest.fixture
def pool(shared_pool, model):
    """Twenty agents, shared by a file's tests. It neither learns nor judges, so they stay apart."""
    yield from _reset_after(shared_pool)


@pytest.fixture
def trio(shared_trio, model):
    """Three agents, each on a model named after it, so that a script knows who is asking."""
    yield from _reset_after(shared_trio)


def _reset_after(running):
    yield running
    for agent in running.agents().values():
        if agent["state"] == "isolated":
            running.post(f"/v1/agents/{agent['id']}/restore")
    running.settle()


@pytest.fixture
def all_to_the_grader(monkeypatch):
    """Memory scores nothing itself, so that stopping the grader holds up labels too."""
    monkeypatch.setattr("evomesh_memory.handlers.scoring.is_quick", lambda *_: False)
