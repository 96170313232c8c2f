"""One event loop, in a background thread, that runs services as if each were a process."""

import asyncio
import contextvars
import logging
import threading
import weakref
from importlib import import_module

import uvloop

from evomesh.runtime.service import run_until_cancelled
from evomesh.telemetry.logs import JsonLines

STOP_SECONDS = 30

_owner = contextvars.ContextVar("owner", default=None)


class _Running:
    """One service, with the tasks, servers and log that would end with its process."""

    def __init__(self, name, settings):
        self.service, self.settings = name.partition("-")[0], settings
        self.tasks, self.connections, self.servers = weakref.WeakSet(), weakref.WeakSet(), []
        self.log = logging.FileHandler(settings.folder.logs / f"{name}.log")
        self.log.setFormatter(JsonLines(self.service))
        self.log.addFilter(lambda _: _owner.get() is self)
        for package in ("evomesh", f"evomesh_{self.service}"):
            logging.getLogger(package).setLevel(logging.INFO)
        # Imported here, or the import would hold up the services that already run.
        self._start = import_module(f"evomesh_{self.service}.service").start
        self.main = None

    async def begin(self):
        logging.root.addHandler(self.log)
        _owner.set(self)
        self.main = asyncio.create_task(
            run_until_cancelled(self.service, self.settings, self._start)
        )

    async def end(self):
        for server in self.servers:
            server.close()
        for connection in self.connections:
            if transport := getattr(connection, "transport", None):
                transport.abort()
        self.main.cancel()
        await asyncio.wait([self.main], timeout=5)
        while left := [task for task in self.tasks if not task.done()]:
            for task in left:
                task.cancel()
            await asyncio.wait(left, timeout=0.1)
        logging.root.removeHandler(self.log)
        self.log.close()


class _Loop(uvloop.Loop):
    """Notes which service each task, server and incoming connection belongs to."""

    def create_task(self, *arguments, **options):
        task = super().create_task(*arguments, **options)
        if owner := _owner.get():
            owner.tasks.add(task)
        return task

    async def create_server(self, make_protocol, *arguments, **options):
        owner = _owner.get()

        def accept():
            owner.connections.add(protocol := make_protocol())
            return protocol

        owner.servers.append(server := await super().create_server(accept, *arguments, **options))
        return server


class ServiceLoop:
    def __init__(self):
        self._running = {}
        self._loop = _Loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def __contains__(self, name):
        return name in self._running

    def start(self, name, settings):
        assert name not in self._running, f"{name} is running already"
        running = _Running(name, settings)
        self._wait_for(running.begin())
        self._running[name] = running

    def stop(self, *names):
        async def end_together(services):
            await asyncio.gather(*(service.end() for service in services))

        self._wait_for(end_together([self._running.pop(name) for name in names]))

    def require_alive(self):
        """Raises the error of a service that has ended by itself."""
        for name, running in list(self._running.items()):
            if running.main.done():
                raise AssertionError(f"{name} has ended by itself") from running.main.exception()

    def close(self):
        self.stop(*self._running)
        self._wait_for(self._loop.shutdown_asyncgens())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wait_for(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(STOP_SECONDS)
