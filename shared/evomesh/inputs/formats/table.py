"""Turns rows of cells, from CSV or from a workbook, into records."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from evomesh.api.cases import EXPORT_COLUMN
from evomesh.errors import UserError
from evomesh.inputs.columns import (
    check_named_columns,
    header_strength,
    match_columns,
    topic_columns,
)
from evomesh.inputs.formats.escapes import unescaped
from evomesh.inputs.formats.header import Cells
from evomesh.inputs.layout import Layout, listed, plain
from evomesh.inputs.record import BadLine, InputRecord
from evomesh.local_files.cache_dir import announce


def table_records(
    header: Cells, rows: Iterable[Cells | BadLine], layout: Layout, separator: str | None = None
) -> Iterator[InputRecord | BadLine]:
    """Yields a record for each of the `rows`, which are those below the header."""
    try:
        check_named_columns(header.texts, layout)
        if not layout.undecided:
            match_columns(header.texts, layout, topic_columns(header.texts, layout))
    except UserError as error:
        yield BadLine(header.line, str(error))
        return
    if header.line > 1:
        announce(f"The header is on line {header.line}; what is above it is skipped.")
    names, width = _distinct_names(header.texts), len(header.texts)
    for index, row in enumerate(rows):
        if isinstance(row, BadLine):
            yield row
        elif _headings(row) == _headings(header):  # joined files repeat the header
            announce(f"Line {row.line} repeats the header, and is skipped.")
        elif _is_header_too(row, header, layout, is_first=index == 0):
            yield BadLine(
                row.line,
                f"cannot tell whether {listed(row.texts)} is a header too; keep one header, "
                "or pass --prompt-column if this row is a task",
            )
        elif any(row.texts[width:]):
            yield BadLine(
                row.line,
                f"the row has {len(row.texts)} cells but the header has {width}; "
                "put quotes around a cell that holds the separator",
            )
        else:
            cells = zip(names, header.texts, [*row.texts, *[""] * width], strict=False)
            values = {name: cell for name, heading, cell in cells if heading or cell}
            if EXPORT_COLUMN in values:  # only there is a ' known to be evomesh's
                values = {name: unescaped(cell) for name, cell in values.items()}
            yield InputRecord(row.line, values, from_table=True, separator=separator)


def _headings(row: Cells) -> dict[int, str]:
    return {index: plain(text) for index, text in enumerate(row.texts) if text}


def _is_header_too(row: Cells, header: Cells, layout: Layout, *, is_first: bool) -> bool:
    """Tells whether a row is a second header.

    Two known names are no accident, nor is the prompt's name right under another.
    """
    pairs = zip(header.texts, row.texts, strict=False)
    return header_strength(row.texts, layout) > 1 or (
        is_first and any(all(header_strength([text], layout) for text in pair) for pair in pairs)
    )


def _distinct_names(headings: Sequence[str]) -> list[str]:
    """Names every column, even one whose heading is blank or is another's too."""
    names: list[str] = []
    for index, heading in enumerate(headings, start=1):
        spares = (f"{heading or 'column'}_{number}" for number in count(index))
        is_usable = heading and heading not in names
        names.append(heading if is_usable else next(n for n in spares if n not in headings))
    return names
