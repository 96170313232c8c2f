"""What a service holds besides its connections. Where services share a process, each has a set."""

import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TYPE_CHECKING, TextIO
from weakref import WeakSet

if TYPE_CHECKING:
    from evomesh.hosting.workers import Worker, WorkerPool


class Resources:
    def __init__(self, log: logging.Logger, output: TextIO | None = None) -> None:
        self.log = log
        self.children: WeakSet[Worker] = WeakSet()
        self.worker_pools: dict[str, WorkerPool] = {}
        self.threads: list[ThreadPoolExecutor] = []
        self.is_closed = False
        self._output = output

    @property
    def output(self) -> TextIO:
        """Gives the stream for what its child processes print."""
        return self._output or sys.stderr

    def close(self, *, wait: bool = False) -> None:
        """Ends the children and the threads. A thread first finishes the call that it is in."""
        self.is_closed = True
        for child in list(self.children):
            child.kill()
        for threads in self.threads:
            threads.shutdown(wait, cancel_futures=True)


OF_PROCESS = Resources(logging.root)
current = ContextVar("resources", default=OF_PROCESS)


def thread_pool(size: int, name: str) -> ThreadPoolExecutor:
    """Makes threads that belong to the current service: they write to its log, and end with it."""
    owner = current.get()
    threads = ThreadPoolExecutor(size, name, initializer=current.set, initargs=(owner,))
    owner.threads.append(threads)
    return threads
