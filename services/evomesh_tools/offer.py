"""Which of a server's tools agents are offered, and what a model reads of a result."""

import json
from collections.abc import Collection, Iterable

import mcp_types
from pydantic_core import from_json

from evomesh.answers.spec.schemas import check_schema
from evomesh.errors import UserError
from evomesh.messages.tools import ListedTool
from evomesh.task import MAX_TASK_BYTES
from evomesh.tools import MAX_TOOLS, ToolFailure


def is_read_only(tool: mcp_types.Tool) -> bool:
    return bool(tool.annotations and tool.annotations.read_only_hint)


def on_offer(listed: Iterable[mcp_types.Tool], allow: Collection[str]) -> list[mcp_types.Tool]:
    """Keeps the tools that declare themselves read-only, and those that the settings name."""
    return [tool for tool in listed if is_read_only(tool) or tool.name in allow]


def is_usable(tool: mcp_types.Tool) -> bool:
    try:
        check_schema(tool.input_schema)
    except (UserError, ValueError):
        return False
    return True


def definitions(offered: Iterable[mcp_types.Tool]) -> tuple[ListedTool, ...]:
    """Describes the tools for a model. One with an invalid schema costs the others nothing."""
    tools = tuple(map(_definition, filter(is_usable, offered)))
    size = sum(len(tool.model_dump_json().encode()) for tool in tools)
    if len(tools) > MAX_TOOLS or size > MAX_TASK_BYTES:
        raise ToolFailure(f"offers more than {MAX_TOOLS} tools or {MAX_TASK_BYTES // 1024} KiB")
    return tools


def result_text(result: mcp_types.CallToolResult, most_characters: int) -> str:
    """Returns the result as text. An error that the tool reports is for the model to read too."""
    blocks, data = list(map(_block_text, result.content)), result.structured_content
    if data is not None and not _is_spelled_out(data, blocks):
        blocks.append(json.dumps(data, ensure_ascii=False))
    text = "\n".join(blocks)
    if len(text) > most_characters:
        raise ToolFailure(
            f"returned {len(text):,} characters, and limits.tool_characters is {most_characters:,}"
        )
    return f"Error: {text}" if result.is_error else text


def _is_spelled_out(data: object, blocks: list[str]) -> bool:
    """Tells whether the text is this data, in one block or item by item, and no mere summary."""
    values = list(map(_value_of, blocks))
    spellings = [blocks, values, *blocks, *values]
    # Python's SDK puts whatever is no object under "result".
    return any(data in (spelling, {"result": spelling}) for spelling in spellings)


def _value_of(text: str) -> object:
    try:
        return from_json(text)
    except ValueError:
        return text


def _definition(tool: mcp_types.Tool) -> ListedTool:
    return ListedTool(
        name=tool.name,
        description=tool.description or "",
        parameters=tool.input_schema,
        read_only=is_read_only(tool),
    )


def _block_text(block: mcp_types.ContentBlock) -> str:
    match block:
        case (
            mcp_types.TextContent(text=text)
            | mcp_types.EmbeddedResource(resource=mcp_types.TextResourceContents(text=text))
        ):
            return text
        case mcp_types.ResourceLink(uri=uri):
            return uri
    return f"[{block.type} left out]"
