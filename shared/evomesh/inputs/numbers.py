"""Rewrites the numbers of a spreadsheet: a decimal comma, and an accountant's minus."""

import re
from contextlib import suppress
from decimal import Decimal

from evomesh.answers.parse.numbers import plain_number, with_leading_minus
from evomesh.errors import UserError
from evomesh.inputs.layout import Layout
from evomesh.inputs.record import InputRecord

_WITH_DECIMAL_COMMA = re.compile(
    r"(?P<sign>[-+\u2212]?)(?P<currency>[$€£]?)\s?"
    r"(?P<number>(?:\d+|[1-9]\d{0,2}(?:[. \u00a0\u202f]\d{3})+)(?:,\d+)?)"
    r"(?P<unit>[Ee][-+]?\d+|\s?[%€$£]|)"
)
_WITH_THOUSANDS_COMMA = re.compile(r"[1-9]\d{0,2},\d{3}")
_IN_LAKHS = re.compile(r"[-+]?\d\d?(?:,\d\d)+,\d{3}(?:\.\d+)?")
_DRESS = re.compile(r"[$€£¥₹]\s?|(?<=\d)['\u2019](?=\d{3})")  # currency, and Swiss thousands


def with_plain_number(text: str, record: InputRecord, layout: Layout) -> str:
    """Writes a number with a decimal point and a leading minus. Other text stays as it is."""
    negative = with_leading_minus(text)
    if negative and not layout.accounting:
        has_comma = layout.decimal_mark == "," or (
            record.separator == ";" and not layout.decimal_mark
        )
        if has_comma and text.startswith("("):  # or (40,5) would pass for a point
            raise _unsigned(text)
        return text
    text = negative or text
    if not (found := _WITH_DECIMAL_COMMA.fullmatch(text)):
        return text
    sign, currency, number, unit = found.groups()
    if record.from_table and record.separator is None and "." in number and "," not in number:
        return text  # a workbook's numbers have a point, however Excel shows them
    if layout.decimal_mark == ",":
        digits = re.sub(r"[.\s]", "", number).replace(",", ".")
        return sign + currency + digits + re.sub(r"\s", " ", unit)
    if layout.decimal_mark is None and record.from_table and _is_unclear(number, record.separator):
        raise _unclear(text)
    return text


def number_in(cell: str, record: InputRecord, layout: Layout) -> Decimal | None:
    """Reads the cell of a field that takes a number, such as -$1,249.50."""
    text = re.sub(r"[\u2010-\u2013\u2212]", "-", _DRESS.sub("", cell)).strip()
    if with_leading_minus(text) and not layout.accounting:
        raise _unsigned(cell)
    if layout.decimal_mark is None and _WITH_THOUSANDS_COMMA.fullmatch(text.strip("+-()")):
        raise _unclear(cell)
    if _IN_LAKHS.fullmatch(text):
        text = text.replace(",", "")
    return plain_number(with_plain_number(text, record, layout))


def _unsigned(text: str) -> UserError:
    return UserError(f"cannot tell whether {text!r:.40} is negative; if so, pass --accounting")


def _unclear(text: str) -> UserError:
    return UserError(
        f"cannot tell which decimal mark the number {text!r:.40} has; "
        "pass --decimal-mark , for a comma, or --decimal-mark . for a point"
    )


def reward_in(cell: str, layout: Layout) -> float | str:
    """Reads 0.5, 0,5 or 50%. No reward has thousands, so its comma needs no flag."""
    number = cell if layout.decimal_mark == "." else cell.replace(",", ".")
    with suppress(ValueError):
        return float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    return cell


def _is_unclear(number: str, separator: str | None) -> bool:
    """Tells whether the number could have either decimal mark.

    Spreadsheets separate by semicolons where that is the comma, and by tabs anywhere.
    """
    if _WITH_THOUSANDS_COMMA.fullmatch(number):
        return separator in (";", "\t")
    return "," in number or ("." in number and separator == ";")
