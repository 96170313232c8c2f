"""Server-sent events from a queue."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from fastapi.sse import ServerSentEvent

T = TypeVar("T")

LISTENING = ServerSentEvent(comment="listening")  # from here on, a reader misses nothing


async def server_sent(
    items: asyncio.Queue[T], name: Callable[[T], str | None] = lambda _: None
) -> AsyncIterator[ServerSentEvent]:
    yield LISTENING
    while True:
        item = await items.get()
        yield ServerSentEvent(data=item, event=name(item))
