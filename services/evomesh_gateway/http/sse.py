"""Server-sent events from a queue."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

T = TypeVar("T")

QUIET_SECONDS = 15
LISTENING = ": listening\n\n"  # a comment, by which a reader knows that the stream is alive


async def server_sent(items: asyncio.Queue[T], as_sent: Callable[[T], str]) -> AsyncIterator[str]:
    yield LISTENING
    while True:
        try:
            item = await asyncio.wait_for(items.get(), QUIET_SECONDS)
        except TimeoutError:
            yield LISTENING
        else:
            yield as_sent(item)
