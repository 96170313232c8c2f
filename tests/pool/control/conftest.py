import pytest

from tests.support.scripts import models_toml
from tests.support.ticket_world import follow_examples

SETTINGS = """
recall = false
structure = "voting"
meta.hang_seconds = 600  # a reply that a test holds back is no hang
lifecycle = {floor = 6, ceiling = 7, least_tasks = 1}
"""


@pytest.fixture
def ticket_pool(new_pool, own_model):
    """Starts a pool that routes tickets. It learns, and looks for faulty agents."""
    own_model.script = follow_examples
    toml = SETTINGS + models_toml(own_model.url, usual=4, dissenter=2)
    return lambda **settings: new_pool(toml, **settings)


@pytest.fixture
def pool(ticket_pool):
    return ticket_pool()
