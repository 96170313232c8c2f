"""Gets deleted data out of the files of NATS and Redis, where it would stay for a time."""

import asyncio
import contextlib
from typing import Any

from nats.js import JetStreamContext
from redis.asyncio import Redis
from redis.exceptions import ResponseError

from evomesh.bus import subjects
from evomesh.errors import Unavailable

# More than fill a stream's largest file, of 8 MB.
MESSAGES_IN_A_FILE = 100_000
POLL_SECONDS = 0.02


async def wait_for_stream_files(jetstream: JetStreamContext) -> None:
    """Waits until the broker has deleted the streams' present files.

    It deletes one once it holds no live message, as when its stream is empty.
    """
    for queue in subjects.QUEUES:
        state = (await jetstream.stream_info(queue.stream)).state
        beyond = state.last_seq + MESSAGES_IN_A_FILE
        while state.messages and state.first_seq <= beyond:
            await asyncio.sleep(POLL_SECONDS)
            state = (await jetstream.stream_info(queue.stream)).state


async def rewrite_store_file(redis: Redis) -> None:
    """Has Redis rewrite its append-only file, which holds every value ever written."""
    try:
        before = await _when_idle(redis)  # one that is running began too early
        if not before["aof_enabled"]:
            return
        with contextlib.suppress(ResponseError):  # Redis has just begun one by itself
            await redis.bgrewriteaof()
        after = await _when_idle(redis)
    except ResponseError as error:
        raise Unavailable(f"Redis lacks the users of redis/redis.conf ({error}).") from error
    if (
        after["aof_last_bgrewrite_status"] != "ok"
        or after["aof_rewrites"] == before["aof_rewrites"]
    ):
        raise Unavailable("Redis has not rewritten its append-only file; see its log.")


async def _when_idle(redis: Redis) -> dict[str, Any]:
    while True:
        state: dict[str, Any] = await redis.info("persistence")
        if not (state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"]):
            return state
        await asyncio.sleep(POLL_SECONDS)
