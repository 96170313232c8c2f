"""How a command reaches the pool: the one that runs, or one started for the command's duration."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TypeVar

from evomesh import identities
from evomesh.client import Client
from evomesh.config.settings import Settings, load_settings
from evomesh.errors import Unavailable, UserError
from evomesh.local_files.cache_dir import announce
from evomesh_launcher.interrupts import run_until_stopped
from evomesh_launcher.launcher import launch
from evomesh_launcher.locks import Lock, home_lock

T = TypeVar("T")
RECORD_SERVICES = (identities.GATEWAY, identities.MEMORY, identities.TEAMS)
GRAPH_SERVICES = (*RECORD_SERVICES, identities.META_SAG)


@contextlib.asynccontextmanager
async def own_pool(settings: Settings) -> AsyncIterator[Client]:
    with home_lock(settings.folder, "owner") as owner:
        if not owner.try_take():
            raise UserError(f"evomesh is already running in {settings.home}.")
        extras = (identities.DASHBOARD,) if settings.dashboard else ()
        async with launch(settings, settings.port, (*identities.SERVICES, *extras)) as client:
            yield client


@contextlib.asynccontextmanager
async def reach_pool(
    settings: Settings, services: Sequence[str] = identities.SERVICES
) -> AsyncIterator[Client]:
    if settings.gateway_url:
        async with Client.from_settings(settings) as client:
            yield client
        return
    folder = settings.folder
    with home_lock(folder, "users") as users, home_lock(folder, "owner") as owner:
        while not owner.try_take():
            await users.take(shared=True)
            if running := await _join(settings, services):
                async with running:
                    yield running
                return
            users.release()
            await asyncio.sleep(0.2)  # its owner is still starting it, or is stopping it
        async with launch(settings, None, services) as client:
            yield client
            await _outlast_other_users(users)


def settings_of_existing_pool() -> Settings:
    settings = load_settings()
    if not (settings.gateway_url or settings.folder.format_file.exists()):
        settings.folder.ports()  # refuses a folder that never held a pool
    return settings


def consult(
    question: Callable[[Client], Awaitable[T]],
    services: Sequence[str] = RECORD_SERVICES,
    *,
    new_home: bool = False,
) -> T:
    """Makes a request of the pool.

    If none runs, these services start dormant: no task is taken up, and nothing is spent.
    """
    settings = load_settings() if new_home else settings_of_existing_pool()
    settings = settings.model_copy(update={"dormant": True})

    async def ask() -> T:
        async with reach_pool(settings, services) as client:
            return await question(client)

    return run_until_stopped(ask())


async def _join(settings: Settings, services: Sequence[str]) -> Client | None:
    if not settings.folder.pids_file.exists():
        return None
    client = Client.from_settings(settings)
    with contextlib.suppress(Unavailable):
        status = await client.status()
        # A task waits on disk for a service that is down. A question cannot.
        serves_it = all(one.ready for one in status.services if one.name in services)
        if (serves_it or not status.dormant) if settings.dormant else not status.dormant:
            return client
    await client.close()
    return None


async def _outlast_other_users(users: Lock) -> None:
    if not users.try_take():
        announce("Another evomesh command is using this pool; waiting for it to end.")
        await users.take()
