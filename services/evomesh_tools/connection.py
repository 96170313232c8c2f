"""One session with an MCP server, which the calls of many tasks share."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from http import HTTPStatus

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR

from evomesh.config.proxy import proxy_for
from evomesh.config.tool_servers import ToolServer
from evomesh.hosting import resources
from evomesh.runtime.service import Service
from evomesh.tools import ToolFailure

START_SECONDS = 120  # a command such as npx may download its server first
MAX_EVENT_BYTES = 32 * 2**20  # far past the limit on a result, so that the error can name its size
PROTOCOL_ERRORS = (PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND)
# The SDK makes up these two under codes that tools use too, so only its words tell them apart.
HIDDEN_STATUS = "Server returned an error response"
CUT_OFF = "SSE stream failed"


class ToolConnection:
    """A session. It has its own task, since a failing transport cancels the one that opened it."""

    def __init__(self, service: Service, server: ToolServer) -> None:
        self.is_retired = False
        self._client: Client | None = None
        self._problem = "was stopped"
        self._status = HIDDEN_STATUS  # of the last request that was refused over HTTP
        self._settled = asyncio.Event()
        self._users = 0
        self._task = service.spawn(self._keep_open(server))

    @contextlib.asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        """Lends the client. After any failure or timeout the session takes no new calls."""
        self._users += 1
        try:
            await self._settled.wait()
            if self._client is None:
                raise ToolFailure(self._problem)
            yield self._client
        except BaseException:
            self.is_retired |= self._settled.is_set()
            raise
        finally:
            self._users -= 1
            self._close_if_unused()

    def retire(self) -> None:
        """Closes the session once the calls in flight have ended."""
        self.is_retired = True
        self._close_if_unused()

    def cause_of(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if str(error) == HIDDEN_STATUS:
            return self._status
        return f"{error!s:.200}".rstrip(".") or type(error).__name__

    def _close_if_unused(self) -> None:
        # A second cancellation would interrupt the stopping of the server's process.
        if self.is_retired and not self._users and not self._task.cancelling():
            self._task.cancel()

    async def _keep_open(self, server: ToolServer) -> None:
        try:
            async with contextlib.AsyncExitStack() as opened:
                async with asyncio.timeout(START_SECONDS):
                    self._client = await self._open(server, opened)
                self._settled.set()
                await asyncio.Event().wait()
        except Exception as error:  # noqa: BLE001  # no server's failure may end the service
            failed = "cannot be reached" if server.url else f"cannot start {server.command[0]}"
            self._problem = f"{failed} ({self.cause_of(error)})"
        finally:
            self._client, self.is_retired = None, True
            self._settled.set()

    async def _open(self, server: ToolServer, opened: contextlib.AsyncExitStack) -> Client:
        if server.url:
            http = await opened.enter_async_context(_http_client(server))
            http.event_hooks["response"].append(self._note_status)
            transport = streamable_http_client(
                str(server.url), http_client=http, max_sse_event_size=MAX_EVENT_BYTES
            )
        else:
            program, *arguments = server.command
            variables = {name: _variable(name) for name in server.pass_env}
            command = StdioServerParameters(command=program, args=arguments, env=variables)
            transport = stdio_client(command, errlog=resources.current.get().output)
        client = Client(transport, cache=None, validate_tool_results=False)
        return await opened.enter_async_context(client)

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.is_error and response.request.method == "POST":
            self._status = f"HTTP {response.status_code} {response.reason_phrase:.50}".strip()
            if response.status_code == HTTPStatus.MISDIRECTED_REQUEST:
                self._status += f": add {response.url.netloc.decode()} to its allowed hosts"


def is_tools_own(error: MCPError) -> bool:
    """Tells whether a working server sent this about one call, as mcp-go does for any error."""
    is_sent = type(error) is MCPError and error.message != HIDDEN_STATUS
    return is_sent and error.code not in PROTOCOL_ERRORS and not error.message.startswith(CUT_OFF)


def _http_client(server: ToolServer) -> httpx2.AsyncClient:
    key = server.api_key_env and _variable(server.api_key_env)
    return httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=None,
        proxy=proxy_for(str(server.url)),
        trust_env=False,
        verify=httpx2.create_ssl_context(),  # made apart, so that SSL_CERT_FILE counts
    )


def _variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise ToolFailure(f"{name} is not set for the tools service")
    return value
