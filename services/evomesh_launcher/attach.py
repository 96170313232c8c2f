"""How a command reaches the pool: the one that runs, or one started for the command's duration."""

import asyncio
import contextlib
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from typing import TypeVar

import uvloop

from evomesh import identities
from evomesh.client import Client
from evomesh.config.settings import Settings, load_settings
from evomesh.errors import Unavailable, UserError
from evomesh.local_files.cache_dir import announce
from evomesh.sync_client import SyncClient
from evomesh_launcher.interrupts import interruptibly, run_until_stopped
from evomesh_launcher.locks import Lock, home_lock

T = TypeVar("T")
RECORD_SERVICES = (identities.GATEWAY, identities.MEMORY, identities.TEAMS)
GRAPH_SERVICES = (*RECORD_SERVICES, identities.META_SAG)


@contextlib.asynccontextmanager
async def own_pool(settings: Settings) -> AsyncIterator[Client]:
    from evomesh_launcher.launcher import as_processes

    with home_lock(settings.folder, "owner") as owner:
        if not owner.try_take():
            raise UserError(f"evomesh is already running in {settings.home}.")
        with interruptibly(as_processes(settings)) as supervisor:
            asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, supervisor.look_now.set)
            restarting = asyncio.create_task(supervisor.keep_alive(settings.hang_seconds))
            try:
                async with Client.from_settings(settings) as client:
                    yield client
            finally:
                restarting.cancel()


@contextlib.asynccontextmanager
async def reach_pool(
    settings: Settings, services: Sequence[str] = identities.SERVICES
) -> AsyncIterator[Client]:
    with interruptibly(running_pool(settings, services, uvloop.new_event_loop)):
        async with Client.from_settings(settings) as client:
            yield client


@contextlib.contextmanager
def running_pool(
    settings: Settings,
    services: Sequence[str],
    new_loop: Callable[[], asyncio.AbstractEventLoop],
    port: int | None = None,
) -> Iterator[bool]:
    """Joins the home's pool, or else starts one in this process. Tells whether it started one."""
    if settings.gateway_url:
        yield False
        return
    folder = settings.folder
    with home_lock(folder, "users") as users, home_lock(folder, "owner") as owner:
        while not owner.try_take():
            users.take(shared=True)
            if _can_join(settings, services):
                yield False
                return
            users.release()
            time.sleep(0.2)  # its owner is still starting it, or is stopping it
        from evomesh_launcher.launcher import in_this_process  # slow, and no use to one who joins

        with in_this_process(settings, port, services, new_loop):
            yield True
            _outlast_other_users(users)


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


def _can_join(settings: Settings, services: Sequence[str]) -> bool:
    if settings.folder.pids_file.exists():
        with SyncClient.from_settings(settings) as client, contextlib.suppress(Unavailable):
            status = client.status()
            # A task waits on disk for a service that is down. A question cannot.
            serves_it = all(one.ready for one in status.services if one.name in services)
            return not status.dormant or (settings.dormant and serves_it)
    return False


def _outlast_other_users(users: Lock) -> None:
    if not users.try_take():
        announce("Another evomesh command is using this pool; waiting for it to end.")
        users.take()
