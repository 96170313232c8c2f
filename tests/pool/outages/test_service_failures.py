"""What the skeleton of every service does about a handler that fails."""

import asyncio
import contextlib

import pytest

from evomesh.api.status import Health
from evomesh.bus import consumer, subjects
from evomesh.bus.connection import Bus
from evomesh.config.paths import BUS_SEED
from evomesh.config.timing import timing
from evomesh.errors import NotFound, RemoteError, Unavailable
from evomesh.messages.admin import Ping
from evomesh.messages.learning import FaultyAgent
from evomesh.runtime.service import run_until_cancelled
from tests.support.local_pool import LocalPool
from tests.support.pools import until
from tests.support.scripted_model import ScriptedModel
from tests.support.scripts import agreeable


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Without the two services that only learn, so that a test can stand in for one."""
    with (
        ScriptedModel(agreeable, name=None) as model,
        LocalPool(tmp_path_factory.mktemp("pool"), model, agents=3) as pool,
    ):
        pool.stop("lifecycle", "codream")
        yield pool


@contextlib.asynccontextmanager
async def standing_in(pool, name, start):
    started = asyncio.Event()

    async def start_and_tell(service):
        await start(service)
        await service.bus.client.flush()
        started.set()

    running = asyncio.create_task(run_until_cancelled(name, pool.settings, start_and_tell))
    await started.wait()
    try:
        yield
        assert not running.done()
    finally:
        running.cancel()
        await running


@contextlib.asynccontextmanager
async def connected(pool, name):
    bus = Bus(name)
    await bus.connect(pool.nats_url, pool.secret(name, BUS_SEED), pool.settings.tls)
    try:
        yield bus
    finally:
        await bus.close()


async def work_on_one_message(pool, errors):
    """Returns the errors that were left when the message had gone from its queue."""

    async def handle(_):
        if errors:
            raise errors.pop(0)

    async def start(service):
        service.consume(subjects.RETIRE, handle)

    async with standing_in(pool, "lifecycle", start), connected(pool, "meta_sag") as bus:
        await bus.enqueue(subjects.RETIRE, FaultyAgent(agent="a01", since=0), repr(errors))
        waiting = lambda: pool.get("/v1/backlog")["lifecycle"][subjects.RETIRE.pattern]  # noqa: E731
        await asyncio.to_thread(until, lambda: not waiting())
    return errors


@pytest.mark.parametrize("kind", [ValueError, RemoteError])
async def test_message_that_always_fails_becomes_a_dead_letter(pool, monkeypatch, kind):
    monkeypatch.setattr(timing, "backoff", 0)
    assert len(await work_on_one_message(pool, [kind("Alice")] * (consumer.TRIES + 3))) == 3
    letter = pool.get("/v1/status")["dead_letters"][0]
    assert letter.pop("time")
    assert letter == {"service": "lifecycle", "queue": "watch.retire", "error": kind.__name__}
    shown = await asyncio.to_thread(pool.place.call, "status")
    assert f"gave up on a message of watch.retire ({kind.__name__})" in shown.stdout


async def test_waits_for_an_outage_use_up_no_tries(pool, monkeypatch):
    monkeypatch.setattr(timing, "backoff", 0)
    before = pool.get("/v1/status")["dead_letters"]
    errors = [Unavailable("away"), *[ValueError()] * (consumer.TRIES - 1)]
    assert await work_on_one_message(pool, errors) == []
    assert pool.get("/v1/status")["dead_letters"] == before


@pytest.mark.parametrize(
    ("error", "raised", "words"),
    [
        (NotFound("No such thing."), NotFound, "No such thing"),
        (ConnectionError("reset"), Unavailable, "NATS or Redis"),
        (KeyError("Alice"), RemoteError, r"codream service failed \(KeyError\);"),
    ],
)
async def test_error_in_a_request_goes_to_the_asker_and_ends_nothing(pool, error, raised, words):
    errors = [error]

    async def handle(_):
        if errors:
            raise errors.pop()
        return Health(name="still here", healthy=True)

    async def start(service):
        await service.answer(subjects.HEALTH, handle, "trial")

    async with standing_in(pool, "codream", start), connected(pool, "gateway") as bus:
        with pytest.raises(raised, match=words):
            await bus.ask(subjects.HEALTH, Ping(), "trial", seconds=30)
        assert (await bus.ask(subjects.HEALTH, Ping(), "trial", seconds=30)).name == "still here"


async def test_service_stops_though_a_loop_swallows_its_cancellation(pool):
    async def stubborn():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    async def start(service):
        service.keep_running(stubborn())

    async with asyncio.timeout(60), standing_in(pool, "codream", start):
        await asyncio.to_thread(until, lambda: "codream" not in unhealthy(pool))


def unhealthy(pool):
    return [one["name"] for one in pool.get("/v1/status")["services"] if not one["healthy"]]


def test_healthz_tells_whether_a_task_could_be_served(pool):
    until(pool.healthy)
    assert pool.solve("2 + 2?")["status"] == "done"
    pool.stop("teams")
    until(lambda: pool.http.get("/healthz").json() == {"waiting_for": ["teams"]})
    pool.start("teams")
    until(pool.healthy)
