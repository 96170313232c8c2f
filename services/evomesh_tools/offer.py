"""Which of a server's tools agents are offered, and what a model reads of a result."""

import json
from collections.abc import Collection, Iterable

import mcp_types

from evomesh.answers.spec.schemas import check_schema
from evomesh.errors import UserError
from evomesh.task import MAX_TASK_BYTES
from evomesh.tools import MAX_TOOLS, Tool, ToolFailure


def is_read_only(tool: mcp_types.Tool) -> bool:
    return bool(tool.annotations and tool.annotations.read_only_hint)


def on_offer(listed: Iterable[mcp_types.Tool], allow: Collection[str]) -> list[mcp_types.Tool]:
    """Keeps the tools that declare themselves read-only, and those that the settings name."""
    return [tool for tool in listed if is_read_only(tool) or tool.name in allow]


def definitions(offered: Iterable[mcp_types.Tool]) -> tuple[Tool, ...]:
    """Describes the tools for a model."""
    tools = tuple(map(_definition, offered))
    size = sum(len(tool.model_dump_json().encode()) for tool in tools)
    if len(tools) > MAX_TOOLS or size > MAX_TASK_BYTES:
        raise ToolFailure(f"offers more than {MAX_TOOLS} tools or {MAX_TASK_BYTES // 1024} KiB")
    return tools


def result_text(result: mcp_types.CallToolResult, most_characters: int) -> str:
    """Returns the result as text. An error that the tool reports is for the model to read too."""
    text = "\n".join(map(_block_text, result.content))
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    if len(text) > most_characters:
        raise ToolFailure(
            f"returned {len(text):,} characters, and limits.tool_characters is {most_characters:,}"
        )
    return f"Error: {text}" if result.is_error else text


def _definition(tool: mcp_types.Tool) -> Tool:
    try:
        check_schema(tool.input_schema)
        return Tool(
            name=tool.name, description=tool.description or "", parameters=tool.input_schema
        )
    except (UserError, ValueError) as error:
        raise ToolFailure(f"gives the tool {tool.name!r:.80} an invalid name or schema") from error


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
