"""Holds a member's answer to what its job's fields have always been like."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath, field_name
from evomesh.answers.parse.json_text import find_json
from evomesh.answers.parse.mentions import Mentions
from evomesh.answers.spec.checks import TOKEN, FieldCheck, checked_cells, values_in
from evomesh.answers.spec.fitting import JsonPath

LONGEST_SPAN = 10  # tokens
MOST_SPANS = 250  # for one field, and MOST_LISTED for all: hosted servers refuse longer lists
MOST_LISTED = 900


def as_written(
    checks: Sequence[FieldCheck], answer: str | None, text: str
) -> dict[JsonPath, JsonValue]:
    """Gives the text's own spelling of each value that differs from it only in case or spacing."""
    mentions, mended = Mentions(text), dict[JsonPath, JsonValue]()
    for path, value, check in checked_cells(checks, answer):
        source = check.source(mentions)
        if check.quoted and isinstance(value, str) and value.strip() and value not in source:
            loosely = r"\s*".join(map(re.escape, TOKEN.findall(value)))
            if found := re.search(rf"(?<!\w){loosely}(?!\w)", source, re.IGNORECASE):
                mended[path] = found[0]
    return mended


def second_try_schema(
    failed: Sequence[FieldCheck], answer: str | None, text: str
) -> dict[str, Any]:
    """Gives a schema for those fields alone. A value that must quote the text has to be a span.

    A form is never forced, since the model would make a value up to fit it.
    """
    values, mentions = values_in(answer), Mentions(text)
    spans = _spans(mentions.unwrapped)
    is_short = len(spans) <= min(MOST_SPANS, MOST_LISTED // len(failed))

    def field(check: FieldCheck) -> dict[str, Any]:
        must_quote = check.quoted and str(values[check.path]) not in check.source(mentions)
        listed = {"enum": [None, *spans]} if must_quote and is_short else {}
        is_number = check.stated and not isinstance(values[check.path], str)
        return {"type": ["number" if is_number else "string", "null"], **listed}

    fields = {field_name(check.path): field(check) for check in failed}
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


def passing_values(
    reply: str, failed: Sequence[FieldCheck], answer: str | None, text: str
) -> Mapping[FieldPath, JsonValue]:
    """Reads the second try's values, and keeps those that now pass."""
    try:
        given = find_json(reply)
    except ValueError:  # the first answer stands, and the member has not failed
        return {}
    if isinstance(given, dict) and isinstance(given.get("answer"), dict):
        given = given["answer"]
    named = given if isinstance(given, dict) else {}
    first, mentions = values_in(answer), Mentions(text)
    return {
        check.path: named[name]
        for check in failed
        if (name := field_name(check.path)) in named
        and not check.complaint(named[name], mentions)
        and not _gives_in(check, first.get(check.path), named[name], text)
    }


def _gives_in(check: FieldCheck, first: JsonValue, second: JsonValue, text: str) -> bool:
    """Tells whether a quote of a new form, which may be right, was only dropped or cut to fit."""
    if not (check.pattern and isinstance(first, str) and first in text):
        return False
    if not (second and isinstance(second, str)):
        return True
    alone = rf"(?<![0-9A-Za-z]){re.escape(second)}(?![0-9A-Za-z])"
    return second in first and not re.search(alone, text)


def _spans(text: str) -> list[str]:
    """Lists runs of the text's words. It stops once there are too many to offer."""
    tokens = list(islice(TOKEN.finditer(text), MOST_SPANS + 1))
    spans = (
        text[first.start() : last.end()]
        for n, first in enumerate(tokens)
        for last in tokens[n : n + LONGEST_SPAN]
    )
    # Strict servers refuse a listed string that JSON would have to escape.
    return [span for span in dict.fromkeys(spans) if not re.search(r'["\\\x00-\x1f]', span)]
