"""Limits the processor time of one check, so that no schema can hold an event loop."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from evomesh.errors import UserError

CHECK_SECONDS = 1

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class TooSlow(UserError):
    """A check needs more time than it may take."""

    def __init__(self) -> None:
        super().__init__(
            f"the schema or the reference takes over {CHECK_SECONDS} s to check; simplify it"
        )


@contextmanager
def time_limit() -> Iterator[None]:
    """Starts the limit, unless one is running. It counts this thread's time, whatever the load."""
    token = _deadline.set(min(_deadline.get(), time.thread_time() + CHECK_SECONDS))
    try:
        yield
    finally:
        _deadline.reset(token)


def seconds_left() -> float:
    """Returns the time that the running check has left, or raises TooSlow."""
    if (left := _deadline.get() - time.thread_time()) <= 0:
        raise TooSlow
    return min(left, CHECK_SECONDS)
