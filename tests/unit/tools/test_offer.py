"""Which of a server's tools are offered, and what a model reads of a result."""

import json

import pytest
from mcp import MCPError
from mcp.shared.exceptions import ConnectionClosedError
from mcp_types import CallToolResult, TextContent, Tool

from evomesh.config.settings import Settings
from evomesh_compare.arms import ARMS
from evomesh_compare.variables import in_force, variables_for
from evomesh_tools.connection import HIDDEN_STATUS, is_tools_own
from evomesh_tools.offer import definitions, result_text


@pytest.mark.parametrize(
    ("blocks", "data", "is_added"),
    [
        (["2 orders."], {"orders": [1, 2]}, True),
        ([], {"orders": []}, True),
        (["Found it.", '{\n "id": 1\n}'], {"id": 1}, False),
        (["Refunded."], {"result": "Refunded."}, False),
        (["1042"], {"result": "1042"}, False),
        (["1", "2"], {"result": [1, 2]}, False),
    ],
)
def test_structured_content_is_added_unless_the_text_is_the_same(blocks, data, is_added):
    content = [TextContent(type="text", text=text) for text in blocks]
    text = result_text(CallToolResult(content=content, structured_content=data), 100)
    assert text == "\n".join([*blocks, json.dumps(data)] if is_added else blocks)


def test_odd_name_is_offered_and_an_invalid_schema_costs_only_its_own_tool():
    good = Tool(name="orders/list all", input_schema={"type": "object"})
    bad = Tool(name="bad", input_schema={"type": "object", "required": 7})
    assert [tool.name for tool in definitions([bad, good])] == ["orders/list all"]


def test_only_an_error_that_the_server_sent_about_the_call_is_the_tools_own():
    assert all(is_tools_own(MCPError(code, "No.")) for code in (-32602, -32603, -32000, 0, 404))
    assert not is_tools_own(MCPError(-32603, HIDDEN_STATUS))
    assert not is_tools_own(MCPError(-32600, "Session terminated"))
    assert not is_tools_own(ConnectionClosedError(-32000, "Connection closed"))


def test_comparison_offers_no_change():
    tools = {"shop": {"command": ["shop"], "allow": ["refund"]}}
    settings = Settings(tools=tools)
    assert settings.offers_changes("default", "any")
    with in_force(variables_for(ARMS["default"], 0, settings)):
        assert not Settings(tools=tools).offers_changes("default", "any")
