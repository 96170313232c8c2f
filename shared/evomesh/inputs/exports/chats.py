"""Reads a row that holds a conversation: a fine-tuning example, or a request of a batch."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python

from evomesh.errors import UserError
from evomesh.inputs.columns import PROMPT_NAMES
from evomesh.inputs.layout import Layout, plain
from evomesh.inputs.literals import parse_literal
from evomesh.inputs.record import InputRecord
from evomesh.openai_format.chat import chat_task_fields
from evomesh.openai_format.responses import responses_task_fields

_CHAT_COLUMNS = ("messages", "conversations", "conversation", "body", "params", "prompt", "input")
_REPLY_COLUMNS = ("completion", "preferred_output", "ideal")
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}


def chat_columns(record: InputRecord, layout: Layout) -> dict[str, object]:
    """Returns the conversation's fields, as columns. A last assistant turn is the reference."""
    row = {plain(name): value for name, value in record.values.items() if value not in (None, "")}
    if row.keys() == {"prompt", "completion"} and isinstance(row["prompt"], str):
        return {} if layout.prompt_columns else {"reference": row["completion"]}  # the older format
    if not layout.prompt_columns and any(isinstance(row.get(n), str) for n in PROMPT_NAMES):
        return {}
    for column in layout.prompt_columns or _CHAT_COLUMNS:
        if not (request := _request(_decoded(row.get(column), record, column), row)):
            continue
        if not layout.template:
            fields = to_jsonable_python(_fields(request, row))
            prompt = next((c for c in record.values if plain(c) in layout.prompt_columns), "prompt")
            columns = {prompt: fields.pop("prompt")}
            own = row.keys() - {"tools"}  # a row's own id or reference outranks the conversation's
            return columns | {f: value for f, value in fields.items() if value and f not in own}
        if _last_reply(request.get("messages", [])):
            raise UserError(
                f"--template would put the answer, the last turn of {column!r}, into the prompt; "
                "leave the flag out, and the conversation is read as it is"
            )
    return {}


def _decoded(value: object, record: InputRecord, column: str) -> object:
    if record.from_table and isinstance(value, str) and column not in PROMPT_NAMES:
        with suppress(ValueError):
            return parse_literal(value) if column in _CHAT_COLUMNS else value
    return value


def _request(value: object, row: Mapping[str, object]) -> dict[str, Any]:
    """Returns the value as the body of a request to OpenAI, or nothing if it is no conversation."""
    match value:
        case [{"role": _}, *_]:
            return {**row, "messages": value}
        case [{"from": _, "value": _}, *_]:
            turns: Any = value
            said = [(str(turn.get("from")), turn.get("value")) for turn in map(_object, turns)]
            messages = [{"role": _SHAREGPT_ROLES.get(r, r), "content": text} for r, text in said]
            return {**row, "messages": messages}
        case dict(body) if "messages" in body:
            return body if isinstance(body["messages"], list) else {}
        case dict(body) if str(row.get("url")).endswith("/responses"):
            return body
    return {}


def _object(turn: object) -> Mapping[str, object]:
    return turn if isinstance(turn, dict) else {}


def _fields(request: dict[str, Any], row: Mapping[str, object]) -> dict[str, object]:
    if "messages" not in request:
        return {**responses_task_fields(request), "id": row.get("custom_id")}
    messages = list(request["messages"])
    if system := request.get("system"):  # as Anthropic and ShareGPT give it
        messages.insert(0, {"role": "system", "content": system})
    reference = next((row[name] for name in _REPLY_COLUMNS if name in row), None)
    if reply := _last_reply(messages) or _last_reply(reference):
        reference = _reference(reply)
    asked = messages[:-1] if _last_reply(messages) else messages
    fields = chat_task_fields(request | {"messages": asked})
    return {**fields, "reference": reference, "id": row.get("custom_id")}


def _last_reply(messages: object) -> dict[str, Any] | None:
    match messages:
        case [*_, dict(reply)] if reply.get("role") == "assistant":
            return reply
    return None


def _reference(reply: Mapping[str, Any]) -> object:
    if reply.get("weight") == 0:  # not to be learned from
        return None
    if calls := reply.get("tool_calls") or list(filter(None, [reply.get("function_call")])):
        return {"tool_calls": calls}
    if isinstance(parts := reply.get("content"), list):
        return "\n".join(str(part.get("text") or "") for part in parts if isinstance(part, dict))
    return parts
