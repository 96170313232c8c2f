"""Reads a list or an object in a cell: JSON, or Python's spelling, as pandas writes it."""

import ast
import json
import re
import warnings

from pydantic import JsonValue
from pydantic_core import from_json

_TEXT = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*["]"""
_ARRAY = re.compile(rf"\[(?:(?:{_TEXT})\s*)+\]")  # NumPy puts no commas between texts


def parse_literal(cell: str) -> JsonValue:
    """Parses either spelling, or raises JSON's ValueError."""
    try:
        value: JsonValue = from_json(cell, allow_inf_nan=False)
    except ValueError as not_json:
        source = f"[{', '.join(re.findall(_TEXT, cell))}]" if _ARRAY.fullmatch(cell) else cell
        try:
            with warnings.catch_warnings(action="ignore"):  # of unknown escapes
                value = from_json(json.dumps(ast.literal_eval(source), allow_nan=False))
        except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
            raise not_json from None
    return value
