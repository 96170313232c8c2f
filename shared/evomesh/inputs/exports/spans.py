"""Fills a schema's fields with the spans that Prodigy's rows mark with the fields' names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import JsonValue

from evomesh.answers.compare.fields import overlaid
from evomesh.answers.spec.partial import partial_violation
from evomesh.answers.spec.schemas import Schema
from evomesh.errors import UserError
from evomesh.inputs.layout import Layout, listed, plain
from evomesh.inputs.record import InputRecord
from evomesh.inputs.schema import reference_by_field, typed

Annotation = Mapping[str, Any]
_ONE_SPAN_VIEWS = ("ner", "spans", "pos")  # the verdict is on one span, and there may be others


def span_labels(rows: Sequence[Annotation]) -> list[str]:
    return sorted({str(span.get("label")) for row in rows for span in objects_in(row.get("spans"))})


def marked_fields(
    records: Sequence[InputRecord], rows: Sequence[Annotation], schema: Schema, layout: Layout
) -> list[InputRecord]:
    labels = span_labels(rows)
    fields = [name for name in layout.answer_fields if plain(name) in map(plain, labels)]
    if not fields:
        raise UserError(
            f"Prodigy's rows mark spans; pass a --schema with a field for each of {listed(labels)}"
        )
    lists = [
        name
        for name in fields
        if not (partial_violation({name: []}, schema) and partial_violation({name: ["a"]}, schema))
    ]

    def reference(record: InputRecord, row: Annotation) -> JsonValue:
        named: dict[str, JsonValue] = {}
        is_whole = row.get("_view_id") not in _ONE_SPAN_VIEWS
        for name in fields if row.get("answer") == "accept" else ():
            try:
                texts = _marked(row, name)
                if name in lists:
                    named |= {name: [*texts]} if is_whole else {}
                elif len(texts) > 1:
                    raise UserError(f"it marks {listed(texts)}; make that field an array")
                elif texts:
                    named[name] = typed(texts[0], (name,), schema, record, layout)
                elif is_whole:
                    named[name] = None
            except UserError as error:
                raise UserError(f"Prodigy's {name!r} in row {record.line}: {error}") from error
        return overlaid(reference_by_field(record, schema, layout), named) or None

    return [
        replace(record, stated={"reference": reference(record, row)})
        for record, row in zip(records, rows, strict=True)
    ]


def objects_in(value: object) -> list[Annotation]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def _marked(row: Annotation, name: str) -> list[str]:
    found = []
    for span in objects_in(row.get("spans")):
        if plain(str(span.get("label"))) == plain(name) and span.get("answer") in (None, "accept"):
            match span:
                case {"start": int(start), "end": int(end)}:
                    found.append((start, str(span.get("text") or str(row.get("text"))[start:end])))
                case _:
                    raise UserError("it marks no part of a text")
    return list(dict.fromkeys(text for _, text in sorted(found)))
