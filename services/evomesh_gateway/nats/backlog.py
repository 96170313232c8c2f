"""What the queues still hold, and waiting until it has been dealt with."""

import asyncio
from collections.abc import Sequence
from typing import Any

from nats.js import JetStreamContext
from nats.js.api import ConsumerInfo

from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.bus.subjects import Queue
from evomesh.errors import Unavailable


async def read_streams(jetstream: JetStreamContext) -> list[tuple[int, int]]:
    """Gives for each queue how many messages it holds, and the number of its last one."""
    states = {stream.config.name: stream.state for stream in await jetstream.streams_info()}
    if not all(queue.stream in states for queue in subjects.QUEUES):  # a node of a cluster is away
        raise Unavailable("The broker cannot tell what its queues hold.")
    return [(states[q.stream].messages, states[q.stream].last_seq) for q in subjects.QUEUES]


async def wait_for_queues(
    jetstream: JetStreamContext, chain: Sequence[tuple[Queue[Any], str]]
) -> None:
    """Waits until each step has dealt with what the one before gave it, not for later traffic."""
    for queue, consumer in chain:
        state, pause = await jetstream.consumer_info(queue.stream, consumer), 0.002
        last = (await jetstream.stream_info(queue.stream)).state.last_seq if _is_busy(state) else 0
        while _is_busy(state) and (state.ack_floor is None or state.ack_floor.stream_seq < last):
            await asyncio.sleep(pause := min(1.5 * pause, 0.2))
            state = await jetstream.consumer_info(queue.stream, consumer)


async def is_idle(jetstream: JetStreamContext, chain: Sequence[tuple[Queue[Any], str]]) -> bool:
    """Tells whether `wait_for_queues` has nothing to wait for. In an outage, nobody can tell."""
    try:
        for queue, consumer in chain:
            if _is_busy(await jetstream.consumer_info(queue.stream, consumer)):
                return False
    except OUTAGES:
        return False
    return True


def _is_busy(consumer: ConsumerInfo) -> bool:
    return bool(consumer.num_pending or consumer.num_ack_pending)
