import asyncio
import threading

import pytest

from evomesh.llm.error_kinds import ApiError, Cause, read_api_error
from evomesh.llm.sending.retry import RetryPolicy
from evomesh.llm.types import EndpointError, OutageError
from tests.support.scripted_model import Raw, ScriptedModel, error


@pytest.fixture
def stall():
    """A reply that comes only when the test is over."""
    over = threading.Event()

    def script(_):
        script.reached.set()
        over.wait()
        return "late"

    script.reached = threading.Event()
    yield script
    over.set()


def hang_up(_):
    raise ConnectionAbortedError


@pytest.mark.parametrize(
    "trouble",
    [
        error(429, "Rate limit reached", headers={"Retry-After": "0"}),
        error(429, "Limit: 30000 tokens per min", headers={"Retry-After": "soon"}),
        error(503, "Loading model"),
        Raw(502, "<html>Bad gateway</html>"),
        Raw(200, {"error": {"message": "Upstream is overloaded", "code": 502}}),
        Raw(200, '{"choices": [{"mess'),
        hang_up,
    ],
)
async def test_passing_trouble_is_waited_out(model, trouble):
    local = model("41", trouble, "42")
    assert [await local.ask(), await local.ask()] == ["41", "42"]
    assert len(local.calls) == 2


async def test_restart_is_ridden_out(model):
    local = model("41")
    await local.ask()
    local.server.__exit__()
    asking = asyncio.create_task(local.ask())
    await asyncio.wait([asking], timeout=0.05)
    with ScriptedModel(lambda _: "42", port=local.server.port):
        assert await asking == "42"


def pauses_until_giving_up(api_error, others_pass=False):
    patience, pauses = RetryPolicy(600), []
    while (
        pause := patience.pause_after(api_error, sum(pauses), sum(pauses) * others_pass)
    ) is not None:
        pauses.append(pause)
    return pauses


def test_rate_limit_is_obeyed_for_as_long_as_a_call_may_take_while_others_pass():
    pauses = pauses_until_giving_up(read_api_error(429, {"retry-after": "2"}, ""), others_pass=True)
    assert min(pauses) >= 2
    assert 570 < sum(pauses) < 600


def test_busy_endpoint_that_answers_nobody_is_soon_down():
    assert 13 < sum(pauses_until_giving_up(ApiError(503, "Loading model"))) < 20


async def test_outage_lasts_until_a_probe_is_answered(model, monkeypatch):
    monkeypatch.setattr("evomesh.llm.sending.availability.LONGEST_PAUSE_SECONDS", 0)
    down = error(503, "Restarting")
    local = model(down, down, down, "Hello", call_seconds=60)
    monkeypatch.setattr("evomesh.llm.sending.retry.OUTAGE_SECONDS", 0)
    with pytest.raises(OutageError, match="Restarting"):
        await local.ask()
    await local.client.availability.probe_if_due()
    assert "Restarting" in str(local.client.availability.outage)
    await local.client.availability.probe_if_due()
    await local.client.availability.probe_if_due()
    assert local.client.availability.outage is None
    assert len(local.server.requests) == 4


async def test_quiet_model_is_probed_but_holds_back_no_task(model, stall, monkeypatch):
    monkeypatch.setattr("evomesh.llm.sending.availability.FIRST_TIMEOUT_SECONDS", 0.2)
    local = model(stall)
    availability, asking = local.client.availability, asyncio.create_task(local.ask())
    await asyncio.to_thread(stall.reached.wait)
    assert not await availability.probe_if_due()
    monkeypatch.setattr("evomesh.llm.sending.availability.QUIET_SECONDS", 0)
    assert await availability.probe_if_due()
    assert ("gives no reply" in str(availability.fault), availability.outage) == (True, None)
    asking.cancel()


async def test_model_that_thinks_long_but_answers_a_probe_is_up(model, stall, monkeypatch):
    monkeypatch.setattr("evomesh.llm.sending.availability.QUIET_SECONDS", 0)
    local = model(stall, "Hello")
    asking = asyncio.create_task(local.ask())
    await asyncio.to_thread(stall.reached.wait)
    assert [await local.client.availability.probe_if_due() for _ in range(2)] == [False, False]
    assert len(local.server.requests) == 2
    asking.cancel()


def test_dead_endpoint_is_given_a_few_seconds():
    assert 6 < sum(pauses_until_giving_up(ApiError(None))) < 8


@pytest.mark.parametrize("after", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
async def test_wait_longer_than_a_call_may_take_is_not_begun(model, after):
    local = model(error(429, "Daily limit", headers={"Retry-After": after}))
    with pytest.raises(EndpointError, match="rate-limited"):
        await local.ask()
    assert len(local.server.requests) == 1


async def test_spent_quota_is_not_retried(model):
    local = model(error(429, "You exceeded your current quota.", "insufficient_quota"))
    with pytest.raises(EndpointError, match="quota"):
        await local.ask()
    assert len(local.server.requests) == 1


async def test_call_ends_at_call_seconds(model, stall):
    local = model(stall, call_seconds=0.2)
    with pytest.raises(EndpointError, match="raise call_seconds"):
        await local.ask()
    assert [call.tokens.estimated for call in local.calls] == [True]


async def test_server_that_answers_nothing_is_down(model, stall):
    with pytest.raises(OutageError, match="even to a minimal request"):
        await model(stall, call_seconds=0.2).ask()


async def test_cancelled_ask_keeps_the_calls_it_paid_for(model, stall):
    local = model("many", stall)
    asking = asyncio.create_task(local.ask(read=int))
    await asyncio.to_thread(stall.reached.wait)
    asking.cancel()
    with pytest.raises(asyncio.CancelledError):
        await asking
    assert [(c.reply, c.tokens.estimated) for c in local.calls] == [("many", False), ("", True)]


async def test_exactly_calls_at_once_are_in_flight(model):
    together, room = threading.Barrier(3, timeout=30), threading.Semaphore(3)

    def script(_):
        if not room.acquire(blocking=False):
            return "crowded"
        together.wait()
        room.release()
        return "42"

    local = model(script, calls_at_once=3)
    assert await asyncio.gather(*(local.ask() for _ in range(12))) == ["42"] * 12


async def test_check_does_not_wait_for_a_model_that_is_loading(model, stall, monkeypatch):
    def no_list():
        monkeypatch.setattr("evomesh.llm.preflight.CHECK_SECONDS", 1)  # for the call that follows
        return Raw(404)

    local = model(stall)
    local.server.listing = no_list
    await local.client.check()
    assert await asyncio.to_thread(stall.reached.wait, 60)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (503, "Loading model"),
        (503, "server busy, please try again.  maximum pending requests exceeded"),
    ],
)
def test_local_server_that_is_loading_or_full_is_busy(status, words):
    assert ApiError(status, words).cause is Cause.BUSY
