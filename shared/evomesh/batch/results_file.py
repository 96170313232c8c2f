"""Writes a run's results as JSON Lines or a table, each row flushed at once."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from evomesh.answers.parse.json_text import decoded
from evomesh.answers.spec.schemas import Schema
from evomesh.batch.tables import BYTE_ORDER_MARK, SEPARATORS, table_line
from evomesh.errors import UserError
from evomesh.inputs.reading import Row
from evomesh.task import Result

WriteResult = Callable[[Row, Result], None]
JSON_FIELDS = ("line", *Result.model_fields.keys() - {"metadata"})  # a file's own keeps its name
TABLE_FIELDS = (
    *("answer", "reward", "status", "error", "grader", "niche", "structure", "team"),
    *("prompt_tokens", "completion_tokens", "id"),
    *("confidence", "needs_review", "audit", "alternatives", "cases"),
)


@contextlib.contextmanager
def results_file(target: Path | None, rows: Sequence[Row]) -> Iterator[WriteResult]:
    """Opens the results' file. An earlier run's stay until there is a new one to write."""
    kind = target.suffix.lower() if target else ""
    if kind in (".xlsx", ".xlsm", ".xls", ".ods"):
        raise UserError(f"Cannot write {target}; end its name in .csv, which Excel opens.")
    shape = ResultsTable(rows, SEPARATORS[kind]) if kind in SEPARATORS else _JsonLines(rows)
    try:
        file = target.open("a", encoding="utf-8", newline="") if target else None
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror}.") from error
    begun = False

    def write(row: Row, result: Result) -> None:
        nonlocal begun
        try:
            if not begun and file and target and target.is_file():
                file.truncate(0)
            text = ("" if begun else shape.opening) + shape.line(row, result)
            print(text, end="", file=file or sys.stdout, flush=True)
            begun = True
        except OSError as error:
            raise UserError(f"Cannot write {target or 'the results'}: {error.strerror}.") from error

    try:
        yield write
    finally:
        if file:
            with contextlib.suppress(OSError):  # every line was flushed, or its failure reported
                file.close()


class _JsonLines:
    opening = ""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._names = _kept_names(rows, JSON_FIELDS)

    def line(self, row: Row, result: Result) -> str:
        own = {self._names[column]: value for column, value in row.values.items()}
        return json.dumps({"line": row.line} | result.model_dump(mode="json") | own) + "\n"


class ResultsTable:
    def __init__(self, rows: Sequence[Row], separator: str) -> None:
        schemas: list[Schema] = [row.task.json_schema for row in rows if row.task.json_schema]
        self._answer_fields = {
            f"answer.{name}": name for schema in schemas for name in schema.get("properties", ())
        }
        by_field = (*self._answer_fields, "wrong_fields", "field_confidence") if schemas else ()
        named = ("job", "job_version") if any(row.job for row in rows) else ()
        self._columns = (*by_field, *TABLE_FIELDS, *named)
        self._names = _kept_names(rows, ("line", *map(str.lower, self._columns)))
        self._separator = separator
        headings = ["line", *self._names.values(), *self._columns]
        self.opening = BYTE_ORDER_MARK + table_line(headings, separator)

    def line(self, row: Row, result: Result) -> str:
        fields = result.model_dump() | {
            "error": result.problem,
            "team": " ".join(result.team),
            "alternatives": " | ".join(one.answer for one in result.alternatives),
            "cases": " ".join(result.cases),
            "prompt_tokens": result.tokens.prompt,
            "completion_tokens": result.tokens.completion,
            "wrong_fields": ", ".join(name for name, right in result.fields.items() if not right),
        }
        if row.task.json_schema and isinstance(answer := decoded(result.answer), dict):
            fields |= {column: answer.get(name) for column, name in self._answer_fields.items()}
        own = map(row.values.get, self._names)
        return table_line([row.line, *own, *map(fields.get, self._columns)], self._separator)


def _kept_names(rows: Sequence[Row], reserved: Sequence[str]) -> dict[str, str]:
    """Names each column in the results. The file's `answer` becomes `input_answer`."""
    names = {column: column for row in rows for column in row.values}
    taken = {name.lower() for name in (*names, *reserved)}
    for column in names:
        if column.lower() in reserved:
            while names[column].lower() in taken:
                names[column] = f"input_{names[column]}"
            taken.add(names[column].lower())
    return names
