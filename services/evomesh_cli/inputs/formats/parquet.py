"""Reads a Parquet file, with each value as JSON would hold it."""

import json
from collections.abc import Iterator
from contextlib import suppress

import pyarrow
import pyarrow.parquet
from pydantic_core import to_json

from evomesh.errors import UserError
from evomesh_cli.inputs.record import InputRecord


def parquet_records(content: bytes) -> Iterator[InputRecord]:
    """Yields each row, numbered from 1."""
    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)).read(use_threads=False)
        rows = table.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UserError(f"it is damaged, or no Parquet file ({error!s:.200})") from error
    classes = _class_names(table.schema.metadata or {})
    plain = json.loads(to_json(rows, bytes_mode="base64", inf_nan_mode="null", fallback=str))
    for number, row in enumerate(plain, start=1):
        named = {c: names.get(row[c]) for c, names in classes.items() if type(row.get(c)) is int}
        yield InputRecord(number, row | named)


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Reads the names behind a Hugging Face data set's numbered labels. Its -1 is no label."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {
            column: dict(enumerate(feature["names"]))
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}
