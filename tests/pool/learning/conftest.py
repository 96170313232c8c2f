import pytest

from tests.support.scripts import models_toml

SETTINGS = """
lifecycle.every = 0
meta = {evaluate = false, every = 0, hang_seconds = 600}
"""


@pytest.fixture
def learner(new_pool, own_model):
    """Starts a learning pool of six agents, each on a model named after it."""
    models = models_toml(own_model.url, **{f"a0{n}": 1 for n in range(1, 7)})
    return lambda **settings: new_pool(SETTINGS + models, **settings)


@pytest.fixture
def pool(learner):
    return learner()


@pytest.fixture
def model(own_model):
    return own_model
