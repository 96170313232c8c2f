"""One event loop, in a thread of its own, that runs services as if each were a process."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import Context, ContextVar
from importlib import import_module
from typing import Any, TypeVar
from weakref import WeakSet

from evomesh.config.settings import Settings
from evomesh.hosting import resources
from evomesh.local_files.cache_dir import announce
from evomesh.runtime.service import run_until_cancelled
from evomesh.telemetry import spans
from evomesh.telemetry.logs import diverting_records, log_ending, log_to_file
from evomesh_launcher.supervisor import RESTART_SECONDS, STOP_SECONDS, failed_start

T = TypeVar("T")
LoopFactory = Callable[[], asyncio.AbstractEventLoop]

# All tasks of the current service, also those that libraries start and never end.
_tasks: ContextVar[WeakSet[asyncio.Task[Any]]] = ContextVar("tasks")


class _Hosted:
    """One service, or a replica such as agents-2."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self._service = name, name.partition("-")[0]
        # These two name the port and the files of a whole process.
        self._settings = settings.model_copy(update={"health_port": None, "process": None})
        self._start = import_module(f"evomesh_{self._service}.service").start
        self.log_file = settings.folder.logs / f"{name}.log"
        self._output = self.log_file.open("a", encoding="utf-8")
        self._log = log_to_file(self._service, self._output)
        self._held: list[resources.Resources] = []
        self.stopping = asyncio.Event()
        self.has_ended = False
        self.error: BaseException | None = None

    async def run(self, restarts: Callable[[], bool]) -> None:
        while True:
            next_start = time.monotonic() + RESTART_SECONDS
            await self._run_once()
            if self.stopping.is_set() or not restarts():
                self.has_ended = True
                return
            announce(f"{self.name} stopped; starting it again.")
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), next_start - time.monotonic())
                return

    def close(self) -> None:
        for held in self._held:
            held.close(wait=True)
        with contextlib.suppress(OSError):  # a full disk
            self._output.close()

    async def _run_once(self) -> None:
        held, tasks = resources.Resources(self._log, self._output), WeakSet[asyncio.Task[Any]]()
        self._held.append(held)
        context = Context()
        context.run(resources.current.set, held)
        context.run(_tasks.set, tasks)
        main = context.run(asyncio.create_task, self._serve())
        stopped = asyncio.create_task(self.stopping.wait())
        await asyncio.wait([main, stopped], return_when=asyncio.FIRST_COMPLETED)
        stopped.cancel()
        main.cancel()
        await asyncio.wait([main], timeout=STOP_SECONDS)
        held.close()
        while left := [task for task in tasks if task.cancel()]:
            await asyncio.wait(left, timeout=0.1)

    async def _serve(self) -> None:
        exporting = contextlib.ExitStack()
        try:
            exporting.enter_context(spans.exporting(self._service))
            await run_until_cancelled(self._service, self._settings, self._start)
        except Exception as error:  # noqa: BLE001  # it ends this service, and no other
            self.error = error
            log_ending(error)
        finally:
            with exporting:  # the last spans may take a while to send
                await asyncio.to_thread(exporting.close)


class ServiceLoop:
    """Its methods are called from other threads. An import there holds up no running service."""

    def __init__(self, new_loop: LoopFactory) -> None:
        self.restarts = False  # whether a service that ends by itself is started again
        self._running: dict[str, tuple[_Hosted, Future[None]]] = {}
        self._closing = contextlib.ExitStack()
        self._closing.enter_context(diverting_records())
        self._loop = new_loop()
        self._loop.set_task_factory(_owned_task)
        self._is_closed = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="evomesh", daemon=True)
        self._thread.start()

    def __contains__(self, name: str) -> bool:
        return name in self._running

    def start(self, name: str, settings: Settings) -> None:
        assert name not in self._running, f"{name} is running already"
        hosted = _Hosted(name, settings)
        self._closing.callback(hosted.close)
        self._running[name] = (hosted, self.spawn(hosted.run(lambda: self.restarts)))

    def spawn(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Starts work that belongs to no service. It is cancelled when the loop closes."""
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def stop(self, *names: str) -> None:
        stopping = [self._running.pop(name) for name in names]
        for hosted, _ in stopping:
            self._loop.call_soon_threadsafe(hosted.stopping.set)
        for _, running in stopping:
            running.result()

    def require_alive(self) -> None:
        for hosted, _ in list(self._running.values()):
            if hosted.has_ended:
                raise failed_start(hosted.name, hosted.log_file) from hosted.error

    def close(self) -> None:
        with self._closing:
            try:
                self.stop(*self._running)
            finally:
                self._loop.call_soon_threadsafe(self._is_closed.set)
                self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._is_closed.wait())


def _owned_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
    task = asyncio.Task(work, loop=loop, **options)
    if (tasks := _tasks.get(None)) is not None:
        tasks.add(task)
    return task
