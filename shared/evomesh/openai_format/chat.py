"""A Chat Completions request as a task."""

from evomesh.errors import UserError
from evomesh.openai_format.conversation import Conversation, Fields
from evomesh.openai_format.formats import answer_schema
from evomesh.openai_format.tools import toolset


def chat_task_fields(body: Fields) -> Fields:
    """Reads the messages, format, tools and limit of a body, and ignores the rest."""
    given = {name: value for name, value in body.items() if value is not None}
    return {
        **_conversation(given.get("messages")),
        "schema": answer_schema(given.get("response_format"), "response_format"),
        "max_tokens": given.get("max_completion_tokens", given.get("max_tokens")),
        "tools": toolset(_functions_as_tools(given) if given.get("functions") else given),
    }


def _conversation(messages: object) -> Fields:
    if not isinstance(messages, list):
        raise UserError("messages: must be a list")
    conversation = Conversation()
    for index, message in enumerate(messages):
        where = f"messages[{index}]"
        match message:
            case {"role": "tool", "tool_call_id": str(key)} | {
                "role": "function",
                "name": str(key),
            }:
                conversation.add_result(key, message.get("content"), where)
            case {"role": role}:
                conversation.add_message(role, message.get("content"), where, message.get("name"))
                for key, call in _calls(message, where):
                    conversation.add_call(key, call, where)
            case _:
                raise UserError(f"{where}: must be an object with a role")
    return conversation.task_fields("messages")


def _calls(message: Fields, where: str) -> list[tuple[str, object]]:
    match message:
        case {"function_call": {"name": str(name)} as call}:
            return [(name, call)]
        case {"tool_calls": [*calls]}:
            named = [(str(c["id"]), c) for c in calls if isinstance(c, dict) and "id" in c]
            if len(named) < len(calls):
                raise UserError(f"{where}.tool_calls: each needs an id")
            return [*named]
    return []


def _functions_as_tools(given: Fields) -> Fields:
    functions, choice = given["functions"], given.get("function_call", "auto")
    if not isinstance(functions, list) or given.get("tools"):
        raise UserError("functions: must be a list, and cannot come with tools")
    return {
        "tools": [{"type": "function", "function": function} for function in functions],
        "tool_choice": {"type": "function", **choice} if isinstance(choice, dict) else choice,
        "parallel_tool_calls": False,
    }
