"""Starts a pool's servers, and its services: as processes, like compose, or inside this one.

The caller holds the home's owner lock.
"""

import contextlib
import gc
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from evomesh import identities
from evomesh.bus.auth_config import BROKER_FILE
from evomesh.config.paths import Home
from evomesh.config.settings import Settings
from evomesh.embeddings.default_model import embedder_folder
from evomesh.errors import Unavailable, UserError
from evomesh.local_files.cache_dir import announce
from evomesh.structures.registry import structure_named
from evomesh.sync_client import SyncClient
from evomesh_launcher.home_setup import MODEL, REDIS_FILE, set_up_home
from evomesh_launcher.install import programs
from evomesh_launcher.local_model import embedded
from evomesh_launcher.ports import claim_ports, is_listening
from evomesh_launcher.preflight import check_models
from evomesh_launcher.service_loop import LoopFactory, ServiceLoop
from evomesh_launcher.supervisor import Program, Supervisor

START_SECONDS = 300
LOOK_SECONDS = 0.05


@contextlib.contextmanager
def as_processes(settings: Settings) -> Iterator[Supervisor]:
    """Yields once all are healthy. The caller runs the supervisor's `keep_alive`."""
    extras = (identities.DASHBOARD,) if settings.dashboard else ()
    with _servers(settings, settings.port) as (settings, supervisor):
        for name in (*identities.SERVICES, *extras):
            # -P: a file in the user's working folder must not shadow a module.
            command = [sys.executable, "-P", "-m", "evomesh_cli", "serve", name]
            for replica in range(1, 1 + settings.replicas.get(name, 1)):
                supervisor.start(Program(name if replica == 1 else f"{name}-{replica}", command))
        _wait_until_healthy(settings, identities.SERVICES, supervisor.require_alive)
        while extras and not is_listening(settings.folder.ports().dashboard):
            supervisor.require_alive()
            time.sleep(LOOK_SECONDS)
        yield supervisor


@contextlib.contextmanager
def in_this_process(
    settings: Settings, port: int | None, services: Sequence[str], new_loop: LoopFactory
) -> Iterator[None]:
    """Yields once the services are healthy, and then starts again any that fails."""
    with contextlib.ExitStack() as running:
        with _seldom_collecting():
            settings = settings.model_copy(update={"replicas": {}})
            settings, supervisor = running.enter_context(_servers(settings, port))
            loop = running.enter_context(contextlib.closing(ServiceLoop(new_loop)))
            for name in services:
                loop.start(name, settings)
            _wait_until_healthy(settings, services, supervisor.require_alive, loop.require_alive)
        loop.restarts = True
        loop.require_alive()
        loop.spawn(supervisor.keep_alive(settings.hang_seconds))
        yield


def broker_program(folder: Home, nats_server: Path) -> Program:
    return Program("nats", [nats_server, "-c", folder.broker / BROKER_FILE])


def store_program(folder: Home, redis_server: Path) -> Program:
    return Program("redis", [redis_server, REDIS_FILE], folder.redis)


@contextlib.contextmanager
def _servers(settings: Settings, port: int | None) -> Iterator[tuple[Settings, Supervisor]]:
    """Starts the servers that the user does not bring, and gives the services' settings."""
    folder = settings.folder
    if settings.structure:
        structure_named(settings.structure)
    port = claim_ports(folder, settings.host, port).gateway
    set_up_home(settings, redis_host="127.0.0.1")
    with_model = not settings.dormant
    if with_model and not settings.embedded:
        with start_blocking_portal() as portal:  # this thread may be inside an event loop
            portal.call(check_models, settings)
    nats_server, servers = programs.nats_server(), []
    if settings.nats_url is None:
        servers.append(broker_program(folder, nats_server))
    if settings.redis_url is None:
        servers.append(store_program(folder, programs.redis_server()))
    if with_model and settings.learning and settings.embedding is None:
        embedder_folder()  # here, where its progress can be seen
    if with_model and settings.embedded:
        servers.append(Program(MODEL, embedded.server_command(settings, "127.0.0.1")))
    chosen = {"home": folder.root, "port": port, "nats_server": str(nats_server)}
    variables = {f"EVOMESH_{name.upper()}": str(value) for name, value in chosen.items()}
    supervisor = Supervisor(folder, os.environ | variables)
    try:
        supervisor.write_pids()  # others join a pool by this file, even if it is to list none
        for server in servers:
            supervisor.start(server)
        yield settings.model_copy(update=chosen), supervisor
    finally:
        supervisor.stop(last=("nats", "redis"))


@contextlib.contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Imports make many objects and no garbage, and looking for it takes a fifth of their time."""
    earlier = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*earlier)


def _wait_until_healthy(
    settings: Settings, services: Sequence[str], *checks: Callable[[], None]
) -> None:
    if is_upgrading := settings.folder.upgrading_file.exists():
        announce("Upgrading the home to a new format, which can take some minutes.")
    deadline = time.monotonic() + (math.inf if is_upgrading else START_SECONDS)
    waiting_for = [identities.GATEWAY]
    with SyncClient.from_settings(settings) as client:
        while time.monotonic() < deadline:
            for require_alive in checks:
                require_alive()
            with contextlib.suppress(Unavailable):
                known = client.status().services
                waiting_for = [one.name for one in known if one.name in services and not one.ready]
                if not waiting_for:
                    settings.folder.upgrading_file.unlink(missing_ok=True)
                    return
            time.sleep(LOOK_SECONDS)
    raise UserError(f"After {START_SECONDS} s, still waiting for {', '.join(waiting_for)}.")
