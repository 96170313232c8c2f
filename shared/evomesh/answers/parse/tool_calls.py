"""Reads tool calls, which are an answer of the form {"tool_calls": [...]}."""

import re

from pydantic import ValidationError

from evomesh.answers.parse.json_text import find_json
from evomesh.answers.spec.fitting import mended
from evomesh.answers.spec.schemas import misfit
from evomesh.errors import explain
from evomesh.tools import ToolCalls, Toolset

# Many open models call tools so, and a server with no parser for them passes it on as text.
_TAGGED = re.compile(r"^\s?<tool_call>((?:(?!</?tool_call>).)*+)", re.DOTALL | re.MULTILINE)
_BARE = re.compile(r'\s*+\{\s*+"name"\s*+:\s*+"([^"]*+)"\s*+,\s*+"arguments"')


def read_calls(reply: str, tools: Toolset, *, lenient: bool = False) -> ToolCalls | None:
    """Returns the reply's calls, or None if it makes none.

    The ValueError is a sentence that the model can act on.
    """
    calls = _stated_calls(reply, tools)
    if calls is None:
        if tools.required:
            raise ValueError("The reply must call a tool.")
        return None
    if len(calls.tool_calls) > 1 and not tools.parallel:
        raise ValueError("Call only one tool at a time.")
    schemas = {tool.name: tool.parameters for tool in tools.functions}
    fitting = tuple(
        call.replace(arguments=mended(call.arguments, schemas.get(call.name)))
        for call in calls.tool_calls
    )
    for call in fitting:
        if call.name not in schemas:
            known = f"{', '.join(schemas):.500}"
            raise ValueError(f"There is no tool named {call.name!r:.80}; there are {known}.")
        if problem := misfit(call.arguments, schemas[call.name], lenient=lenient):
            raise ValueError(f"The arguments of {call.name} do not fit its schema: {problem}.")
    return calls.replace(tool_calls=fitting)


def calls_in(answer: str | None, tools: Toolset | None) -> ToolCalls | None:
    """Returns the calls that an answer consists of, or None if it is an ordinary answer."""
    try:
        return _stated_calls(answer, tools) if answer and tools else None
    except ValueError:
        return None


def _stated_calls(reply: str, tools: Toolset) -> ToolCalls | None:
    bare = _BARE.match(reply)
    is_bare = bare and any(tool.name == bare[1] for tool in tools.functions)
    if written := [reply] if is_bare else _TAGGED.findall(reply):
        reply = '{"tool_calls": [' + ",".join(written) + "]}"
    if '"tool_calls"' not in reply:
        return None
    try:
        found = find_json(reply)
    except ValueError:
        if reply.lstrip().startswith("{"):
            raise
        return None
    match found:
        case {"answer": {"tool_calls": [_, *_] as calls}} | {"tool_calls": [_, *_] as calls}:
            try:
                return ToolCalls.model_validate({"tool_calls": calls})
            except ValidationError as error:
                raise ValueError(f"The call has the wrong shape ({explain(error)}).") from None
    return None
