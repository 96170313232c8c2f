"""Turns a task file into records, by its extension."""

import io
from dataclasses import dataclass, field
from pathlib import Path

import chardet

from evomesh.errors import UserError
from evomesh.inputs.formats.csv_text import csv_records
from evomesh.inputs.formats.json_text import json_records, jsonl_records
from evomesh.inputs.layout import Layout
from evomesh.inputs.record import BadLine, InputRecord
from evomesh.local_files.cache_dir import announce

ENCODING_ADVICE = "save it as UTF-8 or, for tasks or feedback, pass --encoding"
WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
TEXT_READERS = {
    ".jsonl": jsonl_records,
    ".ndjson": jsonl_records,
    ".json": json_records,
    ".csv": csv_records,
    ".tsv": csv_records,
    ".txt": csv_records,  # Excel's name for TSV
}


@dataclass(frozen=True)
class Upload:
    """A file that is on no disk."""

    name: str
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix

    def read_bytes(self) -> bytes:
        return self.content


File = Path | Upload


def read_records(path: File, layout: Layout) -> list[InputRecord | BadLine]:
    content, kind = read_bytes(path), path.suffix.lower()
    if isinstance(path, Upload) and kind in (".pdf", ".zip"):
        from evomesh.inputs.documents import uploaded_records  # which builds on this module

        return list(uploaded_records(path, layout.encoding))
    if kind not in (*WORKBOOKS, *PARQUET, *TEXT_READERS):
        raise UserError(
            f"Cannot tell how to read {path}; save it as .jsonl, .json, .csv, .xlsx or .parquet."
        )
    lines = text_lines(content, path, layout.encoding) if kind in TEXT_READERS else []
    try:
        if kind in PARQUET:
            from evomesh.inputs.formats.parquet import parquet_records  # slow to import

            return list(parquet_records(content))
        if kind in WORKBOOKS:
            from evomesh.inputs.formats.workbook import workbook_records  # slow to import

            return list(workbook_records(content, layout))
        return list(TEXT_READERS[kind](lines, layout))
    except UserError as error:
        raise UserError(f"{path}: {error}.") from error


def read_bytes(path: File) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror}).") from error


def text_lines(content: bytes, path: File, encoding: str | None = None) -> list[str]:
    encoding = encoding or _detected_encoding(content, path)
    try:
        # Not splitlines(), which also splits at characters that may stand inside a JSON string.
        lines = io.StringIO(content.decode(encoding), newline=None)
    except LookupError as error:
        raise UserError(f"--encoding {encoding!r} is unknown; try cp1252 or utf-8.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not text in {encoding}; {ENCODING_ADVICE}.") from error
    return [line.removeprefix("\ufeff") for line in lines]  # each of joined files brings its BOM


def _detected_encoding(content: bytes, path: File) -> str:
    encoding = (
        chardet.detect(
            content,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            exclude_encodings=(
                "koi8-r",
                "koi8-u",
            ),  # rare, and Western signs pass for their letters
            max_bytes=len(content) + 1,  # the first accent may come late
            prefer_superset=True,
            no_match_encoding=None,
        )["encoding"]
        or "utf-8"
    )  # it takes text with control codes, such as colours, for binary
    # Code pages differ in a few letters only, so one of them is never more than a guess.
    if not (content.isascii() or encoding.lower().startswith("utf")):
        announce(f"Reading {path} as {encoding}; if letters come out wrong, {ENCODING_ADVICE}.")
    return encoding
