"""The services' Redis client: its batches, its fence, and what it takes for an outage."""

import asyncio

import pytest
from redis.exceptions import ResponseError

from evomesh.config.tls import Tls
from evomesh.errors import Unavailable
from evomesh.storage.client import open_store
from evomesh.storage.store import begin_writes, transact
from tests.support.pools import free_port


@pytest.fixture
async def client(store, store_port):
    opened = open_store(f"redis://127.0.0.1:{store_port}", "default", "any", Tls())
    yield opened
    await opened.aclose()


async def lone(client):
    await client.set("key", "written")


async def grouped(client):
    writes = client.pipeline()
    writes.set("other", "written")
    writes.set("key", "written")
    await writes.execute()


async def watched(client, meanwhile=None):
    async def change(transaction):
        await transaction.get("key")
        if meanwhile:
            await meanwhile()
        begin_writes(transaction)
        transaction.set("key", "written")

    await transact(client, change, "key")


WRITES = pytest.mark.parametrize("write", [lone, grouped, watched])


async def test_concurrent_commands_share_a_round_trip_and_get_their_own_replies(client, store):
    await client.ping()
    before = (await store.info("stats"))["total_reads_processed"]
    assert await asyncio.gather(*(client.incrby(str(n), n) for n in range(100))) == [*range(100)]
    assert (await store.info("stats"))["total_reads_processed"] - before < 10


async def test_error_or_cancellation_of_one_caller_leaves_the_rest_of_its_batch(client, store):
    await store.set("text", "BUSY")
    calls = [client.append("text", "!"), client.lpush("text", "BUSY"), grouped(client)]
    cancelled, wrong, fine = map(asyncio.create_task, calls)
    await asyncio.sleep(0)
    cancelled.cancel()
    with pytest.raises(ResponseError):
        await wrong
    await fine
    assert await store.get("key") == "written"


@WRITES
@pytest.mark.parametrize("fence", [None, ("term", "mine")], ids=["plain", "fenced"])
@pytest.mark.parametrize("fault", ["full", "read-only"])
async def test_redis_that_takes_no_writes_is_an_outage(client, store, write, fence, fault):
    await store.set("term", "mine")
    client.fence = fence
    try:
        if fault == "full":
            await store.config_set("maxmemory", 1)
        else:
            await store.replicaof("127.0.0.1", free_port())
        with pytest.raises(Unavailable, match="takes no writes"):
            await write(client)
    finally:
        await store.config_set("maxmemory", 0)
        await store.replicaof("NO", "ONE")
    await write(client)
    assert await store.get("key") == "written"


@WRITES
async def test_replaced_leader_writes_nothing(client, store, write):
    await store.set("term", "another's")
    client.fence = ("term", "mine")
    with pytest.raises(Unavailable, match="taken over"):
        await write(client)
    assert await store.keys() == ["term"]


async def test_leader_replaced_in_mid_transaction_writes_nothing(client, store):
    await store.set("term", "mine")
    client.fence = ("term", "mine")
    with pytest.raises(Unavailable, match="taken over"):
        await watched(client, meanwhile=lambda: store.set("term", "another's"))
    assert await store.keys() == ["term"]
