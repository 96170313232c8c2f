"""One MCP server: listing and calling its tools within the limits, and starting it again."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import mcp_types
from mcp import Client, MCPError

from evomesh.config.tool_servers import ToolServer
from evomesh.runtime.service import Service
from evomesh.tools import ToolCall, ToolFailure
from evomesh_tools.connection import ToolConnection, is_tools_own
from evomesh_tools.offer import on_offer

T = TypeVar("T")


class Server:
    """An MCP server. Its methods raise only ToolFailure, with words that follow its name."""

    def __init__(self, service: Service, settings: ToolServer) -> None:
        self.settings = settings
        self._service = service
        self._limits = service.settings.limits
        self._connection = ToolConnection(service, settings)

    async def tools(self) -> list[mcp_types.Tool]:
        """Lists the tools on offer. This also finds out a session that has died while idle."""
        listed = await self._in_time(_all_tools, again_on=self._shared)
        return on_offer(listed, () if self._service.settings.read_only else self.settings.allow)

    async def call(self, call: ToolCall, *, read_only: bool) -> mcp_types.CallToolResult:
        """Calls a tool. If the server dies under a read-only call, that gets a session of its own.

        So a call that kills its server does not take other tasks' lookups with it.
        """

        async def send(client: Client) -> mcp_types.CallToolResult:
            try:
                return await client.call_tool(call.name, call.arguments)
            except MCPError as error:
                if not is_tools_own(error):
                    raise
                said = mcp_types.TextContent(type="text", text=error.message)
                return mcp_types.CallToolResult(content=[said], is_error=True)

        return await self._in_time(send, again_on=self._private if read_only else None)

    async def _in_time(
        self, use: Callable[[Client], Awaitable[T]], again_on: Callable[[], ToolConnection] | None
    ) -> T:
        seconds = self._limits.tool_seconds
        try:
            async with asyncio.timeout(seconds):
                try:
                    return await self._using(self._shared(), use)
                except ToolFailure:
                    if again_on is None:
                        raise
                    return await self._using(again_on(), use)
        except TimeoutError:
            raise ToolFailure(f"gave no reply in {seconds:g} s (limits.tool_seconds)") from None

    async def _using(self, connection: ToolConnection, use: Callable[[Client], Awaitable[T]]) -> T:
        try:
            async with connection.client() as client:
                return await use(client)
        except ToolFailure:
            raise
        except Exception as error:  # whatever a server sends, only this call fails
            raise ToolFailure(f"failed ({connection.cause_of(error)})") from error
        finally:
            if connection is not self._connection:
                connection.retire()

    def _shared(self) -> ToolConnection:
        if self._connection.is_retired:
            self._connection = self._private()
        return self._connection

    def _private(self) -> ToolConnection:
        return ToolConnection(self._service, self.settings)


async def _all_tools(client: Client) -> list[mcp_types.Tool]:
    page = await client.list_tools()
    tools = page.tools
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools
