"""The HTTP API: the public client, and the calls that only a watcher needs."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TypeVar

import httpx2
from pydantic import TypeAdapter

from evomesh.api.status import Hop, Progress
from evomesh.client import Client
from evomesh.errors import Unavailable

T = TypeVar("T")
Backlogs = dict[str, dict[str, int]]
_PROGRESS, _BACKLOGS = TypeAdapter(Progress), TypeAdapter(Backlogs)


class Gateway:
    def __init__(self, url: str, token: str) -> None:
        self.api = Client(url, token, wait_for_room=False)
        self._http = httpx2.AsyncClient(
            base_url=f"{url}/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=30,
            trust_env=False,  # the token must not go to a proxy that the environment names
        )

    async def progress(self) -> Progress:
        return await self._get(_PROGRESS, "progress")

    async def backlogs(self) -> Backlogs:
        return await self._get(_BACKLOGS, "backlog")

    async def traffic(self) -> AsyncGenerator[Hop, None]:
        async with self._stream("traffic") as response:
            async for line in response.aiter_lines():
                if line.startswith("data: "):
                    yield Hop.model_validate_json(line.removeprefix("data: "))

    async def _get(self, kind: TypeAdapter[T], path: str) -> T:
        async with self._stream(path) as response:
            return kind.validate_json(await response.aread())

    @contextlib.asynccontextmanager
    async def _stream(self, path: str) -> AsyncIterator[httpx2.Response]:
        try:
            async with self._http.stream("GET", path) as response:
                yield response.raise_for_status()
        except httpx2.HTTPError as error:
            raise Unavailable(f"The gateway at {self.api.url} does not answer.") from error
