"""Reads a task of Label Studio's JSON export. Its annotations count, and its predictions do not."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from evomesh.errors import UserError
from evomesh.inputs.columns import PROMPT_NAMES
from evomesh.inputs.layout import Layout, listed, plain
from evomesh.inputs.record import InputRecord
from evomesh.local_files.cache_dir import announce


def label_studio_columns(
    record: InputRecord, layout: Layout, schema: Mapping[str, Any]
) -> dict[str, object]:
    """Returns the fields of `data` and the controls as columns. A lone control is the reference."""
    data, annotations = record.values.get("data"), record.values.get("annotations")
    if not (isinstance(data, dict) and isinstance(annotations, list)):
        return {}
    columns = dict(data)
    texts = [value for value in data.values() if isinstance(value, str)]
    if len(texts) == 1 and not layout.prompt_columns and PROMPT_NAMES.isdisjoint(map(plain, data)):
        columns["prompt"] = texts[0]
    controls = _agreed(annotations, record.line)
    for name, values in controls.items():
        field = schema.get("properties", {}).get(name, schema)
        is_list = isinstance(field, dict) and field.get("type") == "array"
        columns[name] = values if is_list or len(values) > 1 else values[0]
    if any(map(layout.field_in, controls)):
        return columns
    named = plain(layout.reference_column or "")
    for name in [name for name in controls if named in ("", plain(name))]:
        if not named and len(controls) > 1:
            raise UserError(
                f"cannot tell which of the annotations {listed(controls)} is the reference; "
                "pass --reference-column with its name"
            )
        if None in controls[name] or (len(controls[name]) > 1 and schema.get("type") != "array"):
            raise UserError(
                f"the annotation {name!r} is not one answer; for several labels, pass a --schema "
                "of an array with uniqueItems"
            )
        columns |= {} if named else {"reference": columns[name]}
    return columns


def _agreed(annotations: list[Any], line: int) -> dict[str, list[object]]:
    """Returns the values of the ground truth, or else of the annotation that most people gave."""
    made = [one for one in annotations if isinstance(one, dict) and not one.get("was_cancelled")]
    trusted = [one for one in made if one.get("ground_truth")] or made
    votes = Counter(json.dumps(c, sort_keys=True) for one in trusted if (c := _controls(one)))
    match votes.most_common(2):
        case [(_, most), (_, next_most)] if most == next_most:
            announce(f"The annotations of item {line} disagree, so it has no reference.")
        case [(winner, _), *_]:
            return dict(json.loads(winner))
    return {}


def _controls(annotation: Mapping[str, Any]) -> dict[str, list[object]]:
    found: dict[str, list[object]] = {}
    results = annotation.get("result")
    for result in results if isinstance(results, list) else ():
        match result:
            case {"from_name": str(name), "value": dict(value)}:
                found.setdefault(name, []).extend(_values(value))
    return {name: sorted(values, key=str) for name, values in found.items() if values}


def _values(value: Mapping[str, object]) -> list[object]:
    match value:
        case {"start": _} | {"x": _}:
            return [None]  # a marked region, which no answer can be compared with
        case {"choices": list(given)} | {"text": list(given)}:
            return given
        case {"taxonomy": list(paths)}:
            return [path[-1] for path in paths if isinstance(path, list) and path]
        case {"rating": number} | {"number": number}:
            return [number]
    return [None]
