"""The ids of a response's items, by which a later request may name them in place of their text."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

from pydantic import ValidationError

from evomesh.errors import NotFound, UserError
from evomesh.openai_format.conversation import Fields
from evomesh.task import Result
from evomesh.tools import ToolCalls
from evomesh_gateway.openai.call_ids import call_id

_ITEM_ID = re.compile(r"(?:msg|fc_(?P<place>\d{1,4}))_(?P<task>[A-Za-z0-9_-]{1,128})")

ReadResult = Callable[[str], Awaitable[Result]]


def message_item_id(result: Result) -> str:
    return f"msg_{result.id}"


def call_item_id(result: Result, place: int) -> str:
    return f"fc_{place}_{result.id}"


async def with_items_in_full(body: Fields, read: ReadResult) -> Fields:
    """Puts in the place of each `item_reference` the item that it names."""
    if not isinstance(items := body.get("input"), list):
        return body
    known: dict[str, Fields | None] = {}
    whole = []
    for index, item in enumerate(items):
        match item:
            case {"id": str(name), **rest} if rest in ({}, {"type": "item_reference"}):
                known[name] = known.get(name) or await _item(name, read)
                if known[name] is None:
                    raise UserError(
                        f"input[{index}]: the pool keeps no item {name!r:.80}; send the item "
                        "itself, as clients do with `store: false`"
                    )
                whole.append(known[name])
            case _:
                whole.append(item)
    return {**body, "input": whole}


async def _item(name: str, read: ReadResult) -> Fields | None:
    if not (named := _ITEM_ID.fullmatch(name)):
        return None
    with suppress(NotFound, ValidationError, IndexError):
        result = await read(named["task"])
        text = result.answer or result.partial
        if text and named["place"] is None:
            return {"role": "assistant", "content": text}
        if text:
            place = int(named["place"])
            call = ToolCalls.model_validate_json(text).tool_calls[place]
            return {"type": "function_call", "call_id": call_id(result, place), **call.model_dump()}
    return None
