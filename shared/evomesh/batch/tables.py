"""Writes the lines of a table so that a spreadsheet takes no cell for a formula."""

import csv
import io
import json
from collections.abc import Iterable

from evomesh.inputs.formats.escapes import escaped

SEPARATORS = {".csv": ",", ".tsv": "\t"}
BYTE_ORDER_MARK = "\ufeff"  # without it, Excel reads UTF-8 as a code page


def table_line(values: Iterable[object], separator: str) -> str:
    text = io.StringIO()
    # All text is quoted: a spreadsheet may also cut at a semicolon, and find a formula there.
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, values))
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return escaped(value) if isinstance(value, str) else value
