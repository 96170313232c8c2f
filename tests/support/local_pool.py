"""A pool in the test's own process: the real services, on a real nats-server and Redis."""

import asyncio
import contextlib
import functools
import json
import os
import subprocess
import sys
from unittest.mock import patch

import httpx2
import uvloop
from typer.testing import CliRunner

from evomesh import identities
from evomesh.config.settings import load_settings
from evomesh_cli.main import main
from evomesh_launcher.home_setup import set_up_home
from evomesh_launcher.install import programs
from evomesh_launcher.launcher import broker_program, store_program
from evomesh_launcher.locks import home_lock
from evomesh_launcher.ports import claim_ports, is_listening
from evomesh_launcher.service_loop import ServiceLoop
from evomesh_launcher.supervisor import Program, Supervisor
from tests.support.database import empty_database
from tests.support.pools import EVOMESH, Pool, Workplace, until

_nats_server = functools.cache(programs.nats_server)  # finding it hashes the whole program
_redis_server = functools.cache(programs.redis_server)


def _in_event_loop():
    with contextlib.suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False


class LocalWorkplace(Workplace):
    """Runs commands in this process too, which saves a start of Python."""

    @contextlib.contextmanager
    def entered(self):
        with patch.dict(os.environ, self.env), contextlib.chdir(self.folder):
            yield

    def call(self, *arguments):
        if _in_event_loop():  # a command needs an event loop of its own
            return super().call(*arguments)
        argv, status = ["evomesh", *map(str, arguments)], 0
        with self.entered(), patch.object(sys, "argv", argv), CliRunner().isolation() as streams:
            try:
                main()
            except SystemExit as ended:
                if isinstance(status := ended.code or 0, str):
                    print(status, file=sys.stderr)
                    status = 1
            sys.stdout.flush()
            sys.stderr.flush()
            printed = [stream.getvalue().decode() for stream in streams[:2]]
        return subprocess.CompletedProcess(arguments, status, *printed)


class LocalPool(Pool):
    """`with LocalPool(tmp_path, model, "rounds = 2", agents=6, meta={"every": 0}) as pool:`

    The agents use `model`, a ScriptedModel, unless the settings name their own `[[models]]`. It
    embeds too, by counting words; `embedding=None` gives the real embedder. Keywords win over TOML.

    The services share this process's metrics and environment. One that ends by itself is not
    started again: the next request to the pool raises its error.
    """

    def __init__(self, folder, model=None, toml="", **settings):
        self.place = LocalWorkplace(folder)
        self.place.folder.mkdir(parents=True, exist_ok=True)
        if model and "[[models]]" not in toml:
            name = model.name or "scripted"
            settings.setdefault("models", [{"name": name, "model": name, "base_url": model.url}])
        if model and "embedding" not in toml:
            settings.setdefault("embedding", {"model": "words", "base_url": model.url})
        self._configure(toml, settings)
        self.ports = None

    def __enter__(self):
        with contextlib.ExitStack() as opened:
            self._set_up_home(opened)
            self._supervisor = Supervisor(self.settings.folder, self.place.env)
            opened.callback(self._supervisor.stop, last=())
            self._processes, self._services = {}, ServiceLoop(uvloop.new_event_loop)
            opened.callback(self._services.close)
            super().__init__(self.place, None, self.settings.port)
            opened.enter_context(self.http)
            self.http.event_hooks["request"].append(lambda _: self._services.require_alive())
            self.start("nats", "redis", *identities.SERVICES)
            self.wait_until_healthy()
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_):
        with self._opened:
            self._services.require_alive()

    def start(self, *names):
        """Starts services, replicas such as "agents-2", "nats", "redis" or "dashboard"."""
        folder = self.settings.folder
        others = {
            "nats": broker_program(folder, _nats_server()),
            "redis": store_program(folder, _redis_server()),
            "dashboard": Program("dashboard", [*EVOMESH, "serve", "dashboard"], self.place.folder),
        }
        for name in names:
            if name in others:
                self._processes[name] = self._supervisor.start(others[name])
                until(lambda name=name: self._is_listening(name))
            else:
                self._services.start(name, self.settings)

    def stop(self, *names):
        """Kills servers, and cancels services wherever they are. They stay down until `start`."""
        for process in [self._processes.pop(name) for name in names if name in self._processes]:
            process.kill()
            process.wait()
        self._services.stop(*(name for name in names if name in self._services))

    def kill(self, *names):
        """Stops these and starts them again, as the launcher would after a crash."""
        self.stop(*names)
        self.start(*names)

    def restart(self, toml=None, **settings):
        """Stops everything, and starts it on the same home with these changes to the settings."""
        self.__exit__()
        self._configure(toml, settings)
        self.__enter__()

    def wait_until_healthy(self):
        """Waits for every service, also those that a task can do without."""

        def all_are_up():
            with contextlib.suppress(httpx2.TransportError):
                status = self.http.get("/v1/status")
                services = status.json()["services"] if status.is_success else ()
                return services and all(s["healthy"] and not s["loading"] for s in services)

        until(all_are_up)

    def _configure(self, toml, settings):
        if toml is not None:
            (self.place.folder / "evomesh.toml").write_text(toml)
        for name, value in settings.items():
            text = json.dumps(value) if isinstance(value, dict | list) else str(value)
            self.place.env[f"EVOMESH_{name.upper()}"] = "" if value is None else text

    def _set_up_home(self, opened):
        with self.place.entered():
            settings = load_settings()
        # Holding the owner's lock makes commands join this pool, and not start their own.
        assert opened.enter_context(home_lock(settings.folder, "owner")).try_take()
        if not self.ports:  # it keeps them over a restart
            self.place.write_ports()
        if not (settings.database_url or settings.folder.database.exists()):
            settings.folder.database.parent.mkdir(mode=0o700, exist_ok=True)
            settings.folder.database.write_bytes(empty_database())
        port = claim_ports(settings.folder, settings.host, None).gateway
        self.settings = settings.model_copy(
            update={"port": port, "nats_server": str(_nats_server())}
        )
        set_up_home(self.settings, redis_host="127.0.0.1")

    def _is_listening(self, name):
        assert self._processes[name].poll() is None, self.log(name)
        return is_listening(self.ports[name])
