"""The user's cache folder, which every evomesh home shares."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from evomesh.errors import UserError

LISTENER: ContextVar[Callable[[str], object] | None] = ContextVar("listener", default=None)


def cache_folder() -> Path:
    return user_cache_path("evomesh").absolute()


def announce(news: str) -> None:
    """Prints progress on standard error, since standard output is for results.

    Where the user has no terminal, `LISTENER` takes it.
    """
    if listener := LISTENER.get():
        listener(news)
    else:
        print(news, file=sys.stderr, flush=True)


@contextmanager
def sole_writer(entry: Path) -> Iterator[None]:
    """Keeps other processes from building this entry. One may have finished it meanwhile."""
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(entry.with_name(f"{entry.name}.lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            announce(f"Waiting for another evomesh to finish {entry}")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise UserError(
            f"Cannot write {entry} ({error.strerror or error}); "
            "set XDG_CACHE_HOME to a writable folder with free space."
        ) from error
