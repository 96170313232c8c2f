"""Runs the pool as local processes: the same services that compose runs as containers."""

import asyncio
import contextlib
import math
import os
import sys
import time
from collections.abc import AsyncIterator, Sequence

from evomesh import identities
from evomesh.bus.auth_config import BROKER_FILE
from evomesh.client import Client
from evomesh.config.settings import Settings
from evomesh.embeddings.default_model import embedder_folder
from evomesh.errors import Unavailable, UserError
from evomesh.local_files.cache_dir import announce
from evomesh.structures.registry import structure_named
from evomesh_launcher.home_setup import MODEL, REDIS_FILE, set_up_home
from evomesh_launcher.install import programs
from evomesh_launcher.interrupts import interruptible
from evomesh_launcher.local_model import embedded
from evomesh_launcher.ports import claim_ports, is_listening
from evomesh_launcher.preflight import check_models
from evomesh_launcher.supervisor import Program, Supervisor

START_SECONDS = 300


@contextlib.asynccontextmanager
async def launch(
    settings: Settings, port: int | None, services: Sequence[str] = identities.SERVICES
) -> AsyncIterator[Client]:
    """Starts the services, and yields once they are healthy. The caller holds the owner lock."""
    folder = settings.folder
    if settings.structure:
        structure_named(settings.structure)
    ports = claim_ports(folder, settings.host, port)
    set_up_home(settings, redis_host="127.0.0.1")
    with_model = not settings.dormant
    if with_model and not settings.embedded:
        await check_models(settings)
    with interruptible():
        nats_server = programs.nats_server()
        servers = []  # those that the user does not bring
        if settings.nats_url is None:
            servers.append(Program("nats", [nats_server, "-c", folder.broker / BROKER_FILE]))
        if settings.redis_url is None:
            servers.append(Program("redis", [programs.redis_server(), REDIS_FILE], folder.redis))
        if with_model and settings.learning and settings.embedding is None:
            embedder_folder()  # here, where its progress can be seen
        if with_model and settings.embedded:
            servers.append(Program(MODEL, embedded.server_command(settings, "127.0.0.1")))
    environment = os.environ | {
        "EVOMESH_HOME": str(folder.root),
        "EVOMESH_DORMANT": str(settings.dormant),
        "EVOMESH_PORT": str(ports.gateway),
        "EVOMESH_NATS_SERVER": str(nats_server),
    }
    supervisor = Supervisor(folder, environment)
    try:
        for server in servers:
            supervisor.start(server)
        for name in services:
            # -P: a file in the user's working folder must not shadow a module.
            command = [sys.executable, "-P", "-m", "evomesh_cli", "serve", name]
            for replica in range(1, 1 + (settings.replicas.get(name, 1) if with_model else 1)):
                supervisor.start(Program(name if replica == 1 else f"{name}-{replica}", command))
        async with Client.from_settings(settings) as client:
            if is_upgrading := folder.upgrading_file.exists():
                announce("Upgrading the home to a new format, which can take some minutes.")
            seconds = math.inf if is_upgrading else START_SECONDS
            await _wait_until_healthy(client, services, supervisor, seconds)
            folder.upgrading_file.unlink(missing_ok=True)
            while identities.DASHBOARD in services and not is_listening(ports.dashboard):
                supervisor.require_alive()
                await asyncio.sleep(0.1)
            restarting = asyncio.create_task(supervisor.keep_alive(settings.hang_seconds))
            try:
                yield client
            finally:
                restarting.cancel()
    finally:
        supervisor.stop(last=("nats", "redis"))


async def _wait_until_healthy(
    client: Client, services: Sequence[str], supervisor: Supervisor, seconds: float
) -> None:
    deadline = time.monotonic() + seconds
    waiting_for = [identities.GATEWAY]
    while time.monotonic() < deadline:
        supervisor.require_alive()
        with contextlib.suppress(Unavailable):
            known = (await client.status()).services
            waiting_for = [one.name for one in known if one.name in services and not one.ready]
            if not waiting_for:
                return
        await asyncio.sleep(0.1)
    raise UserError(f"After {START_SECONDS} s, still waiting for {', '.join(waiting_for)}.")
