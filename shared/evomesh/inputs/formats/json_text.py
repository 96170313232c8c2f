"""Reads JSON and JSON Lines. Either is often saved under the other's extension."""

import re
from collections.abc import Iterator
from contextlib import suppress

from pydantic_core import from_json

from evomesh.errors import UserError
from evomesh.inputs.columns import NAMES, header_strength
from evomesh.inputs.layout import Layout, listed
from evomesh.inputs.record import BadLine, InputRecord
from evomesh.local_files.cache_dir import announce
from evomesh.validation import decode_fields

_TEXT_OR_CONSTANT = re.compile(r'"(?:\\.|[^"\\])*+"?|NaN|-?Infinity')
_CONSTANTS = {"NaN": "null", "Infinity": '"Infinity"', "-Infinity": '"-Infinity"'}


def jsonl_records(lines: list[str], layout: Layout) -> Iterator[InputRecord | BadLine]:
    lines = list(map(_standard, lines))
    first = next((line.strip() for line in lines if line.strip()), "")
    if layout.sheet or first[:2] in ("[", "[{", "{"):
        with suppress(ValueError):
            return _document_records(from_json("".join(lines), allow_inf_nan=False), layout)
    return _line_records(lines)


def json_records(lines: list[str], layout: Layout) -> Iterator[InputRecord | BadLine]:
    lines = list(map(_standard, lines))
    try:
        return _document_records(from_json("".join(lines), allow_inf_nan=False), layout)
    except ValueError as error:
        if isinstance(next(_line_records(lines), None), BadLine):
            raise UserError(f"it is not valid JSON ({error})") from error
        return _line_records(lines)


def _standard(line: str) -> str:
    """Replaces the constants that Python writes and JSON lacks. By NaN, pandas means a blank."""
    if not any(constant in line for constant in _CONSTANTS):
        return line
    return _TEXT_OR_CONSTANT.sub(lambda found: _CONSTANTS.get(found[0], found[0]), line)


def _line_records(lines: list[str]) -> Iterator[InputRecord | BadLine]:
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            yield InputRecord(number, decode_fields(line.strip().encode()))
        except UserError as error:
            # The parser saw one line only, so its own line number would mislead.
            yield BadLine(number, str(error).replace(" at line 1 column ", " at column "))


def _document_records(document: object, layout: Layout) -> Iterator[InputRecord | BadLine]:
    """Yields a document's tasks. A task's number in the list stands for its line."""
    for index, item in enumerate(_items(document, layout), start=1):
        if isinstance(item, dict):
            yield InputRecord(index, item)
        else:
            yield BadLine(index, 'a task must be a JSON object, such as {"prompt": "Why?"}')


def _items(document: object, layout: Layout) -> list[object]:
    """Returns the tasks of a list, of an object that holds one list, or a single task."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        return [document]
    lists = {
        name: value
        for name, value in document.items()
        if isinstance(value, list) and any(isinstance(item, dict) for item in value)
    }
    has_prompt = header_strength(document, layout) > 0
    if has_prompt and layout.sheet is None:
        if rivals := [n for n in lists if n not in NAMES and _holds_tasks(lists[n], layout)]:
            raise UserError(
                f"cannot tell whether it is one task or the tasks are in {listed(rivals)}; "
                "pass --sheet with the list's name, or put the one task in [ ]"
            )
        return [document]
    names = [name for name in lists if layout.sheet in (None, name)]
    if lists and len(names) != 1:
        raise UserError(f"pass --sheet with the list that holds the tasks: {listed(lists)}")
    if lists and has_prompt:
        announce(f"The prompt outside {names[0]!r} is skipped; --instruction gives one to all.")
    return lists[names[0]] if lists else [document]


def _holds_tasks(items: list[object], layout: Layout) -> bool:
    return any(isinstance(item, dict) and header_strength(item, layout) for item in items)
