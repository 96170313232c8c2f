"""Hands what arrives on one subscription to every HTTP request that is listening."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Broadcast(Generic[T]):
    def __init__(self) -> None:
        self._listeners: dict[str, set[asyncio.Queue[T]]] = {}

    async def send(self, item: T, topic: str = "") -> None:
        for listener in self._listeners.get(topic, ()):
            with contextlib.suppress(asyncio.QueueFull):  # a slow reader misses some
                listener.put_nowait(item)

    @contextlib.contextmanager
    def listen(self, topic: str = "") -> Iterator[asyncio.Queue[T]]:
        listener: asyncio.Queue[T] = asyncio.Queue(maxsize=1000)
        self._listeners.setdefault(topic, set()).add(listener)
        try:
            yield listener
        finally:
            self._listeners[topic].remove(listener)
            if not self._listeners[topic]:
                del self._listeners[topic]
