"""`evomesh.local()`: a pool inside the user's own program."""

import asyncio
import contextlib
from typing import Any

from evomesh.client import find_gateway
from evomesh.config.settings import load_settings
from evomesh.identities import SERVICES
from evomesh.local_files.cache_dir import announce
from evomesh.sync_client import SyncClient
from evomesh_launcher.attach import running_pool


def local(**settings: object) -> SyncClient:
    """Starts a pool in this process, or joins the one that is up on its home.

    Keywords are settings, and win over the environment and `evomesh.toml`. The pool stops at the
    end of a `with` block, at `close()`, or with the process.
    """
    chosen = load_settings(**settings)
    port = chosen.port if "port" in settings else None
    with contextlib.ExitStack() as pool:
        # uvloop would fork the whole host for each child, which can hang amid its BLAS threads.
        is_own = pool.enter_context(running_pool(chosen, SERVICES, asyncio.SelectorEventLoop, port))
        if not is_own and (unused := sorted(settings.keys() - {"home", "tenant", "gateway_url"})):
            announce(f"Joined the pool that is up, which keeps its own {', '.join(unused)}.")
        client = _LocalClient(*find_gateway(chosen), tenant=chosen.tenant)
        client.pool = pool.pop_all()
    return client


class _LocalClient(SyncClient):
    pool: contextlib.ExitStack

    def __exit__(self, *raised: Any) -> None:
        """Passes an error on to the pool, which then does not wait for its other users."""
        self.pool.callback(super().close)
        self.pool.__exit__(*raised)

    def close(self) -> None:
        self.__exit__(None, None, None)
