"""Reads `--choices`: the choices themselves, or the name of a file that lists them."""

import tomllib
from pathlib import Path

from evomesh.errors import UserError
from evomesh.inputs.cells import is_table, read_cell
from evomesh.inputs.files import read_bytes, text_lines


def read_choices(given: str) -> object:
    if "|" in given or given.startswith("[") or is_table(given):
        return read_cell(given, "choices")
    try:
        lines = text_lines(read_bytes(Path(given)), Path(given))
    except UserError as error:
        raise UserError(f"--choices takes 'a|b|c', JSON or a file: {error}") from error
    if (text := "".join(lines).strip()) and given.lower().endswith(".toml"):
        try:
            table = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise UserError(f"--choices: {given} is not valid TOML: {error}.") from error
        return table.get("choices", table) if len(table) == 1 else table
    if text.startswith("[") or is_table(text):
        return read_cell(text, "choices")
    if not text:
        raise UserError(f"--choices: {given} is empty.")
    return [line.strip() for line in lines if line.strip()]
