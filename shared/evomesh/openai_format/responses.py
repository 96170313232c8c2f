"""A Responses request as a task. The pool keeps no conversation, so each request brings its own."""

from evomesh.errors import UserError
from evomesh.openai_format.conversation import Conversation, Fields
from evomesh.openai_format.formats import answer_schema
from evomesh.openai_format.tools import toolset

SEND_IT_ALL = "the pool stores no conversation; send its earlier items in `input`"


def responses_task_fields(body: Fields) -> Fields:
    """Reads the input, format, tools and limit of a body, and ignores the rest."""
    given = {name: value for name, value in body.items() if value is not None}
    if stored := given.keys() & {"previous_response_id", "conversation"}:
        raise UserError(f"{min(stored)}: {SEND_IT_ALL}")
    return {
        **_conversation(given.get("instructions"), given.get("input", [])),
        "schema": answer_schema(section(given, "text").get("format"), "text.format"),
        "max_tokens": given.get("max_output_tokens"),
        "tools": toolset(given),
    }


def section(body: Fields, name: str) -> Fields:
    """Returns a parameter that holds further parameters."""
    if not isinstance(inner := body.get(name) or {}, dict):
        raise UserError(f"{name}: must be an object")
    return inner


def _conversation(instructions: object, items: object) -> Fields:
    conversation = Conversation()
    if instructions:
        conversation.add_message("system", instructions, "instructions")
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    if not isinstance(items, list):
        raise UserError("input: must be text or a list")
    for index, item in enumerate(items):
        where = f"input[{index}]"
        match item:
            case {"type": "function_call", "call_id": str(call_id)}:
                conversation.add_call(call_id, item, where)
            case {"type": "function_call_output", "call_id": str(call_id), "output": output}:
                conversation.add_result(call_id, output, where)
            case {"role": role, "content": content}:
                conversation.add_message(role, content, where, item.get("name"))
            case {"type": "reasoning"}:
                pass  # only the model that wrote it could read it
            case {"type": "item_reference"}:
                raise UserError(f"{where}: {SEND_IT_ALL}")
            case _:
                raise UserError(f"{where}: must be a message, a function call or its output")
    return conversation.task_fields("input")
