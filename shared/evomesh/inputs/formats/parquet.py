"""Reads a Parquet file, with each value as JSON would hold it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow
import pyarrow.parquet
from pydantic_core import to_json

from evomesh.errors import UserError
from evomesh.inputs.labels import Labels
from evomesh.inputs.record import InputRecord


def parquet_records(content: bytes) -> Iterator[InputRecord]:
    """Yields each row, numbered from 1."""
    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)).read(use_threads=False)
        rows = table.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UserError(f"it is damaged, or no Parquet file ({error!s:.200})") from error
    features = _features(table.schema.metadata or {})
    plain = json.loads(to_json(rows, bytes_mode="base64", inf_nan_mode="null", fallback=str))
    values = [_with_names(row, features) for row in plain]
    lists = {column: names for column, one in features.items() if (names := _listed_names(one))}
    for_each_word = {
        column
        for row in values
        for column in lists
        if isinstance(row.get(column), list) and len(set(map(str, row[column]))) < len(row[column])
    }
    for number, row in enumerate(values, start=1):
        labels = {
            column: Labels(row[column], names, several=True, is_set=column not in for_each_word)
            for column, names in lists.items()
            if isinstance(row.get(column), list) and None not in row[column]
        }
        yield InputRecord(number, row | {c: None for c in lists if c not in labels}, labels=labels)


def _features(metadata: dict[bytes, bytes]) -> dict[str, Any]:
    """Reads how a Hugging Face data set describes its columns."""
    with suppress(KeyError, TypeError, ValueError):
        return dict(json.loads(metadata[b"huggingface"])["info"]["features"])
    return {}


def _with_names(value: Any, feature: object) -> Any:
    """Puts each numbered label's name in its place, at any depth. -1 is no label."""
    match value, feature:
        case list(), {"feature": inner, "_type": str()} | [inner]:
            return [_with_names(item, inner) for item in value]
        case list(), _:  # a sequence of objects is stored as an object of lists
            return [_with_names(item, feature) for item in value]
        case int(), {"_type": "ClassLabel", "names": list(names)}:
            return names[value] if 0 <= value < len(names) else None
        case dict(), {"feature": dict(fields), "_type": str()} | dict(fields):
            return {key: _with_names(inner, fields.get(key)) for key, inner in value.items()}
    return value


def _listed_names(feature: object) -> tuple[str, ...]:
    """Gives the names of a column that holds a list of labels."""
    match feature:
        case {"feature": {"_type": "ClassLabel", "names": list(names)}} | [
            {"_type": "ClassLabel", "names": list(names)}
        ]:
            return tuple(names)
    return ()
