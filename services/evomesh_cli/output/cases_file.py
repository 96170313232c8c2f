"""Writes cases as a task file that `learn` and `run` read back."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from evomesh.api.cases import EXPORT_COLUMN, CaseView
from evomesh.batch.tables import BYTE_ORDER_MARK, SEPARATORS, table_line
from evomesh.errors import UserError
from evomesh_cli.output.whole_files import write_whole

_JSON_LINES = (".jsonl", ".ndjson")
_UNNAMED_NICHE = re.compile(r"niche-\d+")  # in another pool, that number is another niche


def check_target(file: Path) -> None:
    """Refuses a name that a task file could not be read back under."""
    if str(file) != "-" and file.suffix.lower() not in (*_JSON_LINES, *SEPARATORS):
        raise UserError(f"Cannot write {file}; end its name in .jsonl, .tsv or .csv, for Excel.")


def write_cases(file: Path, named: Sequence[tuple[str, CaseView]]) -> None:
    """Writes each case under the id that is given with it. `-` is standard output."""
    rows = [_row(name, case) for name, case in named]
    if separator := SEPARATORS.get(file.suffix.lower()):
        columns = list(dict.fromkeys(column for row in rows for column in row))
        cells = ([_cell(column, row.get(column)) for column in columns] for row in rows)
        text = BYTE_ORDER_MARK + table_line(columns, separator)
        text += "".join(table_line(line, separator) for line in cells)
    else:
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    write_whole(file, text.encode())


def _row(name: str, case: CaseView) -> dict[str, object]:
    task = case.task.replace(niche=None if _UNNAMED_NICHE.fullmatch(case.niche) else case.niche)
    fields = task.model_dump(mode="json", exclude_defaults=True, exclude={"id"})
    return {"id": name, "prompt": None, "reference": None} | fields | {EXPORT_COLUMN: case.uid}


def _cell(column: str, value: object) -> object:
    """Puts a reference in a list if, alone in its cell, it would be read as something else."""
    if column == "reference" and isinstance(value, str) and value.startswith(("[", "#")):
        return [value]
    return json.dumps(value) if isinstance(value, bool) else value
