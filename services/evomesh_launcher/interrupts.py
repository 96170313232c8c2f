"""Ctrl-C, SIGTERM and a closed terminal all end a command the same way, through its cleanup."""

import asyncio
import contextlib
import gc
import signal
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

T = TypeVar("T")
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
INSIST_SECONDS = 1


def run_until_stopped(work: Coroutine[Any, Any, T]) -> T:
    """Runs the work, and raises KeyboardInterrupt if a signal stops it."""

    async def guarded() -> T:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None
        mark = object()

        def insist() -> None:
            """Cancels until the work ends, since a library may swallow a cancellation."""
            if not _is_cleaning_up(mark):
                task.cancel(mark)
            loop.call_later(INSIST_SECONDS, insist)

        with _handled_by(lambda *_: loop.call_soon_threadsafe(insist)):
            return await work

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def interruptible() -> contextlib.AbstractContextManager[None]:
    """Lets a signal interrupt a download, or other long work that holds the event loop."""
    return _handled_by(signal.default_int_handler)


@contextlib.contextmanager
def interruptibly(manager: contextlib.AbstractContextManager[T]) -> Iterator[T]:
    """Lets a signal interrupt the entering and the leaving, which hold the event loop."""
    with contextlib.ExitStack() as entered:
        with interruptible():
            value = entered.enter_context(manager)
        yield value
        with interruptible():
            entered.close()


def _is_cleaning_up(mark: object) -> bool:
    """Looks for the marked cancellation: a cleanup holds its error, and swallowing drops it."""
    gc.collect()
    errors = (one for one in gc.get_objects() if type(one) is asyncio.CancelledError)
    return any(mark in error.args for error in errors)


@contextlib.contextmanager
def _handled_by(handler: Callable[..., object]) -> Iterator[None]:
    # Under nohup, a closed terminal is meant to be ignored.
    heeded = [s for s in SIGNALS if s != signal.SIGHUP or signal.getsignal(s) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, restored in earlier.items():
            signal.signal(number, restored)
