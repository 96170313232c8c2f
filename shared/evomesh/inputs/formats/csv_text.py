"""Reads CSV and its kin."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from evomesh.inputs.columns import header_strength
from evomesh.inputs.formats.header import TOP_ROWS, Cells, known_header, likely_header
from evomesh.inputs.formats.table import table_records
from evomesh.inputs.layout import Layout
from evomesh.inputs.record import BadLine, InputRecord
from evomesh.local_files.cache_dir import announce
from evomesh.validation import MAX_BODY_BYTES, TOO_LARGE

# The first is in no ordinary text: in a file of one column, a comma belongs to the cell.
SEPARATORS = "\x1f,;\t|"
BAD_QUOTE = (
    'a quote in this row is not closed where its cell ends; write a quote inside a cell as "", '
    "with the whole cell in quotes (later rows were not checked)"
)


def csv_records(lines: list[str], layout: Layout) -> Iterator[InputRecord | BadLine]:
    csv.field_size_limit(MAX_BODY_BYTES)
    if lines and lines[0].startswith("```"):  # pasted from a chat, with its code fence
        lines = io.StringIO("".join(lines).rstrip().removesuffix("\n```")).readlines()
    top = list(islice(_each_line_alone(lines, layout), TOP_ROWS))
    start = (known_header(top, layout) or likely_header(top)).line if top else 1
    separator = _separator(lines[start - 1] if lines else "", layout)
    rows = _rows(lines, start, separator)
    match next(rows, None):
        case Cells() as header:
            yield from table_records(header, rows, layout, separator)
        case BadLine() as unreadable:
            yield unreadable


def _each_line_alone(lines: list[str], layout: Layout) -> Iterator[Cells]:
    """Cuts each line by its own separator, since the header's is not yet known."""
    for number, line in enumerate(lines, start=1):
        if any(texts := _cut(line, _separator(line, layout))):
            yield Cells(number, texts)


def _cut(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _rows(lines: list[str], first: int, separator: str) -> Iterator[Cells | BadLine]:
    """Yields each row that is not blank, with the line on which it starts."""
    reader = csv.reader(lines[first - 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    start = first
    try:
        for padded in reader:
            cells, end = [cell.strip() for cell in padded], first - 1 + reader.line_num
            if _look_like_rows(lines[start - 1 : end], separator, len(cells)):
                announce(
                    f"Warning: lines {start} to {end} are read as one task, because "
                    f"line {start} opens a quote that line {end} closes."
                )
            if any(cells):
                yield Cells(start, cells)
            start = end + 1
    except csv.Error:
        yield BadLine(start, TOO_LARGE if len(lines[start - 1]) > MAX_BODY_BYTES else BAD_QUOTE)


def _look_like_rows(lines: list[str], separator: str, width: int) -> bool:
    """Tells whether one cell's lines look like rows that two stray quotes have joined."""
    cuts = {line.count(separator) - line.count(f"{separator} ") for line in lines if line.strip()}
    greeting = width == 2 and lines[0].endswith(",\n")
    return len(lines) > 1 and width > 1 and cuts == {width - 1} and not greeting


def _separator(header: str, layout: Layout) -> str:
    """Finds the separator by the header alone, since prompts are full of commas."""
    unquoted = "".join(header.split('"')[::2])
    return max(
        SEPARATORS, key=lambda s: (header_strength(_cut(header, s), layout), unquoted.count(s))
    )
