"""The HTTP API: the public client, and the calls that only a watcher needs."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator

import httpx2
from pydantic import TypeAdapter

from evomesh.api.status import Hop
from evomesh.api.tokens import Caller
from evomesh.client import Client
from evomesh.errors import Unavailable
from evomesh_dashboard.files.running import FileRun

Backlogs = dict[str, dict[str, int]]
_BACKLOGS = TypeAdapter(Backlogs)


class Gateway:
    """One tab's connection, with the rights of the token that it signed in with."""

    def __init__(self, url: str, token: str, caller: Caller) -> None:
        self.caller, self.is_admin = caller, caller.role == "admin"
        self.runs: dict[str, FileRun] = {}  # the latest of each job
        self.pool = Client(url, token, wait_for_room=False)  # for what is no one tenant's
        self.api = self.pool.for_tenant(caller.tenant)
        self._http = httpx2.AsyncClient(
            base_url=f"{url}/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=30,
            trust_env=False,  # the token must not go to a proxy that the environment names
        )

    async def close(self) -> None:
        for run in self.runs.values():
            run.stop()
        await self.api.close()
        await self._http.aclose()

    async def backlogs(self) -> Backlogs:
        async with self._stream("backlog") as response:
            return _BACKLOGS.validate_json(await response.aread())

    async def traffic(self) -> AsyncGenerator[Hop, None]:
        async with self._stream("traffic") as response:
            async for line in response.aiter_lines():
                if line.startswith("data: "):
                    yield Hop.model_validate_json(line.removeprefix("data: "))

    @contextlib.asynccontextmanager
    async def _stream(self, path: str) -> AsyncIterator[httpx2.Response]:
        try:
            async with self._http.stream("GET", path) as response:
                yield response.raise_for_status()
        except httpx2.HTTPError as error:
            raise Unavailable(f"The gateway at {self.api.url} does not answer.") from error
