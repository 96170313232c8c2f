"""Turns a row's values into a task's fields. A cell stays text unless its column takes JSON."""

import re
from collections.abc import Mapping
from contextlib import suppress

from evomesh.errors import UserError
from evomesh.inputs import code_sets
from evomesh.inputs.layout import Layout, listed
from evomesh.inputs.literals import parse_literal
from evomesh.inputs.numbers import with_plain_number
from evomesh.inputs.record import InputRecord
from evomesh.task import ID_PATTERN
from evomesh.text import sha256_hex

LIST_FIELDS = (
    *("choices", "tags", "tests", "test_list", "test_imports", "earlier_turns", "later_turns"),
)
OBJECT_FIELDS = ("tools", "sampling")
SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!")


def task_fields(
    record: InputRecord, columns: Mapping[str, str], layout: Layout, choices: object = ()
) -> dict[str, object]:
    """Reads a row's fields from their `columns`. `choices` are those of a row that has none."""
    fields = {field: record.values[column] for field, column in columns.items()}
    if layout.reference_separator and isinstance(joined := fields.get("reference"), str):
        fields["reference"] = _split(joined, layout.reference_separator) or None
    if record.from_table:
        fields |= {f: read_cell(cell, f) for f, cell in fields.items() if isinstance(cell, str)}
    # A column of words or lists with such a name is the user's own.
    fields = {f: v for f, v in fields.items() if f not in OBJECT_FIELDS or isinstance(v, dict)}
    choices = fields.get("choices") or choices

    def as_number(value: object) -> object:
        if isinstance(value, list):
            return list(map(as_number, value))
        if not isinstance(value, str) or (isinstance(choices, list | dict) and value in choices):
            return value
        return with_plain_number(value, record, layout)

    fields |= {f: as_number(fields[f]) for f in ("reference", "max_tokens") if f in fields}
    if layout.template:
        fields["prompt"] = layout.filled_template(record.values)
    fields = {field: value for field, value in fields.items() if not _is_absent(value, field)}
    if "prompt" not in fields:
        source = [columns["prompt"]] if "prompt" in columns else layout.prompt_columns
        raise UserError(f"the prompt (column {listed(source)}) is blank")
    if isinstance(own_id := fields.get("id"), str | int | float):
        fields["id"] = task_id(str(own_id).strip())
    return code_sets.with_tests(fields)


def read_cell(cell: str, field: str) -> object:
    if field == "reference":
        return _references(cell)
    if field == "metadata" and cell[:1] in ("{", "["):
        with suppress(ValueError):
            return parse_literal(cell)
    opening = "[" if field in LIST_FIELDS else "{" if field in OBJECT_FIELDS else None
    if (
        (field == "schema" and cell)
        or cell[:1] == opening
        or (field == "choices" and is_table(cell))
    ):
        try:
            return parse_literal(cell)
        except ValueError as error:
            problem = str(error).partition(" at line ")[0]
            raise UserError(f"{field}: the cell is not valid JSON ({problem})") from error
    return _split(cell, "|") if field == "choices" else cell


def is_table(choices: str) -> bool:
    """Tells choices with descriptions from a list such as `{a}|{b}`."""
    return bool(re.match(r"""\{\s*["']""", choices))


def task_id(own_id: str) -> str:
    """Returns the user's id, respelt if no task can have it.

    A digest keeps `a/1` and `a.1` apart.
    """
    if re.fullmatch(ID_PATTERN, own_id):
        return own_id
    readable = re.sub(r"[^A-Za-z0-9_-]+", "-", own_id)[:100].strip("-") or "id"
    return f"{readable}-{sha256_hex(own_id)[:12]}"


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]


def _references(cell: str) -> object:
    """Reads a cell's right answers.

    `["a", "b"]` is two right answers, but `[0, 1]` is one: an interval, or a list to give.
    """
    if cell in SPREADSHEET_ERRORS:
        raise UserError(f'the reference is the error {cell}; write ["{cell}"] if that is meant')
    with suppress(ValueError):
        many = parse_literal(cell) if cell.startswith("[") else None
        if isinstance(many, list) and any(isinstance(one, str) for one in many):
            return many
    return cell


def _is_absent(value: object, field: str) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (value in ([], ()) and field != "reference")  # [] can be a right answer
