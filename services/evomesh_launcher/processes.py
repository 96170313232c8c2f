"""Each process that the launcher runs, replicas too, asked on its own port."""

import asyncio
import contextlib
import json

import httpx2

from evomesh.api.status import Health
from evomesh.config.paths import Home


def read_pids(folder: Home) -> dict[str, int]:
    try:
        return dict(json.loads(folder.pids_file.read_bytes()))
    except FileNotFoundError:
        return {}


async def local_processes(folder: Home) -> list[Health]:
    """Asks each process for its health. There are none under compose, or while no pool runs."""
    pids = read_pids(folder)
    urls: dict[str, str] = {}
    for name in pids:
        with contextlib.suppress(FileNotFoundError):
            [group] = json.loads(folder.target_file(name).read_bytes())
            urls[name] = f"http://{group['targets'][0]}"

    async def ask(name: str) -> Health:
        healthy = False
        with contextlib.suppress(httpx2.TransportError):
            healthy = (await http.get(f"{urls[name]}/healthz")).is_success
        return Health(name=name, pid=pids[name], healthy=healthy, url=urls[name])

    async with httpx2.AsyncClient(timeout=3, trust_env=False) as http:
        return await asyncio.gather(*map(ask, urls))
