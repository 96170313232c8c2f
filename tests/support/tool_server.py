"""An MCP server whose tools misbehave on request: on HTTP in a thread, or as a program."""

import asyncio
import os
import socket
import threading

import uvicorn
from mcp import MCPError
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from starlette.responses import Response

READ_ONLY = ToolAnnotations(read_only_hint=True)


def shop(calls):
    """Appends each call to `calls`."""
    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool(annotations=READ_ONLY, structured_output=False)
    async def look_up(what: str) -> str:
        calls.append(("look_up", what))
        match what:
            case "hang":
                await asyncio.sleep(60)
            case "die":
                os._exit(1)
            case "flood":
                return "x" * 10_000_000
            case "nothing":
                raise ToolError("There is no such thing.")
            case "broken":
                raise MCPError(-32603, "The order is locked.")
        return f"Record {what[::-1]}"

    @server.tool()
    async def refund(reason: str) -> str:
        calls.append(("refund", reason))
        if reason == "slow":
            await asyncio.sleep(60)
        return "Refunded."

    @server.tool()
    def notify(text: str) -> str:
        calls.append(("notify", text))
        return "Sent."

    @server.tool(name="orders/list")
    def list_orders() -> CallToolResult:
        summary = TextContent(type="text", text="1 order.")
        return CallToolResult(content=[summary], structured_content={"orders": [1042]})

    @server.tool()
    def wipe() -> str:
        calls.append(("wipe", ""))
        return "Wiped."

    return server


class HttpToolServer:
    def __init__(self, query=None, *, has_shop=True, **options):
        self._has_shop = has_shop
        self._query = query  # a function, to serve as one more read-only tool
        self.status, self._options = None, options  # with a status, it refuses every request
        self.calls, self.keys = [], set()
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/mcp"

    def __enter__(self):
        server = shop(self.calls) if self._has_shop else MCPServer("shop", log_level="CRITICAL")
        if self._query:
            server.add_tool(lambda sql: str(self._query(sql)), "query", annotations=READ_ONLY)
        app = server.streamable_http_app(**self._options)

        async def noting_keys(scope, receive, send):
            self.keys.add(dict(scope.get("headers", ())).get(b"authorization"))
            refuses = self.status and scope["type"] == "http"
            await (Response(status_code=self.status) if refuses else app)(scope, receive, send)

        config = uvicorn.Config(noting_keys, log_config=None, timeout_graceful_shutdown=0)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],))
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join()


if __name__ == "__main__":
    shop([]).run()
