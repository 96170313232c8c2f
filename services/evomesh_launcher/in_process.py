"""`evomesh.local()`: a pool inside the user's own program."""

import asyncio
import contextlib
import os
import threading
from pathlib import Path
from typing import Any

from evomesh.client import find_gateway
from evomesh.config.settings import load_settings
from evomesh.identities import SERVICES
from evomesh.local_files.cache_dir import announce
from evomesh.sync_client import SyncClient
from evomesh_launcher.attach import running_pool

_open_clients: list["_LocalClient"] = []
_closing = threading.Lock()


def local(**settings: object) -> SyncClient:
    """Starts a pool in this process, or joins the one that is up on its home.

    Keywords are settings, and win over the environment and `evomesh.toml`. The pool stops once each
    of its clients has been closed or has left its `with` block, or with the process.
    """
    chosen = load_settings(**settings)
    port = chosen.port if "port" in settings else None
    with contextlib.ExitStack() as pool:
        # uvloop would fork the whole host for each child, which can hang amid its BLAS threads.
        is_own = pool.enter_context(running_pool(chosen, SERVICES, asyncio.SelectorEventLoop, port))
        if not is_own and (unused := sorted(settings.keys() - {"home", "tenant", "gateway_url"})):
            announce(f"Joined the pool that is up, which keeps its own {', '.join(unused)}.")
        client = _LocalClient(*find_gateway(chosen), tenant=chosen.tenant)
        client.pool, client.home, client.owns = pool.pop_all(), chosen.home.resolve(), is_own
        _open_clients.append(client)
    return client


class _LocalClient(SyncClient):
    pool: contextlib.ExitStack
    home: Path
    owns: bool

    def __exit__(self, *raised: Any) -> None:
        """Passes an error on to the pool, which then does not wait for its other users."""
        with _closing:
            if self in _open_clients:
                _open_clients.remove(self)
                self._hand_over()
        self.pool.callback(super().close)
        self.pool.__exit__(*raised)

    def close(self) -> None:
        self.__exit__(None, None, None)

    def _hand_over(self) -> None:
        """Leaves its pool to another client in this process, for which it might wait for ever."""
        if self.owns and (heir := next((c for c in _open_clients if c.home == self.home), None)):
            self.pool.push(heir.pool)
            heir.pool, heir.owns = self.pool.pop_all(), True


def _stop_pools() -> None:
    while owner := next((client for client in _open_clients if client.owns), None):
        owner.close()


# By `atexit` it would be too late: Python's thread pools take no work by then, and services fail.
threading._register_atexit(_stop_pools)  # type: ignore[attr-defined]
os.register_at_fork(after_in_child=_open_clients.clear)
