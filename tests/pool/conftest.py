import contextlib
import itertools

import pytest

from tests.support.local_pool import LocalPool
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable


@pytest.fixture
def own_model():
    with ScriptedModel(agreeable, name=None) as server:
        yield server


@pytest.fixture
def new_pool(tmp_path, own_model):
    """Starts a pool on `own_model`, in a new home, from TOML and keywords as `LocalPool` does."""
    folders = (tmp_path / f"pool{number}" for number in itertools.count())
    with contextlib.ExitStack() as pools:
        yield lambda toml="", **settings: pools.enter_context(
            LocalPool(next(folders), own_model, toml, **settings)
        )
