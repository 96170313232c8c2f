from types import SimpleNamespace

import pytest

from evomesh.bus.subjects import LEARNING_CHAIN
from evomesh_gateway.nats.backlog import is_idle


@pytest.mark.parametrize(("busy", "idle"), [(None, True), ("agents", False), ("nats", False)])
async def test_learning_is_idle_only_if_each_step_is_known_to_be(busy, idle):
    async def consumer_info(_, consumer):
        if busy == "nats":
            raise TimeoutError
        return SimpleNamespace(num_pending=0, num_ack_pending=int(consumer == busy))

    assert await is_idle(SimpleNamespace(consumer_info=consumer_info), LEARNING_CHAIN) == idle
