import pytest

from tests.support.pools import Workplace
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable


@pytest.fixture
def own_model():
    with ScriptedModel(agreeable) as server:
        yield server


@pytest.fixture
def place(tmp_path, own_model):
    """An empty working folder, where no pool runs yet."""
    return Workplace(tmp_path, own_model)
