"""A backup: gzipped JSON lines. The first is this header, and the rest are the database's rows."""

import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import Any

from pydantic import Field, ValidationError
from pydantic_core import from_json

from evomesh.api.tokens import TokenView
from evomesh.data import Data
from evomesh.errors import UserError, explain
from evomesh.records import Roster

FORMAT_VERSION = 4  # it rises with each revision of the database's tables


class BackupHeader(Data):
    """What Redis holds that cannot be derived again."""

    evomesh_backup: int = FORMAT_VERSION
    time: float
    roster: Roster
    taught: int  # the grades up to here have been dreamt and reflected on
    tokens: dict[str, TokenView] = Field(default_factory=dict)  # by the secret's digest
    bus_keys: dict[str, TokenView] = Field(default_factory=dict)  # by the public key
    revoked: dict[str, TokenView] = Field(default_factory=dict)  # by either


@contextlib.contextmanager
def open_backup(content: bytes) -> Iterator[tuple[BackupHeader, Iterator[Any]]]:
    """Gives the header and the other lines. Damage shows at the latest when the last is read."""
    try:
        with gzip.open(io.BytesIO(content)) as file:
            lines = map(from_json, file)
            fields = next(lines, None)
            version = fields.get("evomesh_backup") if isinstance(fields, dict) else None
            if not isinstance(version, int):
                raise ValueError("it states no format")
            if not 1 <= version <= FORMAT_VERSION:  # revisions have only added to the tables
                raise UserError(
                    f"The backup has format {version}, and this evomesh reads formats up to "
                    f"{FORMAT_VERSION}; restore it with the version that made it."
                )
            yield BackupHeader.model_validate(fields), lines
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise UserError(f"This is not an evomesh backup, or it is damaged ({cause}).") from error


def read_header(content: bytes) -> BackupHeader:
    with open_backup(content) as (header, _):
        return header
