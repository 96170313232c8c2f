"""Reads `--schema`, and the columns that hold its fields' right values."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from evomesh.answers.compare.fields import FieldPath, overlaid
from evomesh.answers.compare.values import decimal_paths
from evomesh.answers.parse.json_text import parse_json
from evomesh.answers.spec.partial import partial_violation
from evomesh.answers.spec.schemas import Schema, check_schema, declared_fields
from evomesh.inputs.dates import with_dates_read
from evomesh.inputs.files import read_bytes, text_lines
from evomesh.inputs.layout import Layout, plain
from evomesh.inputs.literals import parse_literal
from evomesh.inputs.numbers import number_in
from evomesh.inputs.record import InputRecord
from evomesh.validation import decode_fields


def read_schema(path: Path) -> Schema:
    text = "".join(text_lines(read_bytes(path), path))
    schema = dict(decode_fields(text.encode(), f"--schema: {path}"))
    check_schema(schema)
    return schema


def reference_by_field(record: InputRecord, schema: Schema, layout: Layout) -> JsonValue:
    """Gathers a reference from its fields' columns. A blank cell leaves its field ungraded."""
    spelt = {plain(name): name for name in sorted(declared_fields(schema))}
    reference: JsonValue = None
    values: Mapping[str, Any] = record.values
    for column, value in values.items():
        path = layout.field_in(column)
        if not path or (isinstance(value, str) and not value.strip()):
            continue
        path = (path[0], *(spelt.get(plain(key), key) for key in path[1:]))
        if record.from_table:
            value = typed(value, path, schema, record, layout)
        reference = overlaid(reference, _nested(path, value))
    return reference


def typed(
    cell: str, path: FieldPath, schema: Schema, record: InputRecord, layout: Layout
) -> JsonValue:
    """Reads a cell as text if its field takes text, so that 007 keeps its zeros; else as JSON."""
    if cell == "null":
        return None
    named = _nested(path, cell)
    if any(map(str.isdigit, cell)) and path in decimal_paths(named, schema):
        number = number_in(cell, record, layout)
        return cell if number is None else f"{number:f}"
    if not partial_violation(with_dates_read(named, schema, layout), schema):
        return cell
    if cell.lower() in ("true", "false"):  # spreadsheets write them in capitals
        return cell.lower() == "true"
    number = number_in(cell, record, layout)
    with suppress(ValueError):
        return parse_json(cell if number is None else str(number))
    with suppress(ValueError):
        return parse_literal(cell) if cell.startswith(("[", "{")) else cell
    return cell


def _nested(path: FieldPath, value: JsonValue) -> JsonValue:
    return {path[0]: _nested(path[1:], value)} if path else value
