"""Reads Prodigy's export, where `answer` is a verdict on the row's label, choices or spans."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from evomesh.errors import UserError
from evomesh.inputs.exports.spans import Annotation, marked_fields, objects_in, span_labels
from evomesh.inputs.labels import Labels
from evomesh.inputs.layout import Layout, listed, plain
from evomesh.inputs.literals import parse_literal
from evomesh.inputs.record import InputRecord
from evomesh.local_files.cache_dir import announce

_VERDICTS = ("accept", "reject", "ignore")
_OWN_COLUMNS = ("_input_hash", "_task_hash", "_view_id", "label", "spans", "accept")


def read_prodigy(
    records: Sequence[InputRecord], layout: Layout, given: Mapping[str, Any]
) -> tuple[Sequence[InputRecord], Layout]:
    """Gives each accepted row its reference, and no other row any. Other files stay as they are."""
    verdicts = [record.values.get("answer") or None for record in records]
    is_export = any(name in record.values for record in records for name in _OWN_COLUMNS)
    if not (is_export and any(verdicts) and all(one in (*_VERDICTS, None) for one in verdicts)):
        return records, layout
    if plain(layout.reference_column or "") == "answer" or layout.field_in("answer"):
        # The verdicts are the labels.
        counted = {"accept", "reject", *map(str, given.get("choices", ()))}
    else:
        counted, layout = {"accept"}, replace(layout, ignored=(*layout.ignored, "answer"))
        records = _annotated(records, layout, given)
    if others := sum(verdict not in counted for verdict in verdicts):
        announce(f"Reading Prodigy's export. Rows not accepted, so with no reference: {others:,}.")
    return [
        record
        if verdict in counted
        else replace(record, stated={**record.stated, "reference": None})
        for record, verdict in zip(records, verdicts, strict=True)
    ], layout


def _annotated(
    records: Sequence[InputRecord], layout: Layout, given: Mapping[str, Any]
) -> Sequence[InputRecord]:
    rows = list(map(_decoded, records))
    named = plain(layout.reference_column or "")
    present = [name for name in ("accept", "label", "spans") if any(row.get(name) for row in rows)]
    if layout.answer_fields and not named:  # each field has its column, or its spans
        if set(map(plain, layout.answer_fields)) & set(map(plain, span_labels(rows))):
            present = ["spans"]
        elif any(map(layout.field_in, present)):
            return records
    match named or next(iter(present), None):
        case "accept":
            column, found = "accept", _chosen(rows, given.get("choices") or ())
        case "label":
            column, found = "label", _labelled(rows)
        case "spans":
            return marked_fields(records, rows, given.get("schema") or {}, layout)
        case _:
            return records
    return [
        replace(record, stated=labels.as_fields(given, f"Prodigy's {column!r}"))
        for record, labels in zip(records, found, strict=True)
    ]


def _decoded(record: InputRecord) -> Annotation:
    row = dict(record.values)
    for name in ("accept", "options", "spans", "config") if record.from_table else ():
        with suppress(ValueError):
            row[name] = parse_literal(str(row.get(name)))
    return row


def _labelled(rows: Sequence[Annotation]) -> list[Labels]:
    """Reads yes-or-no questions about labels. A text is asked about once for each label."""
    names = tuple(sorted({str(row["label"]) for row in rows if row.get("label") not in (None, "")}))
    if len(names) == 1 and any(row.get("answer") == "reject" for row in rows):
        raise UserError(
            f"Prodigy's rows say yes or no to the one label {listed(names)}, and the accepted ones "
            "alone would teach that every text has it; pass --reference-column answer, "
            "--choices 'accept|reject' and an --instruction that asks about the label"
        )
    accepted = defaultdict[str, set[str]](set)
    for row in rows:
        if row.get("answer") == "accept" and str(row.get("label")) in names:
            accepted[str(row.get("text", id(row)))].add(str(row["label"]))
    several = any(len(labels) > 1 for labels in accepted.values())
    return [Labels(sorted(accepted[str(row.get("text", id(row)))]), names, several) for row in rows]


def _chosen(rows: Sequence[Annotation], choices: Sequence[str]) -> list[Labels]:
    """Reads the options that were ticked. One whose id is a number goes by its text."""
    found = []
    for row in rows:
        names = {}
        for option in objects_in(row.get("options")):
            key, text = option.get("id"), option.get("text")
            by_text = text in choices or not isinstance(key, str)
            names[str(key)] = str(text if text and by_text and str(key) not in choices else key)
        counts = row.get("answer") == "accept" and isinstance(row.get("accept"), list)
        config = row["config"] if isinstance(row.get("config"), dict) else {}
        labels = [names.get(str(key), str(key)) for key in row["accept"]] if counts else []
        several = len(labels) > 1 or config.get("choice_style") == "multiple"
        found.append(Labels(labels, tuple(names.values()), several))
    several = any(one.several for one in found)
    return [replace(one, several=several) for one in found]
