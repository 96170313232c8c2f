import pytest
from redis.asyncio import ConnectionPool

from evomesh.storage import tables
from evomesh.storage.client import PipeliningRedis
from evomesh_gateway.queries.pool import view_agents

AGENT = {"a01": '{"id": "a01", "model": "m"}'}
BEFORE = {tables.AGENTS.key: AGENT, tables.AGENT_STATUSES.key: {"a01": "{}"}}
AFTER = {tables.DEPARTED.key: AGENT}


@pytest.mark.parametrize("reads_before", range(5))
async def test_agent_is_listed_once_whenever_it_retires(reads_before):
    moments = iter([BEFORE] * reads_before)

    async def send(commands):
        stored = next(moments, AFTER)
        return [stored.get(key, {}) for (_, key), _ in commands]

    redis = PipeliningRedis(ConnectionPool(), ConnectionPool())
    redis.send = send
    assert [agent.id for agent in await view_agents(redis)] == ["a01"]
