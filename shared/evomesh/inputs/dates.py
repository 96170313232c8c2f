"""Reads the dates of a spreadsheet: in the user's order of day and month, or as serial numbers."""

import re
from datetime import datetime, timedelta
from functools import partial

from pydantic import JsonValue

from evomesh.answers.parse.json_text import decoded
from evomesh.answers.schema.dates import DATE_ORDERS, moments_in
from evomesh.answers.spec.fitting import mended, respelt
from evomesh.answers.spec.schemas import Schema
from evomesh.errors import UserError
from evomesh.inputs.layout import Layout

_SERIAL = re.compile(r"[1-9]\d{4}(?:[.,]\d+)?")  # a shorter one may be a year
_PART_OF_A_DAY = re.compile(r"0[.,]\d+")
_DAY_ZERO = datetime(1899, 12, 30)


def with_dates_read(reference: JsonValue, schema: Schema, layout: Layout) -> JsonValue:
    """Writes each text in its field's format, or says which flag would tell what it means."""
    value = inner if isinstance(inner := decoded(reference), dict | list) else reference
    better = mended(value, schema, partial(_respelt, layout=layout))
    return reference if better == value else better


def _respelt(text: str, format_name: str, layout: Layout) -> str | None:
    is_date = format_name in ("date", "date-time")
    if (
        _SERIAL.fullmatch(text)
        if is_date
        else format_name == "time" and _PART_OF_A_DAY.fullmatch(text)
    ):
        moment = _DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
        return respelt((moment if is_date else moment.time()).isoformat(), format_name)
    if is_date and len(found := moments_in(text, layout.date_order)) == 1:
        return respelt(found.pop().isoformat(), format_name)
    if is_date and any(moments_in(text, order) for order in DATE_ORDERS):
        problem = f"is not {layout.date_order}" if layout.date_order else "is ambiguous"
        raise UserError(
            f"the date {text!r:.40} {problem}; pass --date-order dmy if the day comes first, "
            "or mdy if the month does"
        )
    return respelt(text, format_name)
