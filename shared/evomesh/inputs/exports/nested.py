"""Adds to a nested row the flat columns that a task is read from."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evomesh.inputs.exports.chats import chat_columns
from evomesh.inputs.exports.label_studio import label_studio_columns
from evomesh.inputs.layout import Layout, plain
from evomesh.inputs.record import InputRecord


def flattened(record: InputRecord, layout: Layout, schema: Mapping[str, Any]) -> InputRecord:
    """Returns the row with the nested fields that flags name, and those of a known export."""
    values = with_named_paths(record, layout).values
    columns = label_studio_columns(record, layout, schema) or chat_columns(record, layout)
    return replace(record, values={**values, **columns})


def with_named_paths(record: InputRecord, layout: Layout) -> InputRecord:
    """Returns the row with a column for each flag's path, such as data.title or answers[0]."""
    present = set(map(plain, record.values))
    others = (layout.reference_column, layout.metadata_column)
    names = (*layout.prompt_columns, *(plain(name or "") for name in others))
    found = {name: _at(record.values, name) for name in names if name and name not in present}
    added = {name: value for name, value in found.items() if value is not None}
    return replace(record, values={**record.values, **added})


def _at(value: object, path: str) -> object:
    for step in re.findall(r"[^.\[\]]+", path):
        if isinstance(value, Mapping):
            value = next((inner for key, inner in value.items() if plain(key) == step), None)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value
