import asyncio

import pytest
from prometheus_client import generate_latest

from evomesh.bus import consumer, subjects
from evomesh.config.settings import Settings
from evomesh.errors import Unavailable
from evomesh.messages.work import Accepted
from evomesh_gateway.nats import streams
from tests.support.collector import metric
from tests.support.samples import spec

ACK_WAIT_SECONDS = 1
QUEUE = subjects.ACCEPTED


async def work_through_one_message(bus, handle, tries=consumer.TRIES):
    """Returns the errors with which it was given up."""
    given_up = []

    async def give_up(_, error):
        given_up.append(type(error))

    await streams.declare_streams(bus.jetstream, Settings())
    await bus.enqueue(QUEUE, Accepted(spec=spec()), "once")
    working = asyncio.create_task(consumer.Consumer(bus, QUEUE, handle, give_up, tries).run(4))
    while not (await bus.jetstream.consumer_info(QUEUE.stream, bus.name)).ack_floor.stream_seq:
        await asyncio.sleep(0.05)
    working.cancel()
    return given_up


@pytest.mark.slow
async def test_work_that_takes_three_times_the_ack_wait_is_done_once(bus, monkeypatch):
    monkeypatch.setattr(streams, "ACK_WAIT_SECONDS", ACK_WAIT_SECONDS)
    monkeypatch.setattr(consumer, "RENEW_SECONDS", ACK_WAIT_SECONDS / 10)
    deliveries = []

    async def work(message):
        deliveries.append(message)
        await asyncio.sleep(3 * ACK_WAIT_SECONDS)

    assert await work_through_one_message(bus, work) == []
    assert len(deliveries) == 1


async def test_each_try_is_counted_by_what_became_of_it_and_a_wait_uses_none_up(bus):
    errors = [Unavailable, KeyError, ValueError]

    async def fail(_):
        raise errors.pop(0)

    def counts():
        text, outcomes = generate_latest().decode(), ("waiting", "failed", "given_up", "handled")
        return [
            metric(text, "evomesh_messages_total", queue=QUEUE.pattern, outcome=outcome)
            for outcome in outcomes
        ]

    before = counts()
    assert await work_through_one_message(bus, fail, tries=2) == [ValueError]
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [1, 1, 1, 0]
