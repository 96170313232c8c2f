"""Who runs a home's pool, and who is using it. The system frees both locks when a process dies."""

import contextlib
import fcntl
from collections.abc import Iterator
from typing import IO

from evomesh.config.paths import Home
from evomesh.errors import UserError


class Lock:
    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def try_take(self, *, shared: bool = False) -> bool:
        try:
            fcntl.flock(self._file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def take(self, *, shared: bool = False) -> None:
        fcntl.flock(self._file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)

    def release(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_UN)


@contextlib.contextmanager
def home_lock(folder: Home, name: str) -> Iterator[Lock]:
    try:
        folder.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.run.mkdir(exist_ok=True)
        file = (folder.run / f"{name}.lock").open("a")
    except OSError as error:
        raise UserError(f"Cannot use {folder.root} as a home: {error.strerror}.") from error
    with file:
        lock = Lock(file)
        try:
            yield lock
        finally:
            lock.release()  # a forked child may hold the file open
