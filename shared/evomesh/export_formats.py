"""Reads an export of any format that evomesh has written."""

import secrets

from pydantic import ValidationError
from pydantic_core import from_json

from evomesh.errors import UserError, explain
from evomesh.exports import FORMAT_VERSION, Export
from evomesh.format1.archive import Archive
from evomesh.format1.convert import convert
from evomesh.format1.uids import CaseUids


def read_export(content: str | bytes) -> Export:
    """Reads an export. It checks the file whole, so that a bad one changes nothing."""
    try:
        fields = from_json(content, allow_inf_nan=False)
        version = fields.get("evomesh_export") if isinstance(fields, dict) else None
        if not isinstance(version, int):
            raise ValueError("it states no format")
        if version == 1:
            tables = Archive.model_validate(fields).tables
            fields = dict(convert(tables, CaseUids(), secrets.token_hex(8)))
        elif not 1 < version <= FORMAT_VERSION:  # format 3 only added jobs
            raise UserError(
                f"The export has format {version}, and this evomesh reads formats up to "
                f"{FORMAT_VERSION}; upgrade evomesh."
            )
        return Export.model_validate(fields | {"evomesh_export": FORMAT_VERSION})
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise UserError(f"This is not an evomesh export, or it is damaged ({cause}).") from error
