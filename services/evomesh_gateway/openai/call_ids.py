"""The ids by which a caller sends back its tools' results."""

from evomesh.answers.parse.tool_calls import calls_in
from evomesh.task import Result, Task
from evomesh.text import sha256_hex
from evomesh.tools import ToolCall


def calls_by_id(task: Task, result: Result) -> dict[str, ToolCall]:
    """Returns the answer's tool calls, if any. The same task always gives the same ids."""
    calls = calls_in(result.answer, task.tools)
    return {call_id(result, n): call for n, call in enumerate(calls.tool_calls if calls else ())}


def call_id(result: Result, place: int) -> str:
    return f"call_{sha256_hex(result.id)[:20]}{place}"
