"""The services' Redis client: its fence, what it takes for an outage, and batches of leases."""

import asyncio
import contextlib
import time
from types import SimpleNamespace

import pytest
from redis.exceptions import ResponseError

from evomesh.api.tasks import TraceEntry
from evomesh.config.tls import Tls
from evomesh.errors import Unavailable
from evomesh.messages.graph import Lease, Started
from evomesh.records import AgentStatus
from evomesh.runtime.shared_reads import SharedReads
from evomesh.sessions.edge_leases import LeaseRefused, Leases, held_by, read_started
from evomesh.storage.client import open_store
from evomesh.storage.store import TEAM_LEASES, begin_writes, transact
from evomesh.storage.tables import AGENT_STATUSES
from evomesh_teams.counters import Counters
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


def service_on(client):
    return SimpleNamespace(
        redis=client,
        bus=None,
        settings=SimpleNamespace(edge_idle_seconds=300),
        every=lambda *_: None,
        closing=contextlib.AsyncExitStack(),
    )


def lease_of(member):
    entry = TraceEntry(kind="team", text=member)
    started = Started(team=(member,), path="solo", structure="solo", entry=entry)
    return Lease(members=(member,), edges=(), expires=time.time() + 60, started=started)


async def test_concurrent_reads_share_a_round_trip_and_get_their_own_replies(client, store):
    rows = {str(number): AgentStatus(delegates=(str(number),)) for number in range(100)}
    await AGENT_STATUSES.write(client, rows)
    reads, before = SharedReads(client), (await store.info("stats"))["total_reads_processed"]
    found = await asyncio.gather(*(reads.some(AGENT_STATUSES, [name, "gone"]) for name in rows))
    assert found == [{name: row} for name, row in rows.items()]
    assert (await store.info("stats"))["total_reads_processed"] - before < 10


async def test_concurrent_leases_share_a_round_trip_and_get_their_own_replies(client, store):
    leases = Leases(service_on(client), TEAM_LEASES)
    await AGENT_STATUSES.write(client, {"a": AgentStatus(), "b": AgentStatus(state="isolated")})

    async def is_granted(number):
        with contextlib.suppress(LeaseRefused):
            async with leases.hold(str(number), lease_of("ab"[number % 2])):
                return True
        return False

    before = (await store.info("stats"))["total_reads_processed"]
    assert await asyncio.gather(*map(is_granted, range(100))) == [True, False] * 50
    assert (await store.info("stats"))["total_reads_processed"] - before < 10
    assert not await held_by(TEAM_LEASES).all(client)
    assert await read_started(client, "1") is None


async def test_task_runs_from_its_lease_until_it_has_had_time_to_be_graded(client):
    await AGENT_STATUSES.write(client, {"a": AgentStatus()})
    lease = lease_of("a")
    assert await read_started(client, "task") is None
    async with Leases(service_on(client), TEAM_LEASES).hold("task", lease):
        assert await read_started(client, "task") == lease.started
    assert await read_started(client, "task") == lease.started


async def test_draws_cost_no_write_each_and_go_on_after_a_restart(client, store):
    for expected in ([1, 2, 1], [2, 3, 2]):
        service, before = service_on(client), await store.hgetall("draws")
        async with service.closing:
            await (draws := Counters(service, "draws")).open()
            assert [draws.add("all", step) for step in (1, 1, -1)] == expected
            assert await store.hgetall("draws") == before


async def test_error_or_cancellation_of_one_caller_leaves_the_others(client, store):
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
