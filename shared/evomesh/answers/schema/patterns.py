"""Matches a user's regular expression without unbounded backtracking."""

import re
from contextlib import suppress
from functools import lru_cache

import regex
from pydantic_core import SchemaError, SchemaValidator, core_schema

from evomesh.answers.schema.time_limit import TooSlow, seconds_left

MAX_SIZE = 50_000  # of a pattern with its repeats written out, as both engines compile it
_FIRST_TRY_SECONDS = 0.005
_MAX_LINEAR_STEPS = 20_000_000  # the linear engine cannot be interrupted

_TOKEN = re.compile(
    r"\\.|\[\^?\]?(?:\\.|\[:[^\]]{1,40}:\]|[^\]\\])*+\]?"
    r"|\{(?P<least>\d*+)(?P<range>,(?P<most>\d*+))?\}|(?P<foreign>\(\?(?:#|[\w-]{0,20}[xfV][\w-]{0,20}[:)]))|.",
    re.DOTALL,
)


def matches(pattern: str, text: str) -> bool:
    """Tells whether the pattern occurs in the text, or raises TooSlow.

    Only the backtracking engine knows lookaround and back-references, and only the linear one
    can tell that `^(a|a)*$` does not match a long text.
    """
    backtracking = compiled(pattern)
    seconds_left()
    with suppress(TimeoutError):
        return bool(backtracking.search(text, timeout=_FIRST_TRY_SECONDS))
    steps = _size(pattern, optional_repeats=True) * len(text)
    if steps <= _MAX_LINEAR_STEPS and (linear := _linear(pattern)):
        return linear.isinstance_python(text)
    try:
        return bool(backtracking.search(text, timeout=seconds_left()))
    except TimeoutError:
        raise TooSlow from None


@lru_cache(maxsize=256)
def compiled(pattern: str) -> regex.Pattern[str]:
    """Compiles a pattern. The ValueError says why it cannot be used."""
    if len(pattern) > MAX_SIZE or _size(pattern, optional_repeats=False) > MAX_SIZE:
        raise ValueError(f"with its repeats written out, it has over {MAX_SIZE:,} parts")
    try:
        return regex.compile(pattern, cache_pattern=False)
    except regex.error as error:
        raise ValueError(str(error)) from error


@lru_cache(maxsize=16)
def _linear(pattern: str) -> SchemaValidator | None:
    """Compiles a pattern for Rust's engine, which pydantic brings, if that knows its syntax."""
    with suppress(SchemaError):
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    return None


def _size(pattern: str, *, optional_repeats: bool) -> int:
    """Counts a pattern's parts with each repeat written out, up to just past any limit."""
    groups, last = [0], 0  # the size of each open group, and of what a repeat would apply to
    for token in _TOKEN.finditer(pattern):
        if token["foreign"]:  # these change how the rest is read
            raise ValueError("JSON Schema has no comments, and no flag x, f or V")
        if token[0] == "+" or token["least"] is not None:
            times = max(int(token["least"] or 1), int(optional_repeats and (token["most"] or 0)))
            added = last * (times - (token[0] != "+" and not token["range"]))
            groups[-1], last = groups[-1] + added, last + added
        elif token[0] == "(":
            groups.append(0)
        else:
            last = groups.pop() + 1 if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
        if groups[-1] > _MAX_LINEAR_STEPS:
            break
    return sum(groups)
