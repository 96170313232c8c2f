"""Calls functions in child processes, for work that may hang or that keeps Python's lock.

The pools built on `multiprocessing` will not do inside a user's program: their children run its
`__main__` again, and their resource tracker outlives them.
"""

import asyncio
import contextlib
import gc
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from queue import LifoQueue
from typing import Self, TypeVar, TypeVarTuple

from evomesh.hosting import resources
from evomesh.hosting.process_group import ProcessGroup

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
MOST_CALLS = 2000  # then a new process takes over, in case the work leaks memory


class WorkerDied(Exception):
    def __init__(self, status: int) -> None:
        super().__init__(f"The worker ended with the status {status}.")
        self.status = status


class Worker:
    """One child process. It ends with the service that started it."""

    def __init__(self) -> None:
        owner, self._calls = resources.current.get(), 0
        self._group = ProcessGroup()
        self._pipe, far_end = multiprocessing.Pipe()
        search_path = os.pathsep.join(folder or os.curdir for folder in sys.path)
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(far_end.fileno())],
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": search_path},
                stdin=subprocess.DEVNULL,
                stdout=owner.output,
                stderr=owner.output,
                pass_fds=[far_end.fileno()],
                process_group=self._group.id,
            )
        owner.children.add(self)
        if owner.is_closed:
            self.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def is_spent(self) -> bool:
        return self._calls >= MOST_CALLS or self._process.poll() is not None

    def call(self, work: Callable[[*Arguments], T], *arguments: *Arguments, seconds: float) -> T:
        """Gives what `work` returns or raises. After `seconds`, it raises TimeoutError."""
        self._calls += 1
        try:
            self._pipe.send((work, arguments))
            self._pipe.recv()  # its imports do not count against the time
            outcome = self._pipe.recv() if self._pipe.poll(seconds) else None
        except (EOFError, OSError):
            self.kill()
            raise WorkerDied(self._process.returncode) from None
        if outcome is None:
            self.kill()
            raise TimeoutError
        value: T
        value, error = outcome
        if error:
            raise error
        return value

    def kill(self) -> None:
        self._group.kill()
        self._process.kill()
        self._process.wait()


class WorkerPool:
    """Up to `size` workers. Each starts when it is first needed, and is replaced if it dies."""

    def __init__(self, size: int) -> None:
        self._threads = resources.thread_pool(size, "worker")
        self._idle: LifoQueue[Worker | None] = LifoQueue()
        for _ in range(size):
            self._idle.put(None)

    async def call(
        self, work: Callable[[*Arguments], T], *arguments: *Arguments, seconds: float
    ) -> T:
        def run() -> T:
            worker = self._idle.get()
            try:
                if worker and worker.is_spent:
                    worker.kill()
                if not worker or worker.is_spent:
                    worker = Worker()
                return worker.call(work, *arguments, seconds=seconds)
            finally:
                self._idle.put(worker)

        return await asyncio.get_running_loop().run_in_executor(self._threads, run)


def worker_pool(name: str, size: int) -> WorkerPool:
    """Gives the current service's pool of this name."""
    pools = resources.current.get().worker_pools
    return pools.get(name) or pools.setdefault(name, WorkerPool(size))


def _serve(pipe: Connection) -> None:
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            work, arguments = pipe.recv()
            pipe.send(None)
            try:
                pipe.send((work(*arguments), None))
            except Exception as error:  # noqa: BLE001  # the caller raises it
                pipe.send((None, error))


if __name__ == "__main__":
    gc.set_threshold(50_000)  # its imports make many objects and no garbage
    _serve(Connection(int(sys.argv[1])))
