"""References that are numbers written with a decimal comma."""

import re

from evomesh.errors import UserError
from evomesh_cli.inputs.layout import Layout
from evomesh_cli.inputs.record import Record

_WITH_DECIMAL_COMMA = re.compile(
    r"([-+\u2212]?(?:\d+|[1-9]\d{0,2}(?:[. \u00a0\u202f]\d{3})+)(?:,\d+)?)(\s?[%€])?"
)
_WITH_THOUSANDS_COMMA = re.compile(r"\D?[1-9]\d{0,2},\d{3}")


def with_decimal_point(reference: str, record: Record, layout: Layout) -> str:
    if not (found := _WITH_DECIMAL_COMMA.fullmatch(reference)):
        return reference
    number, unit = found.groups("")
    if record.from_table and record.separator is None and "." in number and "," not in number:
        return reference  # a workbook's numbers have a point, however Excel shows them
    if layout.decimal_mark == ",":
        return re.sub(r"[.\s]", "", number).replace(",", ".") + re.sub(r"\s", " ", unit)
    if layout.decimal_mark is None and record.from_table and _is_unclear(number, record.separator):
        raise UserError(
            f"cannot tell which decimal mark the reference {reference!r:.40} has; "
            "pass --decimal-mark , for a comma, or --decimal-mark . to leave it as it is"
        )
    return reference


def _is_unclear(number: str, separator: str | None) -> bool:
    """Spreadsheets separate by semicolons where the comma is the decimal mark, by tabs anywhere."""
    if _WITH_THOUSANDS_COMMA.fullmatch(number):
        return separator in (";", "\t")
    return "," in number or ("." in number and separator == ";")
