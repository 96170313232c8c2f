"""Reads one sheet of an Excel workbook, with each cell as text."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from datetime import datetime, time
from zipfile import BadZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.cell import Cell, MergedCell
from openpyxl.worksheet.worksheet import Worksheet

from evomesh.errors import UserError
from evomesh.inputs.columns import header_strength, match_columns, topic_columns
from evomesh.inputs.formats.header import TOP_ROWS, Cells, known_header, likely_header
from evomesh.inputs.formats.table import table_records
from evomesh.inputs.layout import Layout, listed, plain
from evomesh.inputs.record import BadLine, InputRecord


def workbook_records(content: bytes, layout: Layout) -> Iterator[InputRecord | BadLine]:
    book = _open(content, computed=True)
    sheets = {sheet.title: rows for sheet in book.worksheets if (rows := _rows(sheet))}
    if not sheets:
        return
    name = _choose_sheet(book, sheets, layout)
    top = sheets[name][:TOP_ROWS]
    header = _whole_header(book[name], top, layout)
    yield from table_records(header, (r for r in sheets[name] if r.line > header.line), layout)
    yield from _without_value(book[name], _open(content, computed=False)[name], header, layout)


def sheet_names(content: bytes) -> list[str]:
    """Lists the sheets that are in view and hold anything."""
    sheets = _open(content, computed=True).worksheets
    return [sheet.title for sheet in sheets if sheet.sheet_state == "visible" and _rows(sheet)]


def _open(content: bytes, *, computed: bool) -> Workbook:
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and charts that it would drop
            return load_workbook(io.BytesIO(content), data_only=computed)
    except (BadZipFile, LookupError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise UserError(
            "it is damaged, locked by a password, or no Excel workbook; save it again as .xlsx"
        ) from error


def _choose_sheet(book: Workbook, sheets: Mapping[str, list[Cells]], layout: Layout) -> str:
    if layout.sheet is None:
        shown = [name for name in sheets if book[name].sheet_state == "visible"] or list(sheets)
        names = [name for name in shown if known_header(sheets[name][:TOP_ROWS], layout)] or shown
    else:
        names = [name for name in sheets if plain(name) == plain(layout.sheet)]
    if len(names) != 1:
        raise UserError(
            f"pass --sheet with the one that holds the tasks: {listed(names or sheets)}"
        )
    return names[0]


def _whole_header(sheet: Worksheet, top: list[Cells], layout: Layout) -> Cells:
    """Finds the header.

    If the prompt's heading is merged downwards, the header is all the rows that it spans.
    """
    header = known_header(top, layout) or likely_header(top)
    for merged in sheet.merged_cells.ranges:
        span = range(merged.min_row, merged.max_row + 1)
        if header.line in span and header_strength([header.texts[merged.min_col - 1]], layout):
            upwards = [row.texts for row in reversed(top) if row.line in span]
            prompt = header.texts[merged.min_col - 1]
            headings = [  # the lowest known name, or else the lowest
                max(texts, key=lambda text: (header_strength([prompt, text], layout), bool(text)))
                for texts in zip(*upwards, strict=True)
            ]
            return Cells(merged.max_row, headings)
    return header


def _rows(sheet: Worksheet) -> list[Cells]:
    grid = [[_as_text(cell) for cell in row] for row in sheet.iter_rows(min_row=1, min_col=1)]
    filled = [Cells(line, texts) for line, texts in enumerate(grid, start=1) if any(texts)]
    for merged in sheet.merged_cells.ranges:  # a label merged down the side is each row's
        for texts in grid[merged.min_row : merged.max_row]:
            texts[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    return filled


def _as_text(cell: Cell | MergedCell) -> str:
    match cell.value:
        case None:
            return ""
        case bool(flag):
            return str(flag).upper()
        case int(number) if re.fullmatch("0+", cell.number_format):
            return str(number).zfill(len(cell.number_format))
        case int(number) | float(number) if cell.number_format.endswith("0%"):
            return f"{100 * number:.15g}%"
        case float(number):
            return f"{number:.15g}"  # Excel's own precision, so 0.1 + 0.2 is 0.3
        case datetime() as moment if moment.time() == time():
            return moment.date().isoformat()
    return str(cell.value).replace("_x000D_", "").strip()  # its spelling of a carriage return


def _without_value(
    computed: Worksheet, written: Worksheet, header: Cells, layout: Layout
) -> Iterator[BadLine]:
    """Reports each needed cell that holds an error, or a formula that was never worked out."""
    try:
        matched = match_columns(header.texts, layout, topic_columns(header.texts, layout))
    except UserError:
        return  # reported with the header
    fields = filter(layout.field_in, header.texts)
    used = {*map(plain, [*matched.values(), *fields]), *layout.prompt_columns}
    for row in computed.iter_rows(min_row=header.line + 1, min_col=1):
        for heading, cell in zip(header.texts, row, strict=False):
            if plain(heading) not in used or isinstance(cell, MergedCell):
                continue
            is_formula = written[cell.coordinate].data_type == "f"
            if cell.data_type == "e":
                yield BadLine(cell.row, f"the cell {cell.coordinate} holds the error {cell.value}")
            elif is_formula and cell.value is None and cell.data_type == "n":
                advice = "open the file in Excel and save it"
                yield BadLine(cell.row, f"the formula in {cell.coordinate} has no value; {advice}")
