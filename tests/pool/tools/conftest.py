import os
from unittest.mock import patch

import pytest

from tests.support.local_pool import LocalPool
from tests.support.scripts import models_toml
from tests.support.tool_server import HttpToolServer


@pytest.fixture(scope="module")
def shop_and_pool(tmp_path_factory, shared_model):
    with HttpToolServer() as shop, patch.dict(os.environ, SHOP_KEY="sesame"):
        served = {"url": shop.url, "api_key_env": "SHOP_KEY"}
        tools = {
            "shop": served | {"niches": ["shop"], "allow": ["refund"]},
            "desk": served | {"niches": ["desk"], "allow": ["refund", "notify", "orders/list"]},
            "foreign": served | {"tenant": "other"},
        }
        toml = models_toml(shared_model.url, a01=1, a02=1, a03=1)
        settings = {"limits": {"tool_calls": 4}, "lifecycle": {"every": 0}, "meta": {"every": 0}}
        folder = tmp_path_factory.mktemp("tools")
        with LocalPool(folder, shared_model, toml, tools=tools, **settings) as pool:
            yield shop, pool


@pytest.fixture
def shop(shop_and_pool):
    shop_and_pool[0].calls.clear()
    return shop_and_pool[0]


@pytest.fixture
def pool(shop_and_pool, model):
    """Three agents that learn, each on a model named after it, with tools in the niche `shop`."""
    yield shop_and_pool[1]
    shop_and_pool[1].settle()
