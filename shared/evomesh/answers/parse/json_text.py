"""Finds the JSON value in a reply: bare, fenced or inside prose."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from pydantic import JsonValue
from pydantic_core import from_json

from evomesh.answers.parse.fences import fences

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_TOKEN = re.compile(rf"{_STRING.pattern}|[\[\]{{}}]|```", re.DOTALL)
# Only brackets that go on as JSON does, so "{x}" and "[0, 1)" in prose open nothing.
_OPENING = re.compile(r"""\{(?=\s*+["'}])|\[(?=(?:[-+.,\s\dEe]|true|false|null)*+["\[\]{])""")
_FOOTNOTE = re.compile(r"\[(?:\d{1,2}| )\]")


def parse_json(text: str) -> JsonValue:
    """Parses one value that can be written again: no NaN, overflow or lone surrogate."""
    # Models leave line breaks in strings unescaped.
    text = _STRING.sub(lambda string: string[0].replace("\n", r"\n").replace("\t", r"\t"), text)
    value: JsonValue = from_json(text.encode(), allow_inf_nan=False)
    json.dumps(value, allow_nan=False)
    return value


def decoded(reference: JsonValue) -> JsonValue:
    """Parses a reference that is JSON as text, as a CSV file must hold it."""
    if isinstance(reference, str):
        with suppress(ValueError):
            return parse_json(reference)
    return reference


def find_json(text: str) -> JsonValue:
    """Finds the last top-level value, and never a part of a broken or unfinished one."""
    with suppress(ValueError):
        return parse_json(text)
    spans = list(_bracketed(text))[::-1]
    footnotes_last = sorted(spans, key=lambda span: bool(_FOOTNOTE.fullmatch(span)))
    problem = None
    for candidate in footnotes_last + [fence.body for fence in reversed(fences(text))]:
        try:
            return parse_json(candidate)
        except ValueError as error:
            problem = problem or error
    if problem:
        raise ValueError(f"The JSON is not valid ({problem}). Reply with one complete JSON value.")
    raise ValueError("The reply holds no JSON. Reply with one JSON value and nothing else.")


def _bracketed(text: str) -> Iterator[str]:
    position = 0
    while opening := _OPENING.search(text, position):
        depth, position = 0, len(text)
        for token in _TOKEN.finditer(text, opening.start()):
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            if depth == 0 or token[0] == "```":
                position = token.end()
                break
        yield text[opening.start() : position]
