"""A small MCP server over a table of orders. docs/tools.md has the pool answer from it."""

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

ORDERS = {
    1041: {"item": "desk lamp", "status": "delivered", "date": "4 March"},
    1042: {"item": "kettle", "status": "shipped", "date": "9 March"},
    1043: {"item": "bookcase", "status": "being packed", "date": "15 March"},
}

server = MCPServer("orders", log_level="WARNING")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def get_order(number: int) -> dict[str, str]:
    """Look up an order's item, status and date of delivery."""
    if number not in ORDERS:
        raise ToolError(f"There is no order {number}.")
    return ORDERS[number]


@server.tool()
def cancel_order(number: int) -> str:
    """Cancel an order that has not been shipped."""
    if get_order(number)["status"] != "being packed":
        raise ToolError(f"Order {number} can no longer be cancelled.")
    ORDERS[number]["status"] = "cancelled"
    return f"Order {number} is cancelled."


if __name__ == "__main__":
    server.run()
