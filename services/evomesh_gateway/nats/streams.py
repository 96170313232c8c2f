"""Declares one JetStream stream for each queue, and a durable consumer for each subscriber."""

import asyncio
import time
from typing import Any

from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, DiscardPolicy, RetentionPolicy, StreamConfig
from nats.js.errors import APIError, NotFoundError

from evomesh.bus import subjects
from evomesh.bus.consumer import ACK_WAIT_SECONDS, OUTAGES
from evomesh.config.settings import Settings
from evomesh.identities import STRUCTURES, TENANT

DUPLICATE_WINDOW_SECONDS = 600
SHORTEST_WINDOW_SECONDS = 0.1  # that the broker allows
ELECTION_SECONDS = 60


async def declare_streams(jetstream: JetStreamContext, settings: Settings) -> None:
    """Declares the streams. It tries again while a new cluster is electing its leader."""
    deadline = time.monotonic() + ELECTION_SECONDS
    while True:
        try:
            return await _declare(jetstream, settings)
        except (*OUTAGES, APIError):
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.25)


async def _declare(jetstream: JetStreamContext, settings: Settings) -> None:
    # Teams are formed just before they work, from fresh competence. Dreams are skipped past theirs.
    limits = {
        subjects.TEAMED.stream: 2 * settings.capacity * settings.replicas.get(STRUCTURES, 1),
        subjects.IN_TURN.stream: 2 * settings.capacity,
        subjects.DREAM.stream: settings.dream_queue,
    }
    for queue in subjects.QUEUES:
        config = StreamConfig(
            name=queue.stream,
            subjects=[queue.at()],
            retention=RetentionPolicy.INTEREST,
            discard=DiscardPolicy.NEW,
            num_replicas=min(3, settings.nats_nodes),
            duplicate_window=_duplicate_window(queue),
            # The broker would send its acknowledgement to any subject that the client names.
            no_ack=queue in subjects.INTAKE,
        )
        try:
            waiting = (await jetstream.stream_info(queue.stream)).state.messages
            declare = jetstream.update_stream
        except NotFoundError:
            waiting, declare = 0, jetstream.add_stream
        if queue.stream in limits:  # a limit below what is waiting would drop messages
            config.max_msgs = max(limits[queue.stream], waiting)
        await declare(config)
        for subscriber in queue.subscribers:
            consumer = ConsumerConfig(
                durable_name=subscriber,
                ack_policy=AckPolicy.EXPLICIT,
                ack_wait=ACK_WAIT_SECONDS,
            )
            await jetstream.add_consumer(queue.stream, consumer)


def _duplicate_window(queue: subjects.Queue[Any]) -> float:
    """Gives how long a message's id is remembered.

    Tenants share a stream, where one's `Nats-Msg-Id` must not drop another's message.
    """
    return SHORTEST_WINDOW_SECONDS if TENANT in queue.publishers else DUPLICATE_WINDOW_SECONDS
