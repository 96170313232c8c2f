"""One process's own `/healthz` and `/metrics`, without the memory that a web framework takes."""

import asyncio
import contextlib
import json
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus
from pathlib import Path

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from evomesh.errors import UserError
from evomesh.local_files.atomic import write_atomically
from evomesh.telemetry import metrics

LOOPBACK = "127.0.0.1"
REQUEST_SECONDS = 10
_BROKEN_REQUEST = (EOFError, ConnectionError, TimeoutError, asyncio.LimitOverrunError)


class HealthEndpoint:
    def __init__(self, healthy: Callable[[], Awaitable[bool]]) -> None:
        self.address: str | None = None
        self.more_metrics: Callable[[], Awaitable[bytes]] | None = None
        self._healthy = healthy

    @contextlib.asynccontextmanager
    async def listening(self, host: str = LOOPBACK, port: int = 0) -> AsyncIterator[None]:
        try:
            server = await asyncio.start_server(self._respond, host, port)
        except OSError as error:
            raise UserError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error
        name = socket.gethostname() if host == "0.0.0.0" else host
        self.address = f"{name}:{server.sockets[0].getsockname()[1]}"
        with contextlib.closing(server):
            yield

    def write_target(self, file: Path, service: str) -> None:
        """Writes the address for Prometheus's file-based discovery, and for `evomesh status`."""
        labels = {"service": service, "instance": file.stem}
        write_atomically(file, json.dumps([{"targets": [self.address], "labels": labels}]))

    async def _respond(self, request: asyncio.StreamReader, response: asyncio.StreamWriter) -> None:
        with contextlib.closing(response), contextlib.suppress(*_BROKEN_REQUEST):
            head = await asyncio.wait_for(request.readuntil(b"\r\n\r\n"), REQUEST_SECONDS)
            target = head.partition(b" ")[2].partition(b" ")[0]
            status, body = await self._page(target.partition(b"?")[0])
            response.write(
                f"HTTP/1.0 {status.value} {status.phrase}\r\nContent-Length: {len(body)}\r\n"
                f"Content-Type: {CONTENT_TYPE_PLAIN_0_0_4}\r\n\r\n".encode()
                + body
            )

    async def _page(self, path: bytes) -> tuple[HTTPStatus, bytes]:
        if path in (b"/healthz", b"/health"):  # the second is where llama.cpp has it
            return HTTPStatus.OK if await self._healthy() else HTTPStatus.SERVICE_UNAVAILABLE, b""
        if path != b"/metrics":
            return HTTPStatus.NOT_FOUND, b"There are /healthz and /metrics here.\n"
        metrics.HEALTHY.set(healthy := await self._healthy())
        more = await self.more_metrics() if self.more_metrics and healthy else b""
        return HTTPStatus.OK, generate_latest() + more
